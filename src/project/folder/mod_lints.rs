//! Lints for mods that load, but cannot be doing what their author meant.

use std::collections::BTreeMap;

use super::{Folder, Layer, MAP_EXTENSIONS, SCRIPTS, has_extension, identity, is_part};

impl Folder {
    /// Each warning starts with its place. Unreadable files are skipped here, and reported by the code that loads them.
    pub fn mod_warnings(&self) -> Vec<String> {
        if self.layers().mods().is_empty() {
            return Vec::new();
        }
        let mut warnings: Vec<_> = self.layers().mods().iter().filter_map(idleness).collect();
        let mut earlier = BTreeMap::<_, Vec<String>>::new();
        for layer in self.layers().iter() {
            let paths = layer.paths(SCRIPTS).unwrap_or_default();
            for path in &paths {
                if let Some(alike @ [other, ..]) = earlier.get(&identity(&path.to_lowercase())).map(Vec::as_slice)
                    && alike.iter().all(|other| identity(other) != identity(path))
                {
                    let prefix = &layer.prefix;
                    warnings
                        .push(format!("{prefix}{path}: it does not replace {other}, since the letter case differs"));
                }
            }
            paths.into_iter().for_each(|path| earlier.entry(identity(&path.to_lowercase())).or_default().push(path));
        }
        warnings
    }
}

fn idleness(layer: &Layer) -> Option<String> {
    let files = layer.files().ok().filter(|files| !files.iter().any(|path| is_part(path)))?;
    let inner_top = |path: &String| {
        let (end, _) = path.match_indices('/').find(|(end, _)| is_part(&path[end + 1..]))?;
        Some(path[..=end].to_owned())
    };
    // Maps and what they refer to may be anywhere.
    let is_for_maps = |path: &String| has_extension(path, &MAP_EXTENSIONS) || has_extension(path, &["json"]);
    let cause = match files.iter().find_map(inner_top) {
        Some(top) => format!("its files are in {top}, and belong at its top"),
        None if files.iter().any(is_for_maps) => return None,
        None => "it has no main.lua, messages.lua, world.toml, behaviours/, lib/, scenes/, tests/ or map".into(),
    };
    Some(format!("{}: this mod changes nothing: {cause}", layer.prefix.trim_end_matches('/')))
}
