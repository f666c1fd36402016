//! A view with its types forgotten, which is all that loops and kernels need to know of one.

use super::ViewRef;
use crate::{Described, Element, Layout, MemSpace, space::Place};

#[derive(Clone, Copy)]
pub struct Erased<'a> {
    /// Element `[0, 0, ..]`.
    pub(crate) start: *mut u8,
    pub(crate) element: std::alloc::Layout,
    pub(crate) extents: &'a [usize],
    /// In elements.
    pub(crate) strides: &'a [isize],
    pub(crate) label: &'a str,
    pub(crate) place: Place<'a>,
}

impl Erased<'_> {
    #[cold]
    pub(crate) fn described(&self) -> Described {
        Described::new(self.label, self.extents)
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    #[inline(always)]
    pub(crate) fn erased(&self) -> Erased<'_> {
        Erased {
            start: self.raw.start.cast(),
            element: std::alloc::Layout::new::<T>(),
            extents: &self.raw.mapping.extents,
            strides: &self.raw.mapping.strides,
            label: self.label(),
            place: self.space().place(),
        }
    }

    /// The address of an element, for the host to use.
    ///
    /// # Panics
    ///
    /// If the view is on a device, or the index is out of range.
    ///
    /// # Safety
    ///
    /// The index is in range on each axis whose bit is set in `proved`.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn address(&self, proved: u32, index: [usize; R]) -> *mut T {
        assert!(
            !M::IS_DEVICE,
            "the host cannot reach device memory: call this from a loop's `body!`"
        );
        self.check_unless(proved, index);
        // SAFETY: the index is in range, and invariants 1, 2 and 5.
        unsafe { self.raw.start.offset(self.raw.mapping.offset::<L>(index)) }
    }
}
