//! Stable sorts of views of rank 1. The public functions check their arguments and call `host.rs`
//! or `device.rs`. Sorts do not go through `run.rs`.
//!
//! Small values move with their keys. A sort moves everything several times, so for larger values
//! it is cheaper to sort each key's position, and then to fetch each value once:
//!
//! ```text
//! keys       7 2 7   ->   2 7 7
//! positions  0 1 2   ->   1 0 2     so the values become [values[1], values[0], values[2]]
//! ```

#[cfg(feature = "cuda")]
mod device;
mod host;

use super::{Scalar, Value, gather::copy_rows};
#[cfg(feature = "cuda")]
use crate::element::NumberType;
use crate::{
    Element, Error, Layout, LayoutRight, MemSpace, Order, Result, Strided, SubviewMut, View,
    ViewRef, layout::Mapping, space::Contents, view::RawView,
};

/// The bytes in the largest value that moves with its key. On a GPU, a key and its value must fit
/// one access of 16 bytes, of which each gets half.
const fn largest_moved_value<M: MemSpace>() -> usize {
    if M::IS_DEVICE { 8 } else { 32 }
}

/// Sorts a view of rank 1 in place, from least to greatest. The sort is stable: equal keys keep
/// their order.
///
/// Floats are ordered as by `<`, so `-0.0` and `0.0` count as equal. NaNs come last, in the order
/// that they had. The result is the same, bit for bit, in every space. On a GPU the sort is
/// enqueued, and the call does not wait for it.
///
/// ```
/// use stridekit::{View, algorithm::sort};
///
/// let mut a = View::<f32, 2>::from_vec([2, 3], vec![f32::NAN, 2.5, -1.0, 9.0, 8.0, 7.0])?;
/// sort(&mut a.subview_mut((0, ..)))?;
/// assert_eq!(a.to_string(), "[[-1, 2.5, NaN],\n [9, 8, 7]]");
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If a GPU has no room for two more copies of the keys. The keys are then unchanged.
pub fn sort<K: Scalar, M: MemSpace>(keys: &mut ViewRef<K, 1, impl Layout, M>) -> Result<()> {
    let _span = tracing::trace_span!("sort", label = keys.label(), len = keys.len()).entered();
    #[cfg(feature = "cuda")]
    if const { M::IS_DEVICE } {
        // SAFETY: the keys are borrowed mutably.
        return unsafe { device::sort(type_of::<K>(), keys.erased(), device::Payload::Nothing) };
    }
    host::sort(keys)
}

/// Sorts the keys as [`sort`] does, and moves each value with its key.
///
/// ```
/// use stridekit::{View, algorithm::sort_by_key};
///
/// let mut cells = View::<u32, 1>::from_vec([3], vec![7, 2, 7])?;
/// let mut places = View::<[f64; 2], 1>::from_vec([3], vec![[0.7, 0.0], [0.2, 0.1], [0.7, 0.2]])?;
/// sort_by_key(&mut cells, &mut places)?;
/// assert_eq!(cells.to_vec()?, [2, 7, 7]);
/// assert_eq!(places.to_vec()?, [[0.2, 0.1], [0.7, 0.0], [0.7, 0.2]]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the views differ in length or are on different GPUs, or if a GPU has no room for two more
/// copies of them. Both views are then unchanged.
#[doc(alias = "BinSort")]
pub fn sort_by_key<K: Scalar, V: Element, M: MemSpace>(
    keys: &mut ViewRef<K, 1, impl Layout, M>,
    values: &mut ViewRef<V, 1, impl Layout, M>,
) -> Result<()> {
    if keys.len() != values.len() {
        let reason = format!("so that there is one value for each key in {}", keys.described());
        return Err(Error::unexpected_extents(values.described(), &keys.extents(), reason));
    }
    if const { size_of::<V>() == 0 } {
        return sort(keys);
    }
    let _span = tracing::trace_span!("sort", label = keys.label(), len = keys.len()).entered();
    if const { size_of::<V>() > largest_moved_value::<M>() } {
        return if const { align_of::<V>() >= 8 } {
            sort_with_words::<u64, K, V, M>(keys, values)
        } else if const { align_of::<V>() == 4 } {
            sort_with_words::<u32, K, V, M>(keys, values)
        } else if const { align_of::<V>() == 2 } {
            sort_with_words::<u16, K, V, M>(keys, values)
        } else {
            sort_with_words::<u8, K, V, M>(keys, values)
        };
    }
    #[cfg(feature = "cuda")]
    if const { M::IS_DEVICE } {
        let payload = device::Payload::Values(values.erased());
        // SAFETY: both views are borrowed mutably, and are equally long.
        return unsafe { device::sort(type_of::<K>(), keys.erased(), payload) };
    }
    host::sort_by_key(keys, values)
}

/// The indices that would sort the keys: element `k` of the result is the index of the key that
/// [`sort`] would put in place `k`. The keys are unchanged.
///
/// [`gather`](super::gather()) and [`gather_rows`](super::gather_rows) can then put any number of
/// views in that order.
///
/// ```
/// use stridekit::View;
/// use stridekit::algorithm::{gather_rows, sorting_permutation};
///
/// let cells = View::<i32, 1>::from_vec([3], vec![7, 2, 7])?;
/// let order = sorting_permutation(&cells)?;
/// assert_eq!(order.to_vec()?, [1, 0, 2]);
///
/// let velocities = View::<f64, 2>::from_fn([3, 2], |[p, d]| (10 * p + d) as f64)?;
/// let mut by_cell = View::<f64, 2>::zeros([3, 2])?;
/// gather_rows(&mut by_cell, &velocities, &order)?;
/// assert_eq!(by_cell.to_vec()?, [10.0, 11.0, 0.0, 1.0, 20.0, 21.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If there is no room for the result, or on a GPU for two copies of the keys and their positions.
#[doc(alias("argsort", "BinSort", "get_permute_vector"))]
pub fn sorting_permutation<K: Scalar, M: MemSpace>(
    keys: &ViewRef<K, 1, impl Layout, M>,
) -> Result<View<usize, 1, LayoutRight, M>> {
    let _span = tracing::trace_span!("sort", label = keys.label(), len = keys.len()).entered();
    // SAFETY: the keys are only read.
    unsafe { order_of(keys, false) }
}

#[cfg(feature = "cuda")]
fn type_of<K: Scalar>() -> NumberType {
    NumberType::of::<K>().expect("every scalar is in the table")
}

/// The sorting permutation. With `writes_keys`, the keys are sorted too.
///
/// # Safety
///
/// With `writes_keys`, the caller has borrowed the keys mutably.
unsafe fn order_of<K: Scalar, M: MemSpace>(
    keys: &ViewRef<K, 1, impl Layout, M>,
    writes_keys: bool,
) -> Result<View<usize, 1, LayoutRight, M>> {
    let mapping = Mapping::dense(keys.extents(), Order::RowMajor, size_of::<usize>())?;
    // SAFETY: the mapping is dense, and the view is returned only once the sort has written it.
    let mut order = unsafe { View::allocate(mapping, keys.space(), "", Contents::Any) }?;
    #[cfg(feature = "cuda")]
    if const { M::IS_DEVICE } {
        let payload = device::Payload::Positions { order: order.erased(), writes_keys };
        // SAFETY: the caller's promise, and `order` is new and as long as the keys.
        return unsafe { device::sort(type_of::<K>(), keys.erased(), payload) }.map(|()| order);
    }
    // SAFETY: the caller's promise.
    unsafe { host::find_order(keys, writes_keys, &mut order) }.map(|()| order)
}

/// [`sort_by_key`] for large values: sorts the keys with their positions, and then gathers the
/// values from a copy. A loop on a GPU cannot name any type `V`, so each value is taken as a row of
/// integers `W`, which are no more aligned than `V`.
fn sort_with_words<W: Value + Element, K: Scalar, V: Element, M: MemSpace>(
    keys: &mut ViewRef<K, 1, impl Layout, M>,
    values: &mut ViewRef<V, 1, impl Layout, M>,
) -> Result<()> {
    #[cfg(feature = "cuda")]
    if const { M::IS_DEVICE } {
        device::check_same_gpu(keys.erased(), values.erased())?;
    }
    let (len, words) = (values.len(), size_of::<V>() / size_of::<W>());
    // With fewer than two values the stride means nothing, and may be huge.
    let stride = if len > 1 { values.strides()[0] } else { 1 } * words as isize;
    let mapping = Mapping { extents: [len, words], strides: [stride, 1] };
    let raw = RawView::<W, 2, Strided, M>::new(values.raw.start.cast(), mapping, values.raw.home);
    // SAFETY: these are the bytes of the values, which are borrowed mutably and have no padding.
    // Only whole values are written to them.
    let mut rows = unsafe { SubviewMut::new(raw) };
    let unsorted = rows.copy_as::<LayoutRight, M>(rows.space())?;
    // SAFETY: the keys are borrowed mutably.
    let order = unsafe { order_of(keys, true) }?;
    // SAFETY: a permutation of the positions names only rows that the copy has.
    unsafe { copy_rows(&mut rows, &unsorted, &order) }
}
