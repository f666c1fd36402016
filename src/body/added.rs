//! Views that a body only adds to. Threads can add to private copies of those, which start as zeros
//! and are added to the view at the end. That spares an atomic operation for each add.

use std::ops::Range;

use super::{
    Arithmetic,
    views::{Access, Atomically, Shared},
};
use crate::{Layout, MemSpace, element::NumberType, layout::Mapping};

/// The most views of one body that get copies.
pub(crate) const MAX_COPIED: usize = 4;

/// Such a view, with its types forgotten. A copy spans its gaps too, which stay zero.
#[derive(Clone)]
pub struct Added {
    /// Its number among the body's.
    pub(crate) copy: usize,
    pub(crate) number: NumberType,
    /// The element with the lowest address, the elements from there to the highest, and how many of
    /// those come before element `[0, 0, ..]`.
    pub(crate) lowest: *mut u8,
    pub(crate) span: usize,
    pub(crate) first: usize,
    /// Adds these elements of a copy to the view, on the host.
    pub(crate) merge: unsafe fn(*mut u8, *const u8, Range<usize>),
}

// SAFETY: the pointer gives no access by itself; each use states why it is free of races.
unsafe impl Sync for Added {}

impl Added {
    pub(crate) fn bytes(&self) -> usize {
        self.span * self.number.size()
    }
}

pub trait OnlyAddedTo {
    /// `None` if it cannot have copies.
    fn added(&self, copy: usize) -> Option<Added>;
}

impl<T: Arithmetic, const R: usize, L: Layout, M: MemSpace> OnlyAddedTo
    for Access<'_, T, R, L, M, Atomically>
{
    fn added(&self, copy: usize) -> Option<Added> {
        let reach = Mapping { extents: self.view.extents(), strides: self.view.strides() }
            .reach()
            .filter(|reach| !reach.is_empty())?;
        Some(Added {
            copy,
            number: NumberType::of::<T>()?,
            lowest: self.view.erased().start.wrapping_offset(reach.start * size_of::<T>() as isize),
            span: reach.len(),
            first: reach.start.unsigned_abs(),
            merge: merge::<T>,
        })
    }
}

/// Other threads may be using the view, and may look at the totals.
impl<T, const R: usize, L, M> OnlyAddedTo for Access<'_, T, R, L, M, Shared> {
    fn added(&self, _: usize) -> Option<Added> {
        None
    }
}

/// # Safety
///
/// Both hold these elements, and those that are not zero in the copy are this thread's in the view.
unsafe fn merge<T: Arithmetic>(view: *mut u8, copy: *const u8, elements: Range<usize>) {
    for k in elements {
        // SAFETY: the caller's promise.
        unsafe {
            let (total, part) = (view.cast::<T>().add(k), copy.cast::<T>().add(k).read());
            if part != T::zero() {
                *total = T::wrapping_sum(*total, part);
            }
        }
    }
}
