//! Visiting the indices of a box in order, for the iterators of views and for code that is given
//! each element's index.
//!
//! An index's *position* is its place in that order. In a box of 2 x 3, the index `[1, 0]` has
//! position 3 in row-major order, and position 1 in column-major order.

use std::ops::Range;

use super::{advance, unravel};
use crate::Order;

/// The index at `position` when a box's indices are listed in `order`.
#[inline]
pub(crate) fn index_at<const R: usize>(
    extents: [usize; R],
    order: Order,
    position: usize,
) -> [usize; R] {
    let mut index = [0; R];
    unravel(position, axes_in(order, extents), |axis, at| index[axis] = at);
    index
}

/// The number and the extent of each axis, fastest first.
#[inline(always)]
fn axes_in<const R: usize>(
    order: Order,
    extents: [usize; R],
) -> impl Iterator<Item = (usize, usize)> {
    (0..R).map(move |speed| order.axis(speed, R)).map(move |axis| (axis, extents[axis]))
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

/// Folds over `positions` and their indices, a row at a time. The loop over a row is a plain
/// counted one, which the compiler can vectorise.
#[inline(always)]
fn fold_indices<const R: usize, B>(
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
        advance(&mut index, axes_in(order, extents), |_, _| ());
    }
    so_far
}

/// An iterator over `(position, index)` for a box, in row-major order. It skips ahead from either
/// end in constant time.
#[derive(Clone, Debug)]
pub(crate) struct Indices<const R: usize> {
    pub extents: [usize; R],
    /// The positions yet to give, and the indices of the first and last of them.
    left: Range<usize>,
    front: [usize; R],
    back: [usize; R],
}

impl<const R: usize> Indices<R> {
    #[inline]
    pub fn new(extents: [usize; R]) -> Self {
        let back = extents.map(|extent| extent.saturating_sub(1));
        Indices { extents, left: 0..extents.iter().product(), front: [0; R], back }
    }

    pub fn positions(&self) -> Range<usize> {
        self.left.clone()
    }

    /// The first `count` indices, and the others.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let (mut first, mut second) = (self.clone(), self);
        first.drop_last(first.len().saturating_sub(count));
        second.drop_first(count);
        (first, second)
    }

    #[inline]
    fn drop_first(&mut self, count: usize) {
        if count > 0 {
            self.left.start += count.min(self.len());
            self.front = index_at(self.extents, Order::RowMajor, self.left.start);
        }
    }

    #[inline]
    fn drop_last(&mut self, count: usize) {
        if count > 0 {
            self.left.end -= count.min(self.len());
            self.back = index_at(self.extents, Order::RowMajor, self.left.end.saturating_sub(1));
        }
    }
}

impl<const R: usize> Iterator for Indices<R> {
    type Item = (usize, [usize; R]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let item = (self.left.next()?, self.front);
        advance(&mut self.front, axes_in(Order::RowMajor, self.extents), |_, _| ());
        Some(item)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.drop_first(skipped);
        self.next()
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, start: B, mut visit: F) -> B {
        let visit = |so_far, position, index| visit(so_far, (position, index));
        fold_indices(self.extents, Order::RowMajor, self.left, start, visit)
    }
}

impl<const R: usize> DoubleEndedIterator for Indices<R> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let item = (self.left.next_back()?, self.back);
        for axis in (0..R).rev() {
            if self.back[axis] > 0 {
                self.back[axis] -= 1;
                break;
            }
            self.back[axis] = self.extents[axis] - 1;
        }
        Some(item)
    }

    #[inline]
    fn nth_back(&mut self, skipped: usize) -> Option<Self::Item> {
        self.drop_last(skipped);
        self.next_back()
    }
}

impl<const R: usize> ExactSizeIterator for Indices<R> {}

/// Implements the iterator traits for a type that has a field `indices`, which is an [`Indices`],
/// and an unsafe method `item`, which turns a `(position, index)` into an item. `item` is called at
/// most once for each index, so it may hand out exclusive references.
macro_rules! iterates_over_indices {
    ([$($generics:tt)*] $type:ty => $item:ty) => {
        impl<$($generics)*> Iterator for $type {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                self.nth(0)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.indices.size_hint()
            }

            #[inline]
            fn nth(&mut self, skipped: usize) -> Option<$item> {
                // SAFETY: `indices` gives each index once.
                self.indices.nth(skipped).map(|at| unsafe { self.item(at) })
            }

            #[inline]
            fn fold<A, G: FnMut(A, $item) -> A>(self, start: A, mut combine: G) -> A {
                // SAFETY: `indices` gives each index once, and `self` is consumed.
                let visit = |so_far, at| combine(so_far, unsafe { self.item(at) });
                self.indices.clone().fold(start, visit)
            }
        }

        impl<$($generics)*> DoubleEndedIterator for $type {
            #[inline]
            fn next_back(&mut self) -> Option<$item> {
                self.nth_back(0)
            }

            #[inline]
            fn nth_back(&mut self, skipped: usize) -> Option<$item> {
                // SAFETY: `indices` gives each index once, from whichever end.
                self.indices.nth_back(skipped).map(|at| unsafe { self.item(at) })
            }
        }

        impl<$($generics)*> ExactSizeIterator for $type {}
        impl<$($generics)*> std::iter::FusedIterator for $type {}
    };
}
pub(crate) use iterates_over_indices;
