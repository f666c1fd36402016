//! A change of numeric type on the way of a copy.

use super::plan::Side;
use crate::element::NumberType;

#[derive(Debug)]
pub(crate) struct Cast {
    pub from: NumberType,
    pub to: NumberType,
    /// Converts so many adjoining elements. Both pointers must be aligned, valid and disjoint.
    pub on_host: unsafe fn(*mut u8, *const u8, usize),
}

impl Cast {
    pub fn size(&self, side: Side) -> usize {
        if side == Side::Src { self.from } else { self.to }.size()
    }
}

impl PartialEq for Cast {
    fn eq(&self, other: &Cast) -> bool {
        (self.from, self.to) == (other.from, other.to)
    }
}
