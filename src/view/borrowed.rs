//! The two borrowing handles.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use super::{View, ViewRef, raw::RawView, view_ref::Stored};
use crate::{Element, Host, Layout, LayoutRight, MemSpace};

/// A shared borrow of some or all of a view. It is `Copy`, and its methods are [`ViewRef`]'s.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let row: stridekit::Subview<i32, 1> = a.subview((1, ..));
/// let (first, again) = (row, row);
/// assert_eq!(first[[0]] + again[[2]], 10);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "ArrayView", alias = "Unmanaged")]
pub struct Subview<'a, T, const R: usize, L = LayoutRight, M = Host> {
    stored: Stored<T, R, L, M>,
    borrow: PhantomData<&'a ()>,
}

/// An exclusive borrow of some or all of a view. Its methods are [`ViewRef`]'s.
///
/// ```
/// let mut a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut corner = a.subview_mut((1.., ..)).into_subview((.., 1..));
/// corner.fill(0)?;
/// assert_eq!(a.to_vec()?, [1, 2, 3, 4, 0, 0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "ArrayViewMut")]
pub struct SubviewMut<'a, T, const R: usize, L = LayoutRight, M = Host> {
    stored: Stored<T, R, L, M>,
    borrow: PhantomData<&'a mut ()>,
}

impl<T, const R: usize, L, M> Subview<'_, T, R, L, M> {
    /// # Safety
    ///
    /// `raw` keeps its invariants, for reading, throughout the handle's lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: RawView<T, R, L, M>) -> Self {
        Subview { stored: Stored::holding(raw), borrow: PhantomData }
    }
}

impl<T, const R: usize, L, M> SubviewMut<'_, T, R, L, M> {
    /// # Safety
    ///
    /// `raw` keeps its invariants, for writing, throughout the handle's lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: RawView<T, R, L, M>) -> Self {
        SubviewMut { stored: Stored::holding(raw), borrow: PhantomData }
    }
}

impl<T, const R: usize, L, M> Clone for Stored<T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for Stored<T, R, L, M> {}

impl<T, const R: usize, L, M> Clone for Subview<'_, T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for Subview<'_, T, R, L, M> {}

impl<T, const R: usize, L, M> Deref for Subview<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.stored
    }
}

impl<T, const R: usize, L, M> Deref for SubviewMut<'_, T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.stored
    }
}

impl<T, const R: usize, L, M> DerefMut for SubviewMut<'_, T, R, L, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.stored
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Borrows the whole view.
    #[inline]
    pub fn view(&self) -> Subview<'_, T, R, L, M> {
        // SAFETY: the same view, for as long as it is borrowed.
        unsafe { Subview::new(self.raw) }
    }

    /// Borrows the whole view for writing.
    #[inline]
    pub fn view_mut(&mut self) -> SubviewMut<'_, T, R, L, M> {
        // SAFETY: the same view, for as long as it is exclusively borrowed.
        unsafe { SubviewMut::new(self.raw) }
    }
}

macro_rules! borrows_from {
    ($($handle:ty),*) => {$(
        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&'a $handle>
            for Subview<'a, T, R, L, M>
        {
            fn from(view: &'a $handle) -> Self {
                view.view()
            }
        }

        impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&'a mut $handle>
            for SubviewMut<'a, T, R, L, M>
        {
            fn from(view: &'a mut $handle) -> Self {
                view.view_mut()
            }
        }
    )*};
}
borrows_from!(ViewRef<T, R, L, M>, View<T, R, L, M>, SubviewMut<'_, T, R, L, M>);

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> From<&Subview<'a, T, R, L, M>>
    for Subview<'a, T, R, L, M>
{
    fn from(view: &Self) -> Self {
        *view
    }
}
