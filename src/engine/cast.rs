//! A change of numeric type on the way of a copy.

use super::plan::Side;

/// The numeric types, by their names in kernels/copy/convert.cu, with their sizes.
pub(crate) const NUMBERS: [(&str, usize); 14] = [
    ("i8", 1),
    ("i16", 2),
    ("i32", 4),
    ("i64", 8),
    ("i128", 16),
    ("u8", 1),
    ("u16", 2),
    ("u32", 4),
    ("u64", 8),
    ("u128", 16),
    ("f16", 2),
    ("bf16", 2),
    ("f32", 4),
    ("f64", 8),
];

#[derive(Debug)]
pub(crate) struct Cast {
    /// Places in `NUMBERS`.
    pub from: usize,
    pub to: usize,
    /// Converts so many adjoining elements. Both pointers must be aligned, valid and disjoint.
    pub on_host: unsafe fn(*mut u8, *const u8, usize),
}

impl Cast {
    pub fn size(&self, side: Side) -> usize {
        NUMBERS[if side == Side::Src { self.from } else { self.to }].1
    }
}

impl PartialEq for Cast {
    fn eq(&self, other: &Cast) -> bool {
        (self.from, self.to) == (other.from, other.to)
    }
}
