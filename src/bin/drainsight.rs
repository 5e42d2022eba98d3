//! The `drainsight` program.

fn main() {}
