//! Changing the extents of an owning view.

use super::{Subview, SubviewMut, View, deep_copy};
use crate::{
    Element, Layout, MemSpace, Result, Strided,
    layout::{Mapping, slicing::Cut},
    space::{Contents, Owner},
};

impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// Changes the extents. Elements whose index is still in range keep their value, and new ones
    /// are zero. With new extents, a `Strided` view keeps its order of axes and loses any gaps. On
    /// an error the view is as it was.
    ///
    /// ```
    /// let mut a = stridekit::View::<i32, 2>::from_vec([2, 2], vec![1, 2, 3, 4])?;
    /// a.resize([1, 3])?;
    /// assert_eq!(a.as_slice().unwrap(), [1, 2, 0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn resize(&mut self, extents: [usize; R]) -> Result<()> {
        if extents != self.extents() {
            let resized = self.zeros_like(extents)?;
            let common =
                std::array::from_fn(|axis| Cut::range(..extents[axis].min(self.extent(axis)), 1));
            let (to, from) = (resized.cut::<R, Strided>(common)?, self.cut::<R, Strided>(common)?);
            // SAFETY: parts of two views that this function alone uses.
            unsafe { deep_copy(&mut SubviewMut::new(to), &Subview::new(from)) }?;
            *self = resized;
        }
        Ok(())
    }

    /// Replaces the view by zeros with these extents, the same order of axes and no gaps.
    ///
    /// With the same extents it keeps its memory, unless that is another library's. Otherwise the
    /// old memory is freed first, so both need not fit at once, and if memory then runs out the
    /// view is left empty.
    ///
    /// ```
    /// let mut a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// a.realloc([1, 2])?;
    /// assert_eq!(a.to_vec()?, [0, 0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn realloc(&mut self, extents: [usize; R]) -> Result<()> {
        let mapping = self.packed(extents)?;
        if extents == self.extents() && !matches!(self.owner(), Owner::Foreign(_)) {
            // The view owns all between its lowest and its highest element, so the packed elements
            // fit from the lowest on. Zeros there are written before anything reads them.
            let lowest = self.raw.mapping.checked_reach(size_of::<T>())?.start;
            let packed = self.raw.remapped(mapping, lowest);
            // SAFETY: as just said, and the view is exclusively borrowed.
            unsafe { SubviewMut::new(packed) }.fill(T::zeroed())?;
            self.axis_order = Some(self.axis_order());
            self.raw = packed;
            return Ok(());
        }
        *self = self.zeros_like([0; R])?;
        *self = self.zeros_like(extents)?;
        Ok(())
    }

    /// Zeros with this view's label, space and order of axes.
    pub(super) fn zeros_like(&self, extents: [usize; R]) -> Result<Self> {
        let mapping = self.packed(extents)?;
        // SAFETY: the mapping is `L`'s.
        let mut zeros =
            unsafe { View::allocate(mapping, self.space(), self.label(), Contents::Zeros) }?;
        zeros.axis_order = Some(self.axis_order());
        Ok(zeros)
    }

    fn packed(&self, extents: [usize; R]) -> Result<Mapping<R>> {
        Mapping::packed::<L>(extents, || self.axis_order().map(usize::from), size_of::<T>())
    }

    fn axis_order(&self) -> [u8; R] {
        self.axis_order.unwrap_or_else(|| self.raw.mapping.axis_order().map(|axis| axis as u8))
    }
}
