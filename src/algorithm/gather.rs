//! Reading and writing at the indices that another view holds. Each function checks all indices
//! with a reduction, and then runs a `transform`.

use super::{Destination, Integer, Scalar, Source, Value, argmax, max, transform, zip};
use crate::{
    Element, Error, Layout, LayoutRight, MemSpace, Result, Subview, ViewRef, body, layout::Mapping,
};

/// Sets `dst[i]` to `src[indices[i]]` for each index `i` of `dst`.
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
/// If an index is negative or past the end of `src`. The indices are checked in a pass of their own,
/// for which a GPU is waited for, so `dst` is then as it was.
pub fn gather<T: Value + Element, I: Integer, const R: usize, M: MemSpace>(
    dst: impl Destination<R, M, Item = T>,
    src: &ViewRef<T, 1, impl Layout, M>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    check_indices(src, indices)?;
    transform(dst, indices, body!(|index: I| src[[index.cast::<usize>()]]))
}

/// Sets `dst[i, ..]` to `table[indices[i], ..]`. A *row* is all that shares a first index, at any rank.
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
/// As for [`gather`], and unless `dst` has a row for each index, with the extents of the table's rows.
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

/// Sets `dst[indices[i]]` to item `i` of `src`. Where an index repeats, any one of its items wins.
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
