//! Views that a body only adds to, as in the histogram `bins.atomic_add([key[[i]]], 1)`.
//!
//! Nothing reads such a view during the loop, so each host thread or GPU block can add to a
//! *private copy*. The copies start as zeros and are added to the view at the end. The host then
//! needs no atomic operations, and a GPU does them in shared memory.
//!
//! This file only describes such a view for the plan. `algorithm/host/copies.rs` and
//! `kernels/algorithm/copies.cuh` make the copies, where they pay.
//!
//! A copy has the view's strides, so one offset serves both. For 3 elements with stride -2:
//!
//! ```text
//! memory:   [2]  gap  [1]  gap  [0]       span = 5, first = 4
//!            ^ lowest
//! ```

use std::ops::Range;

use super::{
    Arithmetic,
    views::{Access, Atomically, Shared},
};
use crate::{Layout, MemSpace, element::NumberType, layout::Mapping};

/// The most views of one body that get copies. Adds to any others stay atomic. `fault.cuh` has the
/// same number.
pub(crate) const MAX_COPIED: usize = 4;

/// Such a view, with its types forgotten. A copy spans its gaps too, which stay zero.
#[derive(Clone)]
pub struct AddedView {
    /// Its number among the views that the body only adds to.
    pub(crate) copy: usize,
    pub(crate) number: NumberType,
    /// The element with the lowest address.
    pub(crate) lowest: *mut u8,
    /// How many elements, gaps included, reach from there to the highest.
    pub(crate) span: usize,
    /// How many of those come before element `[0, 0, ..]`.
    pub(crate) first: usize,
    /// [`merge`] for the view's element type.
    pub(crate) merge: unsafe fn(*mut u8, *const u8, Range<usize>),
}

// SAFETY: the pointer gives no access by itself; each use states why it is free of races.
unsafe impl Sync for AddedView {}

impl AddedView {
    pub(crate) fn bytes(&self) -> usize {
        self.span * self.number.size()
    }
}

/// A captured view that the body may only be adding to.
pub trait OnlyAddedTo {
    /// `None` if it cannot have copies.
    fn added(&self, copy: usize) -> Option<AddedView>;
}

impl<T: Arithmetic, const R: usize, L: Layout, M: MemSpace> OnlyAddedTo
    for Access<'_, T, R, L, M, Atomically>
{
    fn added(&self, copy: usize) -> Option<AddedView> {
        let reach = Mapping { extents: self.view.extents(), strides: self.view.strides() }
            .reach()
            .filter(|reach| !reach.is_empty())?;
        Some(AddedView {
            copy,
            number: NumberType::of::<T>()?,
            lowest: self.view.erased().start.wrapping_offset(reach.start * size_of::<T>() as isize),
            span: reach.len(),
            first: reach.start.unsigned_abs(),
            merge: merge::<T>,
        })
    }
}

/// An `Atomic` handle gets no copies, since other threads may read its totals during the loop.
impl<T, const R: usize, L, M> OnlyAddedTo for Access<'_, T, R, L, M, Shared> {
    fn added(&self, _: usize) -> Option<AddedView> {
        None
    }
}

/// Adds these `elements` of a copy to the view, on the host. It skips zeros, and so never touches a
/// gap of the view, which may be another thread's.
///
/// # Safety
///
/// `view` and `copy` point to the lowest elements of the two, and both span `elements`. Wherever
/// the copy is not zero, no other thread is using that element of the view.
unsafe fn merge<T: Arithmetic>(view: *mut u8, copy: *const u8, elements: Range<usize>) {
    for k in elements {
        // SAFETY: `k` lies within both spans, and the view is touched only where the copy is not
        // zero.
        unsafe {
            let (total, part) = (view.cast::<T>().add(k), copy.cast::<T>().add(k).read());
            if part != T::zero() {
                *total = T::wrapping_sum(*total, part);
            }
        }
    }
}
