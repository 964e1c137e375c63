//! The API's names, found by asking an actor in an empty world.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use greenroom_engine::{Pace, Rules, Target, Value};

use super::loading::idle;
use crate::Error;
use crate::text::quoted;

#[derive(Default)]
pub struct Api {
    /// The fields of each library, of `_G`, and of each built-in module, whose key starts with `@`.
    pub fields: BTreeMap<String, Vec<String>>,
    /// The error from `require` for each module that is not built in. Keys start with `@`.
    pub refusals: BTreeMap<String, String>,
}

impl Api {
    pub async fn ask(modules: &BTreeSet<&str>) -> Result<Self, Error> {
        let engine = idle(Rules::default(), None)?;
        // The director begins in the first tick.
        engine.run(Pace::Fast { ticks: Some(1) }).await;
        let names: Vec<_> = modules.iter().take(200).map(quoted).collect();
        let code = format!("(function(...) {} end)({})", include_str!("api.lua"), names.join(", "));
        let asking = async {
            let answer = engine.eval(Target::parse("main"), &code, Duration::from_secs(600)).await;
            engine.halt();
            answer
        };
        let (answer, _) = tokio::join!(asking, engine.run(Pace::Fast { ticks: None }));
        let Some(Value::Table(owners)) = answer.ok().and_then(|mut results| results.pop()) else {
            return Err(Error::Crashed);
        };

        let text =
            |value: &Value| if let Value::String(bytes) = value { String::from_utf8(bytes.clone()).ok() } else { None };
        let mut api = Self::default();
        for (owner, value) in owners.fields.into_iter().filter_map(|(owner, value)| Some((text(&owner)?, value))) {
            match value {
                Value::Table(names) => {
                    api.fields.insert(owner, names.with_longest_list().list.iter().filter_map(text).collect());
                }
                refusal => api.refusals.extend(text(&refusal).map(|refusal| (owner, refusal))),
            }
        }
        Ok(api)
    }

    pub fn globals(&self) -> impl Iterator<Item = &str> {
        self.fields["_G"].iter().map(String::as_str)
    }
}
