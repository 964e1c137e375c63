//! The engine names a script by its path in the world, and an editor by its path on the editor's disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use greenroom_engine::Scripts;
use serde_json::{Value as Json, json};

use super::Arguments;

type Reader = Box<dyn Fn(&str) -> Option<Vec<u8>> + Send>;

pub struct Files {
    /// Gives a script's text as the editor is likely to have it.
    read: Reader,
    /// The world's folder on the editor's disk.
    root: Option<PathBuf>,
    /// The editor's path of each script for which it is known.
    paths: BTreeMap<String, PathBuf>,
    /// Whether `paths` has every script. If not, a script is recognised by the end of its path.
    is_complete: bool,
    /// The scripts run wrapped in other code, so their text cannot be compared with the editor's.
    are_wrapped: bool,
    /// The name and text of each version that the editor has been given, by its `sourceReference` from 1.
    served: Vec<(String, Vec<u8>)>,
}

impl Files {
    /// For scripts that are not in a folder of this machine. `root` is where the editor has them, if it has said so.
    pub fn elsewhere(root: Option<PathBuf>, read: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> Self {
        let (paths, served) = Default::default();
        Self { read: Box::new(read), root, paths, is_complete: false, are_wrapped: false, served }
    }

    /// For scripts on this machine, each with its text, and with its path unless it is in a pack.
    pub fn here(scripts: BTreeMap<String, (Option<PathBuf>, Vec<u8>)>, are_wrapped: bool) -> Self {
        let paths: BTreeMap<_, _> =
            scripts.iter().filter_map(|(name, (path, _))| Some((name.clone(), path.clone()?))).collect();
        let is_complete = paths.len() == scripts.len();
        let read = move |name: &str| scripts.get(name).map(|(_, text)| text.clone());
        Self { paths, is_complete, are_wrapped, ..Self::elsewhere(None, read) }
    }

    /// The name and text of the script that an editor's `Source` stands for.
    pub fn find(&mut self, source: &Arguments) -> Result<Option<(String, Vec<u8>)>, String> {
        if let Some(reference @ 1..) = source.number("sourceReference")? {
            return Ok(self.served.get(reference as usize - 1).cloned());
        }
        let path = source.required_text("path")?;
        let name = self.name_on_this_disk(Path::new(path)).or_else(|| self.name_by_ending(path));
        Ok(name.or_else(|| self.name_of_new_script(Path::new(path))).map(|name| {
            self.paths.insert(name.clone(), path.into());
            let text = (self.read)(&name).unwrap_or_default();
            (name, text)
        }))
    }

    /// A script that a reload has yet to bring.
    fn name_of_new_script(&self, path: &Path) -> Option<String> {
        let name = path.strip_prefix(self.root.as_ref()?).ok()?.to_str()?;
        Scripts::wants(name).then(|| name.into())
    }

    fn name_on_this_disk(&self, path: &Path) -> Option<String> {
        let real = path.canonicalize().ok();
        let is_same = |known: &Path| known == path || real.is_some() && known.canonicalize().ok() == real;
        self.paths.iter().find(|(_, known)| is_same(known)).map(|(name, _)| name.clone())
    }

    /// The longest ending of the path that names a script. What is left over is then taken for the world's folder.
    fn name_by_ending(&mut self, path: &str) -> Option<String> {
        let plain = path.replace('\\', "/");
        let mut starts = [0].into_iter().chain(plain.match_indices('/').map(|(slash, _)| slash + 1));
        let start = starts.find(|start| !self.is_complete && (self.read)(&plain[*start..]).is_some())?;
        self.root.get_or_insert_with(|| path[..start].into());
        Some(plain[start..].into())
    }

    /// An editor's `Source` for a script. `running` is the text of the version that runs, if that is known. A version
    /// that the editor does not have is served by reference.
    pub fn source(&mut self, name: &str, running: Option<&[u8]>) -> Json {
        let (known, running) = ((self.read)(name), running.filter(|_| !self.are_wrapped));
        let is_known = known.as_deref().is_some_and(|known| running.is_none_or(|running| running == known));
        let path = self.paths.get(name).cloned().or_else(|| Some(self.root.as_ref()?.join(name)));
        if let Some(path) = path.filter(|_| is_known) {
            return json!({ "name": name, "path": path.to_string_lossy() });
        }
        let Some(text) = running.map(<[u8]>::to_vec).or(known) else { return json!({ "name": name }) };
        let version = (name.to_owned(), text);
        let index = self.served.iter().position(|served| *served == version).unwrap_or_else(|| {
            self.served.push(version);
            self.served.len() - 1
        });
        json!({ "name": name, "sourceReference": index + 1, "origin": "the version that ran" })
    }
}
