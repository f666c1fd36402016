//! Views over memory that something else must keep alive.

use std::ops::{Deref, DerefMut};

use super::{Subview, SubviewMut, View, ViewRef};
use crate::{
    Element, Host, Layout, LayoutRight, MemSpace, Result, Strided,
    layout::Mapping,
    space::{Allocation, Owner, Place},
};

/// A read-only view that may own what it shows, or hold a claim on it. Its methods are
/// [`ViewRef`]'s.
#[doc(alias = "CowArray")]
pub struct ViewGuard<'a, T, const R: usize, L = LayoutRight, M = Host> {
    view: Subview<'a, T, R, L, M>,
    _claim: Option<Box<dyn Send + Sync + 'a>>,
}

/// A writable view that holds a claim on another library's memory. Its methods are [`ViewRef`]'s.
pub struct ViewGuardMut<'a, T, const R: usize, L = LayoutRight, M = Host> {
    view: SubviewMut<'a, T, R, L, M>,
    _claim: Box<dyn Send + Sync + 'a>,
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> ViewGuard<'a, T, R, L, M> {
    pub(super) fn borrowing(view: Subview<'a, T, R, L, M>) -> Self {
        ViewGuard { view, _claim: None }
    }

    /// `view` needs only the invariants for reading. It is dropped before `claim`.
    pub(crate) fn owning(view: View<T, R, L, M>, claim: impl Send + Sync + 'a) -> Self {
        // SAFETY: the elements and the home lie outside `view`, which the guard keeps unused, and
        // only borrows of the guard leave it.
        ViewGuard { view: unsafe { Subview::new(view.raw) }, _claim: Some(Box::new((view, claim))) }
    }
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> ViewGuardMut<'a, T, R, L, M> {
    /// `view` is dropped before `claim`.
    #[cfg(feature = "cuda")]
    pub(crate) fn owning(view: View<T, R, L, M>, claim: impl Send + Sync + 'a) -> Self {
        // SAFETY: as for `ViewGuard::owning`.
        ViewGuardMut { view: unsafe { SubviewMut::new(view.raw) }, _claim: Box::new((view, claim)) }
    }
}

impl<T, const R: usize, L, M> Deref for ViewGuard<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    fn deref(&self) -> &Self::Target {
        &self.view
    }
}

impl<T, const R: usize, L, M> Deref for ViewGuardMut<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    fn deref(&self) -> &Self::Target {
        &self.view
    }
}

impl<T, const R: usize, L, M> DerefMut for ViewGuardMut<'_, T, R, L, M> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.view
    }
}

/// Another library may reuse its memory as soon as it has it back, so the GPU must be done first.
struct FenceThenDrop<M: MemSpace, O> {
    space: M,
    _owner: O,
}

impl<M: MemSpace, O> Drop for FenceThenDrop<M, O> {
    fn drop(&mut self) {
        if let Place::Device(queue) = self.space.place() {
            queue.wait();
        }
    }
}

impl<T: Element, const R: usize, M: MemSpace> View<T, R, Strided, M> {
    /// Wraps memory that the crate did not allocate. `first` points to element `[0, 0, ..]`. When
    /// the view is dropped, it waits for its device's stream and then drops `owner`.
    ///
    /// ```
    /// use stridekit::{Host, View};
    ///
    /// let mut data = vec![1, 2, 3, 4];
    /// // SAFETY: the view takes the vector along, and nothing else reaches its elements.
    /// let a = unsafe { View::from_raw_parts(data.as_mut_ptr(), [2, 2], [1, 2], &Host, data) }?;
    /// assert_eq!(a[[0, 1]], 3);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// For as long as the view lives:
    ///
    /// - Each element is an initialised `T` in `space`, and all lie in one allocation.
    /// - Nothing else reads or writes the elements. On a device, that holds in the order of the
    ///   space's stream.
    /// - Memory in `Pinned` is page-locked and mapped for the GPUs that copy with it.
    /// - A GPU can read from 16-byte boundary to 16-byte boundary around the elements, as it can in
    ///   any CUDA allocation.
    ///
    /// # Errors
    ///
    /// If `first` is null or misaligned, the size overflows or the strides do not nest.
    #[doc(alias = "from_shape_ptr")]
    pub unsafe fn from_raw_parts(
        first: *mut T,
        extents: [usize; R],
        strides: [isize; R],
        space: &M,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller's promise, and the view is dropped unused unless its strides nest.
        let view = unsafe { Self::over_foreign(first, extents, strides, space, owner) }?;
        view.raw.mapping.check_distinct().map(|()| view)
    }

    /// # Safety
    ///
    /// As for `from_raw_parts`. A view that is only ever read may overlap, and share its elements.
    pub(crate) unsafe fn over_foreign(
        first: *mut T,
        extents: [usize; R],
        strides: [isize; R],
        space: &M,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        let owner = FenceThenDrop { space: space.clone(), _owner: owner };
        // SAFETY: the caller's promise.
        unsafe { Self::over_pointer(first, mapping, space.clone(), owner) }
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// # Safety
    ///
    /// As for `over_foreign`, and the mapping suits `L`. Nothing waits before `owner` is dropped.
    pub(crate) unsafe fn over_pointer(
        first: *mut T,
        mapping: Mapping<R>,
        space: M,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        mapping.checked_reach(size_of::<T>())?;
        let first = if mapping.is_empty() { std::ptr::dangling_mut() } else { first };
        if first.is_null() || !first.is_aligned() {
            let element = std::any::type_name::<T>();
            return Err(crate::Error::InvalidArgument(format!(
                "{first:p} is no aligned address of a {element}"
            )));
        }
        let allocation = Allocation { start: first.cast(), owner: Owner::Foreign(Box::new(owner)) };
        // SAFETY: the caller's promise, and the checks above.
        Ok(unsafe { Self::from_allocation(allocation, 0, mapping, space) })
    }
}
