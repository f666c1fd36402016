//! Reading and writing single elements on the host.

use std::ops::{Index, IndexMut};

use super::ViewRef;
use crate::{Described, Element, Error, HostSpace, Layout, MemSpace, layout::slicing::Cut};

impl<T: Element, const R: usize, L: Layout, M: HostSpace> ViewRef<T, R, L, M> {
    /// The element at `index`, or `None` if that is out of range. `view[index]` panics instead.
    ///
    /// ```
    /// let a = stridekit::View::<usize, 2>::from_fn([2, 3], |[i, j]| 10 * i + j)?;
    /// assert_eq!(a.get([1, 2]), Some(&12));
    /// assert_eq!(a.get([2, 0]), None);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[inline(always)]
    pub fn get(&self, index: [usize; R]) -> Option<&T> {
        // SAFETY: the index is in range.
        self.contains(index).then(|| unsafe { self.get_unchecked(index) })
    }

    /// [`get`](Self::get), for writing.
    #[inline(always)]
    pub fn get_mut(&mut self, index: [usize; R]) -> Option<&mut T> {
        // SAFETY: the index is in range.
        self.contains(index).then(|| unsafe { self.get_unchecked_mut(index) })
    }

    /// The element at `index`, with no check.
    ///
    /// # Safety
    ///
    /// Each part of `index` is less than that axis' extent.
    #[inline(always)]
    #[doc(alias = "uget")]
    pub unsafe fn get_unchecked(&self, index: [usize; R]) -> &T {
        debug_assert!(self.contains(index));
        // SAFETY: the caller's promise, and invariants 1, 2 and 5.
        unsafe { &*self.raw.start.offset(self.raw.mapping.offset::<L>(index)) }
    }

    /// [`get_unchecked`](Self::get_unchecked), for writing.
    ///
    /// # Safety
    ///
    /// Each part of `index` is less than that axis' extent.
    #[inline(always)]
    #[doc(alias = "uget_mut")]
    pub unsafe fn get_unchecked_mut(&mut self, index: [usize; R]) -> &mut T {
        debug_assert!(self.contains(index));
        // SAFETY: the caller's promise, and invariants 1, 2, 3 and 5.
        unsafe { &mut *self.raw.start.offset(self.raw.mapping.offset::<L>(index)) }
    }

    #[inline(always)]
    fn contains(&self, index: [usize; R]) -> bool {
        (0..R).all(|axis| index[axis] < self.raw.mapping.extents[axis])
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// One branch for each axis, so that the compiler can hoist those that a loop does not change.
    /// The axes whose bits are set in `proved` are left out.
    #[inline(always)]
    #[track_caller]
    pub(super) fn check_unless(&self, proved: u32, index: [usize; R]) {
        for (axis, at) in index.into_iter().enumerate() {
            if proved >> axis & 1 == 0 && at >= self.raw.mapping.extents[axis] {
                // The extents go by value, so that the view's address does not escape.
                index_out_of_range(self.label(), { self.extents() }.as_slice(), axis, at);
            }
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn index_out_of_range(label: &str, extents: &[usize], axis: usize, index: usize) -> ! {
    panic!("{}", out_of_range(label, extents, axis, Cut::Index(index)))
}

#[cold]
#[inline(never)]
pub(super) fn out_of_range(label: &str, extents: &[usize], axis: usize, cut: Cut) -> Error {
    let view = Described::new(label, extents);
    match cut {
        Cut::Range { step: 0, .. } => {
            Error::InvalidArgument(format!("a step of 0 cannot slice axis {axis} of {view}"))
        }
        _ => Error::OutOfRange { what: cut.describe(), axis, extent: extents[axis], view },
    }
}

impl<T: Element, const R: usize, L: Layout, M: HostSpace> Index<[usize; R]>
    for ViewRef<T, R, L, M>
{
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; R]) -> &T {
        self.check_unless(0, index);
        // SAFETY: the index is in range.
        unsafe { self.get_unchecked(index) }
    }
}

/// At rank 1, `view[i]` is `view[[i]]`.
impl<T: Element, L: Layout, M: HostSpace> Index<usize> for ViewRef<T, 1, L, M> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<T: Element, L: Layout, M: HostSpace> IndexMut<usize> for ViewRef<T, 1, L, M> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}

impl<T: Element, const R: usize, L: Layout, M: HostSpace> IndexMut<[usize; R]>
    for ViewRef<T, R, L, M>
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; R]) -> &mut T {
        self.check_unless(0, index);
        // SAFETY: the index is in range.
        unsafe { self.get_unchecked_mut(index) }
    }
}
