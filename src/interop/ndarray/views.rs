//! ndarray's arrays as views, and views as its arrays.

use ndarray::{
    Array, ArrayView, ArrayViewMut, Axis, Dimension, RawArrayView, RawArrayViewMut, ShapeBuilder,
    StrideShape,
};

use super::{DimensionOfRank, NdarrayRank};
use crate::{
    Element, Error, Host, Layout, LayoutLeft, Order, Rank, Result, Strided, Subview, SubviewMut,
    View, ViewRef, layout::Mapping, space::Allocation, view::RawView,
};

type DimOf<const R: usize> = <Rank<R> as NdarrayRank>::Dim;

fn mapping_of<T, const R: usize>(shape: &[usize], strides: &[isize]) -> Result<Mapping<R>> {
    let (Ok(extents), Ok(strides)) = (shape.try_into(), strides.try_into()) else {
        return Err(Error::RankMismatch {
            origin: "the array".into(),
            shape: shape.into(),
            expected: R,
        });
    };
    Mapping::strided(extents, strides, size_of::<T>())
}

fn raw_view_of<T, const R: usize>(
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
) -> Result<RawView<T, R, Strided, Host>> {
    Ok(RawView::on_host(first, mapping_of::<T, R>(shape, strides)?))
}

/// The shape with each stride passed through `stride`. Those that mean nothing become harmless.
fn shape_of<D: Dimension, const R: usize>(
    mapping: &Mapping<R>,
    stride: fn(isize) -> usize,
) -> StrideShape<D> {
    let (mut shape, mut strides) = (D::zeros(R), D::zeros(R));
    for axis in 0..R {
        shape[axis] = mapping.extents[axis];
        strides[axis] = if mapping.extents[axis] == 1 { 1 } else { stride(mapping.strides[axis]) };
    }
    if mapping.is_empty() { shape.into() } else { shape.strides(strides) }
}

/// ndarray takes positive strides from the lowest address, and then turns axes round.
macro_rules! raw_ndarray {
    ($kind:ident, $raw:expr) => {{
        let (start, mapping) = ($raw.start, $raw.mapping);
        let lowest = start.wrapping_offset(mapping.reach().map_or(0, |reach| reach.start));
        let mut array = $kind::from_shape_ptr(shape_of(&mapping, isize::unsigned_abs), lowest);
        for axis in (0..R).filter(|&axis| mapping.strides[axis] < 0 && !mapping.is_empty()) {
            array.invert_axis(Axis(axis));
        }
        array
    }};
}

impl<T: Element, const R: usize, L: Layout> ViewRef<T, R, L, Host>
where
    Rank<R>: NdarrayRank,
{
    /// The same elements as an ndarray view.
    ///
    /// ```
    /// use stridekit::{Subview, View};
    ///
    /// let a = View::<f64, 2>::from_vec([2, 2], vec![1.0, 2.0, 3.0, 4.0])?;
    /// let squared = a.as_ndarray().dot(&a.as_ndarray());
    /// let back = Subview::from_ndarray(squared.view())?;
    /// assert_eq!(back[[1, 0]], 15.0);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn as_ndarray(&self) -> ArrayView<'_, T, DimOf<R>> {
        // SAFETY: a view's invariants are what ndarray asks for, for as long as it is borrowed.
        unsafe { raw_ndarray!(RawArrayView, self.raw).deref_into_view() }
    }

    /// [`as_ndarray`](Self::as_ndarray), for writing.
    pub fn as_ndarray_mut(&mut self) -> ArrayViewMut<'_, T, DimOf<R>> {
        // SAFETY: as in `as_ndarray`, and the borrow is exclusive.
        unsafe { raw_ndarray!(RawArrayViewMut, self.raw).deref_into_view_mut() }
    }
}

impl<'a, T: Element, const R: usize> Subview<'a, T, R, Strided> {
    /// Borrows the elements of an ndarray view. The rank follows from the array's type, and another
    /// rank does not compile:
    ///
    /// ```compile_fail,E0277
    /// use stridekit::{Strided, Subview, ndarray::array};
    ///
    /// Subview::<i32, 3, Strided>::from_ndarray(array![[1, 2], [3, 4]].view());
    /// ```
    ///
    /// # Errors
    ///
    /// If the array's dimension is `IxDyn`, and it does not have `R` axes.
    pub fn from_ndarray(array: ArrayView<'a, T, impl DimensionOfRank<R>>) -> Result<Self> {
        let raw = raw_view_of(array.as_ptr().cast_mut(), array.shape(), array.strides())?;
        // SAFETY: the array's elements, for its lifetime, and this handle never writes.
        Ok(unsafe { Subview::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> SubviewMut<'a, T, R, Strided> {
    /// [`Subview::from_ndarray`], for writing.
    pub fn from_ndarray(mut array: ArrayViewMut<'a, T, impl DimensionOfRank<R>>) -> Result<Self> {
        let raw = raw_view_of(array.as_mut_ptr(), array.shape(), array.strides())?;
        raw.mapping.check_distinct()?;
        // SAFETY: the array's elements, for its lifetime.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}

impl<T: Element, const R: usize> View<T, R, Strided> {
    /// Takes over an array with its strides, without copying. The rank is as for
    /// [`Subview::from_ndarray`], and [`into_layout`](View::into_layout) can make the layout dense.
    ///
    /// ```
    /// use stridekit::{View, ndarray::array};
    ///
    /// let view = View::from_ndarray(array![[1, 2], [3, 4]])?;
    /// assert_eq!(view[[1, 0]], 3);
    /// assert_eq!(view.into_ndarray()?, array![[1, 2], [3, 4]]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_ndarray(array: Array<T, impl DimensionOfRank<R>>) -> Result<Self> {
        let mapping = mapping_of::<T, R>(array.shape(), array.strides())?;
        mapping.check_distinct()?;
        let (elements, first) = array.into_raw_vec_and_offset();
        let first = first.unwrap_or(0) as isize;
        // SAFETY: the vector holds the array's elements, from `first`.
        Ok(unsafe { View::from_allocation(Allocation::from_vec(elements), first, mapping, Host) })
    }
}

impl<T: Element, const R: usize, L: Layout> View<T, R, L>
where
    Rank<R>: NdarrayRank,
{
    /// An owning ndarray.
    ///
    /// The array takes over the view's memory where [`into_vec`](View::into_vec) could, unless the
    /// view has gaps. Otherwise the elements are copied.
    pub fn into_ndarray(mut self) -> Result<Array<T, DimOf<R>>> {
        let own = self.raw.mapping;
        let (mapping, elements) = match (self.take_vec(), own.in_layout::<LayoutLeft>()) {
            (Some(elements), _) => (own, elements),
            (None, Some(columns)) => (columns, self.to_vec_in::<LayoutLeft>()?),
            (None, None) => (Mapping::dense(own.extents, Order::RowMajor, 1)?, self.to_vec()?),
        };
        Array::from_shape_vec(shape_of(&mapping, |stride| stride as usize), elements)
            .map_err(|error| Error::InvalidArgument(format!("ndarray refuses {own:?}: {error}")))
    }
}
