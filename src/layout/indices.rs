//! Visiting the indices of a box in order.

use std::ops::Range;

use super::Order;

/// The index at `position` when a box's indices are listed in `order`.
#[inline]
pub(crate) fn index_at<const R: usize>(
    extents: [usize; R],
    order: Order,
    mut position: usize,
) -> [usize; R] {
    let mut index = [0; R];
    for speed in 0..R {
        if position > 0 {
            let axis = order.axis(speed, R);
            (position, index[axis]) = (position / extents[axis], position % extents[axis]);
        }
    }
    index
}

/// Calls `visit` with each of `positions` and the index there.
#[inline(always)]
pub(crate) fn for_each_index<const R: usize>(
    extents: [usize; R],
    order: Order,
    positions: Range<usize>,
    mut visit: impl FnMut(usize, [usize; R]),
) {
    fold_indices(extents, order, positions, (), |(), position, index| visit(position, index));
}

/// The innermost loop is a plain counted one, which the compiler can vectorise.
#[inline(always)]
pub(crate) fn fold_indices<const R: usize, B>(
    extents: [usize; R],
    order: Order,
    positions: Range<usize>,
    mut so_far: B,
    mut visit: impl FnMut(B, usize, [usize; R]) -> B,
) -> B {
    let Range { start: mut position, end } = positions;
    if R == 0 {
        return (position..end).fold(so_far, |so_far, position| visit(so_far, position, [0; R]));
    }
    let mut index = index_at(extents, order, position);
    let fastest = order.axis(0, R);
    while position < end {
        let first = index[fastest];
        let count = (extents[fastest] - first).min(end - position);
        for step in 0..count {
            index[fastest] = first + step;
            so_far = visit(so_far, position + step, index);
        }
        position += count;
        index[fastest] = 0;
        for speed in 1..R {
            let axis = order.axis(speed, R);
            index[axis] += 1;
            if index[axis] < extents[axis] {
                break;
            }
            index[axis] = 0;
        }
    }
    so_far
}
