//! The little of Python's syntax that a header uses. `header.rs` calls this.
//!
//! Nothing here builds a tree or recurses. A value stays text until its reader knows what it should
//! be, so any nesting costs one pass:
//!
//! ```text
//! dictionary("{'descr': '<f8', 'shape': (2, 3), }")   [("descr", "'<f8'"), ("shape", "(2, 3)")]
//! string("'<f8'")                                     "<f8"
//! tuple("(2, 3)")                                     ["2", "3"]
//! ```
//!
//! Each function returns `None` for text that is not what it reads.

/// The keys of a dictionary, each with the text of its value.
pub(super) fn dictionary(text: &str) -> Option<Vec<(&str, &str)>> {
    let entry = |text| match split(text, b':')?[..] {
        [key, value] => Some((string(key)?, value)),
        _ => None,
    };
    split(text.strip_prefix('{')?.strip_suffix('}')?, b',')?.into_iter().map(entry).collect()
}

/// The text of each item of a tuple.
pub(super) fn tuple(text: &str) -> Option<Vec<&str>> {
    let inside = text.strip_prefix('(')?.strip_suffix(')')?;
    // `(3)` is a number in Python, and only `(3,)` a tuple.
    split(inside, b',').filter(|items| items.len() != 1 || inside.contains(','))
}

/// What stands between a string's quotes. Python 2 may have put a `u` before them.
pub(super) fn string(text: &str) -> Option<&str> {
    let quoted = text.strip_prefix('u').unwrap_or(text);
    ['\'', '"'].into_iter().find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote))
}

/// An integer that is not negative. Python 2 may have put an `L` after it.
pub(super) fn natural(text: &str) -> Option<usize> {
    text.strip_suffix('L').unwrap_or(text).parse().ok()
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    match text {
        "True" => Some(true),
        "False" => Some(false),
        _ => None,
    }
}

/// Cuts `text` at each `separator` that is outside all quotes and brackets, and trims the pieces.
/// A separator at the very end starts no piece.
fn split(text: &str, separator: u8) -> Option<Vec<&str>> {
    let (mut pieces, mut piece_start) = (Vec::new(), 0);
    let (mut depth, mut open_quote) = (0usize, None);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (open_quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(quote), _) if byte == quote => open_quote = None,
            (None, b'\'' | b'"') => open_quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
            (None, _) if byte == separator && depth == 0 => {
                pieces.push(text[piece_start..at].trim());
                piece_start = at + 1;
            }
            _ => {}
        }
    }
    pieces.extend(Some(text[piece_start..].trim()).filter(|last| !last.is_empty()));
    (depth == 0 && open_quote.is_none()).then_some(pieces)
}
