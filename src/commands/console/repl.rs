//! What each entry at the prompt does.

use greenroom_kernel::did_you_mean;
use serde_json::{Value as Json, json};

use super::client::{ApiClient, RequestError, WAIT_SECONDS, encoded};
use super::render::{self, items, plain};
use crate::text::quoted;

/// The web console's prompt runs the same Lua.
const PROMPT: &str = include_str!("../../web/prompt.lua");
const STEPS_MAX: u32 = 10_000;

/// Each command's name, argument and help.
const COMMANDS: [(&str, &str, &str); 14] = [
    ("actor", "ACTOR", "go into that actor, by name or id"),
    ("list", "[KIND]", "list the actors, a hundred at a time"),
    ("more", "", "go on with the list"),
    ("inspect", "[ACTOR]", "show an actor's data, its mail, and where its tasks wait"),
    ("errors", "", "show the latest script errors"),
    ("world", "", "show the tick, and whether the world runs"),
    ("reload", "", "read the scripts again"),
    ("pause", "", "stop simulated time"),
    ("resume", "", "let it go on"),
    ("step", "[TICKS]", "run one tick, or so many, and stay paused"),
    ("save", "[NAME]", "write a named save"),
    ("revive", "[ACTOR]", "end an actor's quarantine"),
    ("help", "", "show this"),
    ("quit", "", "leave; so does Ctrl-D"),
];

pub struct Repl {
    pub client: ApiClient,
    /// The name or id of the actor in which Lua runs.
    pub actor: String,
    /// The query for the next page of the last list.
    next_page: Option<String>,
}

/// What to show for an entry, which may have printed something before it failed.
pub struct EntryOutput {
    pub text: Option<String>,
    pub error: Option<String>,
}

impl From<Result<String, RequestError>> for EntryOutput {
    fn from(result: Result<String, RequestError>) -> Self {
        match result {
            Ok(text) => Self { text: Some(text).filter(|text| !text.is_empty()), error: None },
            Err(failure) => Self { text: None, error: Some(failure.message) },
        }
    }
}

/// A command's name and its argument, unless the line is Lua. No Lua starts with one of these marks and a letter.
pub fn command_in(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim().strip_prefix([':', '.', '/']).filter(|rest| rest.starts_with(char::is_alphabetic))?;
    Some(rest.split_once(char::is_whitespace).map_or((rest, ""), |(name, argument)| (name, argument.trim())))
}

impl Repl {
    pub fn new(client: ApiClient, actor: String) -> Self {
        Self { client, actor, next_page: None }
    }

    fn eval_in(&self, actor: &str, code: &str) -> Result<Json, RequestError> {
        let code = format!("(function(...) {PROMPT} end)(self, {})", quoted(code));
        let path = format!("/actors/{}/eval?timeout={WAIT_SECONDS}", encoded(actor));
        let mut answer =
            self.client.post(&path, Some(json!({ "code": code }))).map_err(|failure| about(actor, failure))?;
        Ok(answer["results"].take())
    }

    pub fn eval(&self, code: &str) -> EntryOutput {
        match self.eval_in(&self.actor, code) {
            Ok(results) => {
                let text = |place: usize| results[place].as_str().map(str::to_owned);
                EntryOutput { text: text(0).filter(|_| results[1] != 0), error: text(2) }
            }
            Err(failure) => Err(failure).into(),
        }
    }

    pub fn obey(&mut self, name: &str, argument: &str) -> Result<String, RequestError> {
        let Some((_, usage, _)) = COMMANDS.iter().find(|(known, ..)| *known == name) else {
            let advice = did_you_mean(name, COMMANDS.map(|(known, ..)| known));
            return Err(format!(
                "there is no command '{name}'{}",
                if advice.is_empty() { "; :help lists them" } else { &advice }
            )
            .into());
        };
        if !usage.starts_with('[') && usage.is_empty() != argument.is_empty() {
            return Err(format!("it is written :{name} {usage}").trim_end().to_owned().into());
        }
        let (client, given) = (&self.client, Some(argument).filter(|argument| !argument.is_empty()));
        let actor = given.unwrap_or(&self.actor);
        let control = |verb: &str| {
            client.post(&format!("/world/{verb}?timeout={WAIT_SECONDS}"), None).map(|world| render::world(&world))
        };
        match name {
            "actor" => self.eval_in(actor, "").map(|_| self.actor = argument.into()).map(|()| String::new()),
            "list" => self.list(given.map(|kind| format!("kind={}&", encoded(kind))).unwrap_or_default()),
            "more" => self
                .next_page
                .take()
                .ok_or_else(|| RequestError::from("no list has more to show".to_owned()))
                .and_then(|query| self.list(query)),
            "inspect" => {
                let answer = client.get(&format!("/actors/{}", encoded(actor)));
                answer.map(|actor| render::actor(&actor)).map_err(|failure| about(actor, failure))
            }
            "errors" => Ok(render::errors(items(&client.get("/errors")?["errors"]))),
            "world" => Ok(render::world(&client.get("/world")?)),
            "reload" => {
                Ok(render::reloaded(&client.post("/reload", None)?, &client.get("/reload/last").unwrap_or_default()))
            }
            "pause" | "resume" => control(name),
            "step" => {
                let ticks =
                    given.map_or(Some(1), |ticks| ticks.parse().ok()).filter(|ticks| (1..=STEPS_MAX).contains(ticks));
                let ticks = ticks.ok_or_else(|| format!("the ticks must be a number from 1 to {STEPS_MAX}"))?;
                (0..ticks).try_fold(String::new(), |_, _| control("step"))
            }
            "save" => {
                let saved = client.post("/saves", given.map(|name| json!({ "name": name })))?;
                let listed = client.get("/saves").unwrap_or_default();
                let entry = items(&listed["saves"]).iter().find(|entry| entry["name"] == saved["name"]);
                let place = entry.map(|entry| format!(", in {}", plain(&entry["path"]))).unwrap_or_default();
                Ok(format!("saved as {}{place}", plain(&saved["name"])))
            }
            "revive" => {
                let answer = client
                    .post(&format!("/actors/{}/revive", encoded(actor)), None)
                    .map_err(|failure| about(actor, failure))?;
                Ok(if answer["revived"] == true { "revived" } else { "it was not quarantined" }.into())
            }
            _ => Ok(help()),
        }
    }

    /// `query` is empty or ends in `&`, but for the `after` of a later page.
    fn list(&mut self, query: String) -> Result<String, RequestError> {
        let page = self.client.get(&format!("/actors?{query}"))?;
        let filter = query.rfind('&').map_or("", |end| &query[..=end]);
        self.next_page = page["next"].as_str().map(|next| format!("{filter}after={}", encoded(next)));
        Ok(render::actors(items(&page["actors"])) + if self.next_page.is_some() { "\n:more goes on" } else { "" })
    }
}

fn about(actor: &str, failure: RequestError) -> RequestError {
    if failure.status == Some(404) {
        RequestError { message: format!("{actor}: {}", failure.message), ..failure }
    } else {
        failure
    }
}

fn help() -> String {
    let lines = COMMANDS.map(|(name, usage, help)| format!("  :{:18}{help}", format!("{name} {usage}")));
    format!(
        "Lua runs in the actor that the prompt names, with its data in `self`. The commands are:\n{}",
        lines.join("\n")
    )
}
