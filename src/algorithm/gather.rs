//! Reading and writing at the indices that another view holds. Each function checks all indices
//! with a reduction, and then runs a `transform`.

use super::{Destination, Integer, Scalar, Source, Value, argmax, max, transform, zip};
use crate::{
    Element, Error, Layout, LayoutRight, MemSpace, Result, Subview, ViewRef, body, layout::Mapping,
};

/// Looks up each of `indices` in the table `src`: sets `dst[i] = src[indices[i]]` for each index
/// `i`. `dst` and `indices` have the same extents, of any rank, and `src` has rank 1.
///
/// ```
/// use stridekit::{View, algorithm::gather};
///
/// let palette = View::<f32, 1>::from_vec([3], vec![0.0, 0.5, 1.0])?;
/// let codes = View::<u8, 2>::from_vec([2, 2], vec![2, 0, 1, 2])?;
/// let mut image = View::<f32, 2>::zeros([2, 2])?;
/// gather(&mut image, &palette, &codes)?;
/// assert_eq!(image.as_slice().unwrap(), [1.0, 0.0, 0.5, 1.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If an index is negative or past the end of `src`, or if the extents of `dst` and `indices`
/// differ. All indices are checked before anything is written, so `dst` is then unchanged. On a
/// GPU, the call waits for that check.
#[doc(alias = "take")]
pub fn gather<T: Value + Element, I: Integer, const R: usize, M: MemSpace>(
    dst: impl Destination<R, M, Item = T>,
    src: &ViewRef<T, 1, impl Layout, M>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    check_indices(src, indices)?;
    transform(dst, indices, body!(|index: I| src[[index.cast::<usize>()]]))
}

/// Copies the rows of `table` that `indices` names: sets `dst[i, ..] = table[indices[i], ..]` for
/// each `i`. The table may have any rank. A *row* is all its elements that have the same first
/// index.
///
/// ```
/// use stridekit::{View, algorithm::gather_rows};
///
/// let corners = View::<f32, 2>::from_vec([3, 2], vec![0.0, 0.0, 1.0, 0.0, 0.5, 2.0])?;
/// let edge = View::<u32, 1>::from_vec([2], vec![2, 1])?;
/// let mut ends = View::<f32, 2>::zeros([2, 2])?;
/// gather_rows(&mut ends, &corners, &edge)?;
/// assert_eq!(ends.to_vec()?, [0.5, 2.0, 1.0, 0.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If an index is out of range, as for [`gather`]. Also unless `dst` has one row for each index,
/// and its rows have the same extents as the table's.
#[doc(alias("select", "take"))]
pub fn gather_rows<T: Value + Element, I: Integer, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, R, impl Layout, M>,
    table: &ViewRef<T, R, impl Layout, M>,
    indices: &ViewRef<I, 1, impl Layout, M>,
) -> Result<()> {
    const { assert!(R > 0, "a view of rank 0 has no rows") };
    let mut gathered = table.extents();
    gathered[0] = indices.len();
    if dst.extents() != gathered {
        let reason = format!("to hold {} rows of {}", indices.len(), table.described());
        return Err(Error::unexpected_extents(dst.described(), &gathered, reason));
    }
    check_indices(table, indices)?;
    // SAFETY: both have just been checked.
    unsafe { copy_rows(dst, table, indices) }
}

/// [`gather_rows`] with no checks, and so with no wait for a GPU.
///
/// # Safety
///
/// Each index is a row of the table, and `dst` has rows of the same extents.
pub(super) unsafe fn copy_rows<T: Value + Element, I: Integer, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, R, impl Layout, M>,
    table: &ViewRef<T, R, impl Layout, M>,
    rows: &ViewRef<I, 1, impl Layout, M>,
) -> Result<()> {
    // A body must spell out each part of an index, which it cannot do for any `R`. So it works out
    // the offset itself, in a view of rank 1 from the table's lowest element to its highest.
    let reach = table.raw.mapping.checked_reach(size_of::<T>())?;
    let flat = Mapping { extents: [reach.len()], strides: [1] };
    // SAFETY: it lies in the table's allocation. The table's gaps may be someone else's, but by the
    // caller's promise the body reads only the table's own elements.
    let memory = unsafe { Subview::new(table.raw.remapped::<1, LayoutRight>(flat, reach.start)) };
    let (origin, strides) = (-reach.start, table.strides());
    let element = body!(|index: [usize; R]| {
        let mut offset = origin + rows[[index[0]]].cast::<isize>() * strides[0];
        for axis in 1..R {
            offset += index[axis] as isize * strides[axis];
        }
        memory[[offset as usize]]
    });
    let extents = dst.extents();
    transform(dst, super::indices(extents, table.space()), element)
}

/// The reverse of [`gather`]: sets `dst[indices[i]] = src[i]` for each index `i`. The other
/// elements of `dst` are unchanged.
///
/// If an index occurs more than once, its element gets any one of those items. To add them up
/// instead, use `atomic_add` in a [`parallel_for`](super::parallel_for).
///
/// ```
/// use stridekit::{View, algorithm::scatter};
///
/// let values = View::<i32, 1>::from_vec([2], vec![7, 9])?;
/// let places = View::<usize, 1>::from_vec([2], vec![3, 1])?;
/// let mut all = View::<i32, 1>::zeros([4])?;
/// scatter(&mut all, &values, &places)?;
/// assert_eq!(all.as_slice().unwrap(), [0, 9, 0, 7]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// As for [`gather`].
#[doc(alias = "put")]
pub fn scatter<T: Scalar, I: Integer, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, 1, impl Layout, M>,
    src: impl Source<R, M, Item = T>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    check_indices(dst, indices)?;
    let store = body!(|(index, item): (I, T)| dst.atomic_store([index.cast::<usize>()], item));
    transform((), (indices, src), store)
}

/// Checks the indices against the table's first axis. Only if the greatest is too large does a
/// second pass find where it is, for the error.
fn check_indices<I: Integer, const K: usize, const R: usize, M: MemSpace>(
    table: &ViewRef<impl Element, K, impl Layout, M>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    // A negative index wraps to more than any extent.
    let unsigned = zip(indices).map(body!(|index| index.cast::<u64>()));
    if indices.is_empty() || max(unsigned)? < table.extent(0) as u64 {
        return Ok(());
    }
    let (at, index) = argmax(unsigned)?.expect("there are indices");
    Err(Error::OutOfRange {
        what: format!("index {:?}, at {at:?} of {},", index.cast::<I>(), indices.described()),
        axis: 0,
        extent: table.extent(0),
        view: table.described(),
    })
}
