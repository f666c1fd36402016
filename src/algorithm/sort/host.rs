//! Sorting on the host, with the stable sorts of rayon and the standard library.
//!
//! Those sort slices. So contiguous keys with no values are sorted in place, and all else is first
//! copied into a vector of pairs, sorted there, and copied back.

use std::{cmp::Ordering, slice};

use rayon::prelude::*;

use crate::{
    Element, Error, Layout, MemSpace, Result, SubviewMut, ViewRef,
    algorithm::Scalar,
    runtime::threads::{self, Shared},
};

/// A sort gets one thread for each so many keys. Fewer are not worth waking one for.
const KEYS_PER_THREAD: usize = 8 << 10;

/// The order of `<`, with all NaNs equal and last.
#[inline(always)]
fn compare<K: Scalar>(a: &K, b: &K) -> Ordering {
    let is_nan = |key: &K| key.partial_cmp(key).is_none();
    // With no short cuts, the sorts can pick the lesser key without a branch.
    if (a < b) | (is_nan(b) & !is_nan(a)) {
        Ordering::Less
    } else if (b < a) | (is_nan(a) & !is_nan(b)) {
        Ordering::Greater
    } else {
        Ordering::Equal
    }
}

fn sort_slice<T: Send, K: Scalar>(items: &mut [T], key: impl Fn(&T) -> &K + Sync) {
    let order = |a: &T, b: &T| compare(key(a), key(b));
    let threads = threads::worth_using(items.len(), KEYS_PER_THREAD);
    if threads == 1 {
        return items.sort_by(order);
    }
    // On one thread the standard sort is the faster. Rayon's then finds the sorted parts, and only
    // merges them.
    items.par_chunks_mut(items.len().div_ceil(threads)).for_each(|part| part.sort_by(order));
    items.par_sort_by(order);
}

/// Calls `visit` for each of `0..len`, on several threads. Copying a key is far quicker than
/// sorting it, so a thread needs more of them.
fn for_each(len: usize, visit: impl Fn(usize) + Sync) {
    let threads = threads::worth_using(len, 8 * KEYS_PER_THREAD);
    threads::for_each_part(len, threads, &|part| part.for_each(&visit));
}

/// The elements of a host view of rank 1, which several threads can reach at once.
struct StridedSlice<T> {
    start: Shared<*mut T>,
    stride: isize,
}

impl<T: Element> StridedSlice<T> {
    fn of<M: MemSpace>(view: &ViewRef<T, 1, impl Layout, M>) -> Self {
        assert!(!M::IS_DEVICE);
        StridedSlice { start: Shared(view.raw.start), stride: view.strides()[0] }
    }

    #[inline(always)]
    fn at(&self, index: usize) -> *mut T {
        self.start.get().wrapping_offset(index as isize * self.stride)
    }
}

/// Pairs the key at each position `i` with `value(i)`, and sorts the pairs by key.
fn sorted_pairs<K: Scalar, V: Copy + Send>(
    keys: &ViewRef<K, 1, impl Layout, impl MemSpace>,
    value: impl Fn(usize) -> V + Sync,
) -> Result<Vec<(K, V)>> {
    let (len, keys, mut pairs) = (keys.len(), StridedSlice::of(keys), Vec::<(K, V)>::new());
    let bytes = len.saturating_mul(size_of::<(K, V)>());
    pairs.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { space: "host", bytes })?;
    let room = Shared(pairs.as_mut_ptr());
    // SAFETY: each index below `len` comes once, and so all the pairs are written.
    unsafe {
        for_each(len, |i| room.get().add(i).write((*keys.at(i), value(i))));
        pairs.set_len(len);
    }
    sort_slice(&mut pairs, |pair| &pair.0);
    Ok(pairs)
}

/// Sets element `i` of `dst` to `part(&pairs[i])`.
fn store<T: Element, P: Sync>(
    dst: &mut ViewRef<T, 1, impl Layout, impl MemSpace>,
    pairs: &[P],
    part: impl Fn(&P) -> T + Sync,
) {
    let (len, dst) = (dst.len(), StridedSlice::of(dst));
    // SAFETY: the view is borrowed mutably, and each of its indices comes once.
    for_each(len, |i| unsafe { dst.at(i).write(part(&pairs[i])) });
}

pub(super) fn sort<K: Scalar>(keys: &mut ViewRef<K, 1, impl Layout, impl MemSpace>) -> Result<()> {
    if keys.strides() != [1] {
        let pairs = sorted_pairs(keys, |_| ())?;
        store(keys, &pairs, |pair| pair.0);
        return Ok(());
    }
    // SAFETY: these are the view's own elements, and it is borrowed mutably.
    let all = unsafe { slice::from_raw_parts_mut(StridedSlice::of(keys).at(0), keys.len()) };
    sort_slice(all, |key| key);
    Ok(())
}

pub(super) fn sort_by_key<K: Scalar, V: Element, M: MemSpace>(
    keys: &mut ViewRef<K, 1, impl Layout, M>,
    values: &mut ViewRef<V, 1, impl Layout, M>,
) -> Result<()> {
    assert_eq!(keys.len(), values.len());
    let unsorted = StridedSlice::of(values);
    // SAFETY: the position of a key is in range for the values too.
    let pairs = sorted_pairs(keys, |i| unsafe { *unsorted.at(i) })?;
    store(keys, &pairs, |pair| pair.0);
    store(values, &pairs, |pair| pair.1);
    Ok(())
}

/// Sets `order`, which is as long as the keys, to their sorting permutation. With `writes_keys`,
/// the keys are sorted too.
///
/// # Safety
///
/// With `writes_keys`, the caller has borrowed the keys mutably.
pub(super) unsafe fn find_order<K: Scalar, M: MemSpace>(
    keys: &ViewRef<K, 1, impl Layout, M>,
    writes_keys: bool,
    order: &mut ViewRef<usize, 1, impl Layout, M>,
) -> Result<()> {
    let pairs = sorted_pairs(keys, |position| position)?;
    store(order, &pairs, |pair| pair.1);
    if writes_keys {
        // SAFETY: the caller's promise.
        store(&mut *unsafe { SubviewMut::new(keys.raw) }, &pairs, |pair| pair.0);
    }
    Ok(())
}
