//! Lists the files of scripts/ for `include!`, so that the binary carries the village.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=scripts");
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let mut entries = Vec::new();
    list(&variable("CARGO_MANIFEST_DIR").join("scripts"), "", &mut entries)?;
    entries.sort();
    fs::write(variable("OUT_DIR").join("village.rs"), format!("&[\n{}]\n", entries.concat()))
}

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        let path = format!("{prefix}{name}");
        if entry.path().is_dir() {
            list(&entry.path(), &format!("{path}/"), entries)?;
        } else {
            let source = format!("/scripts/{path}");
            entries.push(format!("({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {source:?}))),\n"));
        }
    }
    Ok(())
}
