//! Host loops whose bodies are plain Rust.

use std::{iter::FusedIterator, ops::Range};

use super::{for_tuples, host::PER_THREAD, nest::unequal};
use crate::{
    Described, Element, HostSpace, Layout, Order, Result, Subview, SubviewMut, View, ViewRef,
    engine::threads,
    layout::{Mapping, fold_indices, for_each_index, index_at},
};

/// Calls `body` once for each index of a box, on the threads of the current rayon pool.
///
/// To write views, use [`ZipIter::par_for_each`], which hands each call its own elements.
///
/// ```
/// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
///
/// let total = AtomicUsize::new(0);
/// stridekit::algorithm::parallel_for([1..3, 0..4], |[i, j]| _ = total.fetch_add(i * j, Relaxed))?;
/// assert_eq!(total.into_inner(), 18);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the box holds more than `isize::MAX` indices.
pub fn parallel_for<const R: usize>(
    ranges: [Range<usize>; R],
    body: impl Fn([usize; R]) + Sync,
) -> Result<()> {
    let mapping = Mapping::dense(ranges.each_ref().map(Range::len), Order::RowMajor, 1)?;
    let first = ranges.map(|range| range.start);
    // A body may do any amount of work, so even a few indices are shared out.
    share_out(0..mapping.len(), rayon::current_num_threads(), &|part| {
        for_each_index(mapping.extents, Order::RowMajor, part, |_, index| {
            body(std::array::from_fn(|axis| first[axis] + index[axis]))
        })
    });
    Ok(())
}

fn share_out(all: Range<usize>, threads: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let part = (all.len() / (16 * threads)).clamp(1, PER_THREAD);
    threads::share(all.len().div_ceil(part), threads, &|claims| {
        for first in claims.map(|item| all.start + item * part) {
            work(first..all.end.min(first + part));
        }
    });
}

/// Host views to iterate over together: `&view`, `&mut view`, or a tuple of up to 12 such.
pub trait Borrows<const R: usize>: Sync {
    /// `&T`, `&mut T`, or a tuple of such.
    type Item;

    /// Sets `shape` to the first view's, and checks the others against it.
    #[doc(hidden)]
    fn check<'a>(&'a self, shape: &mut Option<Shape<'a, R>>) -> Result<()>;

    /// # Safety
    ///
    /// The index is in range, and is given at most once.
    #[doc(hidden)]
    unsafe fn item(&self, index: [usize; R]) -> Self::Item;
}

pub struct Shape<'a, const R: usize> {
    label: &'a str,
    extents: [usize; R],
}

macro_rules! borrows {
    ($($handle:ty => [$($mutable:tt)?]),*) => {$(
        impl<'v, T: Element, const R: usize, L: Layout, M: HostSpace> Borrows<R>
            for &'v $($mutable)? $handle
        {
            type Item = &'v $($mutable)? T;

            fn check<'a>(&'a self, shape: &mut Option<Shape<'a, R>>) -> Result<()> {
                let first = shape.get_or_insert(Shape { label: self.label(), extents: self.extents() });
                if first.extents == self.extents() {
                    return Ok(());
                }
                let (first, other) = (Described::new(first.label, &first.extents), self.described());
                Err(unequal(first, other))
            }

            #[inline(always)]
            unsafe fn item(&self, index: [usize; R]) -> Self::Item {
                // SAFETY: the caller's promise, and a view that can write has distinct elements.
                unsafe { &$($mutable)? *self.raw.start.offset(self.raw.mapping.offset::<L>(index)) }
            }
        }
    )*};
}
borrows!(
    ViewRef<T, R, L, M> => [],
    View<T, R, L, M> => [],
    Subview<'_, T, R, L, M> => [],
    SubviewMut<'_, T, R, L, M> => [],
    ViewRef<T, R, L, M> => [mut],
    View<T, R, L, M> => [mut],
    SubviewMut<'_, T, R, L, M> => [mut]
);

macro_rules! tuple_borrows {
    ($($name:ident $field:tt)*) => {
        impl<const R: usize, $($name: Borrows<R>),*> Borrows<R> for ($($name,)*) {
            type Item = ($($name::Item,)*);

            fn check<'a>(&'a self, shape: &mut Option<Shape<'a, R>>) -> Result<()> {
                $(self.$field.check(shape)?;)*
                Ok(())
            }

            #[inline(always)]
            unsafe fn item(&self, index: [usize; R]) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$field.item(index),)*) }
            }
        }
    };
}
for_tuples!(tuple_borrows);

/// Iterates over host views of any layouts and element types together, in row-major order.
///
/// ```
/// use stridekit::{LayoutLeft, View, algorithm::zip_iter};
///
/// let a = View::<u8, 2, LayoutLeft>::from_fn([2, 2], |[i, j]| (2 * i + j) as u8)?;
/// let mut b = View::<char, 2>::zeros([2, 2])?;
/// for (b, a) in zip_iter((&mut b, &a))?.rev() {
///     *b = (b'a' + a) as char;
/// }
/// assert_eq!(b.as_slice().unwrap(), ['a', 'b', 'c', 'd']);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the extents differ.
pub fn zip_iter<B: Borrows<R>, const R: usize>(views: B) -> Result<ZipIter<B, R>> {
    let mut shape = None;
    views.check(&mut shape)?;
    let extents = shape.expect("there is at least one view").extents;
    let (front, back) = ([0; R], extents.map(|extent| extent.saturating_sub(1)));
    Ok(ZipIter { views, extents, left: 0..extents.iter().product(), front, back })
}

/// The iterator that [`zip_iter`] returns. It skips ahead, from either end, in constant time.
pub struct ZipIter<B, const R: usize> {
    views: B,
    extents: [usize; R],
    /// The row-major positions yet to give, and the indices of the first and last of them.
    left: Range<usize>,
    front: [usize; R],
    back: [usize; R],
}

impl<B: Borrows<R>, const R: usize> ZipIter<B, R> {
    /// Calls `body` with each remaining index and item, on the threads of the current rayon pool.
    ///
    /// ```
    /// use stridekit::{View, algorithm::zip_iter};
    ///
    /// let mut a = View::<usize, 2>::zeros([300, 300])?;
    /// zip_iter(&mut a)?.par_for_each(|[i, j], a| *a = if i > j { i } else { j });
    /// assert_eq!(a[[7, 200]], 200);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn par_for_each(self, body: impl Fn([usize; R], B::Item) + Sync) {
        let threads = threads::worth_using(self.left.len(), PER_THREAD / 16);
        share_out(self.left.clone(), threads, &|part| {
            for_each_index(self.extents, Order::RowMajor, part, |_, index| {
                // SAFETY: each remaining position is in one part.
                body(index, unsafe { self.views.item(index) })
            })
        });
    }
}

impl<B: Borrows<R>, const R: usize> Iterator for ZipIter<B, R> {
    type Item = B::Item;

    #[inline]
    fn next(&mut self) -> Option<B::Item> {
        self.left.next()?;
        let index = self.front;
        for (at, &extent) in self.front.iter_mut().zip(&self.extents).rev() {
            *at = if *at + 1 < extent { *at + 1 } else { 0 };
            if *at != 0 {
                break;
            }
        }
        // SAFETY: this is the index of the position that has just left the range.
        Some(unsafe { self.views.item(index) })
    }

    fn nth(&mut self, skipped: usize) -> Option<B::Item> {
        self.left.start = self.left.nth(skipped)?;
        self.front = index_at(self.extents, Order::RowMajor, self.left.start);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }

    #[inline]
    fn fold<A, F: FnMut(A, B::Item) -> A>(self, first: A, mut body: F) -> A {
        if self.left.is_empty() {
            return first;
        }
        fold_indices(self.extents, Order::RowMajor, self.left, first, |so_far, _, index| {
            // SAFETY: each remaining position is visited once.
            body(so_far, unsafe { self.views.item(index) })
        })
    }
}

impl<B: Borrows<R>, const R: usize> DoubleEndedIterator for ZipIter<B, R> {
    #[inline]
    fn next_back(&mut self) -> Option<B::Item> {
        self.left.next_back()?;
        let index = self.back;
        for (at, &extent) in self.back.iter_mut().zip(&self.extents).rev() {
            *at = at.checked_sub(1).unwrap_or(extent - 1);
            if *at != extent - 1 {
                break;
            }
        }
        // SAFETY: this is the index of the position that has just left the range.
        Some(unsafe { self.views.item(index) })
    }

    fn nth_back(&mut self, skipped: usize) -> Option<B::Item> {
        let position = self.left.nth_back(skipped)?;
        (self.left.end, self.back) =
            (position + 1, index_at(self.extents, Order::RowMajor, position));
        self.next_back()
    }
}

impl<B: Borrows<R>, const R: usize> ExactSizeIterator for ZipIter<B, R> {}
impl<B: Borrows<R>, const R: usize> FusedIterator for ZipIter<B, R> {}
