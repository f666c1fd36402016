//! The least and greatest items, and where they are. All are reductions. `q != q` is the test for a
//! NaN, and is false for any integer.

use super::{Arithmetic, Body2, Source, counters::Numbering, reduce, run};
use crate::{MemSpace, Order, Result, body, traverse::index_at};

/// The least item of `src`.
///
/// If any item is NaN, so is the result. [`nan_min`] skips NaNs instead. With no items, the result
/// is the greatest value of `T`, which for a float is infinity.
///
/// ```
/// use stridekit::algorithm::{min, nan_min};
///
/// let a = stridekit::View::<f32, 1>::from_vec([3], vec![4.0, f32::NAN, 2.0])?;
/// assert!(min(&a)?.is_nan());
/// assert_eq!(nan_min(&a)?, 2.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn min<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<T> {
    reduce(src, T::GREATEST, body!(|p, q| if (q < p) | (q != q) { q } else { p }))
}

/// The greatest item of `src`.
///
/// If any item is NaN, so is the result. [`nan_max`] skips NaNs instead. With no items, the result
/// is the least value of `T`, which for a float is minus infinity.
#[inline]
pub fn max<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<T> {
    reduce(src, T::LEAST, body!(|p, q| if (q > p) | (q != q) { q } else { p }))
}

/// Like [`min`], but skips NaNs. If all items are NaN, the result is infinity.
#[inline]
#[doc(alias = "nanmin")]
pub fn nan_min<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<T> {
    reduce(src, T::GREATEST, body!(|p, q| if (q < p) | (p != p) { q } else { p }))
}

/// Like [`max`], but skips NaNs. If all items are NaN, the result is minus infinity.
#[inline]
#[doc(alias = "nanmax")]
pub fn nan_max<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<T> {
    reduce(src, T::LEAST, body!(|p, q| if (q > p) | (p != p) { q } else { p }))
}

/// The index and value of the least item of `src`, or `None` if there are no items.
///
/// Of equal items, this gives the first in row-major order. If any item is NaN, it gives the first
/// NaN. [`nan_argmin`] skips NaNs instead.
#[doc(alias("MinLoc", "min_element"))]
pub fn argmin<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<Option<([usize; R], T)>> {
    best::<T, R, M, false, true>(src)
}

/// The index and value of the greatest item of `src`, or `None` if there are no items.
///
/// Of equal items, this gives the first in row-major order. If any item is NaN, it gives the first
/// NaN. [`nan_argmax`] skips NaNs instead.
///
/// ```
/// let a = stridekit::View::<f32, 2>::from_vec([2, 2], vec![1.0, 7.0, 3.0, 7.0])?;
/// assert_eq!(stridekit::algorithm::argmax(&a)?, Some(([0, 1], 7.0)));
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias("MaxLoc", "max_element"))]
pub fn argmax<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<Option<([usize; R], T)>> {
    best::<T, R, M, true, true>(src)
}

/// Like [`argmin`], but skips NaNs. If all items are NaN, the result is `None`.
#[doc(alias = "nanargmin")]
pub fn nan_argmin<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<Option<([usize; R], T)>> {
    best::<T, R, M, false, false>(src)
}

/// Like [`argmax`], but skips NaNs. If all items are NaN, the result is `None`.
#[doc(alias = "nanargmax")]
pub fn nan_argmax<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<Option<([usize; R], T)>> {
    best::<T, R, M, true, false>(src)
}

/// Reduces pairs of an item and its row-major position. Of equal items the lower position wins,
/// which makes the operation commutative. The position `usize::MAX` stands for no item.
fn best<T: Arithmetic, const R: usize, M: MemSpace, const GREATEST: bool, const NAN_WINS: bool>(
    src: impl Source<R, M, Item = T>,
) -> Result<Option<([usize; R], T)>> {
    let extents = src.extents().ok_or_else(run::no_operands)?;
    // With no `&&` or `||` there is no branch, and the loop vectorises.
    let better = body!(|p: (T, usize), q: (T, usize)| {
        let (p_is_nan, q_is_nan) = (p.0 != p.0, q.0 != q.0);
        let is_better = if GREATEST { q.0 > p.0 } else { q.0 < p.0 };
        let wins_by_nan = if NAN_WINS { q_is_nan & !p_is_nan } else { p_is_nan & !q_is_nan };
        let is_tie = (q.0 == p.0) | (p_is_nan & q_is_nan);
        let takes = is_better | wins_by_nan | (is_tie & (q.1 < p.1));
        (if takes { q.0 } else { p.0 }, if takes { q.1 } else { p.1 })
    });
    let (worst, better) =
        (if GREATEST { T::LEAST } else { T::GREATEST }, Body2::<_, _, M>::ready(better));
    let name = if GREATEST { "argmax" } else { "argmin" };
    let (value, position) =
        run::reduce(name, (src, Numbering(extents)), (worst, usize::MAX), better)?;
    Ok((position != usize::MAX).then(|| (index_at(extents, Order::RowMajor, position), value)))
}
