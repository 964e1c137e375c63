//! Lists folders' files for `include!`, so that the binary carries the village, a new world and the API's definitions.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const LISTS: [(&str, &str); 3] =
    [("village.rs", "scripts"), ("starter.rs", "src/commands/new/world"), ("types.rs", "docs/types")];

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    for (list_name, folder) in LISTS {
        println!("cargo::rerun-if-changed={folder}");
        let mut paths = Vec::new();
        list(&variable("CARGO_MANIFEST_DIR").join(folder), "", &mut paths)?;
        paths.sort();
        let entry = |path: &String| {
            let source = format!("/{folder}/{path}");
            format!("({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {source:?}))),\n")
        };
        fs::write(
            variable("OUT_DIR").join(list_name),
            format!("&[\n{}]\n", paths.iter().map(entry).collect::<String>()),
        )?;
    }
    Ok(())
}

fn list(folder: &Path, prefix: &str, paths: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        let path = format!("{prefix}{name}");
        if entry.path().is_dir() {
            list(&entry.path(), &format!("{path}/"), paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}
