//! The same elements under other extents, or with another layout in their type.

use super::{Subview, ViewRef, forms::in_four_forms, raw::RawView};
use crate::{Element, Error, Layout, MemSpace, Order, Result, Strided, layout::Mapping};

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
    #[doc(alias = "to_shape", alias = "flatten")]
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
    ///
    /// # Errors
    ///
    /// If the strides are not that layout's.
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
    pub(super) fn in_layout<const K: usize, L2: Layout>(
        &self,
        mapping: Mapping<K>,
    ) -> Result<RawView<T, K, L2, M>> {
        let Some(mapping) = mapping.in_layout::<L2>() else {
            return Err(self.layout_mismatch(format!("is not {}", L2::NAME)));
        };
        Ok(self.raw.remapped(mapping, 0))
    }

    pub(super) fn reshaped<const K: usize, L2: Layout>(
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
