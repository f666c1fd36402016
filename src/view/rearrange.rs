//! An owning view with other extents, axes or layout. Each method keeps the memory and copies nothing.

use std::fmt;

#[cfg(doc)]
use super::ViewRef;
use super::{View, raw::RawView};
use crate::{DenseLayout, Element, Error, Layout, MemSpace, Result, Strided};

#[allow(clippy::result_large_err, reason = "the error is a view, like the result")]
impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// The same memory with its axes in reverse order, as [`transposed`](ViewRef::transposed) shows it.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, View};
    ///
    /// let rows = View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let columns: View<i32, 2, LayoutLeft> = rows.into_transposed();
    /// assert_eq!(columns[[2, 0]], 3);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "reversed_axes")]
    pub fn into_transposed(self) -> View<T, R, L::Transposed, M> {
        let raw = self.transposed().raw;
        // SAFETY: these are the same elements, each once.
        unsafe { self.with_raw(raw) }
    }

    /// The same memory with its axes reordered, as [`permuted`](ViewRef::permuted) shows it.
    ///
    /// # Panics
    ///
    /// Unless `axes` names each axis once.
    #[track_caller]
    #[doc(alias = "permuted_axes")]
    pub fn into_permuted(self, axes: [usize; R]) -> View<T, R, Strided, M> {
        let raw = self.permuted(axes).raw;
        // SAFETY: these are the same elements, each once.
        unsafe { self.with_raw(raw) }
    }

    /// The same memory with layout `L2` in its type. Any view can become `Strided`, and a `Strided`
    /// one can become the dense layout whose strides it has.
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, LayoutRight, View, ndarray::array};
    ///
    /// let strided = View::from_ndarray(array![[1, 2, 3], [4, 5, 6]])?;
    /// let rows = strided.into_layout::<LayoutRight>()?;
    ///
    /// // Where the strides may be other ones, copy if need be.
    /// let columns = match rows.into_layout::<LayoutLeft>() {
    ///     Ok(columns) => columns,
    ///     Err(refused) => refused.view.copy_as(&Host)?,
    /// };
    /// assert_eq!(columns.as_slice().unwrap(), [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the strides are not that layout's. The error gives the view back.
    pub fn into_layout<L2: Layout>(self) -> Result<View<T, R, L2, M>, Refused<Self>> {
        let raw = self.in_layout(self.raw.mapping);
        // SAFETY: these are the same elements, each once.
        unsafe { self.with_raw_or_refuse(raw) }
    }

    /// # Safety
    ///
    /// Any raw view in `raw` comes from this view, and keeps its invariants for writing.
    unsafe fn with_raw_or_refuse<const K: usize, L2>(
        self,
        raw: Result<RawView<T, K, L2, M>>,
    ) -> Result<View<T, K, L2, M>, Refused<Self>> {
        match raw {
            // SAFETY: `with_raw` asks what this function asks.
            Ok(raw) => Ok(unsafe { self.with_raw(raw) }),
            Err(error) => Err(Refused { error, view: self }),
        }
    }
}

#[allow(clippy::result_large_err, reason = "the error is a view, like the result")]
impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// The same memory under other extents, in this layout's order.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.into_reshaped([3, 2])?[[2, 0]], 5);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the number of elements differs. The error gives the view back.
    #[doc(alias = "into_shape", alias = "into_shape_with_order")]
    pub fn into_reshaped<const K: usize>(
        self,
        extents: [usize; K],
    ) -> Result<View<T, K, L, M>, Refused<Self>> {
        let raw = self.reshaped(extents, L::ORDER);
        // SAFETY: these are the same elements, each once.
        unsafe { self.with_raw_or_refuse(raw) }
    }
}

/// The error of a method that consumes a view, with that view, so that its data is not lost. `?`
/// turns it into an [`Error`] and drops the view.
pub struct Refused<V> {
    /// Why the method failed.
    pub error: Error,
    /// The view, as it was.
    pub view: V,
}

impl<V> From<Refused<V>> for Error {
    fn from(refused: Refused<V>) -> Error {
        refused.error
    }
}

impl<V> fmt::Display for Refused<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

// `unwrap` should print the reason, and not all of the elements.
impl<V> fmt::Debug for Refused<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<V> std::error::Error for Refused<V> {}
