//! What a script is, by its path.

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Kind(String),
    Module(String),
    Scene(String),
    Messages,
    /// A spec or a helper, by the name that `require` takes.
    Test(String),
}

impl Role {
    /// The path is that of one of a folder's scripts or specs.
    pub fn of(path: &str) -> Self {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let (top, rest) = stem.split_once('/').unwrap_or((stem, ""));
        let name = rest.replace('/', ".");
        match top.to_ascii_lowercase().as_str() {
            "main" => Self::Kind("main".into()),
            "messages" => Self::Messages,
            "behaviours" => Self::Kind(name),
            "lib" => Self::Module(name),
            "scenes" => Self::Scene(name),
            _ => Self::Test(format!("tests.{name}")),
        }
    }

    pub fn kind(self) -> Option<String> {
        if let Self::Kind(kind) = self { Some(kind) } else { None }
    }
}
