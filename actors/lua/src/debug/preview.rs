//! A value as one line of text, written as in Lua source. It runs no code and allocates nothing in the state.

use std::fmt::Write;

use crate::layout::{TString, TValue, Table, tag};

/// A table's entries are left out from about this length on.
const LINE_BYTES: usize = 120;
/// Where a string is cut: on its own, and inside a table.
const STRING_BYTES_MAX: [usize; 2] = [2000, 40];
const DEPTH_MAX: usize = 2;
/// A larger table's entries are shown in the order in which they are stored.
const SORTED_MAX: usize = 200;
const KEYWORDS: &str =
    "and break do else elseif end false for function goto if in local nil not or repeat return then true until while";

pub(super) fn type_name(value: TValue) -> &'static str {
    match value.tag {
        tag::INTEGER | tag::FLOAT => "number",
        tag::FALSE | tag::TRUE => "boolean",
        tag::SHORT_STRING | tag::LONG_STRING => "string",
        tag::TABLE => "table",
        tag::THREAD => "thread",
        tag::USERDATA | tag::NULL => "userdata",
        _ if value.is_nil() => "nil",
        _ => "function",
    }
}

/// # Safety
/// `value` stays alive for `'a`.
pub(super) unsafe fn bytes<'a>(value: TValue) -> Option<&'a [u8]> {
    // SAFETY: the tag says which field is set.
    matches!(value.tag, tag::SHORT_STRING | tag::LONG_STRING).then(|| unsafe { TString::bytes(value.bits.string) })
}

/// The key as a name that can follow a dot.
///
/// # Safety
/// As for [`bytes`].
pub(super) unsafe fn field_name<'a>(key: TValue) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    let name = str::from_utf8(unsafe { bytes(key) }.filter(|name| name.len() <= 200)?).ok()?;
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_name && !KEYWORDS.split(' ').any(|keyword| keyword == name)).then_some(name)
}

/// Up to `most` of a table's entries: integer keys in order, then strings in order, then the rest.
///
/// # Safety
/// `table` is alive.
pub(super) unsafe fn entries(table: *const Table, most: usize) -> Vec<(TValue, TValue)> {
    // SAFETY: the table keeps its keys and values alive, and a tag says which field is set.
    unsafe {
        let (items, nodes) = Table::parts(table);
        let list = (1..).map(TValue::integer).zip(items.iter().map(TValue::fields));
        let all = list.chain(nodes.iter().map(|node| (node.key(), node.value())));
        let mut entries: Vec<_> = all.filter(|(_, value)| !value.is_nil()).take(most).collect();
        entries.sort_by_key(|&(key, _)| match (key.tag, bytes(key)) {
            (tag::INTEGER, _) => (0, key.bits.integer, None),
            (_, name) => (1 + u8::from(name.is_none()), 0, name),
        });
        entries
    }
}

fn write_string(out: &mut String, bytes: &[u8], most: usize) {
    out.push('"');
    for chunk in bytes[..bytes.len().min(most)].utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => out.extend(['\\', character]),
                '\n' => out.push_str("\\n"),
                '\t' => out.push_str("\\t"),
                _ if character.is_control() => _ = write!(out, "\\u{{{:x}}}", u32::from(character)),
                _ => out.push(character),
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(out, "\\x{byte:02x}"));
    }
    out.push_str(if bytes.len() > most { "\"..." } else { "\"" });
}

/// # Safety
/// `table` is alive.
unsafe fn write_table(out: &mut String, table: *const Table, depth: usize) {
    out.push('{');
    // SAFETY: the table keeps its keys and values alive.
    unsafe {
        if (*table).proxy != 0 {
            out.push_str("...");
        }
        for ((key, value), position) in entries(table, SORTED_MAX).into_iter().zip(1..) {
            out.push_str(if position > 1 { ", " } else { "" });
            if depth == DEPTH_MAX || out.len() > LINE_BYTES {
                out.push_str("...");
                break;
            } else if let Some(name) = field_name(key) {
                out.extend([name, " = "]);
            } else if key.tag != tag::INTEGER || key.bits.integer != position {
                out.push('[');
                write_value(out, key, DEPTH_MAX);
                out.push_str("] = ");
            }
            write_value(out, value, depth + 1);
        }
    }
    out.push('}');
}

/// # Safety
/// `value` is alive.
unsafe fn write_value(out: &mut String, value: TValue, depth: usize) {
    // SAFETY: the tag says which field is set.
    unsafe {
        match (value.tag, bytes(value)) {
            (_, Some(bytes)) => write_string(out, bytes, STRING_BYTES_MAX[depth.min(1)]),
            (tag::INTEGER, _) => _ = write!(out, "{}", value.bits.integer),
            (tag::FLOAT, _) if value.bits.float.is_nan() => out.push_str("nan"),
            (tag::FLOAT, _) => _ = write!(out, "{:?}", value.bits.float),
            (tag::FALSE, _) => out.push_str("false"),
            (tag::TRUE, _) => out.push_str("true"),
            (tag::NULL, _) => out.push_str("null"),
            (tag::TABLE, _) => write_table(out, value.bits.table, depth),
            (tag::THREAD, _) => out.push_str("coroutine"),
            (tag::USERDATA, _) => out.push_str("task"),
            _ => out.push_str(type_name(value)),
        }
    }
}

/// # Safety
/// `value` is alive, and nothing collects meanwhile.
pub(super) unsafe fn of(value: TValue) -> String {
    let mut text = String::new();
    // SAFETY: the caller's promise.
    unsafe { write_value(&mut text, value, 0) };
    text
}

/// Like [`of`], but a string has no quotes.
///
/// # Safety
/// As for [`of`].
pub(super) unsafe fn plain(value: TValue) -> String {
    // SAFETY: the caller's promise.
    match unsafe { bytes(value) } {
        Some(text) => String::from_utf8_lossy(&text[..text.len().min(STRING_BYTES_MAX[0])]).into(),
        // SAFETY: as above.
        None => unsafe { of(value) },
    }
}
