//! Borrows the views that a body indexes, before the loop starts.
//!
//! For `y[[i]] = x[[i - 1]]`, the expansion calls `x.__lend_views_to_read()` and
//! `y.__lend_views_to_write()`. These are methods so that the compiler dereferences and borrows
//! whatever handle the user has. They take `&self` and `&mut self`, so the borrow checker refuses a
//! body that writes a view which it also reaches under another name.
//!
//! A view gives an [`Access`], and an array of views gives an array of those.

use super::views::{Access, Atomically, Reading, Writing};
use crate::{Element, Layout, MemSpace, Subview, SubviewMut, View, ViewRef};

/// A view, or an array of views, that a body can read.
pub trait LendToRead {
    type Lent<'a>
    where
        Self: 'a;

    fn __lend_views_to_read(&self) -> Self::Lent<'_>;
}

/// A view, or an array of views, that a body can change.
pub trait LendToWrite {
    type Lent<'a, Mode: 'static>
    where
        Self: 'a;

    fn lend<Mode: 'static>(&mut self) -> Self::Lent<'_, Mode>;

    #[inline(always)]
    fn __lend_views_to_write(&mut self) -> Self::Lent<'_, Writing> {
        self.lend()
    }

    #[inline(always)]
    fn __lend_views_for_atomics(&mut self) -> Self::Lent<'_, Atomically> {
        self.lend()
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> LendToRead for ViewRef<T, R, L, M> {
    type Lent<'a> = Access<'a, T, R, L, M, Reading>;

    #[inline(always)]
    fn __lend_views_to_read(&self) -> Self::Lent<'_> {
        Access::new(self)
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> LendToWrite for ViewRef<T, R, L, M> {
    type Lent<'a, Mode: 'static> = Access<'a, T, R, L, M, Mode>;

    #[inline(always)]
    fn lend<Mode: 'static>(&mut self) -> Self::Lent<'_, Mode> {
        if std::any::TypeId::of::<Mode>() == std::any::TypeId::of::<Atomically>() {
            self.check_atomic_alignment();
        }
        Access::new(self)
    }
}

/// What an array of views may hold: a handle, a reference to one, or another array. The compiler
/// dereferences only the array itself, so this trait does it for the elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is indexed like a view, but is none that this body can use so",
    note = "a view that the body changes must be borrowed mutably"
)]
pub trait Handle {
    type Views: ?Sized;

    fn views(&self) -> &Self::Views;
}

/// A [`Handle`] through which the views can be changed.
pub trait HandleMut: Handle {
    fn views_mut(&mut self) -> &mut Self::Views;
}

macro_rules! handles {
    ($([$($generics:tt)*] $handle:ty => $views:ty $(, $mutable:ident)?;)*) => {$(
        impl<$($generics)*> Handle for $handle {
            type Views = $views;

            #[inline(always)]
            fn views(&self) -> &$views {
                self
            }
        }
        handles!(@mutable [$($generics)*] $handle $(, $mutable)?);
    )*};
    (@mutable $generics:tt $handle:ty) => {};
    (@mutable [$($generics:tt)*] $handle:ty, $mutable:ident) => {
        impl<$($generics)*> $mutable for $handle {
            #[inline(always)]
            fn views_mut(&mut self) -> &mut Self::Views {
                self
            }
        }
    };
}

handles! {
    [T, const R: usize, L, M] ViewRef<T, R, L, M> => ViewRef<T, R, L, M>, HandleMut;
    [T, const R: usize, L, M] View<T, R, L, M> => ViewRef<T, R, L, M>, HandleMut;
    [T, const R: usize, L, M] SubviewMut<'_, T, R, L, M> => ViewRef<T, R, L, M>, HandleMut;
    [T, const R: usize, L, M] Subview<'_, T, R, L, M> => ViewRef<T, R, L, M>;
    [H, const N: usize] [H; N] => [H; N], HandleMut;
}

impl<H: Handle + ?Sized> Handle for &H {
    type Views = H::Views;

    #[inline(always)]
    fn views(&self) -> &H::Views {
        H::views(self)
    }
}

impl<H: Handle + ?Sized> Handle for &mut H {
    type Views = H::Views;

    #[inline(always)]
    fn views(&self) -> &H::Views {
        H::views(self)
    }
}

impl<H: HandleMut + ?Sized> HandleMut for &mut H {
    #[inline(always)]
    fn views_mut(&mut self) -> &mut H::Views {
        H::views_mut(self)
    }
}

impl<H: Handle<Views: LendToRead>, const N: usize> LendToRead for [H; N] {
    type Lent<'a>
        = [<H::Views as LendToRead>::Lent<'a>; N]
    where
        Self: 'a;

    #[inline(always)]
    fn __lend_views_to_read(&self) -> Self::Lent<'_> {
        self.each_ref().map(|handle| H::Views::__lend_views_to_read(H::views(handle)))
    }
}

impl<H: HandleMut<Views: LendToWrite>, const N: usize> LendToWrite for [H; N] {
    type Lent<'a, Mode: 'static>
        = [<H::Views as LendToWrite>::Lent<'a, Mode>; N]
    where
        Self: 'a;

    #[inline(always)]
    fn lend<Mode: 'static>(&mut self) -> Self::Lent<'_, Mode> {
        self.each_mut().map(|handle| H::Views::lend(H::views_mut(handle)))
    }
}
