//! `world.vendored`: the parts of a world that are other people's code.

use super::values::Values;
use crate::Error;

const PATHS_MAX: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Vendored(Vec<String>);

impl Vendored {
    pub(super) fn read(values: &Values<'_>) -> Result<Self, Error> {
        let wanted = format!(r#"a list of up to {PATHS_MAX} paths inside the world, such as ["lib/vendor"]"#);
        let paths = values.texts("world.vendored", &wanted, |paths| {
            paths.len() <= PATHS_MAX && paths.iter().all(|path| !tidied(path).is_empty())
        })?;
        Ok(Self(paths.iter().map(|path| tidied(path)).collect()))
    }

    /// Whether the file is listed, or is in a listed folder.
    pub fn has(&self, file: &str) -> bool {
        self.0.iter().any(|listed| covers(listed, file))
    }

    /// The listed paths that cover none of the files.
    pub fn unused<'a>(&'a self, files: &'a [&str]) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(|listed| !files.iter().any(|file| covers(listed, file)))
    }
}

fn tidied(path: &str) -> String {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

fn covers(listed: &str, file: &str) -> bool {
    file.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
