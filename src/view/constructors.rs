//! New views, of zeros or of a function's values.

use std::{mem::MaybeUninit, slice};

use super::View;
use crate::{
    DenseLayout, Element, Host, Layout, MemSpace, Order, Result, Strided,
    error::or_panic,
    layout::Mapping,
    runtime::threads::{self, Shared},
    space::Contents,
    traverse::for_each_index,
};

impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// A view of zeros in any space: `&Host`, a [`Device`](crate::Device), or another view's
    /// [`space`](crate::ViewRef::space).
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, View};
    ///
    /// let a = View::<f64, 2, LayoutLeft, _>::zeros_in([2, 3], &Host)?;
    /// assert_eq!(a.to_vec()?, [0.0; 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "view_alloc")]
    pub fn zeros_in(extents: [usize; R], space: &M) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L`'s.
        unsafe { Self::allocate(mapping, space, "", Contents::Zeros) }
    }
}

impl<T: Element, const R: usize, L: DenseLayout> View<T, R, L> {
    /// A view of zeros on the host.
    ///
    /// ```
    /// let a = stridekit::View::<f64, 3>::zeros([2, 3, 4])?;
    /// assert_eq!((a.len(), a[[1, 2, 3]]), (24, 0.0));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn zeros(extents: [usize; R]) -> Result<Self> {
        Self::zeros_in(extents, &Host)
    }

    /// Calls `element` for each index, in memory order, on this thread.
    ///
    /// ```
    /// let identity = stridekit::View::<f64, 2>::from_fn([2, 2], |[i, j]| (i == j).into())?;
    /// assert_eq!(identity.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "from_shape_fn")]
    pub fn from_fn(extents: [usize; R], element: impl FnMut([usize; R]) -> T) -> Result<Self> {
        let fill = |all: &mut [MaybeUninit<T>]| initialise::<T, R, L>(all, 0, extents, element);
        // SAFETY: `fill` writes every element.
        unsafe { Self::filled_by(extents, fill) }
    }

    /// [`from_fn`](Self::from_fn) on the threads of the current rayon pool, in no fixed order.
    ///
    /// ```
    /// let table = stridekit::View::<usize, 2>::par_from_fn([1000, 1000], |[i, j]| i * j)?;
    /// assert_eq!(table[[12, 11]], 132);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn par_from_fn(
        extents: [usize; R],
        element: impl Fn([usize; R]) -> T + Sync,
    ) -> Result<Self> {
        let fill = |all: &mut [MaybeUninit<T>]| {
            let (len, start) = (all.len(), Shared(all.as_mut_ptr()));
            threads::for_each_part(len, threads::available(), &|part| {
                // SAFETY: this part of `all` is this thread's alone.
                let own =
                    unsafe { slice::from_raw_parts_mut(start.get().add(part.start), part.len()) };
                initialise::<T, R, L>(own, part.start, extents, &element);
            });
        };
        // SAFETY: `fill` writes every element.
        unsafe { Self::filled_by(extents, fill) }
    }

    /// # Safety
    ///
    /// If `fill` returns, it has written every element.
    #[inline]
    unsafe fn filled_by(
        extents: [usize; R],
        fill: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the view is returned only once `fill` has written it. A panic in that frees it.
        let view = unsafe { Self::allocate(mapping, &Host, "", Contents::Any) }?;
        // SAFETY: the view is dense, and nothing else knows of it.
        fill(unsafe { slice::from_raw_parts_mut(view.raw.start.cast(), mapping.len()) });
        Ok(view)
    }
}

impl<T: Element, const R: usize, M: MemSpace> View<T, R, Strided, M> {
    /// A view of zeros with these strides, in any space. [`Strided::strides`] gives them for an
    /// order of axes and padded rows.
    ///
    /// # Errors
    ///
    /// Unless the strides nest, as for [`as_strided_mut`](crate::ViewRef::as_strided_mut).
    pub fn zeros_strided_in(extents: [usize; R], strides: [isize; R], space: &M) -> Result<Self> {
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        mapping.check_distinct()?;
        // SAFETY: the strides nest.
        unsafe { Self::allocate(mapping, space, "", Contents::Zeros) }
    }
}

impl<T: Element, const R: usize> View<T, R, Strided> {
    /// [`zeros_strided_in`](Self::zeros_strided_in) on the host.
    ///
    /// ```
    /// use stridekit::{Strided, View};
    ///
    /// // Row-major, with each row of 100 padded to a whole number of cache lines.
    /// let extents = [50, 100];
    /// let a = View::<f32, 2, Strided>::zeros_strided(extents, Strided::strides(extents, [0, 1], 16)?)?;
    /// assert_eq!(a.strides(), [112, 1]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn zeros_strided(extents: [usize; R], strides: [isize; R]) -> Result<Self> {
        Self::zeros_strided_in(extents, strides, &Host)
    }
}

/// A view with no elements: every extent is 0. At rank 0, which has no extents, it holds one zero.
impl<T: Element, const R: usize, L: Layout> Default for View<T, R, L> {
    fn default() -> Self {
        let order = L::DENSE.unwrap_or(Order::RowMajor);
        let mapping = or_panic(Mapping::dense([0; R], order, size_of::<T>()));
        // SAFETY: the mapping is `L`'s if that is dense, and dense strides nest.
        or_panic(unsafe { Self::allocate(mapping, &Host, "", Contents::Zeros) })
    }
}

/// Writes the elements from position `first` on. Out of line, so that the compiler knows `part` to
/// be apart from whatever `element` reads.
#[inline(never)]
fn initialise<T, const R: usize, L: DenseLayout>(
    part: &mut [MaybeUninit<T>],
    first: usize,
    extents: [usize; R],
    mut element: impl FnMut([usize; R]) -> T,
) {
    for_each_index(extents, L::ORDER, first..first + part.len(), |position, index| {
        // SAFETY: the positions visited are those of `part`.
        unsafe { part.get_unchecked_mut(position - first) }.write(element(index));
    });
}
