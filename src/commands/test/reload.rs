//! The command's side of `spec.reload`. lua/reload.lua prints a request and waits, and the world stops after that tick
//! until the request has been answered. So a reload happens at the same tick in every run.

use std::collections::BTreeSet;

use greenroom_engine::{Ending, Engine, Pace, Refusal, Scripts, Target, Value};

use super::harness::{self, Plan};
use super::transcript::Transcript;
use crate::commands::check;
use crate::project::folder::Role;

/// The scripts of one example's world, as its reloads have left them.
pub struct Reloads<'a> {
    plan: &'a Plan<'a>,
    original: &'a Scripts,
    /// `None` until the first reload.
    current: Option<Scripts>,
    /// The paths of the files that have had another text than the world's.
    pub edited: BTreeSet<String>,
}

impl<'a> Reloads<'a> {
    pub fn new(original: &'a Scripts, plan: &'a Plan<'a>) -> Self {
        Self { plan, original, current: None, edited: BTreeSet::new() }
    }

    fn current(&self) -> &Scripts {
        self.current.as_ref().unwrap_or(self.original)
    }

    /// Runs the world up to that tick, or to its end.
    pub async fn run(&mut self, engine: &Engine, last_tick: u64) -> Ending {
        loop {
            let pace = Pace::Fast { ticks: Some(last_tick.saturating_sub(engine.status().tick)) };
            let ending = engine.run_until(pace, Transcript::has_request).await;
            let Some(request) = Transcript::take_request().filter(|_| ending == Ending::Finished) else {
                return ending;
            };
            let [actor, request @ ..] = &request[..] else { continue };
            let answer = match self.answer(engine, request).await {
                Ok(result) => Value::record([("result", result)]),
                Err(problem) => Value::record([("problem", problem.as_str().into())]),
            };
            let reply = async |answer| engine.send_now(Target::parse(actor), "_spec_answer", answer).await;
            // A file's text can be too large for a message. If the example's actor is gone, the example has failed.
            if let Err(refusal) = reply(answer).await {
                let _ = reply(Value::record([("problem", refusal.to_string().as_str().into())])).await;
            }
        }
    }

    async fn answer(&mut self, engine: &Engine, request: &[String]) -> Result<Value, String> {
        match request {
            [verb, path] if verb == "read" => {
                let text = self.current().files.get(path).ok_or_else(|| self.no_file(path))?;
                Ok(Value::String(text.clone()))
            }
            [verb, changes @ ..] if verb == "reload" => {
                let scripts = self.changed(changes)?;
                engine.reload_now(harness::scripts(&scripts, self.plan)).await.map_err(|refusal| match refusal {
                    Refusal::BadScripts(problem) => format!("the reload was refused:\n{problem}"),
                    other => other.to_string(),
                })?;
                let written = changes.as_chunks().0.iter().filter(|[_, change]| change.starts_with('='));
                self.edited.extend(written.map(|[path, _]| path.clone()));
                self.current = Some(scripts);
                Ok(Value::Boolean(true))
            }
            _ => Err("the request is not understood".into()),
        }
    }

    /// `changes` has a path and a change for each file. With no changes, every behaviour's file gains a blank line.
    fn changed(&self, changes: &[String]) -> Result<Scripts, String> {
        let mut scripts = self.current().clone();
        if changes.is_empty() {
            let behaviours = scripts.files.iter_mut().filter(|(path, _)| Role::of(path).kind().is_some());
            behaviours.for_each(|(_, text)| text.push(b'\n'));
        }
        for [path, change] in changes.as_chunks().0 {
            if !Scripts::wants(path) {
                return Err(format!("'{path}' is not the path of a script, such as behaviours/guard.lua"));
            }
            let text = match change.strip_prefix('=') {
                Some(text) => text.as_bytes().to_vec(),
                None if change == "remove" => {
                    scripts.files.remove(path).ok_or_else(|| self.no_file(path))?;
                    continue;
                }
                None => self.original.files.get(path).ok_or_else(|| self.no_file(path))?.clone(),
            };
            // The harness wraps the text, which could hide its syntax error. It leaves a scene as it is.
            if let Some(error) = check::first_in_lua(&text).filter(|_| !matches!(Role::of(path), Role::Scene(_))) {
                let line = error.line.map(|line| format!(":{line}")).unwrap_or_default();
                return Err(format!("the reload was refused:\n{path}{line}: {}", error.cause));
            }
            scripts.files.insert(path.clone(), text);
        }
        Ok(scripts)
    }

    fn no_file(&self, path: &str) -> String {
        format!("the world has no script '{path}'{}", greenroom_kernel::did_you_mean(path, self.current().files.keys()))
    }
}
