//! The protocol's framing: a `Content-Length` header, an empty line, and then so many bytes of JSON.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::{Mutex, PoisonError};

use crate::debug::Outlet;
use crate::process::terminal;

const HEADER_BYTES_MAX: u64 = 1024;
const BODY_BYTES_MAX: usize = 4 << 20;

pub fn explain_on_terminal() {
    if io::stdin().is_terminal() {
        terminal::write_log(
            "An editor starts this command, and speaks the Debug Adapter Protocol to it. Ctrl-D ends it.\n",
        );
    }
}

/// The next message's body, or `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> Result<Option<Vec<u8>>, String> {
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        if input.by_ref().take(HEADER_BYTES_MAX).read_until(b'\n', &mut line).map_err(|cause| cause.to_string())? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line);
        match (line.trim().split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                let bytes = value.trim().parse().ok().filter(|bytes| *bytes <= BODY_BYTES_MAX);
                length = Some(bytes.ok_or_else(|| format!("Content-Length must be a number up to {BODY_BYTES_MAX}"))?);
            }
            (Some((name, _)), _) if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {}
            (None, Some(length)) if line.trim().is_empty() => break length,
            (None, None) if line.trim().is_empty() => {}
            _ => return Err("a message of the Debug Adapter Protocol begins with Content-Length".into()),
        }
    };
    let mut body = vec![0; length];
    Ok(input.read_exact(&mut body).ok().map(|()| body))
}

/// Writing waits for the editor, which slows a world that prints faster than the editor reads.
pub fn outlet() -> Outlet {
    let last_seq = Mutex::new(0_u64);
    Outlet::new(move |mut message| {
        let mut seq = last_seq.lock().unwrap_or_else(PoisonError::into_inner);
        *seq += 1;
        message["seq"] = (*seq).into();
        let body = message.to_string();
        terminal::say(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    })
}
