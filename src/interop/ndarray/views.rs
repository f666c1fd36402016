//! ndarray, both ways.

use std::ptr::NonNull;

use ndarray::{
    Array, ArrayView, ArrayViewMut, Axis, Dim, Dimension, IxDyn, RawArrayView, RawArrayViewMut,
    ShapeBuilder, StrideShape,
};

use crate::{
    Element, Error, Host, Layout, LayoutLeft, Order, Rank, Result, Strided, Subview, SubviewMut,
    View, ViewRef,
    layout::Mapping,
    space::Allocation,
    view::{RawView, UNLABELLED_HOST},
};

/// ndarray's type for a [`Rank`]: `Ix0` to `Ix6`, and `IxDyn` beyond.
pub trait NdarrayRank {
    /// The dimension type.
    type Dim: Dimension;
}

macro_rules! ranks {
    ($($fixed:literal)*; $($dynamic:literal)*) => {
        $(impl NdarrayRank for Rank<$fixed> { type Dim = Dim<[usize; $fixed]>; })*
        $(impl NdarrayRank for Rank<$dynamic> { type Dim = IxDyn; })*
    };
}
ranks!(0 1 2 3 4 5 6; 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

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
    Ok(RawView::new(first, mapping_of::<T, R>(shape, strides)?, NonNull::from(&UNLABELLED_HOST)))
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
    /// use stridekit::{Strided, Subview, View};
    ///
    /// let a = View::<f64, 2>::from_vec([2, 2], vec![1.0, 2.0, 3.0, 4.0])?;
    /// let squared = a.as_ndarray().dot(&a.as_ndarray());
    /// let back = Subview::<f64, 2, Strided>::from_ndarray(squared.view())?;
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
    /// The same elements as an ndarray view has, which must be of rank `R`.
    pub fn from_ndarray(array: ArrayView<'a, T, impl Dimension>) -> Result<Self> {
        let raw = raw_view_of(array.as_ptr().cast_mut(), array.shape(), array.strides())?;
        // SAFETY: the array's elements, for its lifetime, and this handle never writes.
        Ok(unsafe { Subview::new(raw) })
    }
}

impl<'a, T: Element, const R: usize> SubviewMut<'a, T, R, Strided> {
    /// The same elements as a mutable ndarray view has, which must be of rank `R`.
    pub fn from_ndarray(mut array: ArrayViewMut<'a, T, impl Dimension>) -> Result<Self> {
        let raw = raw_view_of(array.as_mut_ptr(), array.shape(), array.strides())?;
        raw.mapping.check_distinct()?;
        // SAFETY: the array's elements, for its lifetime.
        Ok(unsafe { SubviewMut::new(raw) })
    }
}

impl<T: Element, const R: usize> View<T, R, Strided> {
    /// Takes over an array of rank `R` with its strides, without copying.
    ///
    /// ```
    /// use stridekit::{Strided, View, ndarray::array};
    ///
    /// let view = View::<i32, 2, Strided>::from_ndarray(array![[1, 2], [3, 4]])?;
    /// assert_eq!(view[[1, 0]], 3);
    /// assert_eq!(view.into_ndarray()?, array![[1, 2], [3, 4]]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_ndarray(array: Array<T, impl Dimension>) -> Result<Self> {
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
    /// An owning ndarray. A view that came from a vector, an array or a copy, and fills its start
    /// with no gaps, hands that memory over. Any other is copied, as by [`into_vec`](View::into_vec).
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
