//! NumPy's number types, and the Rust types that stand for them.
//!
//! A header spells its type as a *descr*. In `<f8`, `<` is the byte order, little-endian, and `f8`
//! is the *code*: a float of 8 bytes.

use std::{ffi::c_long, fmt};

use bytemuck::Pod;

use crate::Element;

/// The type of the numbers in a file, whatever their byte order. It displays as NumPy's name for
/// it, such as `float64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "most variants are named after their Rust types")]
pub enum ElementType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    /// `Complex<f32>`, which NumPy calls `complex64`.
    ComplexF32,
    /// `Complex<f64>`, which NumPy calls `complex128`.
    ComplexF64,
    /// A type that no view can load, such as strings, dates, Python objects or a structured type.
    /// [`Header::descr`](super::Header::descr) tells which.
    Other,
}

/// Each type that a view can load, with the letter and the size in bytes that make up its code, and
/// NumPy's name for it.
const NUMBERS: [(ElementType, char, usize, &str); 14] = [
    (ElementType::Bool, 'b', 1, "bool"),
    (ElementType::I8, 'i', 1, "int8"),
    (ElementType::I16, 'i', 2, "int16"),
    (ElementType::I32, 'i', 4, "int32"),
    (ElementType::I64, 'i', 8, "int64"),
    (ElementType::U8, 'u', 1, "uint8"),
    (ElementType::U16, 'u', 2, "uint16"),
    (ElementType::U32, 'u', 4, "uint32"),
    (ElementType::U64, 'u', 8, "uint64"),
    (ElementType::F16, 'f', 2, "float16"),
    (ElementType::F32, 'f', 4, "float32"),
    (ElementType::F64, 'f', 8, "float64"),
    (ElementType::ComplexF32, 'c', 8, "complex64"),
    (ElementType::ComplexF64, 'c', 16, "complex128"),
];

const BYTE_ORDERS: [char; 4] = ['<', '>', '=', '|'];
const IS_LITTLE_ENDIAN: bool = cfg!(target_endian = "little");

impl ElementType {
    const fn from_code(letter: char, bytes: usize) -> ElementType {
        let mut row = 0;
        while row < NUMBERS.len() {
            if NUMBERS[row].1 == letter && NUMBERS[row].2 == bytes {
                return NUMBERS[row].0;
            }
            row += 1;
        }
        ElementType::Other
    }

    /// NumPy writes a code, but it also reads a type's name or its one-letter abbreviation, and
    /// some other writers use those.
    pub(super) fn from_descr(descr: &str) -> ElementType {
        let spelled = descr.trim_start_matches(BYTE_ORDERS);
        if let Some(&(named, ..)) = NUMBERS.iter().find(|(.., name)| *name == spelled) {
            return named;
        }
        let (long, pointer) = (size_of::<c_long>(), size_of::<usize>());
        let (letter, bytes) = match spelled {
            "?" | "bool_" => ('b', 1),
            "b" | "byte" => ('i', 1),
            "h" | "short" => ('i', 2),
            "i" | "intc" => ('i', 4),
            "q" | "longlong" => ('i', 8),
            "l" | "long" => ('i', long),
            "n" | "p" | "int" | "int_" | "intp" => ('i', pointer),
            "B" | "ubyte" => ('u', 1),
            "H" | "ushort" => ('u', 2),
            "I" | "uintc" => ('u', 4),
            "Q" | "ulonglong" => ('u', 8),
            "L" | "ulong" => ('u', long),
            "N" | "P" | "uint" | "uintp" => ('u', pointer),
            "e" | "half" => ('f', 2),
            "f" | "single" => ('f', 4),
            "d" | "double" | "float" => ('f', 8),
            "F" | "csingle" => ('c', 8),
            "D" | "cdouble" | "complex" => ('c', 16),
            code => {
                let mut letters = code.chars();
                let (Some(letter), Ok(bytes)) = (letters.next(), letters.as_str().parse()) else {
                    return ElementType::Other;
                };
                (letter, bytes)
            }
        };
        ElementType::from_code(letter, bytes)
    }

    /// This type's row of [`NUMBERS`]. `Other` counts as single raw bytes.
    fn row(self) -> (ElementType, char, usize, &'static str) {
        NUMBERS.into_iter().find(|row| row.0 == self).unwrap_or((self, 'V', 1, "another type"))
    }

    /// The size of one number in bytes.
    pub(super) fn size(self) -> usize {
        self.row().2
    }

    /// The descr that NumPy writes for this type on this machine.
    pub(super) fn native_descr(self) -> String {
        let (_, letter, bytes, _) = self.row();
        let byte_order = match bytes {
            1 => '|',
            _ if IS_LITTLE_ENDIAN => '<',
            _ => '>',
        };
        format!("{byte_order}{letter}{bytes}")
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().3)
    }
}

/// Whether the bytes of each number are in the reverse of this machine's order.
pub(super) fn is_swapped(descr: &str) -> bool {
    descr.starts_with(if IS_LITTLE_ENDIAN { '>' } else { '<' })
}

/// A descr for a message: its spelling, and what it means.
pub(super) fn describe(descr: &str) -> String {
    let meaning = match ElementType::from_descr(descr) {
        ElementType::Other => match descr.trim_start_matches(BYTE_ORDERS).chars().next() {
            Some('[' | '(') => return format!("the structured type {descr}"),
            Some('M') => "datetime64",
            Some('m') => "timedelta64",
            Some('U' | 'S') => "strings",
            Some('O') => "Python objects",
            Some('V') => "raw bytes",
            _ if descr.ends_with("f16") || descr.ends_with("c32") => "long doubles",
            _ => return format!("'{descr}'"),
        },
        number => number.row().3,
    };
    format!("'{descr}' ({meaning})")
}

/// An element type that a .npy file can hold: `bool`, an integer of up to 64 bits, `usize`,
/// `isize`, `f16`, `f32`, `f64`, a complex number, or an array of any of these but `bool`.
///
/// An array's components are the file's last axis, so a `View<[f64; 3], 1>` of 100 elements has
/// shape `(100, 3)`. `usize` and `isize` are stored as the integers of their width.
pub trait NpyElement: Element + sealed::Numbers {}

pub(super) mod sealed {
    /// A type that consists of numbers of one type and nothing else. Unless those are bools, any
    /// bytes are a value of it.
    pub trait Numbers {
        const NUMBER: super::ElementType;
        /// How deeply arrays are nested in this type: 2 for `[[f64; 3]; 4]`, and 0 for a number.
        const COMPONENT_RANK: usize = 0;

        /// The lengths of those arrays, from the outside in: `[4, 3]` for `[[f64; 3]; 4]`.
        fn component_extents() -> Vec<usize> {
            Vec::new()
        }
    }
}

macro_rules! numbers {
    ($($letter:literal: $($type:ty),*;)*) => {$($(
        impl NpyElement for $type {}
        impl sealed::Numbers for $type {
            const NUMBER: ElementType = ElementType::from_code($letter, size_of::<$type>());
        }
    )*)*};
}
numbers! {
    'b': bool;
    'i': i8, i16, i32, i64, isize;
    'u': u8, u16, u32, u64, usize;
    'f': half::f16, f32, f64;
    'c': num_complex::Complex32, num_complex::Complex64;
}

impl<T: NpyElement + Pod, const N: usize> NpyElement for [T; N] {}

impl<T: NpyElement + Pod, const N: usize> sealed::Numbers for [T; N] {
    const NUMBER: ElementType = T::NUMBER;
    const COMPONENT_RANK: usize = T::COMPONENT_RANK + 1;

    fn component_extents() -> Vec<usize> {
        [vec![N], T::component_extents()].concat()
    }
}
