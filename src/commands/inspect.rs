//! `greenroom inspect`: a save as JSON.

use std::io::{self, Write};
use std::path::Path;

use crate::Error;
use crate::json::render;

pub fn inspect(save: &Path) -> Result<u8, Error> {
    let world = render(&greenroom_engine::inspect(save).map_err(Error::Input)?);
    match io::stdout().write_all(format!("{world:#}\n").as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::system("write to standard output")(cause))
        }
        _ => Ok(0),
    }
}
