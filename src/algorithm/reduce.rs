//! Reductions of a source with the user's own operation. `run.rs` does the work.

use super::{Body2, Destination, Source, Value, run};
use crate::{MemSpace, Result};

/// Combines `initial` and all items of `src` into one value, two at a time, with `op`.
///
/// Threads combine the items in no set order, so `op` must be associative and commutative, as `+`
/// and `max` are. `initial` counts exactly once, so it need not be neutral. It is the result if
/// there are no items. On a GPU, the call waits for the result.
///
/// Only short runs of items are combined one after another, and their totals then meet in a tree.
/// So a float sum gathers far less rounding error than in a plain loop. The extents and layouts of
/// the views fix that tree, so the result has the same bits on every run and for any number of
/// threads.
///
/// ```
/// use stridekit::algorithm::{reduce, zip};
/// use stridekit::{View, body};
///
/// let a = View::<i32, 1>::from_vec([3], vec![4, -7, 9])?;
/// let both = zip(&a).map(body!(|a| (a, a)));
/// let range = reduce(both, (i32::MAX, i32::MIN), body!(|p, q| (p.0.min(q.0), p.1.max(q.1))))?;
/// assert_eq!(range, (-7, 9));
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
#[doc(alias("fold", "par_fold", "transform_reduce"))]
pub fn reduce<T: Value, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<T> {
    run::reduce("reduce", src, initial, op.ready())
}

/// Like [`reduce`], but stores the result in a view of rank 0, or in a tuple of such views if it is
/// a tuple. On a GPU the result stays there, and the call does not wait for it.
///
/// ```
/// use stridekit::{View, algorithm::reduce_into, body};
///
/// let a = View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut product = View::<i32, 0>::zeros([])?;
/// reduce_into(&mut product, &a, 1, body!(|p, q| p * q))?;
/// assert_eq!(product[[]], 720);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn reduce_into<T: Value, const R: usize, M: MemSpace>(
    dst: impl Destination<0, M, Item = T>,
    src: impl Source<R, M, Item = T>,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    run::reduce_into("reduce_into", dst, src, 0..R, initial, op.ready())
}

/// Like [`reduce`], but combines only along `axis`, and so gives one result for each index of the
/// other axes.
///
/// `dst` has the extents of `src` without that axis. For a matrix, axis 0 gives a result for each
/// column, and axis 1 for each row.
///
/// ```
/// use stridekit::{View, algorithm::reduce_axis, body};
///
/// let a = View::<i32, 2>::from_vec([2, 3], vec![1, 8, 3, 4, 5, 6])?;
/// let mut tallest = View::<i32, 1>::zeros([3])?;
/// reduce_axis(&mut tallest, &a, 0, i32::MIN, body!(|p, q| p.max(q)))?;
/// assert_eq!(tallest.to_vec()?, [4, 8, 6]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If `src` has no such axis, `dst` has other extents, or the views are on different GPUs.
#[inline]
#[doc(alias = "fold_axis")]
pub fn reduce_axis<T: Value, const R: usize, const K: usize, M: MemSpace>(
    dst: impl Destination<K, M, Item = T>,
    src: impl Source<R, M, Item = T>,
    axis: usize,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    check_axis::<R, K>(axis)?;
    run::reduce_into("reduce_axis", dst, src, axis..axis + 1, initial, op.ready())
}

/// Checks that a source of rank `R` has this axis, and that reducing it leaves rank `K`.
#[inline]
pub(super) fn check_axis<const R: usize, const K: usize>(axis: usize) -> Result<()> {
    const { assert!(K + 1 == R, "the destination's rank must be one less than the source's") };
    run::check_axis(axis, R)
}
