//! The `drainsight` program.

fn main() -> std::process::ExitCode {
    drainsight::main()
}
