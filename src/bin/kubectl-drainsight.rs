//! The `kubectl-drainsight` program.

fn main() {}
