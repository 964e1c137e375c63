use std::io::{self, Write};
use std::{panic, process};

use clap::Parser;
use greenroom::{Cli, Error};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // A world that has lost a thread is no longer sound, so no panic is survived.
    let describe = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        describe(panic);
        fail(&Error::Crashed)
    }));
    match Cli::parse().execute() {
        Ok(status) => process::exit(status.into()),
        Err(error) => fail(&error),
    }
}

fn fail(error: &Error) -> ! {
    let _ = writeln!(io::stderr(), "error: {error}");
    process::exit(error.status().into())
}
