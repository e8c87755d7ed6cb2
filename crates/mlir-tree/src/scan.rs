//! Finds the extent of types and attributes without knowing their grammar.

use std::ops::Range;

/// The position after the string literal that opens at `start`.
pub fn string_end(text: &str, start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += text.get(at..)?.find('"')?;
        let backslashes = text[start..at].bytes().rev().take_while(|&it| it == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}

/// How far `text` goes before one of `stops`, or a closing bracket, outside all brackets and
/// strings. `None` if a bracket or a string stays open.
pub fn extent(text: &str, stops: &[u8]) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            _ if open.is_empty() && stops.contains(&byte) => return Some(at),
            b'"' => at = string_end(text, at)? - 1,
            b'-' if bytes.get(at + 1) == Some(&b'>') => at += 1,
            // The comparisons of an integer set stand in parentheses, and bracket nothing.
            b'<' | b'>' if open.last() == Some(&b')') && bytes.get(at + 1) == Some(&b'=') => {}
            b'(' => open.push(b')'),
            b'[' => open.push(b']'),
            b'{' => open.push(b'}'),
            b'<' => open.push(b'>'),
            b')' | b']' | b'}' | b'>' => match open.pop() {
                None => return Some(at),
                Some(expected) if expected == byte => {}
                Some(_) => return None,
            },
            _ => {}
        }
        at += 1;
    }
    open.is_empty().then_some(bytes.len())
}

/// The comma-separated items of `text`.
pub fn items(mut text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some(length @ 1..) = extent(text, b",") {
        items.push(text[..length].trim());
        text = text[length..].strip_prefix(',').unwrap_or_default();
    }
    items
}

/// What stands between `open` and `close`, which must be the two ends of `text`.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Where the names are that stand outside strings, each with its `#` or `!`.
pub fn names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, byte) = (at, *bytes.get(at)?);
            at = if byte == b'"' { string_end(text, at)? } else { at + 1 };
            if is_name_byte(byte) || matches!(byte, b'#' | b'!') {
                at += bytes[at..].iter().take_while(|&&it| is_name_byte(it)).count();
                return Some(start..at);
            }
        }
    })
}

/// The bytes of a string literal, given without its quotes.
pub fn unescape(literal: &str) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(literal.len());
    let mut rest = literal.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', plain @ (b'\\' | b'"'), ..] => (plain, 2),
            [b'\\', high, low, ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                _ => (b'\\', 1),
            },
            [plain, ..] => (plain, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// A string literal, with its quotes, as MLIR prints it.
pub fn quote(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    let digit = |value: u8| char::from(DIGITS[usize::from(value)]);
    let mut literal = String::from('"');
    for &byte in bytes {
        match byte {
            b'\\' => literal.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => literal.push(byte.into()),
            _ => literal.extend(['\\', digit(byte >> 4), digit(byte & 15)]),
        }
    }
    literal + "\""
}
