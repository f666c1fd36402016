//! Reductions with an operation of the user's.

use super::{Body2, Destination, Source, Value, run};
use crate::{MemSpace, Result};

/// Combines `initial` and all items with `op`, which must be associative and commutative. As in a
/// `fold`, `initial` counts once, and is the result if there are no items.
///
/// Items meet in a shallow tree that follows from the operands' extents and layouts. So float sums
/// are accurate, and have the same bits on every run and for any number of threads.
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
pub fn reduce<T: Value, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<T> {
    run::reduce("reduce", src, initial, op.ready())
}

/// [`reduce`] into views of rank 0. On a GPU the result stays there, and the call does not wait.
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

/// [`reduce`] along one axis. `dst` has the extents of the other axes.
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
#[inline]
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

#[inline]
pub(super) fn check_axis<const R: usize, const K: usize>(axis: usize) -> Result<()> {
    const { assert!(K + 1 == R, "the destination's rank must be one less than the source's") };
    run::check_axis(axis, R)
}
