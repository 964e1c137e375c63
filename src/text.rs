//! Text that others wrote: reading it as editors save it, and showing it without harm.

use std::fmt::{self, Write};

/// The same text with no byte-order mark, and in UTF-8 if the mark said UTF-16. Other bytes pass unchanged.
pub fn without_mark(bytes: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    let (rest, unit): (_, fn([u8; 2]) -> u16) = match bytes.as_slice() {
        [0xef, 0xbb, 0xbf, rest @ ..] => return Ok(rest.to_vec()),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err("it is UTF-32; save it as UTF-8"),
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        _ => return Ok(bytes),
    };
    let (pairs, odd_byte) = rest.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| odd_byte.is_empty()).map(String::into_bytes).ok_or("it is broken UTF-16; save it as UTF-8")
}

/// Whether a character can steer a terminal, break a line or reorder the text around it.
pub fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Displays with active characters escaped and later lines indented, so that no part passes for a log line.
pub struct Inert<'a>(pub &'a str);

impl fmt::Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.trim_end_matches('\n').chars().try_for_each(|character| match character {
            '\n' => f.write_str("\n    "),
            '\t' => f.write_str("  "),
            _ if is_active(character) => write!(f, "{}", character.escape_default()),
            _ => f.write_char(character),
        })
    }
}

/// Lua skips a file's first line if it starts with `#`. The line's end stays, and so does every line's number.
pub fn without_shebang(code: &[u8]) -> &[u8] {
    match code.starts_with(b"#") {
        true => &code[code.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(code.len())..],
        false => code,
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let distances = known.into_iter().map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known));
    distances
        .min()
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(1) && *distance < word.len())
        .map(|(_, known)| known)
}

/// `; did you mean ...?`, or nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, known).map(|known| format!("; did you mean '{known}'?")).unwrap_or_default()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As a Lua string.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", bytes.as_ref().escape_ascii())
}
