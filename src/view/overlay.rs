//! Laying extents and strides over flat memory: a slice, or a dense view of rank 1.

use std::ptr;

use super::{Subview, SubviewMut, ViewRef, raw::RawView};
use crate::{DenseLayout, Element, Host, LayoutRight, MemSpace, Result, Strided, layout::Mapping};

impl<'a, T: Element, const R: usize> Subview<'a, T, R> {
    /// Borrows a slice that holds the elements in row-major order.
    ///
    /// ```
    /// let table = stridekit::Subview::from_extents([2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(table[[1, 0]], 4);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the slice's length is not the product of the extents.
    #[doc(alias = "from_shape")]
    pub fn from_extents(extents: [usize; R], data: &'a [T]) -> Result<Self> {
        Self::from_extents_memory_order(extents, data)
    }
}

impl<'a, T: Element, const R: usize> SubviewMut<'a, T, R> {
    /// [`Subview::from_extents`], for writing.
    #[doc(alias = "from_shape")]
    pub fn from_extents(extents: [usize; R], data: &'a mut [T]) -> Result<Self> {
        Self::from_extents_memory_order(extents, data)
    }
}

impl<'a, T: Element, const R: usize, L: DenseLayout> Subview<'a, T, R, L> {
    /// [`from_extents`](Subview::from_extents) for elements in the layout's own order, such as a
    /// Fortran array's.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, Subview};
    ///
    /// let table = Subview::<_, 2, LayoutLeft>::from_extents_memory_order([2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(table[[1, 0]], 2);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_extents_memory_order(extents: [usize; R], data: &'a [T]) -> Result<Self> {
        let raw = dense_over(ptr::from_ref(data).cast_mut(), extents)?;
        // SAFETY: the elements are exactly the slice's, and this handle never writes.
        Ok(unsafe { Subview::new(raw) })
    }
}

impl<'a, T: Element, const R: usize, L: DenseLayout> SubviewMut<'a, T, R, L> {
    /// [`Subview::from_extents_memory_order`], for writing.
    pub fn from_extents_memory_order(extents: [usize; R], data: &'a mut [T]) -> Result<Self> {
        let raw = dense_over(data, extents)?;
        // SAFETY: the elements are exactly the slice's, which is exclusively borrowed.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}

fn dense_over<T, const R: usize, L: DenseLayout>(
    data: *mut [T],
    extents: [usize; R],
) -> Result<RawView<T, R, L, Host>> {
    let mapping = Mapping::dense_over(data.len(), extents, L::ORDER, size_of::<T>())?;
    Ok(RawView::on_host(data.cast(), mapping))
}

impl<T, L, M> RawView<T, 1, L, M> {
    /// Lays checked strides over this view, which must be dense.
    fn strided<const R: usize>(
        &self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<RawView<T, R, Strided, M>> {
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        mapping.check_bounds(offset, self.mapping.len())?;
        Ok(self.remapped(mapping, if mapping.is_empty() { 0 } else { offset as isize }))
    }
}

fn over_slice<T>(data: *mut [T]) -> Result<RawView<T, 1, LayoutRight, Host>> {
    dense_over(data, [data.len()])
}

impl<T: Element, L: DenseLayout, M: MemSpace> ViewRef<T, 1, L, M> {
    /// Lays any strides over this flat view: negative, zero or overlapping ones too. `offset` is
    /// the position of element `[0, 0, ..]`.
    ///
    /// ```
    /// use stridekit::View;
    ///
    /// let flat = View::<i32, 1>::from_vec([4], vec![1, 2, 3, 4])?;
    /// let windows = flat.as_strided([3, 2], [1, 1], 0)?;
    /// assert_eq!(windows.to_string(), "[[1, 2],\n [2, 3],\n [3, 4]]");
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an element would lie outside this view, or the size overflows.
    pub fn as_strided<const R: usize>(
        &self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Subview<'_, T, R, Strided, M>> {
        let raw = self.raw.strided(extents, strides, offset)?;
        // SAFETY: each element is one of this view's.
        Ok(unsafe { Subview::new(raw) })
    }

    /// [`as_strided`](Self::as_strided), for writing.
    ///
    /// # Errors
    ///
    /// Also unless the strides nest: once sorted, and leaving out axes of extent 1, each must step
    /// past all that the smaller ones reach.
    pub fn as_strided_mut<const R: usize>(
        &mut self,
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<SubviewMut<'_, T, R, Strided, M>> {
        let raw = self.raw.strided(extents, strides, offset)?;
        raw.mapping.check_distinct()?;
        // SAFETY: each element is a different one of this view's.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> Subview<'a, T, R, Strided> {
    /// Lays any strides over a slice, as [`ViewRef::as_strided`] does over a flat view.
    ///
    /// ```
    /// use stridekit::Subview;
    ///
    /// let upside_down = Subview::from_slice(&[1, 2, 3, 4], [2, 2], [-2, 1], 2)?;
    /// assert_eq!(upside_down[[0, 1]], 4);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_slice(
        data: &'a [T],
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self> {
        let raw = over_slice(ptr::from_ref(data).cast_mut())?.strided(extents, strides, offset)?;
        // SAFETY: each element is one of the slice's, and this handle never writes.
        Ok(unsafe { Subview::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> SubviewMut<'a, T, R, Strided> {
    /// Lays strides that nest over a slice, as [`ViewRef::as_strided_mut`] does over a flat view.
    pub fn from_slice(
        data: &'a mut [T],
        extents: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self> {
        let raw = over_slice(data)?.strided(extents, strides, offset)?;
        raw.mapping.check_distinct()?;
        // SAFETY: each element is a different one of the slice's.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}
