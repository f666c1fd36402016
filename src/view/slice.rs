//! Parts of a view, and its axes in another order.

use std::ops::RangeBounds;

use super::{ViewRef, forms::in_four_forms, index::out_of_range, raw::RawView};
use crate::{
    Element, Error, Layout, MemSpace, Rank, Result, Slices, Strided, error::or_panic,
    layout::slicing::Cut,
};

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// `K` must be the number of ranges, and `L2` a layout that the cuts keep.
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
    /// The same elements with the axes reordered: axis `k` of the result is axis `axes[k]` here.
    ///
    /// ```
    /// let a = stridekit::View::<u8, 3>::zeros([4, 5, 6])?;
    /// assert_eq!(a.permuted([2, 0, 1]).extents(), [6, 4, 5]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Unless `axes` names each axis once. [`try_permuted`](Self::try_permuted) returns an error.
    fn permuted, permuted_mut, into_permuted
    (view, axes: [usize; R]) -> Borrow<'a, T, R, Strided, M> {
        view.raw.remapped(or_panic(view.raw.mapping.permuted(axes)), 0)
    }
}

in_four_forms! {
    /// [`permuted`](Self::permuted), with an error where that would panic.
    fn try_permuted, try_permuted_mut, try_into_permuted
    (view, axes: [usize; R]) -> Result<Borrow<'a, T, R, Strided, M>> {
        view.raw.mapping.permuted(axes).map(|mapping| view.raw.remapped(mapping, 0))
    }
}
