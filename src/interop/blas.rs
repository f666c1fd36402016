//! What BLAS, LAPACK and cuBLAS need to know of a view.

use crate::{Element, Error, Layout, MemSpace, Result, ViewRef};

/// A matrix in the terms of a column-major BLAS. `P` is a pointer, and `I` the library's integer.
///
/// The pointer is to a column-major matrix with leading dimension `ld`. That is the view itself,
/// or its transpose if `transposed` is set. The pointer is valid while the view is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlasMatrix<P, I> {
    /// Element `[0, 0]`.
    pub ptr: P,
    /// The view's first extent.
    pub rows: I,
    /// The view's second extent.
    pub columns: I,
    /// At least 1 and at least the length of a stored column, as BLAS demands.
    pub ld: I,
    /// Whether the routine must transpose what is stored to get the view.
    pub transposed: bool,
}

impl<P, I> BlasMatrix<P, I> {
    /// The `TRANS` argument: `b'N'` or `b'T'`.
    pub fn trans(&self) -> u8 {
        if self.transposed { b'T' } else { b'N' }
    }
}

/// A vector in the terms of BLAS. The pointer is valid while the view is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlasVector<P, I> {
    /// The lowest address, which BLAS wants even when `inc` is negative.
    pub ptr: P,
    /// The number of elements.
    pub len: I,
    /// The stride. It is never 0, and negative only from [`ViewRef::blas_vector_signed`].
    pub inc: I,
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    fn refuse_for_blas(&self, why: &str) -> Error {
        self.layout_mismatch(format!("does not suit BLAS: {why}"))
    }

    fn blas_integer<I: TryFrom<isize>>(&self, value: isize) -> Result<I> {
        let why = || format!("{value} does not fit {}", std::any::type_name::<I>());
        value.try_into().map_err(|_| self.refuse_for_blas(&why()))
    }
}

impl<T: Element, L: Layout, M: MemSpace> ViewRef<T, 2, L, M> {
    /// The arguments that pass this matrix to BLAS, LAPACK or, from a device, cuBLAS.
    ///
    /// ```
    /// let a = stridekit::View::<f64, 2>::zeros([4, 6])?;
    /// let block = a.subview((1..3, 2..5)).blas_matrix::<i32>()?;
    /// assert_eq!((block.rows, block.columns, block.ld, block.trans()), (2, 3, 6, b'T'));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless one axis is contiguous and the other steps past it, or if a number does not fit `I`.
    pub fn blas_matrix<I: TryFrom<isize>>(&self) -> Result<BlasMatrix<*const T, I>> {
        self.blas_matrix_at(self.as_ptr())
    }

    /// [`blas_matrix`](Self::blas_matrix), for writing.
    pub fn blas_matrix_mut<I: TryFrom<isize>>(&mut self) -> Result<BlasMatrix<*mut T, I>> {
        self.blas_matrix_at(self.raw.start)
    }

    fn blas_matrix_at<P, I: TryFrom<isize>>(&self, ptr: P) -> Result<BlasMatrix<P, I>> {
        let (extents, strides) = (self.extents().map(|extent| extent as isize), self.strides());
        // The stride of a unit axis means nothing, so any that BLAS likes will do.
        let is_free = |axis: usize| extents[axis] == 1 || self.is_empty();
        let leading = |along: usize| {
            let least = extents[along].max(1);
            let ld = if is_free(1 - along) { least } else { strides[1 - along] };
            ((is_free(along) || strides[along] == 1) && ld >= least).then_some((ld, along == 1))
        };
        let (ld, transposed) = leading(0).or_else(|| leading(1)).ok_or_else(|| {
            self.refuse_for_blas(
                "one axis must be contiguous and the other step past it; use `copy_as` first",
            )
        })?;
        let (rows, columns) = (self.blas_integer(extents[0])?, self.blas_integer(extents[1])?);
        Ok(BlasMatrix { ptr, rows, columns, ld: self.blas_integer(ld)?, transposed })
    }
}

impl<T: Element, L: Layout, M: MemSpace> ViewRef<T, 1, L, M> {
    /// The arguments that pass this vector to BLAS.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let column = a.subview((.., 1)).blas_vector::<i32>()?;
    /// assert_eq!((column.len, column.inc), (2, 3));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a number does not fit `I`, or the stride is not positive: given a negative one, routines
    /// on a single vector, such as `scal` and `asum`, do nothing and report no error.
    pub fn blas_vector<I: TryFrom<isize>>(&self) -> Result<BlasVector<*const T, I>> {
        self.check_forwards().and_then(|()| self.blas_vector_signed())
    }

    /// [`blas_vector`](Self::blas_vector), for writing.
    pub fn blas_vector_mut<I: TryFrom<isize>>(&mut self) -> Result<BlasVector<*mut T, I>> {
        self.check_forwards().and_then(|()| self.blas_vector_signed_mut())
    }

    /// [`blas_vector`](Self::blas_vector) for the routines that take a negative stride too, such as
    /// `axpy`, `dot` and `gemv`.
    pub fn blas_vector_signed<I: TryFrom<isize>>(&self) -> Result<BlasVector<*const T, I>> {
        let BlasVector { ptr, len, inc } = self.raw_blas_vector()?;
        Ok(BlasVector { ptr: ptr.cast_const(), len, inc })
    }

    /// [`blas_vector_signed`](Self::blas_vector_signed), for writing.
    pub fn blas_vector_signed_mut<I: TryFrom<isize>>(&mut self) -> Result<BlasVector<*mut T, I>> {
        self.raw_blas_vector()
    }

    fn check_forwards(&self) -> Result<()> {
        if self.len() > 1 && self.strides()[0] < 0 {
            return Err(self.refuse_for_blas(
                "only some routines take a negative stride; use `reversed` or `blas_vector_signed`",
            ));
        }
        Ok(())
    }

    fn raw_blas_vector<I: TryFrom<isize>>(&self) -> Result<BlasVector<*mut T, I>> {
        let len = self.len() as isize;
        let inc = if len > 1 { self.strides()[0] } else { 1 };
        if inc == 0 {
            return Err(self.refuse_for_blas("a stride of 0 is not allowed"));
        }
        let ptr = self.raw.start.wrapping_offset(inc.min(0) * (len - 1));
        Ok(BlasVector { ptr, len: self.blas_integer(len)?, inc: self.blas_integer(inc)? })
    }
}
