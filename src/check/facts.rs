//! What a script says, as far as that can be known without running it.

use greenroom_engine::Value;

#[derive(Default)]
pub struct Facts {
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
    /// Each argument is there if it is a constant.
    pub calls: Vec<(Access, Vec<Option<Value>>)>,
    /// Those of the table that the file returns.
    pub members: Vec<Member>,
    /// Every name and string in it.
    pub words: Vec<String>,
}

/// A global or a required module, and the fields that lead on from it.
#[derive(Clone)]
pub struct Access {
    /// A module's name starts with `@`.
    pub path: Vec<String>,
    pub line: usize,
    /// The local in scope that the global's name is most like.
    pub similar_local: Option<String>,
    /// It stands beside `or`, `and`, `not` or `if`, as where code tries what another Lua has.
    pub is_tested: bool,
    /// It runs when the file is loaded.
    pub is_top_level: bool,
    /// Its last field follows a colon.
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
