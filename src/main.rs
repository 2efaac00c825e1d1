use std::process::ExitCode;

// It also replaces C's `malloc`: librdkafka frees each message on another thread than the one
// that allocated it, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    sequela::run_command_line()
}
