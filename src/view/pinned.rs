//! Pinned memory, seen as ordinary host memory.

use super::{Subview, SubviewMut, ViewRef, raw::RawView};
use crate::{Element, Host, Layout, Pinned};

impl<T: Element, const R: usize, L: Layout> ViewRef<T, R, L, Pinned> {
    /// The same elements as a `Host` view with no label, which has slices and ndarray views.
    ///
    /// A pinned view has neither, because cudarc takes any slice for ordinary memory, whose copies
    /// are over when the call returns. With pinned memory the GPU would go on reading or writing
    /// the slice after its borrow has ended. Give cudarc the pinned view itself: it is a `HostSlice`.
    ///
    /// ```no_run
    /// use stridekit::{Device, LayoutRight, Pinned, View};
    ///
    /// let buffer = View::<u8, 1, LayoutRight, Pinned>::zeros_in([64], &Device::new(0)?.pinned())?;
    /// // SAFETY: the slice goes to a file, and not to CUDA.
    /// std::fs::write("bytes", unsafe { buffer.as_host() }.as_slice().unwrap()).unwrap();
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0599
    /// fn slice(pinned: &stridekit::ViewRef<u8, 1, stridekit::LayoutRight, stridekit::Pinned>) {
    ///     pinned.as_slice();
    /// }
    /// ```
    ///
    /// # Safety
    ///
    /// Any CUDA copy that is given a slice of these elements has finished before that slice's borrow
    /// ends. This crate's own calls need no such care.
    pub unsafe fn as_host(&self) -> Subview<'_, T, R, L> {
        // SAFETY: the same view, for as long as it is borrowed, and pinned memory is the host's.
        unsafe { Subview::new(self.raw_on_host()) }
    }

    /// [`as_host`](Self::as_host), for writing.
    ///
    /// # Safety
    ///
    /// As there.
    pub unsafe fn as_host_mut(&mut self) -> SubviewMut<'_, T, R, L> {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { SubviewMut::new(self.raw_on_host()) }
    }

    fn raw_on_host(&self) -> RawView<T, R, L, Host> {
        RawView::on_host(self.raw.start, self.raw.mapping)
    }
}
