//! How often each line has run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Position, Spot, TurnWatcher, Watcher};
use crate::messaging::ActorLabel;
use crate::turn::HostApi;

type Hits = BTreeMap<String, BTreeMap<u32, u64>>;

/// The lines of a file that have code. `None` if the text does not compile.
pub fn code_lines(api: &HostApi, text: &[u8]) -> Option<BTreeSet<u32>> {
    greenroom_lua::code_lines(&api.library, text)
}

/// Counts the lines that run in every world that it watches.
#[derive(Default)]
pub struct Coverage(Mutex<Hits>);

impl Coverage {
    /// By file and line. A line that never ran is missing.
    pub fn hits(&self) -> Hits {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Watcher for Coverage {
    fn begin_turn(self: Arc<Self>, _: &ActorLabel, _: Position) -> Option<Box<dyn TurnWatcher>> {
        Some(Box::new(self))
    }
}

impl TurnWatcher for Arc<Coverage> {
    fn wants_lines(&self) -> bool {
        true
    }

    fn line(&mut self, spot: &mut Spot<'_, '_, '_, '_>) {
        let (file, mut hits) =
            (String::from_utf8_lossy(spot.file().0), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let lines = match hits.get_mut(&*file) {
            Some(lines) => lines,
            None => hits.entry(file.into()).or_default(),
        };
        *lines.entry(spot.line()).or_default() += 1;
    }
}
