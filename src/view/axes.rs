//! The same elements with their axes reordered, reversed, added or dropped. `forms.rs` explains the
//! macro that writes these methods.

use super::{ViewRef, forms::in_four_forms};
use crate::{
    Element, Layout, MemSpace, OneLess, OneMore, Rank, Result, Strided, error::or_panic,
    layout::slicing::Cut,
};

in_four_forms! {
    /// The axes in reverse order. A row-major view becomes column-major, and the other way round.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, Subview, View};
    ///
    /// let a = View::<usize, 2>::from_fn([2, 3], |[i, j]| 10 * i + j)?;
    /// let t: Subview<usize, 2, LayoutLeft> = a.transposed();
    /// assert_eq!(t[[2, 1]], 12);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "t", alias = "transpose")]
    fn transposed, transposed_mut, into_transposed
    (view) -> Borrow<'a, T, R, L::Transposed, M> {
        view.raw.remapped(view.raw.mapping.transposed(), 0)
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
    #[doc(alias = "permuted_axes", alias = "swap_axes")]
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

in_four_forms! {
    /// One axis, back to front. In a slice that is `step(.., -1)`.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.reversed(1).to_vec()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[doc(alias = "invert_axis", alias = "flip")]
    fn reversed, reversed_mut, into_reversed
    (view, axis: usize) -> Borrow<'a, T, R, Strided, M> {
        or_panic(view.cut_axis(axis, Cut::range(.., -1)))
    }
}

in_four_forms! {
    /// A new axis of extent 1, which becomes axis `axis`. The layout stays.
    ///
    /// ```
    /// let a = stridekit::View::<u8, 2>::zeros([3, 4])?;
    /// assert_eq!(a.insert_axis(1).extents(), [3, 1, 4]);
    /// assert_eq!(a.insert_axis(1).remove_axis(1).extents(), [3, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `axis` is greater than the rank.
    #[doc(alias = "NewAxis", alias = "expand_dims")]
    fn insert_axis, insert_axis_mut, into_insert_axis
    generics [const K: usize]
    where [Rank<R>: OneMore<K>]
    (view, axis: usize) -> Borrow<'a, T, K, L, M> {
        if axis != R {
            or_panic(view.check_axis(axis));
        }
        or_panic(view.in_layout(view.raw.mapping.with_axis(axis, 1, 0)))
    }
}

in_four_forms! {
    /// Drops an axis of extent 1. The layout stays.
    ///
    /// # Panics
    ///
    /// If there is no such axis, or it has another extent.
    #[doc(alias = "squeeze")]
    fn remove_axis, remove_axis_mut, into_remove_axis
    generics [const K: usize]
    where [Rank<R>: OneLess<K>]
    (view, axis: usize) -> Borrow<'a, T, K, L, M> {
        or_panic(view.check_axis(axis));
        assert!(view.extent(axis) == 1, "axis {axis} of {} does not have extent 1", view.described());
        or_panic(view.in_layout(view.raw.mapping.without_axis(axis)))
    }
}
