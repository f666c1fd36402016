//! Parts of a view, and its axes in another order.

use std::ops::RangeBounds;

use super::{Subview, SubviewMut, ViewRef, index::out_of_range, raw::RawView};
use crate::{
    Element, Error, Layout, MemSpace, Rank, Result, Slices, Strided, layout::slicing::Cut,
};

/// Writes a way to see some of a view's elements differently in its four forms: shared and mutable
/// on `ViewRef`, and on each borrow the form that keeps its lifetime. The body must give a raw view
/// of distinct elements of `$view`, with the invariants that `$view` has.
macro_rules! remapping {
    (
        $(#[$doc:meta])*
        fn $shared:ident, $mutable:ident, $consuming:ident [$($generics:tt)*] $(where [$($bounds:tt)*])?
            ($view:ident $(, $arg:ident: $type:ty)*) -> Result<[$($result:tt)*]> $body:block
    ) => {
        remapping!(@write [$(#[$doc])*] $shared $mutable $consuming [[$($generics)*] [$($($bounds)*)?]] $view [$($arg: $type),*]
            [$crate::Result<] [$($result)*] [>] [Ok] [?] $body);
    };
    (
        $(#[$doc:meta])*
        fn $shared:ident, $mutable:ident, $consuming:ident [$($generics:tt)*] $(where [$($bounds:tt)*])?
            ($view:ident $(, $arg:ident: $type:ty)*) -> [$($result:tt)*] $body:block
    ) => {
        remapping!(@write [$(#[$doc])*] $shared $mutable $consuming [[$($generics)*] [$($($bounds)*)?]] $view [$($arg: $type),*]
            [] [$($result)*] [] [std::convert::identity] [] $body);
    };
    (
        @write [$($doc:tt)*] $shared:ident $mutable:ident $consuming:ident $generics:tt $view:ident $args:tt
        $open:tt $result:tt $close:tt $wrap:tt $try:tt $body:block
    ) => {
        impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
            remapping!(@method [$($doc)*] $shared $generics [&] $view $args $open Subview '_ $result $close $wrap $try $body);
            remapping!(@method [#[doc = concat!("[`", stringify!($shared), "`](Self::", stringify!($shared), "), for writing.")]]
                $mutable $generics [&mut] $view $args $open SubviewMut '_ $result $close $wrap $try $body);
        }

        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Subview<'a, T, R, L, M> {
            remapping!(@method [#[doc = concat!("[`ViewRef::", stringify!($shared), "`], for all of this borrow's lifetime.")]]
                $shared $generics [&] $view $args $open Subview 'a $result $close $wrap $try $body);
        }

        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> SubviewMut<'a, T, R, L, M> {
            remapping!(@method [#[doc = concat!("[`ViewRef::", stringify!($mutable), "`], for all of this borrow's lifetime.")]]
                $consuming $generics [] $view $args $open SubviewMut 'a $result $close $wrap $try $body);
        }
    };
    (
        @method [$($doc:tt)*] $name:ident [[$($generics:tt)*] [$($bounds:tt)*]] [$($receiver:tt)*] $view:ident [$($args:tt)*]
        [$($open:tt)*] $handle:ident $life:lifetime [$($result:tt)*] [$($close:tt)*] [$($wrap:tt)*] [$($try:tt)*] $body:block
    ) => {
        $($doc)*
        #[inline]
        #[track_caller]
        pub fn $name<$($generics)*>($($receiver)* self, $($args)*) -> $($open)* $handle<$life, $($result)*, M> $($close)*
        where
            $($bounds)*
        {
            let $view: &ViewRef<T, R, L, M> = &self;
            let raw = $body $($try)*;
            // SAFETY: distinct elements of `self`, which is borrowed or given up for this lifetime.
            $($wrap)*(unsafe { $handle::new(raw) })
        }
    };
}
pub(super) use remapping;

/// The panicking twin of a checked method.
#[inline(always)]
#[track_caller]
pub(super) fn or_panic<V>(result: Result<V>) -> V {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn fail(error: Error) -> ! {
        panic!("{error}")
    }
    match result {
        Ok(value) => value,
        Err(error) => fail(error),
    }
}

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

remapping! {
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
    fn subview, subview_mut, into_subview [S: Slices<R, Rank = Rank<K>>, const K: usize]
        (view, slices: S) -> [T, K, S::Layout<L>]
    {
        or_panic(view.cut(slices.cuts()))
    }
}

remapping! {
    /// [`subview`](Self::subview), with an error where that would panic.
    fn try_subview, try_subview_mut, try_into_subview [S: Slices<R, Rank = Rank<K>>, const K: usize]
        (view, slices: S) -> Result<[T, K, S::Layout<L>]>
    {
        view.cut(slices.cuts())
    }
}

remapping! {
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
    fn narrow, narrow_mut, into_narrow [] (view, axis: usize, range: impl RangeBounds<usize>) -> [T, R, Strided] {
        or_panic(view.cut_axis(axis, Cut::range(range, 1)))
    }
}

remapping! {
    /// [`narrow`](Self::narrow), with an error where that would panic.
    fn try_narrow, try_narrow_mut, try_into_narrow [] (view, axis: usize, range: impl RangeBounds<usize>)
        -> Result<[T, R, Strided]>
    {
        view.cut_axis(axis, Cut::range(range, 1))
    }
}

remapping! {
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
    fn permuted, permuted_mut, into_permuted [] (view, axes: [usize; R]) -> [T, R, Strided] {
        view.raw.remapped(or_panic(view.raw.mapping.permuted(axes)), 0)
    }
}

remapping! {
    /// [`permuted`](Self::permuted), with an error where that would panic.
    fn try_permuted, try_permuted_mut, try_into_permuted [] (view, axes: [usize; R]) -> Result<[T, R, Strided]> {
        view.raw.mapping.permuted(axes).map(|mapping| view.raw.remapped(mapping, 0))
    }
}
