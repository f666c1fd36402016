//! Twins of a view, in another space or layout.

use std::any::Any;

use super::{Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef, deep_copy};
use crate::{
    DenseLayout, Element, Host, Layout, LayoutRight, MemSpace, Result,
    error::or_panic,
    layout::Mapping,
    space::{Contents, Place},
};

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// A view of zeros in `space`, with this one's extents, layout and label. A `Strided` mirror
    /// has the same order of axes, and no gaps.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let twin = a.mirror(&stridekit::Host)?;
    /// assert_eq!((twin.extents(), twin[[1, 2]]), ([2, 3], 0));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn mirror<M2: MemSpace>(&self, space: &M2) -> Result<View<T, R, L, M2>> {
        self.mirror_as(space)
    }

    /// [`mirror`](Self::mirror) with layout `L2`.
    pub fn mirror_as<L2: Layout, M2: MemSpace>(&self, space: &M2) -> Result<View<T, R, L2, M2>> {
        let mapping = self.raw.mapping.twin::<L2>(size_of::<T>())?;
        // SAFETY: the mapping is `L2`'s.
        unsafe { View::allocate(mapping, space, self.label(), Contents::Zeros) }
    }

    /// A [`mirror`](Self::mirror) that holds a copy of the elements.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let column = a.subview((.., 1)).copy_to(&stridekit::Host)?;
    /// assert_eq!(column.as_slice().unwrap(), [2, 5]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn copy_to<M2: MemSpace>(&self, space: &M2) -> Result<View<T, R, L, M2>> {
        self.copy_as(space)
    }

    /// [`copy_to`](Self::copy_to) with layout `L2`.
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, View};
    ///
    /// let rows = View::<i32, 2>::from_vec([2, 2], vec![1, 2, 3, 4])?;
    /// let columns = rows.copy_as::<LayoutLeft, _>(&Host)?;
    /// assert_eq!(columns.as_slice().unwrap(), [1, 3, 2, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn copy_as<L2: Layout, M2: MemSpace>(&self, space: &M2) -> Result<View<T, R, L2, M2>> {
        let mapping = self.raw.mapping.twin::<L2>(size_of::<T>())?;
        // SAFETY: the mapping is `L2`'s.
        unsafe { self.copy_under(mapping, space) }
    }

    /// # Safety
    ///
    /// The mapping's strides nest and suit `L2`.
    #[inline(always)]
    unsafe fn copy_under<L2: Layout, M2: MemSpace>(
        &self,
        mapping: Mapping<R>,
        space: &M2,
    ) -> Result<View<T, R, L2, M2>> {
        // A kernel may read the gaps, so they must not stay unwritten.
        let contents = mapping.gapless_range::<L2>().map_or(Contents::Zeros, |_| Contents::Copy);
        // SAFETY: the caller's promise, and the view is returned only once the copy has filled it.
        let mut copy = unsafe { View::allocate(mapping, space, self.label(), contents) }?;
        deep_copy(&mut copy, self)?;
        Ok(copy)
    }

    /// The elements in `space` and layout `L2`: borrowed if they are there already, else a copy.
    ///
    /// ```
    /// use stridekit::{Host, Layout, MemSpace, Result, Strided, View, ViewRef};
    ///
    /// fn print(view: &ViewRef<f64, 2, impl Layout, impl MemSpace>) -> Result<()> {
    ///     println!("{}", view.borrow_or_copy::<Strided, _>(&Host)?);
    ///     Ok(())
    /// }
    /// print(&View::<f64, 2>::zeros([2, 2])?)?;
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn borrow_or_copy<L2: Layout, M2: MemSpace>(
        &self,
        space: &M2,
    ) -> Result<ViewGuard<'_, T, R, L2, M2>> {
        let is_there = match (self.space().place(), space.place()) {
            (Place::Device(home), Place::Device(wanted)) => home.shares_memory_with(wanted),
            _ => true,
        };
        let own = (self.space() as &dyn Any).is::<M2>() && is_there;
        match self.raw.mapping.in_layout::<L2>().filter(|_| own) {
            Some(mapping) => {
                let raw = super::raw::RawView::new(self.raw.start, mapping, self.raw.home.cast());
                // SAFETY: the same elements, and `M2` is `M`.
                Ok(ViewGuard::borrowing(unsafe { Subview::new(raw) }))
            }
            None => Ok(ViewGuard::owning(self.copy_as(space)?, ())),
        }
    }

    /// The elements in row-major order, from any space.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.transposed().to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_vec_in::<LayoutRight>()
    }

    pub(crate) fn to_vec_in<L2: DenseLayout>(&self) -> Result<Vec<T>> {
        let mapping = Mapping::dense(self.extents(), L2::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L2`'s.
        let mut copy = unsafe { self.copy_under::<L2, _>(mapping, &Host) }?;
        Ok(copy.take_vec().unwrap_or_else(|| vec![T::zeroed(); self.len()]))
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// The vector that holds the elements in memory order, if they fill the start of one. The view
    /// must then only be dropped.
    pub(crate) fn take_vec(&mut self) -> Option<Vec<T>> {
        let elements = self.gapless()?;
        // SAFETY: these are this view's elements.
        unsafe { self.owner().take_vec(elements.cast(), elements.len()) }
    }
}

impl<T: Element, const R: usize> View<T, R> {
    /// The elements in row-major order. A view that came from a vector, or is a copy of another,
    /// hands its memory over. Most others are copied, since their memory is aligned or mapped in ways
    /// that a vector cannot free.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.into_vec()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// Only `LayoutRight` has this, so that it always agrees with [`to_vec`](ViewRef::to_vec):
    ///
    /// ```compile_fail,E0599
    /// stridekit::View::<i32, 2, stridekit::LayoutLeft>::zeros([2, 3]).unwrap().into_vec();
    /// ```
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.into_vec_memory_order()
    }
}

impl<T: Element, const R: usize, L: DenseLayout> View<T, R, L> {
    /// [`into_vec`](View::into_vec) in the layout's own order: column-major for `LayoutLeft`.
    pub fn into_vec_memory_order(mut self) -> Result<Vec<T>> {
        self.take_vec().map_or_else(|| self.to_vec_in::<L>(), Ok)
    }
}

/// A deep copy, in the same space and with the same strides. This panics if memory runs out, where
/// [`copy_to`](ViewRef::copy_to) returns an error.
impl<T: Element, const R: usize, L: Layout, M: MemSpace> Clone for View<T, R, L, M> {
    #[track_caller]
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: an owner's strides nest, and these are `L`'s.
        let mut copy = or_panic(unsafe { self.copy_under(self.raw.mapping, self.space()) });
        copy.axis_order = self.axis_order;
        copy
    }
}

/// Each handle needs a `to_owned` of its own. Otherwise a call finds `ToOwned::to_owned` first, which
/// only copies a borrow.
macro_rules! to_owned {
    ($($handle:ty),*) => {$(
        impl<T: Element, const R: usize, L: Layout, M: MemSpace> $handle {
            /// An owning copy in the same space and layout, with no gaps.
            ///
            /// # Panics
            ///
            /// If memory runs out, where [`copy_to`](ViewRef::copy_to) returns an error.
            #[track_caller]
            pub fn to_owned(&self) -> View<T, R, L, M> {
                or_panic(self.copy_to(self.space()))
            }
        }
    )*};
}
to_owned!(
    ViewRef<T, R, L, M>,
    Subview<'_, T, R, L, M>,
    SubviewMut<'_, T, R, L, M>,
    ViewGuard<'_, T, R, L, M>,
    ViewGuardMut<'_, T, R, L, M>
);
