//! What an [`IndexWalk`](super::IndexWalk) yields at each index.
//!
//! These types are `pub` only because the iterators' aliases name them. Users cannot get hold of one.

use std::marker::PhantomData;

use crate::{
    Element, Host, HostSpace, Layout, Strided, View,
    view::{forms::FromRaw, raw::RawView},
};

pub trait ItemMaker<const R: usize> {
    type Item;

    /// The item for `index`, which is number `position` in row-major order.
    ///
    /// # Safety
    ///
    /// The index is within the extents that this was made for. Unless the items are `Copy`, no
    /// index comes twice, counting the calls on copies of `self` too.
    unsafe fn make(&self, position: usize, index: [usize; R]) -> Self::Item;
}

/// References to a view's elements. `Item` is `&T` or `&mut T`, and holds the view's borrow.
pub struct Elements<T, const R: usize, L, Item> {
    pub(super) view: RawView<T, R, L, Host>,
    pub(super) item: PhantomData<Item>,
}

impl<T, const R: usize, L, Item> Clone for Elements<T, R, L, Item> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, Item> Copy for Elements<T, R, L, Item> {}

impl<'a, T, const R: usize, L: Layout> ItemMaker<R> for Elements<T, R, L, &'a T> {
    type Item = &'a T;

    #[inline(always)]
    unsafe fn make(&self, position: usize, index: [usize; R]) -> &'a T {
        // SAFETY: the index is in range, and the view is borrowed for `'a`.
        unsafe { &*self.view.element_at(position, index) }
    }
}

impl<'a, T, const R: usize, L: Layout> ItemMaker<R> for Elements<T, R, L, &'a mut T> {
    type Item = &'a mut T;

    #[inline(always)]
    unsafe fn make(&self, position: usize, index: [usize; R]) -> &'a mut T {
        // SAFETY: the index is in range and comes once, and the view is exclusively borrowed for `'a`.
        unsafe { &mut *self.view.element_at(position, index) }
    }
}

/// An owner yields copies of its elements.
impl<T: Element, const R: usize, L: Layout, M: HostSpace> ItemMaker<R> for View<T, R, L, M> {
    type Item = T;

    #[inline(always)]
    unsafe fn make(&self, position: usize, index: [usize; R]) -> T {
        // SAFETY: the index is in range, and the host can reach the view.
        unsafe { *self.raw.element_at(position, index) }
    }
}

/// The items of `S`, each after its index.
#[derive(Clone, Copy)]
pub struct Indexed<S>(pub(super) S);

impl<S: ItemMaker<R>, const R: usize> ItemMaker<R> for Indexed<S> {
    type Item = ([usize; R], S::Item);

    #[inline(always)]
    unsafe fn make(&self, position: usize, index: [usize; R]) -> Self::Item {
        // SAFETY: the pair is `Copy` just if the inner item is, so the caller's promise carries over.
        (index, unsafe { self.0.make(position, index) })
    }
}

/// The indices themselves.
#[derive(Clone, Copy)]
pub struct JustIndex;

impl<const R: usize> ItemMaker<R> for JustIndex {
    type Item = [usize; R];

    #[inline(always)]
    unsafe fn make(&self, _: usize, index: [usize; R]) -> [usize; R] {
        index
    }
}

/// Parts of a view that all have one shape, of rank `K`, such as a matrix's rows. The index that picks
/// a part has rank `R`. `Item` is a `Subview` or a `SubviewMut`, and holds the view's borrow.
pub struct Parts<T, const K: usize, M, const R: usize, Item> {
    /// The part at index `[0, 0, ..]`.
    pub(super) first: RawView<T, K, Strided, M>,
    /// The elements from one part to the next, along each axis of the index. All are 0 if the parts
    /// are empty, since an empty view's start must not be moved.
    pub(super) strides: [isize; R],
    pub(super) item: PhantomData<Item>,
}

impl<T, const K: usize, M, const R: usize, Item> Clone for Parts<T, K, M, R, Item> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const K: usize, M, const R: usize, Item> Copy for Parts<T, K, M, R, Item> {}

impl<T, const K: usize, M, const R: usize, Item> ItemMaker<R> for Parts<T, K, M, R, Item>
where
    Item: FromRaw<RawView<T, K, Strided, M>>,
{
    type Item = Item;

    #[inline(always)]
    unsafe fn make(&self, _: usize, index: [usize; R]) -> Item {
        let offset = (0..R).map(|axis| index[axis] as isize * self.strides[axis]).sum();
        // SAFETY: the index is in range, so this is a part of the borrowed view. A part that can
        // write comes once, and shares no element with another.
        unsafe { Item::from_raw(self.first.remapped(self.first.mapping, offset)) }
    }
}
