//! A view's iterators as rayon's.

use rayon::iter::{
    IndexedParallelIterator, IntoParallelIterator, ParallelIterator,
    plumbing::{Consumer, Producer, ProducerCallback, UnindexedConsumer, bridge},
};

use super::{IndexWalk, items::ItemMaker};
use crate::{Element, HostSpace, Layout, ViewRef};

/// An [`IndexWalk`] as a rayon parallel iterator.
pub struct ParIter<S, const R: usize>(IndexWalk<S, R>);

impl<S: ItemMaker<R, Item: Send> + Copy + Send, const R: usize> IntoParallelIterator
    for IndexWalk<S, R>
{
    type Iter = ParIter<S, R>;
    type Item = S::Item;

    fn into_par_iter(self) -> ParIter<S, R> {
        ParIter(self)
    }
}

impl<S: ItemMaker<R, Item: Send> + Copy + Send, const R: usize> ParallelIterator for ParIter<S, R> {
    type Item = S::Item;

    fn drive_unindexed<C: UnindexedConsumer<S::Item>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<S: ItemMaker<R, Item: Send> + Copy + Send, const R: usize> IndexedParallelIterator
    for ParIter<S, R>
{
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<S::Item>>(self, consumer: C) -> C::Result {
        bridge(self, consumer)
    }

    fn with_producer<C: ProducerCallback<S::Item>>(self, callback: C) -> C::Output {
        callback.callback(Splitting(self.0))
    }
}

/// What rayon cuts in halves, one for each thread that comes to help.
struct Splitting<S, const R: usize>(IndexWalk<S, R>);

impl<S: ItemMaker<R> + Copy + Send, const R: usize> Producer for Splitting<S, R> {
    type Item = S::Item;
    type IntoIter = IndexWalk<S, R>;

    fn into_iter(self) -> IndexWalk<S, R> {
        self.0
    }

    fn split_at(self, count: usize) -> (Self, Self) {
        let Splitting(IndexWalk { items, indices }) = self;
        let (first, second) = indices.split_at(count);
        (
            Splitting(IndexWalk { items, indices: first }),
            Splitting(IndexWalk { items, indices: second }),
        )
    }
}

/// With rayon's prelude in scope, this gives every handle `par_iter`.
impl<'a, T: Element, const R: usize, L: Layout, M: HostSpace> IntoParallelIterator
    for &'a ViewRef<T, R, L, M>
{
    type Iter = <super::Iter<'a, T, R, L> as IntoParallelIterator>::Iter;
    type Item = &'a T;

    fn into_par_iter(self) -> Self::Iter {
        ParIter(self.iter())
    }
}

/// With rayon's prelude in scope, this gives every handle that can write `par_iter_mut`.
impl<'a, T: Element, const R: usize, L: Layout, M: HostSpace> IntoParallelIterator
    for &'a mut ViewRef<T, R, L, M>
{
    type Iter = <super::IterMut<'a, T, R, L> as IntoParallelIterator>::Iter;
    type Item = &'a mut T;

    fn into_par_iter(self) -> Self::Iter {
        ParIter(self.iter_mut())
    }
}
