//! Putting axes in their simplest form, so that inner loops are as long as they can be.
//!
//! A row-major view of extents `[4, 5, 6]` has the strides `[30, 6, 1]`. Sorted, its axes are 6
//! steps of 1, 5 steps of 6, and 4 steps of 30. Each starts where the one before ends, so they
//! merge into one axis of 120 steps of 1.

use arrayvec::ArrayVec;

use crate::layout::MAX_RANK;

/// One value for each axis. There is room for two more than a view has, since a fill can split one
/// axis off a run of bytes, and cutting a copy into chunks another.
pub(crate) type PerAxis<T> = ArrayVec<T, { MAX_RANK + 2 }>;

/// Whether an axis with the stride `outer` starts just where an inner axis ends, so that the two
/// can be walked as one.
#[inline(always)]
pub(crate) fn continues(inner: isize, inner_extent: usize, outer: isize) -> bool {
    inner.checked_mul(inner_extent as isize) == Some(outer)
}

/// Sorts the axes by `slowness`, keeping the order of equal ones. Then replaces each pair of
/// neighbours for which `merged(inner, outer)` gives one axis.
#[inline(always)]
pub(crate) fn sort_and_merge<A: Copy>(
    axes: &mut PerAxis<A>,
    slowness: impl Fn(&A) -> usize,
    merged: impl Fn(&A, &A) -> Option<A>,
) {
    // An insertion sort, which is the quickest for so few.
    for next in 1..axes.len() {
        let mut place = next;
        while place > 0 && slowness(&axes[place - 1]) > slowness(&axes[place]) {
            axes.swap(place - 1, place);
            place -= 1;
        }
    }
    // `axes[..=last]` is the result so far. Each later axis merges into `last`, or follows it.
    let mut last = 0;
    for next in 1..axes.len() {
        let both = merged(&axes[last], &axes[next]);
        last += both.is_none() as usize;
        if last < next {
            axes[last] = both.unwrap_or(axes[next]);
        }
    }
    axes.truncate(last + 1);
}
