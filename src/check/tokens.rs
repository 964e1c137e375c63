//! Lua source as tokens. It is meant for source that compiles, and takes any other without failing.

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A name or a keyword.
    Word(String),
    /// `None` if it has an escape in it, or is no UTF-8.
    String(Option<String>),
    Number(String),
    Symbol(&'static str),
}

/// Longer ones first.
const SYMBOLS: [&str; 33] = [
    "...", "..", "::", "<<", ">>", "//", "==", "~=", "<=", ">=", "+", "-", "*", "/", "%", "^", "#", "&", "~", "|", "<",
    ">", "=", "(", ")", "{", "}", "[", "]", ";", ":", ",", ".",
];

/// The lines' ends as Lua counts them: `\n`, `\r`, or one of each.
pub fn line_starts(code: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (vec![0], 0);
    while at < code.len() {
        let end = match code[at..] {
            [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => 0,
        };
        at += end.max(1);
        starts.extend((end > 0).then_some(at));
    }
    starts
}

/// The inside of the long bracket at the start, and the bracket's whole length.
fn long_bracket(code: &[u8]) -> Option<(&[u8], usize)> {
    let level = code.strip_prefix(b"[")?.iter().take_while(|byte| **byte == b'=').count();
    let inside = code[1 + level..].strip_prefix(b"[")?;
    let closer = [b"]", &code[1..=level], b"]"].concat();
    let length = inside.windows(closer.len()).position(|window| window == closer).unwrap_or(inside.len());
    Some((&inside[..length], code.len().min(length + 2 * closer.len())))
}

/// The token at the start, unless that is a space or a comment, and its length.
fn first(code: &[u8]) -> (Option<Token>, usize) {
    let until = |ends: &dyn Fn(usize) -> bool| (1..code.len()).find(|at| ends(*at)).unwrap_or(code.len());
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let text = |length: usize| String::from_utf8_lossy(&code[..length]).into_owned();
    let string = |inside: &[u8]| {
        Some(Token::String(String::from_utf8(inside.into()).ok().filter(|text| !text.contains(['\\', '\n']))))
    };
    if let Some((inside, length)) = long_bracket(code) {
        return (string(inside), length);
    }
    match *code {
        [b'-', b'-', ..] => match long_bracket(&code[2..]) {
            Some((_, length)) => (None, 2 + length),
            None => (None, until(&|at| b"\r\n".contains(&code[at]))),
        },
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while code.get(at).is_some_and(|byte| *byte != quote) {
                at += if code[at] == b'\\' { 2 } else { 1 };
            }
            (string(&code[1..at.min(code.len())]), code.len().min(at + 1))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let exponents = if matches!(code, [b'0', b'x' | b'X', ..]) { b"pP" } else { b"eE" };
            let is_sign = |at: usize| b"+-".contains(&code[at]) && exponents.contains(&code[at - 1]);
            let length = until(&|at| !is_word(code[at]) && code[at] != b'.' && !is_sign(at));
            (Some(Token::Number(text(length))), length)
        }
        [start, ..] if is_word(start) => {
            let length = until(&|at| !is_word(code[at]));
            (Some(Token::Word(text(length))), length)
        }
        _ => match SYMBOLS.into_iter().find(|symbol| code.starts_with(symbol.as_bytes())) {
            Some(symbol) => (Some(Token::Symbol(symbol)), symbol.len()),
            None => (None, 1),
        },
    }
}

/// Each with the line on which it starts.
pub fn tokens(code: &[u8]) -> Vec<(Token, usize)> {
    let code = crate::text::without_shebang(code);
    let (starts, mut tokens, mut at) = (line_starts(code), Vec::new(), 0);
    while at < code.len() {
        let (token, length) = first(&code[at..]);
        tokens.extend(token.map(|token| (token, starts.partition_point(|start| *start <= at))));
        at += length;
    }
    tokens
}
