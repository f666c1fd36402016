//! A change of number type during a copy, such as from `f64` to `f32`.
//!
//! `view/convert.rs` knows both types, and describes them in a [`Cast`] for `Plan::converting`. The
//! executors need no type parameters: the host calls `on_host`, and a GPU picks its kernel by
//! `from` and `to`.

use super::plan::Side;
use crate::element::NumberType;

#[derive(Debug)]
pub(crate) struct Cast {
    pub from: NumberType,
    pub to: NumberType,
    /// Called as `on_host(dst, src, count)`, it converts `count` contiguous elements. Both pointers
    /// must be aligned and valid for that many, and the two ranges must be disjoint.
    pub on_host: unsafe fn(*mut u8, *const u8, usize),
}

impl Cast {
    /// The bytes in one element on `side`.
    pub fn size(&self, side: Side) -> usize {
        if side == Side::Src { self.from } else { self.to }.size()
    }
}

/// The two types decide the function, and function pointers do not compare reliably.
impl PartialEq for Cast {
    fn eq(&self, other: &Cast) -> bool {
        (self.from, self.to) == (other.from, other.to)
    }
}
