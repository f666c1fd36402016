//! Two parts of one view at once.

use std::ops::RangeBounds;

use super::{Subview, SubviewMut, ViewRef, deep_copy, raw::RawView};
use crate::{
    Element, Layout, MemSpace, Rank, Result, Slices, Strided, error::or_panic, layout::slicing::Cut,
};

type Part<'a, T, const R: usize, M> = Subview<'a, T, R, Strided, M>;
type PartMut<'a, T, const R: usize, M> = SubviewMut<'a, T, R, Strided, M>;

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// The parts before `index` along `axis`, and from it on.
    ///
    /// # Panics
    ///
    /// If the axis or the index is out of range. [`try_narrow`](Self::try_narrow) gives each part
    /// with an error instead.
    #[track_caller]
    pub fn split_at(&self, axis: usize, index: usize) -> (Part<'_, T, R, M>, Part<'_, T, R, M>) {
        (self.narrow(axis, ..index), self.narrow(axis, index..))
    }

    /// [`split_at`](Self::split_at), for writing both parts at once: from two threads too.
    ///
    /// ```
    /// use stridekit::{View, deep_copy};
    ///
    /// let mut a = View::<i32, 2>::from_vec([2, 2], vec![1, 2, 3, 4])?;
    /// let (mut left, right) = a.split_at_mut(1, 1);
    /// deep_copy(&mut left, &right)?;
    /// assert_eq!(a.as_slice().unwrap(), [2, 2, 4, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[track_caller]
    pub fn split_at_mut(
        &mut self,
        axis: usize,
        index: usize,
    ) -> (PartMut<'_, T, R, M>, PartMut<'_, T, R, M>) {
        or_panic(self.try_split_at_mut(axis, index))
    }

    /// [`split_at_mut`](Self::split_at_mut), with an error where that would panic.
    pub fn try_split_at_mut(
        &mut self,
        axis: usize,
        index: usize,
    ) -> Result<(PartMut<'_, T, R, M>, PartMut<'_, T, R, M>)> {
        self.view_mut().try_into_split_at(axis, index)
    }

    /// Copies the part `src` onto the part `dst`, each given as for [`subview`](Self::subview).
    /// Parts that overlap go through a temporary view, so `dst` gets what `src` held before.
    ///
    /// ```
    /// let mut a = stridekit::View::<i32, 2>::from_vec([2, 4], vec![0, 1, 2, 0, 0, 3, 4, 0])?;
    /// a.copy_within((.., 0), (.., 2))?; // periodic halos
    /// a.copy_within((.., 3), (.., 1))?;
    /// assert_eq!(a.as_slice().unwrap(), [2, 1, 2, 1, 4, 3, 4, 3]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a slice is out of range, and as for [`deep_copy`].
    pub fn copy_within<const K: usize>(
        &mut self,
        dst: impl Slices<R, Rank = Rank<K>>,
        src: impl Slices<R, Rank = Rank<K>>,
    ) -> Result<()> {
        self.copy_between_cuts::<K>(dst.cuts(), src.cuts())
    }

    /// [`copy_within`](Self::copy_within) between two ranges of one axis, at any rank.
    ///
    /// ```
    /// let mut a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// a.copy_along(1, 1.., ..2)?;
    /// assert_eq!(a.to_vec()?, [1, 1, 2, 4, 4, 5]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn copy_along(
        &mut self,
        axis: usize,
        dst: impl RangeBounds<usize>,
        src: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.check_axis(axis)?;
        self.copy_between_cuts::<R>(
            Cut::range(dst, 1).only_on(axis),
            Cut::range(src, 1).only_on(axis),
        )
    }

    fn copy_between_cuts<const K: usize>(&mut self, dst: [Cut; R], src: [Cut; R]) -> Result<()> {
        let (to, from): (RawView<T, K, Strided, M>, RawView<T, K, Strided, M>) =
            (self.cut(dst)?, self.cut(src)?);
        // SAFETY: both are parts of this view, which is exclusive. They are in use together only
        // where they are disjoint, and strides that nest make them so if one axis parts them.
        let (mut to, from) = unsafe { (SubviewMut::new(to), Subview::new(from)) };
        to.check_extents(&from)?;
        if (0..R).any(|axis| dst[axis].misses(src[axis], self.extent(axis))) {
            return deep_copy(&mut to, &from);
        }
        let before = from.copy_to(from.space())?;
        deep_copy(&mut to, &before)
    }
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> SubviewMut<'a, T, R, L, M> {
    /// [`ViewRef::try_split_at_mut`], for all of this borrow's lifetime.
    pub fn try_into_split_at(
        self,
        axis: usize,
        index: usize,
    ) -> Result<(PartMut<'a, T, R, M>, PartMut<'a, T, R, M>)> {
        let (before, after) = (
            self.cut_axis(axis, Cut::range(..index, 1))?,
            self.cut_axis(axis, Cut::range(index.., 1))?,
        );
        // SAFETY: the parts have no index in common, and `self` is given up.
        Ok(unsafe { (SubviewMut::new(before), SubviewMut::new(after)) })
    }
}
