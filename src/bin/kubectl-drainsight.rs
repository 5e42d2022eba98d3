//! The `kubectl-drainsight` program.

fn main() -> std::process::ExitCode {
    drainsight::main()
}
