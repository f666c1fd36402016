//! Twins of a view, in another space or layout.

use std::any::Any;

use super::{Subview, View, ViewGuard, ViewRef, deep_copy};
use crate::{
    Element, Layout, MemSpace, Result,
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
    #[doc(alias = "create_mirror", alias = "zeros_like")]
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
    #[doc(alias = "as_standard_layout")]
    pub fn copy_as<L2: Layout, M2: MemSpace>(&self, space: &M2) -> Result<View<T, R, L2, M2>> {
        let mapping = self.raw.mapping.twin::<L2>(size_of::<T>())?;
        // SAFETY: the mapping is `L2`'s.
        unsafe { self.copy_under(mapping, space) }
    }

    /// A copy in `space` whose strides are those of `mapping`.
    ///
    /// # Safety
    ///
    /// The mapping's strides nest and suit `L2`.
    #[inline(always)]
    pub(super) unsafe fn copy_under<L2: Layout, M2: MemSpace>(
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
    #[doc(alias = "create_mirror_view", alias = "create_mirror_view_and_copy")]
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
}
