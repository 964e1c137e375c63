//! Lines from a terminal, with editing and history, or from a pipe.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::{env, fs};

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::Error;

/// The size limit of one entry, which may span several lines.
pub const ENTRY_BYTES_MAX: usize = 128 << 10;
const HISTORY_MAX: usize = 1000;

pub enum Input {
    Terminal { editor: Box<DefaultEditor>, history: Option<PathBuf> },
    Pipe,
}

pub enum Line {
    Text(String),
    Interrupted,
    End,
}

fn history_path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")))?.join("greenroom");
    fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

fn unreadable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::system("read standard input")(io::Error::other(cause))
}

impl Input {
    pub fn open() -> Result<Self, Error> {
        if !io::stdin().is_terminal() {
            return Ok(Self::Pipe);
        }
        let config = Config::builder().max_history_size(HISTORY_MAX).map_err(unreadable)?.build();
        let (mut editor, history) = (Box::new(DefaultEditor::with_config(config).map_err(unreadable)?), history_path());
        // The prompt still works if the history cannot be read.
        let _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Self::Terminal { editor, history })
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal { .. })
    }

    pub fn line(&mut self, prompt: &str) -> Result<Line, Error> {
        let Self::Terminal { editor, .. } = self else {
            let mut bytes = Vec::new();
            io::stdin().lock().take(ENTRY_BYTES_MAX as u64 + 1).read_until(b'\n', &mut bytes).map_err(unreadable)?;
            if bytes.is_empty() {
                return Ok(Line::End);
            }
            if bytes.len() > ENTRY_BYTES_MAX {
                return Err(Error::at("standard input", format!("a line may hold {} KiB", ENTRY_BYTES_MAX >> 10)));
            }
            let (text, false) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes) else {
                return Err(Error::at("standard input", "it is not UTF-8"));
            };
            return Ok(Line::Text(text.trim_end_matches(['\r', '\n']).into()));
        };
        match editor.readline(prompt) {
            Ok(text) => Ok(Line::Text(text)),
            Err(ReadlineError::Interrupted) => Ok(Line::Interrupted),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(cause) => Err(unreadable(cause)),
        }
    }

    /// Adds the entry to the history file at once, so that it is kept however the console ends.
    pub fn remember(&mut self, entry: &str) {
        if let Self::Terminal { editor, history } = self {
            let _ = editor.add_history_entry(entry);
            let _ = history.as_ref().map(|path| editor.append_history(path));
        }
    }
}
