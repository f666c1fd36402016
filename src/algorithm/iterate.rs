//! Iterating over several host views together, by reference.
//!
//! This does not go through `run.rs`, and has no nest or tiles. It steps through the indices with
//! `traverse::Indices`, and works out each view's element from the index.

use std::marker::PhantomData;

use super::nest::unequal;
use crate::{
    Described, Element, HostSpace, Layout, Order, Result, Subview, SubviewMut, View, ViewRef,
    body::for_tuples,
    runtime::threads,
    traverse::{Indices, for_each_index, iterates_over_indices},
    view::RawView,
};

/// Host views to iterate over together: `&view`, `&mut view`, or a tuple of up to 12 such.
pub trait Borrows<const R: usize>: Sync {
    /// `&T`, `&mut T`, or a tuple of such.
    type Item;
    /// The views' pointers and strides, with no borrow.
    #[doc(hidden)]
    type Raw: Copy + Send + Sync;

    /// Sets `first` from the first view, and checks the extents of the others against it.
    #[doc(hidden)]
    fn check<'a>(&'a self, first: &mut Option<FirstView<'a, R>>) -> Result<()>;

    /// A copy of the pointers and strides. If the loop read them through the views, the compiler
    /// would have to read them again after each store to an item.
    #[doc(hidden)]
    fn raw(&self) -> Self::Raw;

    /// The references to the elements at `index`.
    ///
    /// # Safety
    ///
    /// The views that `raw` came from are not used again while the items live. The index is in
    /// range and is given at most once. `position`, if given, is its row-major position.
    #[doc(hidden)]
    unsafe fn item(raw: &Self::Raw, position: Option<usize>, index: [usize; R]) -> Self::Item;
}

/// The [`Borrows::Raw`] of one view.
pub struct Elements<T, const R: usize, L, M>(RawView<T, R, L, M>);

impl<T, const R: usize, L, M> Clone for Elements<T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for Elements<T, R, L, M> {}

/// What the first view of a [`zip_iter`] settles for all of them.
pub struct FirstView<'a, const R: usize> {
    label: &'a str,
    extents: [usize; R],
    order: Order,
}

impl<'a, const R: usize> FirstView<'a, R> {
    fn of(view: &'a ViewRef<impl Element, R, impl Layout, impl HostSpace>) -> Self {
        let steps = view.strides().map(isize::unsigned_abs);
        let order = if steps.first() < steps.last() { Order::ColumnMajor } else { Order::RowMajor };
        FirstView { label: view.label(), extents: view.extents(), order }
    }
}

macro_rules! borrows {
    ($($handle:ty => [$($mutable:tt)?]),*) => {$(
        impl<'v, T: Element, const R: usize, L: Layout, M: HostSpace> Borrows<R>
            for &'v $($mutable)? $handle
        {
            type Item = &'v $($mutable)? T;
            type Raw = Elements<T, R, L, M>;

            fn raw(&self) -> Self::Raw {
                Elements(self.raw)
            }

            fn check<'a>(&'a self, first: &mut Option<FirstView<'a, R>>) -> Result<()> {
                let first = first.get_or_insert_with(|| FirstView::of(self));
                if first.extents == self.extents() {
                    return Ok(());
                }
                let (first, other) = (Described::new(first.label, &first.extents), self.described());
                Err(unequal(first, other))
            }

            #[inline(always)]
            unsafe fn item(raw: &Self::Raw, position: Option<usize>, index: [usize; R]) -> Self::Item {
                let element = position.map_or(raw.0.element(index), |at| raw.0.element_at(at, index));
                // SAFETY: the caller's promise, and a view that can write has distinct elements.
                unsafe { &$($mutable)? *element }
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
            type Raw = ($($name::Raw,)*);

            fn raw(&self) -> Self::Raw {
                ($(self.$field.raw(),)*)
            }

            fn check<'a>(&'a self, first: &mut Option<FirstView<'a, R>>) -> Result<()> {
                $(self.$field.check(first)?;)*
                Ok(())
            }

            #[inline(always)]
            unsafe fn item(raw: &Self::Raw, position: Option<usize>, index: [usize; R]) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($($name::item(&raw.$field, position, index),)*) }
            }
        }
    };
}
for_tuples!(tuple_borrows);

/// Iterates over several host views together, in row-major order. Each item is a tuple of
/// references to the elements at one index. The views must have the same extents, but may differ in
/// layout and element type.
///
/// Where the layouts differ, [`transform`](super::transform()) is faster, since it picks an order
/// that suits the cache.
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
#[doc(alias("Zip", "azip"))]
pub fn zip_iter<B: Borrows<R>, const R: usize>(views: B) -> Result<ZipIter<B, R>> {
    let mut first = None;
    views.check(&mut first)?;
    let FirstView { extents, order, .. } = first.expect("there is at least one view");
    Ok(ZipIter { raw: views.raw(), views: PhantomData, indices: Indices::new(extents), order })
}

/// The iterator that [`zip_iter`] returns. It runs from either end, and `nth` skips ahead in
/// constant time.
pub struct ZipIter<B: Borrows<R>, const R: usize> {
    raw: B::Raw,
    views: PhantomData<B>,
    indices: Indices<R>,
    /// The order that follows the first view's memory, which `par_for_each` takes if it can.
    order: Order,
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
        let (raw, extents, left) = (self.raw, self.indices.extents, self.indices.positions());
        // `left` counts in row-major order, so an iterator that has been advanced must go on in
        // that order.
        let is_by_columns =
            self.order == Order::ColumnMajor && left.len() == extents.iter().product();
        threads::for_each_part(left.len(), threads::available(), &|part| {
            let part = left.start + part.start..left.start + part.end;
            // A copy on this thread's stack, which the compiler can keep in registers.
            let raw = { raw };
            // SAFETY: each remaining position is in one part.
            let visit = |position, index| body(index, unsafe { B::item(&raw, position, index) });
            match is_by_columns {
                true => for_each_index(extents, Order::ColumnMajor, part, |_, i| visit(None, i)),
                false => for_each_index(extents, Order::RowMajor, part, |at, i| visit(Some(at), i)),
            }
        });
    }

    /// # Safety
    ///
    /// As for [`Borrows::item`].
    #[inline(always)]
    unsafe fn item(&self, (position, index): (usize, [usize; R])) -> B::Item {
        // SAFETY: the caller's promise.
        unsafe { B::item(&self.raw, Some(position), index) }
    }
}

iterates_over_indices!([B: Borrows<R>, const R: usize] ZipIter<B, R> => B::Item);
