//! Changing a view's elements from many threads at once.

use super::{SubviewMut, ViewRef};
use crate::{AtomicAdd, Element, Host, HostSpace, Layout, LayoutRight, MemSpace};

/// A view that many threads can add to. Made by [`ViewRef::atomic`].
///
/// A [`#[portable]`](crate::portable) function that takes `&Atomic` can use all the atomic operations
/// of [`body!`](crate::body) on it, in any space.
pub struct Atomic<'a, T, const R: usize, L = LayoutRight, M = Host>(SubviewMut<'a, T, R, L, M>);

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Borrows the view for atomic adds, as in a histogram or a scatter.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut histogram = stridekit::View::<u32, 1>::zeros([10])?;
    /// let bins = histogram.atomic();
    /// (0..1000).into_par_iter().for_each(|n| _ = bins.add([n % 10], 1));
    /// assert_eq!(histogram[[3]], 100);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// On a 32-bit processor, if 8-byte elements are not aligned to 8 bytes.
    #[track_caller]
    pub fn atomic(&mut self) -> Atomic<'_, T, R, L, M> {
        self.check_atomic_alignment();
        Atomic(self.view_mut())
    }

    #[inline]
    #[track_caller]
    pub(crate) fn check_atomic_alignment(&self) {
        let size = size_of::<T>();
        // Of the types that have atomic operations, only those of 8 bytes can be aligned to less than
        // their size, and only on a 32-bit processor.
        let needs_check = size == 8 && align_of::<u64>() < size;
        let is_aligned = !needs_check || self.as_ptr().addr().is_multiple_of(size);
        assert!(is_aligned || self.is_empty(), "atomics need elements aligned to {size} bytes");
    }
}

impl<T, const R: usize, L, M> Atomic<'_, T, R, L, M> {
    /// The elements, which must be reached only atomically.
    #[inline(always)]
    pub(crate) fn elements(&self) -> &ViewRef<T, R, L, M> {
        &self.0
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> Atomic<'_, T, R, L, M> {
    /// The view's [`extent`](ViewRef::extent).
    #[inline]
    #[track_caller]
    pub fn extent(&self, axis: usize) -> usize {
        self.0.extent(axis)
    }

    /// The view's [`extents`](ViewRef::extents).
    #[inline]
    pub fn extents(&self) -> [usize; R] {
        self.0.extents()
    }
}

impl<T: AtomicAdd, const R: usize, L: Layout, M: HostSpace> Atomic<'_, T, R, L, M> {
    /// Adds `value` to an element, and returns what it held. Integers wrap.
    ///
    /// # Panics
    ///
    /// If the index is out of range.
    #[inline]
    #[track_caller]
    pub fn add(&self, index: [usize; R], value: T) -> T {
        // SAFETY: every axis is checked, and this type is the only way to the elements.
        unsafe { T::fetch_add(self.0.address(0, index), value) }
    }
}
