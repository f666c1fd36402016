//! Reading a .npy header as NumPy does.
//!
//! After a magic string and a length comes a Python dictionary, such as
//! `{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }`. npyz's reader takes only the
//! spelling that today's NumPy writes, and trusts the header's length and nesting.

use std::{
    ffi::c_long,
    io::{self, Read},
};

use py_literal::Value;

use crate::Order;

/// NumPy's own limit. Longer headers are for structured types, or for stalling a parser.
const LONGEST: usize = 10_000;

pub(super) fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

pub(super) struct Header {
    /// The element type, as the file spells it.
    pub descr: String,
    pub order: Order,
    /// Its product fits a `usize`.
    pub shape: Vec<usize>,
}

impl Header {
    /// Reads no byte beyond the header, so `file` may be a pipe.
    pub fn read(file: &mut impl Read) -> io::Result<Header> {
        let text = read_text(file)?;
        // The parser takes exponential time over nested brackets.
        if text.matches(['(', '[', '{']).count() > 3 || text.contains("[(") {
            return Err(invalid("it holds a structured type, which a view cannot load"));
        }
        let malformed = || invalid(format!("its header is malformed: {}", text.trim()));
        let Ok(Value::Dict(entries)) = plain_python(&text).parse() else { return Err(malformed()) };
        let entry = |name: &str| {
            let found =
                entries.iter().rfind(|(key, _)| key.as_string().is_some_and(|key| key == name));
            found.map(|(_, value)| value)
        };
        let (Some(Value::String(descr)), Some(&Value::Boolean(fortran)), Some(Value::Tuple(shape))) =
            (entry("descr"), entry("fortran_order"), entry("shape"))
        else {
            return Err(malformed());
        };
        let extents = shape.iter().map(|extent| usize::try_from(extent.as_integer()?).ok());
        let fits = |shape: &Vec<usize>| {
            shape.iter().try_fold(1usize, |len, &extent| len.checked_mul(extent.max(1))).is_some()
        };
        let shape = extents.collect::<Option<_>>().filter(fits).ok_or_else(|| {
            invalid(format!("its shape {} is malformed or too large", Value::Tuple(shape.clone())))
        })?;
        let order = if fortran { Order::ColumnMajor } else { Order::RowMajor };
        Ok(Header { descr: descr.clone(), order, shape })
    }

    /// The type as a kind and a size in bytes, such as `f8`, if it is a number.
    pub fn type_code(&self) -> String {
        let (long, pointer) = (size_of::<c_long>(), size_of::<usize>());
        let spelled = self.descr.trim_start_matches(['<', '>', '=', '|']);
        let (kind, bytes) = match spelled {
            "?" | "bool" | "bool_" => ('b', 1),
            "b" | "int8" | "byte" => ('i', 1),
            "h" | "int16" | "short" => ('i', 2),
            "i" | "int32" | "intc" => ('i', 4),
            "q" | "int64" | "longlong" => ('i', 8),
            "l" | "long" => ('i', long),
            "n" | "p" | "int" | "int_" | "intp" => ('i', pointer),
            "B" | "uint8" | "ubyte" => ('u', 1),
            "H" | "uint16" | "ushort" => ('u', 2),
            "I" | "uint32" | "uintc" => ('u', 4),
            "Q" | "uint64" | "ulonglong" => ('u', 8),
            "L" | "ulong" => ('u', long),
            "N" | "P" | "uint" | "uintp" => ('u', pointer),
            "e" | "float16" | "half" => ('f', 2),
            "f" | "float32" | "single" => ('f', 4),
            "d" | "float64" | "double" | "float" => ('f', 8),
            "F" | "complex64" | "csingle" => ('c', 8),
            "D" | "complex128" | "cdouble" | "complex" => ('c', 16),
            _ => return spelled.into(),
        };
        format!("{kind}{bytes}")
    }

    /// The type for a message: its spelling, and NumPy's name for it.
    pub fn type_name(&self) -> String {
        let code = self.type_code();
        let bits = code.get(1..).and_then(|bytes| bytes.parse::<u16>().ok()).map(|n| 8 * n as u32);
        let name = match (code.chars().next(), bits) {
            (Some('b'), Some(8)) => "bool".into(),
            (Some('i'), Some(bits)) => format!("int{bits}"),
            (Some('u'), Some(bits)) => format!("uint{bits}"),
            (Some('f'), Some(bits)) => format!("float{bits}"),
            (Some('c'), Some(bits)) => format!("complex{bits}"),
            (Some('M'), _) => "datetime64".into(),
            (Some('m'), _) => "timedelta64".into(),
            (Some('U' | 'S'), _) => "strings".into(),
            (Some('O'), _) => "Python objects".into(),
            (Some('V'), _) => "raw bytes".into(),
            _ => return format!("'{}'", self.descr),
        };
        format!("'{}' ({name})", self.descr)
    }

    /// Whether the bytes of each number are in the reverse of this machine's order.
    pub fn is_swapped(&self) -> bool {
        self.descr.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' })
    }
}

fn read_text(file: &mut impl Read) -> io::Result<String> {
    let mut next = |len: usize| {
        let mut bytes = Vec::new();
        file.by_ref().take(len as u64).read_to_end(&mut bytes).map(|_| bytes)
    };
    let length_bytes = match next(8)?[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', major, minor] => match major {
            1 => 2,
            2 | 3 => 4,
            _ => return Err(invalid(format!("its format version {major}.{minor} is unknown"))),
        },
        [b'P', b'K', ..] => {
            return Err(invalid("it is a zip archive such as .npz: unpack the .npy files in it"));
        }
        _ => return Err(invalid("it does not start as a .npy file does")),
    };
    let len = next(length_bytes)?.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
    let text = next(len.min(LONGEST))?;
    if text.len() < len.max(1) {
        return Err(invalid(format!(
            "its header of {len} bytes is cut short, or longer than the limit of {LONGEST}"
        )));
    }
    Ok(String::from_utf8_lossy(&text).into())
}

/// The text on one line, without the marks that Python 2 put on numbers and strings: `2L`, `u'a'`.
fn plain_python(text: &str) -> String {
    let (mut plain, mut open_quote) = (String::new(), None);
    for letter in text.trim().chars() {
        match (open_quote, letter) {
            (Some(quote), _) if letter == quote => open_quote = None,
            (None, '\'' | '"') => open_quote = Some(letter),
            (None, 'L') if plain.ends_with(|last: char| last.is_ascii_digit()) => continue,
            (None, 'u') if !plain.ends_with(char::is_alphanumeric) => continue,
            (None, '\n' | '\r') => continue,
            _ => {}
        }
        plain.push(letter);
    }
    plain
}
