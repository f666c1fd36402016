//! The one iterator behind all of a view's iterators, serial and parallel.

use rayon::iter::{
    IndexedParallelIterator, IntoParallelIterator, ParallelIterator,
    plumbing::{Consumer, Producer, ProducerCallback, UnindexedConsumer, bridge},
};

use crate::traverse::{Indices, iterates_over_indices};

/// Yields one item for each index of a box of rank `R`, in row-major order.
///
/// It can run backwards, skip ahead at no cost and tell its length, and `into_par_iter` hands it to
/// rayon. `for_each`, `sum` and the like are faster than a `for` loop, as they go row by row.
pub struct Iter<F, const R: usize> {
    /// Called at most once for each position and its index, so it may hand out exclusive borrows.
    item: F,
    indices: Indices<R>,
}

impl<F: Fn(usize, [usize; R]) -> I, I, const R: usize> Iter<F, R> {
    pub(super) fn new(extents: [usize; R], item: F) -> Self {
        Iter { item, indices: Indices::new(extents) }
    }

    /// # Safety
    ///
    /// The index is in range, and is given at most once.
    #[inline(always)]
    unsafe fn item(&self, (position, index): (usize, [usize; R])) -> I {
        (self.item)(position, index)
    }
}

iterates_over_indices!([F: Fn(usize, [usize; R]) -> I, I, const R: usize] Iter<F, R> => I);

/// An [`Iter`] as a rayon parallel iterator.
pub struct ParIter<F, const R: usize>(Iter<F, R>);

impl<F: Fn(usize, [usize; R]) -> I + Copy + Send, I: Send, const R: usize> IntoParallelIterator
    for Iter<F, R>
{
    type Iter = ParIter<F, R>;
    type Item = I;

    fn into_par_iter(self) -> ParIter<F, R> {
        ParIter(self)
    }
}

impl<F: Fn(usize, [usize; R]) -> I + Copy + Send, I: Send, const R: usize> ParallelIterator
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

impl<F: Fn(usize, [usize; R]) -> I + Copy + Send, I: Send, const R: usize> IndexedParallelIterator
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

impl<F: Fn(usize, [usize; R]) -> I + Copy + Send, I, const R: usize> Producer for Splitting<F, R> {
    type Item = I;
    type IntoIter = Iter<F, R>;

    fn into_iter(self) -> Iter<F, R> {
        self.0
    }

    fn split_at(self, count: usize) -> (Self, Self) {
        let Splitting(Iter { item, indices }) = self;
        let (first, second) = indices.split_at(count);
        (Splitting(Iter { item, indices: first }), Splitting(Iter { item, indices: second }))
    }
}
