//! The `sparsight` program.

fn main() -> std::process::ExitCode {
    sparsight_cli::main(std::env::args_os().skip(1)).into()
}
