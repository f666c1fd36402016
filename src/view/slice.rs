//! Parts of a view. `forms.rs` explains the macro that writes these methods.

use std::ops::RangeBounds;

use super::{ViewRef, forms::in_four_forms, index::out_of_range, raw::RawView};
use crate::{
    Element, Error, Layout, MemSpace, OneLess, Rank, Result, Slices, Strided, error::or_panic,
    layout::slicing::Cut,
};

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// The part that is left after one index or range is applied to each axis. `K` must be the number
    /// of ranges, and `L2` a layout that such a part is sure to have.
    #[inline(always)]
    pub(crate) fn cut<const K: usize, L2>(&self, cuts: [Cut; R]) -> Result<RawView<T, K, L2, M>> {
        match self.raw.mapping.sliced(cuts) {
            Ok((mapping, offset)) => Ok(self.raw.remapped(mapping, offset)),
            Err((axis, cut)) => {
                Err(out_of_range(self.label(), { self.extents() }.as_slice(), axis, cut))
            }
        }
    }

    #[inline]
    pub(super) fn check_axis(&self, axis: usize) -> Result<()> {
        if axis < R {
            return Ok(());
        }
        Err(Error::NoSuchAxis { axis, rank: R, within: self.described().to_string() })
    }

    #[inline]
    pub(super) fn cut_axis<const K: usize>(
        &self,
        axis: usize,
        cut: Cut,
    ) -> Result<RawView<T, K, Strided, M>> {
        self.check_axis(axis)?;
        self.cut(cut.only_on(axis))
    }
}

in_four_forms! {
    /// A part of the view, given one slice for each axis: an index, which drops the axis, a range,
    /// or a [`step`](crate::step). The result's rank and layout follow from the slices' types.
    ///
    /// A row-major view stays row-major under indices, then at most one range, then `..` alone.
    /// A column-major view is the mirror image. Anything else gives [`Strided`].
    ///
    /// ```
    /// use stridekit::{LayoutRight, Strided, Subview, View};
    ///
    /// let a = View::<usize, 3>::from_fn([4, 5, 6], |[i, j, k]| 100 * i + 10 * j + k)?;
    /// let rows: Subview<usize, 2, LayoutRight> = a.subview((2, 1..3, ..));
    /// let face: Subview<usize, 2, Strided> = a.subview((1.., .., 3));
    /// assert_eq!((rows[[0, 5]], face[[0, 4]]), (215, 143));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If a slice is out of range. [`try_subview`](Self::try_subview) returns an error instead.
    #[doc(alias = "slice")]
    fn subview, subview_mut, into_subview
    generics [S: Slices<R, Rank = Rank<K>>, const K: usize]
    (view, slices: S) -> Borrow<'a, T, K, S::Layout<L>, M> {
        or_panic(view.cut(slices.cuts()))
    }
}

in_four_forms! {
    /// [`subview`](Self::subview), with an error where that would panic.
    fn try_subview, try_subview_mut, try_into_subview
    generics [S: Slices<R, Rank = Rank<K>>, const K: usize]
    (view, slices: S) -> Result<Borrow<'a, T, K, S::Layout<L>, M>> {
        view.cut(slices.cuts())
    }
}

in_four_forms! {
    /// A range of one axis, and all of the others. This serves any rank, and code generic over it.
    ///
    /// ```
    /// let a = stridekit::View::<u8, 3>::zeros([4, 5, 6])?;
    /// assert_eq!(a.narrow(1, 2..).extents(), [4, 3, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the axis or range is out of range. [`try_narrow`](Self::try_narrow) returns an error.
    #[doc(alias = "slice_axis")]
    fn narrow, narrow_mut, into_narrow
    (view, axis: usize, range: impl RangeBounds<usize>) -> Borrow<'a, T, R, Strided, M> {
        or_panic(view.cut_axis(axis, Cut::range(range, 1)))
    }
}

in_four_forms! {
    /// [`narrow`](Self::narrow), with an error where that would panic.
    fn try_narrow, try_narrow_mut, try_into_narrow
    (view, axis: usize, range: impl RangeBounds<usize>) -> Result<Borrow<'a, T, R, Strided, M>> {
        view.cut_axis(axis, Cut::range(range, 1))
    }
}

in_four_forms! {
    /// One position of an axis, which drops that axis. This serves any rank.
    ///
    /// ```
    /// let a = stridekit::View::<usize, 3>::from_fn([2, 3, 4], |[i, j, k]| 100 * i + 10 * j + k)?;
    /// assert_eq!(a.index_axis(1, 2)[[1, 3]], 123);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the axis or index is out of range. [`try_index_axis`](Self::try_index_axis) returns an error.
    #[doc(alias = "row", alias = "column")]
    fn index_axis, index_axis_mut, into_index_axis
    generics [const K: usize]
    where [Rank<R>: OneLess<K>]
    (view, axis: usize, index: usize) -> Borrow<'a, T, K, Strided, M> {
        or_panic(view.cut_axis(axis, Cut::Index(index)))
    }
}

in_four_forms! {
    /// [`index_axis`](Self::index_axis), with an error where that would panic.
    fn try_index_axis, try_index_axis_mut, try_into_index_axis
    generics [const K: usize]
    where [Rank<R>: OneLess<K>]
    (view, axis: usize, index: usize) -> Result<Borrow<'a, T, K, Strided, M>> {
        view.cut_axis(axis, Cut::Index(index))
    }
}
