//! The `sparsight` program.

fn main() -> std::process::ExitCode {
    sparsight_cli::main()
}
