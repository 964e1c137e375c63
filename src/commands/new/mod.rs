//! `greenroom new`: the small world in world/, with the API's definitions for an editor.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::Error;
use crate::process::terminal;
use crate::text::Escaped;

static WORLD: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/starter.rs"));
static TYPES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/types.rs"));
const LUARC: (&str, &[u8]) = (".luarc.json", include_bytes!("luarc.json"));
/// VS Code and nvim-dap both read it.
const LAUNCH: (&str, &[u8]) = (".vscode/launch.json", include_bytes!("launch.json"));

pub fn new(folder: &Path) -> Result<u8, Error> {
    let is_in_the_way = |name: &std::ffi::OsString| name == LUARC.0 || !name.as_encoded_bytes().starts_with(b".");
    let names =
        fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect());
    let names: Vec<_> = names
        .map_err(|cause: io::Error| Error::at(folder.display(), format!("cannot make a folder there: {cause}")))?;
    if let Some(name) = names.into_iter().filter(is_in_the_way).min() {
        let cause = format!("it is not empty: it has {}. Name a new folder", name.display());
        return Err(Error::at(folder.display(), cause));
    }

    // An editor's own launch file stays as it is.
    let launch = Some(&LAUNCH).filter(|(path, _)| folder.join(path).symlink_metadata().is_err());
    let own = WORLD.iter().chain([&LUARC]).chain(launch).map(|(path, bytes)| (folder.join(path), bytes));
    for (path, bytes) in own.chain(TYPES.iter().map(|(path, bytes)| (folder.join("types").join(path), bytes))) {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            File::create_new(&path)?.write_all(bytes)
        };
        write().map_err(Error::system(format!("write {}", path.display())))?;
    }
    let shown = folder.display().to_string();
    terminal::say(&format!("{} is a new world. In that folder, try:\n{ADVICE}", Escaped(&shown)));
    Ok(0)
}

const ADVICE: &str = "  greenroom run . --ticks 200
  greenroom test .
  greenroom serve . --watch
";
