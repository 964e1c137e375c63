//! Which keys there are: those of config/default.toml, and anything under `[settings]`.

use std::collections::BTreeSet;

use config::{Value, ValueKind};

use super::{DESIGNERS, Tree, origin};
use crate::Error;

const WORLD_SECTIONS: [&str; 3] = ["world", "limits", DESIGNERS];

pub struct Keys {
    sections: BTreeSet<String>,
    /// As `section.key`.
    keys: BTreeSet<String>,
}

impl Keys {
    pub fn of(defaults: &Tree) -> Self {
        let keys = defaults.iter().flat_map(|(section, value)| entries(section, value)).map(|(key, _)| key);
        Self { sections: defaults.keys().cloned().collect(), keys: keys.collect() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(String::as_str)
    }

    pub fn check(&self, layer: &Tree) -> Result<(), Error> {
        for (section, value) in sorted(layer) {
            let is_table = matches!(value.kind, ValueKind::Table(_));
            match (self.sections.contains(section), is_table) {
                (true, false) => {
                    return Err(Error::at(origin(value), format!("'{section}' is a section, not a value")));
                }
                (false, false) => return Err(self.unknown_key(section, value)),
                (false, true) => return Err(self.unknown_section(section, value)),
                (true, true) if section == DESIGNERS => {}
                (true, true) => {
                    entries(section, value).iter().try_for_each(|(key, value)| self.check_key(key, value))?
                }
            }
        }
        Ok(())
    }

    /// A table is refused here because merging forgets where it came from.
    fn check_key(&self, key: &str, value: &Value) -> Result<(), Error> {
        match value.kind {
            _ if !self.keys.contains(key) => Err(self.unknown_key(key, value)),
            ValueKind::Table(_) => Err(Error::at(origin(value), format!("{key} must be one value, not a table"))),
            _ => Ok(()),
        }
    }

    /// A world cannot open a port or silence the log.
    pub fn check_world(&self, layer: &Tree) -> Result<(), Error> {
        let is_operators = |section: &str| self.sections.contains(section) && !WORLD_SECTIONS.contains(&section);
        match sorted(layer).into_iter().find(|(section, _)| is_operators(section)) {
            Some((section, value)) => {
                let rule = "a world may set only [world], [limits] and [settings]";
                Err(Error::at(origin(value), format!("{rule}; give [{section}] with --config, a variable or a flag")))
            }
            None => self.check(layer),
        }
    }

    fn unknown_section(&self, section: &str, value: &Value) -> Error {
        let advice = match nearest(section, self.sections.iter().map(|known| (known.as_str(), known.as_str()))) {
            Some(known) => format!("did you mean '{known}'?"),
            None => format!("the sections are {}", Vec::from_iter(self.sections.iter().cloned()).join(", ")),
        };
        Error::at(origin(value), format!("unknown section '{section}'; {advice}"))
    }

    /// The suggestion may be in another section, since a key is as often misplaced as misspelt.
    fn unknown_key(&self, key: &str, value: &Value) -> Error {
        let (name, known) = (last_part(key), || self.iter().map(|known| (last_part(known), known)));
        let section = &key[..key.len() - name.len()];
        let shortened =
            known().filter(|(part, known)| known.strip_suffix(part) == Some(section) && part.contains(name));
        let advice = match nearest(name, shortened).or_else(|| nearest(name, known())) {
            Some(known) if known == key => "write it without quotes".into(),
            Some(known) => format!("did you mean '{known}'?"),
            None => "a world's own values go under [settings]".into(),
        };
        Error::at(origin(value), format!("unknown setting '{key}'; {advice}"))
    }
}

/// What goes with the name that is most like `name`, unless none is like it at all.
fn nearest<'a>(name: &str, candidates: impl Iterator<Item = (&'a str, &'a str)>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |known: &str| {
        let bonus = if known.contains(&name) || name.contains(known) { 0.4 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&name, known) + bonus
    };
    let scored = candidates.map(|(known, answer)| (likeness(known), answer)).filter(|(score, _)| *score >= 0.4);
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, answer)| answer)
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn entries<'a>(section: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    let ValueKind::Table(table) = &value.kind else { return Vec::new() };
    sorted(table).into_iter().map(|(key, value)| (format!("{section}.{key}"), value)).collect()
}

/// A tree's own order differs from run to run.
pub fn sorted(tree: &Tree) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = tree.iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}
