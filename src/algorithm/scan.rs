//! Scans that store the running totals of a source in a view. Each is `run::scan` or
//! `run::scan_axis` with the consumer at the end of this file.

use std::marker::PhantomData;

use super::{
    Body2, Destination, Source, Value,
    consumer::Consumer,
    destination::Slots,
    host::{self, Rows, RunningTotals},
    run,
};
use crate::{
    MemSpace, Result,
    body::{Packer, Program},
};

/// Stores the running totals of `src` in `dst`. Element `i` becomes `initial` combined by `op` with
/// the items up to and including item `i`. With `+` and 0, that is the cumulative sum.
///
/// `op` must be associative. It need not be commutative: its first argument always stands for the
/// earlier items. The result has the same bits on every run and for any number of threads. On a GPU
/// the work is enqueued, and the call does not wait for it.
///
/// ```
/// use stridekit::{View, algorithm::inclusive_scan, body};
///
/// let steps = View::<i32, 1>::from_vec([4], vec![3, 1, 4, 1])?;
/// let mut totals = View::<i32, 1>::zeros([4])?;
/// inclusive_scan(&mut totals, &steps, 0, body!(|p, q| p + q))?;
/// assert_eq!(totals.to_vec()?, [3, 4, 8, 9]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias("cumsum", "cumprod", "prefix_sum"))]
pub fn inclusive_scan<T: Value, D: Destination<1, M, Item = T>, M: MemSpace>(
    dst: D,
    src: impl Source<1, M, Item = T>,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    run::scan(
        "inclusive_scan",
        (dst, StoreTotals::<D, true>(PhantomData)),
        src,
        initial,
        op.ready(),
    )
    .map(drop)
}

/// Like [`inclusive_scan`], but element `i` leaves out item `i` itself, so the first element is
/// `initial`. This turns the sizes of groups into the positions at which they start.
///
/// ```
/// use stridekit::{View, algorithm::exclusive_scan, body};
///
/// let counts = View::<u32, 1>::from_vec([3], vec![3, 1, 4])?;
/// let mut starts = View::<u32, 1>::zeros([3])?;
/// exclusive_scan(&mut starts, &counts, 10, body!(|p, q| p + q))?;
/// assert_eq!(starts.to_vec()?, [10, 13, 14]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn exclusive_scan<T: Value, D: Destination<1, M, Item = T>, M: MemSpace>(
    dst: D,
    src: impl Source<1, M, Item = T>,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    run::scan(
        "exclusive_scan",
        (dst, StoreTotals::<D, false>(PhantomData)),
        src,
        initial,
        op.ready(),
    )
    .map(drop)
}

/// Runs an [`inclusive_scan`] along `axis`, starting afresh from `initial` for each index of the
/// other axes. For a matrix, axis 0 scans down each column, and axis 1 along each row. `dst` has
/// the extents of `src`.
///
/// ```
/// use stridekit::{View, algorithm::inclusive_scan_axis, body};
///
/// let a = View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut totals = View::<i32, 2>::zeros([2, 3])?;
/// inclusive_scan_axis(&mut totals, &a, 1, 0, body!(|p, q| p + q))?;
/// assert_eq!(totals.to_vec()?, [1, 3, 6, 4, 9, 15]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias("cumsum", "cumprod", "accumulate_axis_inplace"))]
pub fn inclusive_scan_axis<
    T: Value,
    D: Destination<R, M, Item = T>,
    const R: usize,
    M: MemSpace,
>(
    dst: D,
    src: impl Source<R, M, Item = T>,
    axis: usize,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    let consumer = StoreTotals::<D, true>(PhantomData);
    run::scan_axis("inclusive_scan", (dst, consumer), src, axis, initial, op.ready())
}

/// Like [`inclusive_scan_axis`], but each element leaves out its own item, as in
/// [`exclusive_scan`].
///
/// ```
/// use stridekit::{View, algorithm::exclusive_scan_axis, body};
///
/// let a = View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut above = View::<i32, 2>::zeros([2, 3])?;
/// exclusive_scan_axis(&mut above, &a, 0, 0, body!(|p, q| p + q))?;
/// assert_eq!(above.to_vec()?, [0, 0, 0, 1, 2, 3]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn exclusive_scan_axis<
    T: Value,
    D: Destination<R, M, Item = T>,
    const R: usize,
    M: MemSpace,
>(
    dst: D,
    src: impl Source<R, M, Item = T>,
    axis: usize,
    initial: T,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    let consumer = StoreTotals::<D, false>(PhantomData);
    run::scan_axis("exclusive_scan", (dst, consumer), src, axis, initial, op.ready())
}

/// The consumer that stores in the destination `D` the total after each item, if `INCLUSIVE`, or
/// else the one before it.
struct StoreTotals<D, const INCLUSIVE: bool>(PhantomData<fn(D)>);

impl<T: Value, D: Slots<R, Item = T>, const R: usize, const INCLUSIVE: bool> Consumer<T, R>
    for StoreTotals<D, INCLUSIVE>
{
    type Slots = D;
    const PLACES: u8 = D::PLACES;
    const IS_PORTABLE: bool = true;
    const USES_BEFORE: bool = !INCLUSIVE;
    const RETURNS_TOTAL: bool = false;

    unsafe fn take(&self, rows: &Rows, totals: RunningTotals<T, impl Fn(T) -> T>) {
        if INCLUSIVE {
            let (after, finish) = totals.local();
            // SAFETY: the caller promises that the rows are this call's alone, and are of the
            // scan's nest, which begins with the operands of `D`.
            unsafe { host::store_all::<D, R>(rows, after, finish) }
        } else {
            // SAFETY: as in the other branch.
            unsafe { host::store_all::<D, R>(rows, totals.finished(), |before| before) }
        }
    }

    fn describe(&self, _: &mut Program) -> String {
        format!("out = split({});", if INCLUSIVE { "after" } else { "before" })
    }

    fn pack<'a>(&'a self, _: &mut Packer<'a>) {}
}
