//! The two borrowing handles.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use super::{
    View, ViewRef,
    raw::{RawView, UNLABELLED_HOST},
    view_ref::Stored,
};
use crate::{
    DenseLayout, Element, Host, Layout, LayoutRight, MemSpace, Pinned, Result, Strided,
    layout::Mapping,
};

/// A shared borrow of some or all of a view. It is `Copy`, and its methods are [`ViewRef`]'s.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let row: stridekit::Subview<i32, 1> = a.subview((1, ..));
/// let (first, again) = (row, row);
/// assert_eq!(first[[0]] + again[[2]], 10);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct Subview<'a, T, const R: usize, L = LayoutRight, M = Host> {
    stored: Stored<T, R, L, M>,
    borrow: PhantomData<&'a ()>,
}

/// An exclusive borrow of some or all of a view. Its methods are [`ViewRef`]'s.
///
/// ```
/// let mut a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut corner = a.subview_mut((1.., ..)).into_subview((.., 1..));
/// corner.fill(0)?;
/// assert_eq!(a.to_vec()?, [1, 2, 3, 4, 0, 0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct SubviewMut<'a, T, const R: usize, L = LayoutRight, M = Host> {
    stored: Stored<T, R, L, M>,
    borrow: PhantomData<&'a mut ()>,
}

impl<T, const R: usize, L, M> Subview<'_, T, R, L, M> {
    /// # Safety
    ///
    /// `raw` keeps its invariants, for reading, throughout the handle's lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: RawView<T, R, L, M>) -> Self {
        Subview { stored: Stored::holding(raw), borrow: PhantomData }
    }
}

impl<T, const R: usize, L, M> SubviewMut<'_, T, R, L, M> {
    /// # Safety
    ///
    /// `raw` keeps its invariants, for writing, throughout the handle's lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: RawView<T, R, L, M>) -> Self {
        SubviewMut { stored: Stored::holding(raw), borrow: PhantomData }
    }
}

impl<T, const R: usize, L, M> Clone for Stored<T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for Stored<T, R, L, M> {}

impl<T, const R: usize, L, M> Clone for Subview<'_, T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for Subview<'_, T, R, L, M> {}

impl<T, const R: usize, L, M> Deref for Subview<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.stored
    }
}

impl<T, const R: usize, L, M> Deref for SubviewMut<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.stored
    }
}

impl<T, const R: usize, L, M> DerefMut for SubviewMut<'_, T, R, L, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.stored
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Borrows the whole view.
    #[inline]
    pub fn view(&self) -> Subview<'_, T, R, L, M> {
        // SAFETY: the same view, for as long as it is borrowed.
        unsafe { Subview::new(self.raw) }
    }

    /// Borrows the whole view for writing.
    #[inline]
    pub fn view_mut(&mut self) -> SubviewMut<'_, T, R, L, M> {
        // SAFETY: the same view, for as long as it is exclusively borrowed.
        unsafe { SubviewMut::new(self.raw) }
    }
}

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
        RawView::new(self.raw.start, self.raw.mapping, NonNull::from(&UNLABELLED_HOST))
    }
}

macro_rules! borrows_from {
    ($($handle:ty),*) => {$(
        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&'a $handle>
            for Subview<'a, T, R, L, M>
        {
            fn from(view: &'a $handle) -> Self {
                view.view()
            }
        }

        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&'a mut $handle>
            for SubviewMut<'a, T, R, L, M>
        {
            fn from(view: &'a mut $handle) -> Self {
                view.view_mut()
            }
        }
    )*};
}
borrows_from!(ViewRef<T, R, L, M>, View<T, R, L, M>, SubviewMut<'_, T, R, L, M>);

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&Subview<'a, T, R, L, M>>
    for Subview<'a, T, R, L, M>
{
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<T, L, M> RawView<T, 1, L, M> {
    /// Lays checked strides over this view, which must be dense.
    fn strided<const R: usize>(
        &self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<RawView<T, R, Strided, M>> {
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        mapping.check_bounds(offset, self.mapping.len())?;
        Ok(self.remapped(mapping, if mapping.is_empty() { 0 } else { offset as isize }))
    }
}

fn over_slice<T>(data: *mut [T]) -> Result<RawView<T, 1, LayoutRight, Host>> {
    let mapping = Mapping::dense([data.len()], LayoutRight::ORDER, size_of::<T>())?;
    Ok(RawView::new(data.cast(), mapping, NonNull::from(&UNLABELLED_HOST)))
}

impl<T: Element, L: DenseLayout, M: MemSpace> ViewRef<T, 1, L, M> {
    /// Lays any strides over this flat view: negative, zero or overlapping ones too. `offset` is
    /// the position of element `[0, 0, ..]`.
    ///
    /// ```
    /// use stridekit::View;
    ///
    /// let flat = View::<i32, 1>::from_vec([4], vec![1, 2, 3, 4])?;
    /// let windows = flat.as_strided([3, 2], [1, 1], 0)?;
    /// assert_eq!(windows.to_string(), "[[1, 2],\n [2, 3],\n [3, 4]]");
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an element would lie outside this view, or the size overflows.
    pub fn as_strided<const R: usize>(
        &self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Subview<'_, T, R, Strided, M>> {
        let raw = self.raw.strided(extents, strides, offset)?;
        // SAFETY: each element is one of this view's.
        Ok(unsafe { Subview::new(raw) })
    }

    /// [`as_strided`](Self::as_strided), for writing.
    ///
    /// # Errors
    ///
    /// Also unless the strides nest: once sorted, and leaving out axes of extent 1, each must step
    /// past all that the smaller ones reach.
    pub fn as_strided_mut<const R: usize>(
        &mut self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<SubviewMut<'_, T, R, Strided, M>> {
        let raw = self.raw.strided(extents, strides, offset)?;
        raw.mapping.check_distinct()?;
        // SAFETY: each element is a different one of this view's.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> Subview<'a, T, R, Strided> {
    /// Lays any strides over a slice, as [`ViewRef::as_strided`] does over a flat view.
    ///
    /// ```
    /// use stridekit::Subview;
    ///
    /// let upside_down = Subview::from_slice(&[1, 2, 3, 4], [2, 2], [-2, 1], 2)?;
    /// assert_eq!(upside_down[[0, 1]], 4);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_slice(
        data: &'a [T],
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self> {
        let raw =
            over_slice(std::ptr::from_ref(data).cast_mut())?.strided(extents, strides, offset)?;
        // SAFETY: each element is one of the slice's, and this handle never writes.
        Ok(unsafe { Subview::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> SubviewMut<'a, T, R, Strided> {
    /// Lays strides that nest over a slice, as [`ViewRef::as_strided_mut`] does over a flat view.
    pub fn from_slice(
        data: &'a mut [T],
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self> {
        let raw = over_slice(data)?.strided(extents, strides, offset)?;
        raw.mapping.check_distinct()?;
        // SAFETY: each element is a different one of the slice's.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}
