//! Reading and writing through an index view.

use super::{Destination, Integer, Scalar, Source, Value, argmax, max, transform, zip};
use crate::{Element, Error, Layout, MemSpace, Result, ViewRef, body};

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

fn check_indices<I: Integer, const R: usize, M: MemSpace>(
    table: &ViewRef<impl Element, 1, impl Layout, M>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    // A negative index wraps to more than any extent.
    let unsigned = zip(indices).map(body!(|index| index.cast::<u64>()));
    if indices.is_empty() || max(unsigned)? < table.len() as u64 {
        return Ok(());
    }
    let (at, index) = argmax(unsigned)?.expect("there are indices");
    Err(Error::OutOfRange {
        what: format!("index {:?}, at {at:?} of {},", index.cast::<I>(), indices.described()),
        axis: 0,
        extent: table.len(),
        view: table.described(),
    })
}
