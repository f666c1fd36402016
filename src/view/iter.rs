//! The one iterator behind all of a view's iterators, serial and parallel.

use std::ops::Range;

use rayon::iter::{
    IndexedParallelIterator, IntoParallelIterator, ParallelIterator,
    plumbing::{Consumer, Producer, ProducerCallback, UnindexedConsumer, bridge},
};

use crate::{
    Order,
    layout::{fold_indices, index_at},
};

const ORDER: Order = Order::RowMajor;

/// Yields one item for each index of a box of rank `R`, in row-major order.
///
/// It can run backwards, skip ahead at no cost and tell its length, and `into_par_iter` hands it to
/// rayon. `for_each`, `sum` and the like are faster than a `for` loop, as they go row by row.
pub struct Iter<F, const R: usize> {
    /// Called at most once for each index, so it may hand out exclusive borrows.
    item: F,
    extents: [usize; R],
    positions: Range<usize>,
    /// The index at the start of `positions`.
    front: [usize; R],
}

impl<F, const R: usize> Iter<F, R> {
    pub(super) fn new(extents: [usize; R], item: F) -> Self {
        Iter { item, extents, positions: 0..extents.iter().product(), front: [0; R] }
    }

    fn skip_to(&mut self, position: usize) {
        self.positions.start = position.min(self.positions.end);
        self.front = index_at(self.extents, ORDER, self.positions.start);
    }
}

impl<F: Fn([usize; R]) -> I, I, const R: usize> Iterator for Iter<F, R> {
    type Item = I;

    #[inline]
    fn next(&mut self) -> Option<I> {
        self.positions.next()?;
        let index = self.front;
        for axis in (0..R).rev() {
            self.front[axis] += 1;
            if self.front[axis] < self.extents[axis] {
                break;
            }
            self.front[axis] = 0;
        }
        Some((self.item)(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }

    fn nth(&mut self, skipped: usize) -> Option<I> {
        if skipped > 0 {
            self.skip_to(self.positions.start.saturating_add(skipped));
        }
        self.next()
    }

    #[inline]
    fn fold<B, G: FnMut(B, I) -> B>(self, start: B, mut combine: G) -> B {
        let Iter { item, extents, positions, .. } = self;
        fold_indices(extents, ORDER, positions, start, |so_far, _, index| {
            combine(so_far, item(index))
        })
    }
}

impl<F: Fn([usize; R]) -> I, I, const R: usize> DoubleEndedIterator for Iter<F, R> {
    fn next_back(&mut self) -> Option<I> {
        self.nth_back(0)
    }

    fn nth_back(&mut self, skipped: usize) -> Option<I> {
        self.positions
            .nth_back(skipped)
            .map(|position| (self.item)(index_at(self.extents, ORDER, position)))
    }
}

impl<F: Fn([usize; R]) -> I, I, const R: usize> ExactSizeIterator for Iter<F, R> {}
impl<F: Fn([usize; R]) -> I, I, const R: usize> std::iter::FusedIterator for Iter<F, R> {}

/// An [`Iter`] as a rayon parallel iterator.
pub struct ParIter<F, const R: usize>(Iter<F, R>);

impl<F: Fn([usize; R]) -> I + Copy + Send, I: Send, const R: usize> IntoParallelIterator
    for Iter<F, R>
{
    type Iter = ParIter<F, R>;
    type Item = I;

    fn into_par_iter(self) -> ParIter<F, R> {
        ParIter(self)
    }
}

impl<F: Fn([usize; R]) -> I + Copy + Send, I: Send, const R: usize> ParallelIterator
    for ParIter<F, R>
{
    type Item = I;

    fn drive_unindexed<C: UnindexedConsumer<I>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<F: Fn([usize; R]) -> I + Copy + Send, I: Send, const R: usize> IndexedParallelIterator
    for ParIter<F, R>
{
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<I>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn with_producer<C: ProducerCallback<I>>(self, callback: C) -> C::Output {
        callback.callback(Splitting(self.0))
    }
}

struct Splitting<F, const R: usize>(Iter<F, R>);

impl<F: Fn([usize; R]) -> I + Copy + Send, I, const R: usize> Producer for Splitting<F, R> {
    type Item = I;
    type IntoIter = Iter<F, R>;

    fn into_iter(self) -> Iter<F, R> {
        self.0
    }

    fn split_at(self, count: usize) -> (Self, Self) {
        let Splitting(mut first) = self;
        let mut second = Iter { positions: first.positions.clone(), ..first };
        second.skip_to(first.positions.start.saturating_add(count));
        first.positions.end = second.positions.start;
        (Splitting(first), Splitting(second))
    }
}
