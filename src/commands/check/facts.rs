//! What a script says, as far as that can be known without running it.

use greenroom_engine::Value;

use super::machines::MachineFacts;
use super::silence::Silence;
use super::waits::ForbiddenWait;

#[derive(Default)]
pub struct Facts {
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
    /// Each call, with the value of each argument that is a constant.
    pub calls: Vec<(Access, Vec<Option<Value>>)>,
    /// The fields of the table that the file returns.
    pub members: Vec<Member>,
    /// The keys of each `costs` table that is written out in a `body`, or in the options of `world.find_path`.
    pub cost_classes: Vec<Member>,
    /// Every identifier and string literal in the file.
    pub words: Vec<String>,
    pub machines: MachineFacts,
    /// The waits in those hooks of the returned table that cannot wait.
    pub waits: Vec<ForbiddenWait>,
    pub silence: Silence,
}

/// A global or a required module, and the fields that lead on from it.
#[derive(Clone)]
pub struct Access {
    /// A module's name starts with `@`.
    pub path: Vec<String>,
    pub line: usize,
    /// The local in scope whose name is closest to the global's.
    pub similar_local: Option<String>,
    /// Whether it is next to `or`, `and`, `not` or `if`, as when portable code tests for a feature.
    pub is_tested: bool,
    /// Whether it is outside every function, and so runs when the file is loaded.
    pub is_top_level: bool,
    /// Whether the last field follows a colon.
    pub is_method: bool,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub line: usize,
}

impl Access {
    pub fn dotted(&self) -> String {
        self.path.join(".")
    }
}

pub fn text_of(argument: Option<&Option<Value>>) -> Option<&str> {
    if let Some(Some(Value::String(bytes))) = argument { str::from_utf8(bytes).ok() } else { None }
}
