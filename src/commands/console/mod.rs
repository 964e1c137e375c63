//! `greenroom console`: a Lua prompt inside the actors of a running service.
//!
//! All that it shows passes through [`Screen`], so nothing that the service says can steer the terminal.

mod client;
mod input;
mod render;
mod repl;

use std::path::PathBuf;
use std::{env, io};

use clap::Args;

pub use self::client::ApiClient;
use self::client::RequestError;
use self::input::{ENTRY_BYTES_MAX, Input, Line};
use self::repl::{EntryOutput, Repl, command_in};
use super::check;
use crate::Error;
use crate::process::terminal;
use crate::project::settings;
use crate::text::{Escaped, needs_escaping};

const TOKEN: &str = "GREENROOM_SERVER__ADMIN_TOKEN";

#[derive(Args)]
pub struct ConsoleFlags {
    /// The service's address
    #[arg(default_value = "http://127.0.0.1:7878")]
    url: String,
    /// The actor to begin in, by name or id
    #[arg(long, default_value = "main")]
    actor: String,
    /// A file that holds the admin token [default: the variable GREENROOM_SERVER__ADMIN_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// The admin token in that file, or else in the environment.
pub fn token(file: Option<PathBuf>) -> Result<Option<String>, Error> {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    match (file, variable(TOKEN)) {
        (None, Some(token)) => {
            let token = token.to_str().map(str::trim).filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
            let token = token.ok_or_else(|| Error::at(TOKEN, "it must be in ASCII and without spaces"))?;
            Ok(Some(token.to_owned()).filter(|token| !token.is_empty()))
        }
        (file, _) => file
            .or(variable(&format!("{TOKEN}_FILE")).map(PathBuf::from))
            .map(|path| settings::read_token(&path))
            .transpose(),
    }
}

struct Screen {
    token: Option<String>,
    has_shown_error: bool,
}

impl Screen {
    fn without_token(&self, text: &str) -> String {
        self.token.as_ref().map_or_else(|| text.into(), |token| text.replace(token, "<token>"))
    }

    fn show(&mut self, EntryOutput { text, error }: EntryOutput) {
        if let Some(text) = text {
            let escape = |c: char| {
                if needs_escaping(c) && !"\n\t".contains(c) { c.escape_default().to_string() } else { c.to_string() }
            };
            terminal::say(&(self.without_token(&text).chars().map(escape).collect::<String>() + "\n"));
        }
        if let Some(error) = error {
            terminal::write_log(&format!("error: {}\n", Escaped(&self.without_token(&error))));
            self.has_shown_error = true;
        }
    }
}

/// Whether the code is incomplete, so that the prompt should read another line.
fn is_unfinished(code: &str) -> bool {
    let mistakes = ["return ", ";"].map(|start| check::first_in_lua(format!("{start}{code}").as_bytes()));
    mistakes.iter().all(Option::is_some) && mistakes.iter().flatten().any(|mistake| mistake.cause.ends_with("<eof>"))
}

pub fn console(flags: ConsoleFlags) -> Result<u8, Error> {
    let client = ApiClient::new(&flags.url, token(flags.token_file)?)?;
    let mut screen = Screen { token: client.token.clone(), has_shown_error: false };
    let world = client.get("/world").map_err(|RequestError { status, message }| match status {
        Some(401) if client.token.is_some() => Error::at(&client.url, "it has refused the admin token"),
        Some(401) => Error::at(&client.url, format!("it needs the admin token; set {TOKEN}, or give --token-file")),
        _ => Error::system("open the console")(io::Error::other(Escaped(&screen.without_token(&message)).to_string())),
    })?;
    let mut input = Input::open()?;
    if input.is_terminal() {
        screen.show(Ok(format!("{}: {}\n:help lists the commands", client.url, render::world(&world))).into());
    }

    let mut repl = Repl::new(client, flags.actor);
    while let Some(entry) = next_entry(&mut input, &repl.actor)? {
        if screen.without_token(&entry) == entry {
            input.remember(&entry);
        }
        match command_in(&entry) {
            Some(("quit" | "exit" | "q", "")) => break,
            Some((name, argument)) => {
                let result = repl.obey(name, argument);
                // If `:actor` fails, the rest of a piped script would run in the wrong actor.
                let is_lost = name == "actor" && result.is_err() && !input.is_terminal();
                screen.show(result.into());
                if is_lost {
                    break;
                }
            }
            None if entry.len() > ENTRY_BYTES_MAX => {
                screen.show(Err(format!("an entry may hold {} KiB", ENTRY_BYTES_MAX >> 10).into()).into());
            }
            None => screen.show(repl.eval(&entry)),
        }
    }
    Ok((screen.has_shown_error && !input.is_terminal()).into())
}

/// A command, or Lua up to the line that finishes it.
fn next_entry(input: &mut Input, actor: &str) -> Result<Option<String>, Error> {
    let name: String = actor.chars().filter(|character| !needs_escaping(*character)).collect();
    let mut entry = String::new();
    loop {
        match input.line(&format!("{name}{} ", if entry.is_empty() { ">" } else { ">>" }))? {
            Line::Text(line) if entry.is_empty() && line.trim().is_empty() => {}
            Line::Text(line) => {
                entry += &line;
                if command_in(&entry).is_some() || entry.len() > ENTRY_BYTES_MAX || !is_unfinished(&entry) {
                    return Ok(Some(entry));
                }
                entry.push('\n');
            }
            Line::Interrupted => entry.clear(),
            // Unfinished code is handed on, so that its error shows.
            Line::End => return Ok(Some(entry).filter(|entry| !entry.is_empty())),
        }
    }
}
