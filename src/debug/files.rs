//! The engine names a script by its path in the world, and an editor by its path on the editor's disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use greenroom_engine::Scripts;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Arguments;
use crate::text::without_shebang;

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
    /// Takes off the code in which a script runs wrapped.
    unwrapped: fn(&[u8]) -> &[u8],
    /// In a replay: the scripts with which the history begins.
    recorded: BTreeMap<String, Vec<u8>>,
    /// Only the adapter can read the editor's disk, so each source carries what the adapter needs to compare it.
    is_for_service: bool,
    /// The name and text of each version that the editor has been given, by its `sourceReference` from 1.
    served: Vec<(String, Vec<u8>)>,
}

/// What two texts share if an editor shows the same lines of code for them.
pub fn digest(text: &[u8]) -> String {
    let plain: Vec<u8> = without_shebang(text).trim_ascii_end().iter().copied().filter(|byte| *byte != b'\r').collect();
    format!("{:x}", Sha256::digest(plain))
}

impl Files {
    /// For scripts that are not in a folder of this machine. `root` is where the editor has them, if it has said so.
    pub fn elsewhere(root: Option<PathBuf>, read: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> Self {
        let (paths, recorded, served) = Default::default();
        Self {
            read: Box::new(read),
            root,
            paths,
            is_complete: false,
            unwrapped: |text| text,
            recorded,
            is_for_service: false,
            served,
        }
    }

    pub fn for_service(self) -> Self {
        Self { is_for_service: true, ..self }
    }

    pub fn with_wrapping(self, unwrapped: fn(&[u8]) -> &[u8]) -> Self {
        Self { unwrapped, ..self }
    }

    /// `root` is the world's folder, from which a recorded script may have gone.
    pub fn with_recorded(self, root: PathBuf, recorded: BTreeMap<String, Vec<u8>>) -> Self {
        Self { root: Some(root), recorded, ..self }
    }

    /// In a replay: the script's text when the history begins.
    pub fn recorded(&self, name: &str) -> Option<&[u8]> {
        self.recorded.get(name).map(Vec::as_slice)
    }

    /// For scripts on this machine, each with its text, and with its path unless it is in a pack.
    pub fn here(scripts: BTreeMap<String, (Option<PathBuf>, Vec<u8>)>) -> Self {
        let paths: BTreeMap<_, _> =
            scripts.iter().filter_map(|(name, (path, _))| Some((name.clone(), path.clone()?))).collect();
        let is_complete = paths.len() == scripts.len();
        let read = move |name: &str| scripts.get(name).map(|(_, text)| text.clone());
        Self { paths, is_complete, ..Self::elsewhere(None, read) }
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
        let (known, running) = ((self.read)(name), running.map(self.unwrapped));
        let is_known = known
            .as_deref()
            .is_some_and(|known| running.is_none_or(|running| running == known || digest(running) == digest(known)));
        let path = self.paths.get(name).cloned().or_else(|| Some(self.root.as_ref()?.join(name)));
        let path = path.filter(|_| is_known);
        if let Some(path) = path.as_ref().filter(|_| !self.is_for_service) {
            return json!({ "name": name, "path": path.to_string_lossy() });
        }
        let Some(text) = running.map(<[u8]>::to_vec).or(known) else { return json!({ "name": name }) };
        let (digest, version) = (digest(&text), (name.to_owned(), text));
        let index = self.served.iter().position(|served| *served == version).unwrap_or_else(|| {
            self.served.push(version);
            self.served.len() - 1
        });
        let served = json!({ "name": name, "sourceReference": index + 1, "origin": "the version that ran" });
        let Some(path) = path else { return served };
        json!({ "name": name, "path": path.to_string_lossy(), "adapterData": { "digest": digest, "served": served } })
    }
}
