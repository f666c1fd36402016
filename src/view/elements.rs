//! Going through a view's elements, rows and slabs.

use rand::{Rng, distr::Distribution};

use super::{Iter, Subview, SubviewMut, View, ViewRef, deep_copy, raw::RawView};
use crate::{
    Element, HostSpace, Layout, MemSpace, OneLess, Rank, Strided, error::or_panic, layout::Mapping,
};

/// The bytes that are filled in row-major order and then transposed: enough for long runs in both.
const SLAB: usize = 2 << 20;

/// Calls `write` for each element in row-major order, without jumping through memory.
fn fill_by_slabs<T: Element, const R: usize>(
    mut view: SubviewMut<T, R, Strided, impl HostSpace>,
    write: &mut impl FnMut(&mut T),
) {
    let outermost = view.extents().iter().position(|&extent| extent > 1);
    if let Some(axis) = outermost.filter(|_| view.len() * size_of::<T>() > SLAB) {
        let half = view.extent(axis) / 2;
        let (first, second) = view.split_at_mut(axis, half);
        fill_by_slabs(first, write);
        fill_by_slabs(second, write);
    } else if let Ok(mut slab) = View::<T, R>::zeros(view.extents()) {
        slab.iter_mut().for_each(write);
        or_panic(deep_copy(&mut view, &slab));
    } else {
        view.iter_mut().for_each(write);
    }
}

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
    pub fn iter<'a>(&'a self) -> Iter<impl Fn(usize, [usize; R]) -> &'a T + Copy + Send, R> {
        // SAFETY: the pointer is to an element of this view, which is borrowed.
        self.pointers(|_, element| unsafe { &*element })
    }

    /// [`iter`](Self::iter), for writing.
    pub fn iter_mut<'a>(
        &'a mut self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> &'a mut T + Copy + Send, R> {
        // SAFETY: each element of this view, which is exclusively borrowed, comes once.
        self.pointers(|_, element| unsafe { &mut *element })
    }

    /// [`iter`](Self::iter), with each element's index.
    #[expect(clippy::type_complexity, reason = "`impl Fn` cannot have an alias")]
    pub fn indexed_iter<'a>(
        &'a self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> ([usize; R], &'a T) + Copy + Send, R> {
        // SAFETY: as in `iter`.
        self.pointers(|index, element| (index, unsafe { &*element }))
    }

    /// [`indexed_iter`](Self::indexed_iter), for writing.
    #[expect(clippy::type_complexity, reason = "`impl Fn` cannot have an alias")]
    pub fn indexed_iter_mut<'a>(
        &'a mut self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> ([usize; R], &'a mut T) + Copy + Send, R> {
        // SAFETY: as in `iter_mut`.
        self.pointers(|index, element| (index, unsafe { &mut *element }))
    }

    /// Draws each element from `distribution`. A seed gives the same values in any layout.
    ///
    /// ```
    /// use rand::{SeedableRng, distr::Uniform, rngs::StdRng};
    ///
    /// let mut dice = stridekit::View::<u8, 2>::zeros([10, 10])?;
    /// dice.fill_random(&mut StdRng::seed_from_u64(1), Uniform::new(1, 7).unwrap());
    /// assert!(dice.iter().all(|pips| (1..7).contains(pips)));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn fill_random(
        &mut self,
        rng: &mut (impl Rng + ?Sized),
        distribution: impl Distribution<T>,
    ) {
        let draw = &mut |element: &mut T| *element = distribution.sample(rng);
        let steps = self.strides().map(isize::unsigned_abs);
        if steps.is_sorted_by(|outer, inner| outer >= inner) || self.len() * size_of::<T>() <= SLAB
        {
            return self.iter_mut().for_each(draw);
        }
        fill_by_slabs(self.as_layout_mut().expect("any view is strided"), draw)
    }

    fn pointers<I, F: Fn([usize; R], *mut T) -> I + Copy + Send>(
        &self,
        item: F,
    ) -> Iter<impl Fn(usize, [usize; R]) -> I + Copy + Send + use<T, R, L, M, I, F>, R> {
        let raw = self.raw;
        Iter::new(self.extents(), move |position, index| {
            item(index, raw.element_at(position, index))
        })
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Every index, in row-major order.
    pub fn indices(
        &self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> [usize; R] + Copy + Send + use<T, R, L, M>, R> {
        Iter::new(self.extents(), |_, index| index)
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
    pub fn lanes<'a>(
        &'a self,
        axis: usize,
    ) -> Iter<impl Fn(usize, [usize; R]) -> Subview<'a, T, 1, Strided, M> + Copy + Send, R> {
        // SAFETY: a part of this view, which is borrowed.
        self.raw_lanes(axis, |lane| unsafe { Subview::new(lane) })
    }

    /// [`lanes`](Self::lanes), for writing.
    #[track_caller]
    pub fn lanes_mut<'a>(
        &'a mut self,
        axis: usize,
    ) -> Iter<impl Fn(usize, [usize; R]) -> SubviewMut<'a, T, 1, Strided, M> + Copy + Send, R> {
        // SAFETY: each lane of this view, which is exclusively borrowed, comes once.
        self.raw_lanes(axis, |lane| unsafe { SubviewMut::new(lane) })
    }

    /// The [`lanes`](Self::lanes) along the last axis.
    #[track_caller]
    pub fn rows<'a>(
        &'a self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> Subview<'a, T, 1, Strided, M> + Copy + Send, R> {
        self.lanes(R.saturating_sub(1))
    }

    /// [`rows`](Self::rows), for writing.
    #[track_caller]
    pub fn rows_mut<'a>(
        &'a mut self,
    ) -> Iter<impl Fn(usize, [usize; R]) -> SubviewMut<'a, T, 1, Strided, M> + Copy + Send, R> {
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
    pub fn axis_iter<'a, const K: usize>(
        &'a self,
        axis: usize,
    ) -> Iter<impl Fn(usize, [usize; 1]) -> Subview<'a, T, K, Strided, M> + Copy + Send, 1>
    where
        Rank<R>: OneLess<K>,
    {
        // SAFETY: a part of this view, which is borrowed.
        self.raw_slabs(axis, |slab| unsafe { Subview::new(slab) })
    }

    /// [`axis_iter`](Self::axis_iter), for writing.
    #[track_caller]
    pub fn axis_iter_mut<'a, const K: usize>(
        &'a mut self,
        axis: usize,
    ) -> Iter<impl Fn(usize, [usize; 1]) -> SubviewMut<'a, T, K, Strided, M> + Copy + Send, 1>
    where
        Rank<R>: OneLess<K>,
    {
        // SAFETY: each slab of this view, which is exclusively borrowed, comes once.
        self.raw_slabs(axis, |slab| unsafe { SubviewMut::new(slab) })
    }

    #[track_caller]
    fn raw_lanes<I, F: Fn(RawView<T, 1, Strided, M>) -> I + Copy + Send>(
        &self,
        axis: usize,
        item: F,
    ) -> Iter<impl Fn(usize, [usize; R]) -> I + Copy + Send + use<T, R, L, M, I, F>, R> {
        or_panic(self.check_axis(axis));
        let (raw, mut starts) = (self.raw, self.extents());
        let lane = Mapping {
            extents: [std::mem::replace(&mut starts[axis], 1)],
            strides: [self.strides()[axis]],
        };
        Iter::new(starts, move |_, index| {
            item(
                raw.remapped(
                    lane,
                    if lane.is_empty() { 0 } else { raw.mapping.offset::<L>(index) },
                ),
            )
        })
    }

    #[track_caller]
    fn raw_slabs<I, const K: usize, F: Fn(RawView<T, K, Strided, M>) -> I + Copy + Send>(
        &self,
        axis: usize,
        item: F,
    ) -> Iter<impl Fn(usize, [usize; 1]) -> I + Copy + Send + use<T, R, L, M, I, K, F>, 1> {
        or_panic(self.check_axis(axis));
        let (raw, slab) = (self.raw, self.raw.mapping.without_axis(axis));
        let stride = if self.is_empty() { 0 } else { self.strides()[axis] };
        Iter::new([self.extent(axis)], move |index, _| {
            item(raw.remapped(slab, index as isize * stride))
        })
    }
}
