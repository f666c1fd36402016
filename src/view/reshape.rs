//! The same elements with other axes or another layout.

use super::{Subview, View, ViewRef, forms::in_four_forms, raw::RawView};
use crate::{
    DenseLayout, Element, Error, Layout, MemSpace, OneLess, OneMore, Order, Rank, Result, Strided,
    error::or_panic,
    layout::{Mapping, slicing::Cut},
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
    fn transposed, transposed_mut, into_transposed
    (view) -> Borrow<'a, T, R, L::Transposed, M> {
        view.raw.remapped(view.raw.mapping.transposed(), 0)
    }
}

in_four_forms! {
    /// One axis, back to front. In a slice that is `step(.., -1)`.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.reversed(1)?.to_vec()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    fn reversed, reversed_mut, into_reversed
    (view, axis: usize) -> Result<Borrow<'a, T, R, Strided, M>> {
        view.cut_axis(axis, Cut::range(.., -1))
    }
}

in_four_forms! {
    /// One position of an axis, which drops it. This serves any rank.
    ///
    /// ```
    /// let a = stridekit::View::<usize, 3>::from_fn([2, 3, 4], |[i, j, k]| 100 * i + 10 * j + k)?;
    /// assert_eq!(a.index_axis(1, 2)?[[1, 3]], 123);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    fn index_axis, index_axis_mut, into_index_axis
    generics [const K: usize]
    where [Rank<R>: OneLess<K>]
    (view, axis: usize, index: usize) -> Result<Borrow<'a, T, K, Strided, M>> {
        view.cut_axis(axis, Cut::Index(index))
    }
}

in_four_forms! {
    /// A new axis of extent 1, which becomes axis `axis`. The layout stays.
    ///
    /// ```
    /// let a = stridekit::View::<u8, 2>::zeros([3, 4])?;
    /// assert_eq!(a.insert_axis(1)?.extents(), [3, 1, 4]);
    /// assert_eq!(a.insert_axis(1)?.remove_axis(1)?.extents(), [3, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    fn insert_axis, insert_axis_mut, into_insert_axis
    generics [const K: usize]
    where [Rank<R>: OneMore<K>]
    (view, axis: usize) -> Result<Borrow<'a, T, K, L, M>> {
        view.check_axis_or_end(axis).and_then(|()| view.in_layout(view.raw.mapping.with_axis(axis, 1, 0)))
    }
}

in_four_forms! {
    /// Drops an axis, which must have extent 1. The layout stays.
    fn remove_axis, remove_axis_mut, into_remove_axis
    generics [const K: usize]
    where [Rank<R>: OneLess<K>]
    (view, axis: usize) -> Result<Borrow<'a, T, K, L, M>> {
        view.check_unit_axis(axis).and_then(|()| view.in_layout(view.raw.mapping.without_axis(axis)))
    }
}

in_four_forms! {
    /// The same elements under other extents. Listed in `order`, both views give one sequence,
    /// whatever the layout.
    ///
    /// ```
    /// use stridekit::{Order, View};
    ///
    /// let a = View::<i32, 2>::from_vec([2, 3], vec![0, 1, 2, 3, 4, 5])?;
    /// assert_eq!(a.reshape([3, 2], Order::RowMajor)?[[2, 0]], 4);
    /// assert!(a.reshape([6], Order::ColumnMajor).is_err()); // 0 3 1 4 2 5 has no single stride
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the number of elements differs, or if it would take a copy.
    fn reshape, reshape_mut, into_reshape
    generics [const K: usize]
    (view, extents: [usize; K], order: Order) -> Result<Borrow<'a, T, K, Strided, M>> {
        view.reshaped(extents, order)
    }
}

in_four_forms! {
    /// The same view with layout `L2` in its type, if its strides are that layout's.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, LayoutRight, View};
    ///
    /// let a = View::<u8, 2>::zeros([3, 4])?;
    /// assert!(a.permuted([1, 0]).as_layout::<LayoutLeft>().is_ok());
    /// assert!(a.narrow(1, ..2).as_layout::<LayoutRight>().is_err());
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    fn as_layout, as_layout_mut, into_layout
    generics [L2: Layout]
    (view) -> Result<Borrow<'a, T, R, L2, M>> {
        view.in_layout(view.raw.mapping)
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Repeats the view over `extents`, as NumPy does: axes are matched from the last, and those
    /// that are new or have extent 1 get a stride of 0.
    ///
    /// ```
    /// use stridekit::{View, deep_copy};
    ///
    /// let row = View::<i32, 1>::from_vec([2], vec![1, 2])?;
    /// let mut table = View::<i32, 2>::zeros([3, 2])?;
    /// deep_copy(&mut table, &row.broadcast([3, 2])?)?;
    /// assert_eq!(table.as_slice().unwrap(), [1, 2, 1, 2, 1, 2]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn broadcast<const K: usize>(
        &self,
        extents: [usize; K],
    ) -> Result<Subview<'_, T, K, Strided, M>> {
        self.view().broadcast(extents)
    }

    /// `mapping` must give this view's elements.
    fn in_layout<const K: usize, L2: Layout>(
        &self,
        mapping: Mapping<K>,
    ) -> Result<RawView<T, K, L2, M>> {
        let Some(mapping) = mapping.in_layout::<L2>() else {
            return Err(self.layout_mismatch(format!("is not {}", L2::NAME)));
        };
        Ok(self.raw.remapped(mapping, 0))
    }

    fn reshaped<const K: usize, L2: Layout>(
        &self,
        extents: [usize; K],
        order: Order,
    ) -> Result<RawView<T, K, L2, M>> {
        Mapping::dense_over(self.len(), extents, order, size_of::<T>())?;
        let Some(strides) = self.raw.mapping.reshaped_strides(extents, order) else {
            return Err(self.layout_mismatch(format!(
                "takes a copy to become {extents:?} in {order:?} order: use `copy_as` first"
            )));
        };
        self.in_layout(Mapping { extents, strides })
    }

    fn check_axis_or_end(&self, axis: usize) -> Result<()> {
        if axis == R { Ok(()) } else { self.check_axis(axis) }
    }

    fn check_unit_axis(&self, axis: usize) -> Result<()> {
        self.check_axis(axis)?;
        if self.extent(axis) == 1 {
            return Ok(());
        }
        Err(Error::InvalidArgument(format!(
            "axis {axis} of {} does not have extent 1",
            self.described()
        )))
    }
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Subview<'a, T, R, L, M> {
    /// [`ViewRef::broadcast`], for all of this borrow's lifetime.
    pub fn broadcast<const K: usize>(
        &self,
        extents: [usize; K],
    ) -> Result<Subview<'a, T, K, Strided, M>> {
        let strides = self.raw.mapping.broadcast_strides(extents).ok_or_else(|| {
            Error::NotBroadcastable { view: self.described(), extents: extents.into() }
        })?;
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        // SAFETY: each element is one of this view's, and shared views may repeat them.
        Ok(unsafe { Subview::new(self.raw.remapped(mapping, 0)) })
    }
}

impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// The same memory under other extents, in this layout's order.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.into_reshaped([3, 2])[[2, 0]], 5);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the number of elements differs. [`reshape`](ViewRef::reshape) borrows, and returns an
    /// error instead.
    #[track_caller]
    pub fn into_reshaped<const K: usize>(self, extents: [usize; K]) -> View<T, K, L, M> {
        let raw = or_panic(self.reshaped(extents, L::ORDER));
        // SAFETY: the same elements, each once.
        unsafe { self.with_raw(raw) }
    }
}
