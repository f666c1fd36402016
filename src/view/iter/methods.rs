//! The methods that start an iterator.

use std::marker::PhantomData;

use super::{
    AxisIter, AxisIterMut, IndexWalk, IndexedIter, IndexedIterMut, Indices, Iter, IterMut, Lanes,
    LanesMut,
    items::{Elements, Indexed, ItemMaker, JustIndex, Parts},
};
use crate::{
    Element, HostSpace, Layout, MemSpace, OneLess, Rank, ViewRef, error::or_panic, layout::Mapping,
    view::RawView,
};

impl<T: Element, const R: usize, L: Layout, M: HostSpace> ViewRef<T, R, L, M> {
    /// The elements in row-major order, whatever the layout. For the memory order of a column-major
    /// view, iterate over its [`transposed`](Self::transposed).
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut a = stridekit::View::<usize, 2>::zeros([2, 3])?;
    /// a.indexed_iter_mut().into_par_iter().for_each(|([i, j], x)| *x = 3 * i + j);
    /// assert!(a.iter().copied().eq(0..6));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn iter(&self) -> Iter<'_, T, R, L> {
        // SAFETY: these are this view's extents, and the items borrow it.
        unsafe { IndexWalk::new(self.extents(), self.elements()) }
    }

    /// [`iter`](Self::iter), for writing.
    pub fn iter_mut(&mut self) -> IterMut<'_, T, R, L> {
        // SAFETY: the items borrow this view exclusively, and its indices name distinct elements.
        unsafe { IndexWalk::new(self.extents(), self.elements()) }
    }

    /// [`iter`](Self::iter), with each element's index.
    pub fn indexed_iter(&self) -> IndexedIter<'_, T, R, L> {
        // SAFETY: as in `iter`.
        unsafe { IndexWalk::new(self.extents(), Indexed(self.elements())) }
    }

    /// [`indexed_iter`](Self::indexed_iter), for writing.
    pub fn indexed_iter_mut(&mut self) -> IndexedIterMut<'_, T, R, L> {
        // SAFETY: as in `iter_mut`.
        unsafe { IndexWalk::new(self.extents(), Indexed(self.elements())) }
    }

    pub(super) fn elements<Item>(&self) -> Elements<T, R, L, Item> {
        Elements { view: RawView::on_host(self.raw.start, self.raw.mapping), item: PhantomData }
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Every index, in row-major order.
    pub fn indices(&self) -> Indices<R> {
        // SAFETY: these items touch no memory.
        unsafe { IndexWalk::new(self.extents(), JustIndex) }
    }

    /// The views of rank 1 that run along `axis`: for a matrix, axis 1 gives its rows and axis 0
    /// its columns.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let column_sums: Vec<i32> = a.lanes(0).map(|column| column.iter().sum()).collect();
    /// assert_eq!(column_sums, [5, 7, 9]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    #[doc(alias = "columns")]
    pub fn lanes(&self, axis: usize) -> Lanes<'_, T, R, M> {
        // SAFETY: the items borrow this view.
        unsafe { self.walk_lanes(axis) }
    }

    /// [`lanes`](Self::lanes), for writing.
    #[track_caller]
    pub fn lanes_mut(&mut self, axis: usize) -> LanesMut<'_, T, R, M> {
        // SAFETY: the items borrow this view exclusively.
        unsafe { self.walk_lanes(axis) }
    }

    /// The [`lanes`](Self::lanes) along the last axis.
    #[track_caller]
    pub fn rows(&self) -> Lanes<'_, T, R, M> {
        self.lanes(R.saturating_sub(1))
    }

    /// [`rows`](Self::rows), for writing.
    #[track_caller]
    pub fn rows_mut(&mut self) -> LanesMut<'_, T, R, M> {
        self.lanes_mut(R.saturating_sub(1))
    }

    /// [`index_axis`](Self::index_axis) at each position of `axis` in turn.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// let firsts: Vec<i32> = a.axis_iter(0).map(|row| row[[0]]).collect();
    /// assert_eq!(firsts, [1, 4]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    #[doc(alias = "outer_iter")]
    pub fn axis_iter<const K: usize>(&self, axis: usize) -> AxisIter<'_, T, K, M>
    where
        Rank<R>: OneLess<K>,
    {
        // SAFETY: the items borrow this view.
        unsafe { self.walk_slabs(axis) }
    }

    /// [`axis_iter`](Self::axis_iter), for writing.
    #[track_caller]
    pub fn axis_iter_mut<const K: usize>(&mut self, axis: usize) -> AxisIterMut<'_, T, K, M>
    where
        Rank<R>: OneLess<K>,
    {
        // SAFETY: the items borrow this view exclusively.
        unsafe { self.walk_slabs(axis) }
    }

    /// # Safety
    ///
    /// `Item` borrows this view: exclusively, if it can write.
    #[track_caller]
    unsafe fn walk_lanes<Item>(&self, axis: usize) -> IndexWalk<Parts<T, 1, M, R, Item>, R>
    where
        Parts<T, 1, M, R, Item>: ItemMaker<R>,
    {
        or_panic(self.check_axis(axis));
        let lane = Mapping { extents: [self.extent(axis)], strides: [self.strides()[axis]] };
        let mut starts = self.extents();
        starts[axis] = 1;
        // SAFETY: one lane starts at each index that is 0 along `axis`, and no two lanes meet.
        unsafe { IndexWalk::new(starts, self.parts(lane, self.strides())) }
    }

    /// # Safety
    ///
    /// `Item` borrows this view: exclusively, if it can write.
    #[track_caller]
    unsafe fn walk_slabs<const K: usize, Item>(
        &self,
        axis: usize,
    ) -> IndexWalk<Parts<T, K, M, 1, Item>, 1>
    where
        Parts<T, K, M, 1, Item>: ItemMaker<1>,
    {
        or_panic(self.check_axis(axis));
        let slabs = self.parts(self.raw.mapping.without_axis(axis), [self.strides()[axis]]);
        // SAFETY: there is one slab for each position along `axis`, and no two slabs meet.
        unsafe { IndexWalk::new([self.extent(axis)], slabs) }
    }

    fn parts<const K: usize, const N: usize, Item>(
        &self,
        each: Mapping<K>,
        strides: [isize; N],
    ) -> Parts<T, K, M, N, Item> {
        let strides = if self.is_empty() { [0; N] } else { strides };
        Parts { first: self.raw.remapped(each, 0), strides, item: PhantomData }
    }
}
