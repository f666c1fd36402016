//! Views in portable code.

use std::marker::PhantomData;

use super::{Packer, Portable, Program, Value, bounds::Bounds, place_of, plan::Proved};
use crate::{
    Atomic, Element, Layout, MemSpace, Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef,
};

/// Stands for every view of one rank, in a call of `extent`, `extents` or `len`.
pub struct AnyView<const R: usize>;

/// What a body does to the elements of a view.
pub struct Reading;
pub struct Writing;
pub struct Atomically;
/// Atomically, through an [`Atomic`] that other code may be using too.
pub struct Shared;

/// A view that a body indexes. Unless it is `Reading`, it stands for a mutable borrow, which all
/// iterations share on the terms of the macro's proof against races.
pub struct Access<'a, T, const R: usize, L, M, Mode> {
    pub(super) view: Subview<'a, T, R, L, M>,
    mode: PhantomData<Mode>,
}

impl<T, const R: usize, L, M, Mode> Clone for Access<'_, T, R, L, M, Mode> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M, Mode> Copy for Access<'_, T, R, L, M, Mode> {}

// These take `self` by value, so that no trait's method of the same name can come before them.
impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace, Mode> Access<'a, T, R, L, M, Mode> {
    #[inline(always)]
    pub(super) fn new(view: &'a ViewRef<T, R, L, M>) -> Self {
        Access { view: view.view(), mode: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub fn extent(self, axis: usize) -> usize {
        self.view.extent(axis)
    }

    #[inline(always)]
    pub fn extents(self) -> [usize; R] {
        self.view.extents()
    }

    #[inline(always)]
    #[allow(clippy::len_without_is_empty, reason = "a GPU has only this one")]
    pub fn len(self) -> usize {
        self.view.len()
    }

    #[inline(always)]
    #[track_caller]
    pub fn element(self, proved: Proved, index: [usize; R]) -> T {
        // SAFETY: the loop's plan has proved those axes, and no other iteration writes the element.
        unsafe { self.view.address(proved.axes, index).read() }
    }
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Access<'a, T, R, L, M, Writing> {
    /// The macro uses the result for one assignment, whose operands it has already evaluated.
    #[inline(always)]
    #[track_caller]
    pub fn element_mut(self, proved: Proved, index: [usize; R]) -> &'a mut T {
        // SAFETY: as above, and no other iteration reads the element either.
        unsafe { &mut *self.view.address(proved.axes, index) }
    }
}

/// Indexing a view that is not a capture of its own, such as a function's parameter.
pub trait Elements<T, const R: usize> {
    fn __element(&self, index: [usize; R]) -> T;
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> Elements<T, R> for ViewRef<T, R, L, M> {
    #[inline(always)]
    #[track_caller]
    fn __element(&self, index: [usize; R]) -> T {
        // SAFETY: every axis is checked, and the view is borrowed.
        unsafe { self.address(0, index).read() }
    }
}

/// An [`Access`], or an array of them.
pub trait Lent {
    type Space: MemSpace;

    fn extent_bounds(&self, axis: usize) -> Bounds;
    /// The distance between neighbours along an axis, for choosing the order of a loop.
    fn step(&self, axis: usize) -> usize;
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace, Mode> Lent
    for Access<'_, T, R, L, M, Mode>
{
    type Space = M;

    #[inline]
    fn extent_bounds(&self, axis: usize) -> Bounds {
        self.view.extents().get(axis).map_or(Bounds::UNKNOWN, usize::bounds)
    }

    #[inline]
    fn step(&self, axis: usize) -> usize {
        // A stride of 0 counts as the longest.
        self.view.strides()[axis].unsigned_abs().wrapping_sub(1)
    }
}

impl<V: Lent, const N: usize> Lent for [V; N] {
    type Space = V::Space;

    #[inline]
    fn extent_bounds(&self, axis: usize) -> Bounds {
        Bounds::of_array(self.iter().map(|view| view.extent_bounds(axis))).element()
    }

    #[inline]
    fn step(&self, axis: usize) -> usize {
        self.first().map_or(usize::MAX, |view| view.step(axis))
    }
}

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

/// What an array of views holds: a handle, a reference to one, or another array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is indexed like a view, but is none that this body can use so",
    note = "a view that the body changes must be borrowed mutably"
)]
pub trait Handle {
    type Views: ?Sized;

    fn views(&self) -> &Self::Views;
}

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

pub(super) fn view_name<T: Value, const R: usize, L: Layout>(
    program: &mut Program,
    is_written: bool,
) -> String {
    let element = T::name(program);
    program.require_size(&element, size_of::<T>());
    let unit_axis = L::DENSE.filter(|_| R > 0).map_or(-1, |order| order.axis(0, R) as isize);
    let constness = if is_written { "" } else { "const " };
    program.alias(format!("View<{constness}{element}, {R}, {unit_axis}>"))
}

macro_rules! portable_views {
    ($($handle:ty => $shape:ty, $is_written:literal, |$this:ident| $view:expr;)*) => {$(
        // SAFETY: `Packer::view` writes the fields of `View` in `views.cuh`.
        unsafe impl<T: Value + Element, const R: usize, L: Layout, M: MemSpace> Portable for $handle {
            type Shape = $shape;
            type Base = AnyView<R>;
            const ALIGN: usize = 8;
            const PLACES: u8 = place_of::<M>();

            fn name(program: &mut Program) -> String {
                view_name::<T, R, L>(program, $is_written)
            }

            #[inline]
            fn pack<'a>(&'a self, to: &mut Packer<'a>) {
                let $this = self;
                to.view($view.erased())
            }
        }
    )*};
}

portable_views! {
    View<T, R, L, M> => Self, false, |view| view;
    &ViewRef<T, R, L, M> => &'static ViewRef<T, R, L, M>, false, |view| view;
    &mut ViewRef<T, R, L, M> => &'static mut ViewRef<T, R, L, M>, false, |view| view;
    Subview<'_, T, R, L, M> => Subview<'static, T, R, L, M>, false, |view| view;
    SubviewMut<'_, T, R, L, M> => SubviewMut<'static, T, R, L, M>, false, |view| view;
    ViewGuard<'_, T, R, L, M> => ViewGuard<'static, T, R, L, M>, false, |view| view;
    ViewGuardMut<'_, T, R, L, M> => ViewGuardMut<'static, T, R, L, M>, false, |view| view;
    Atomic<'_, T, R, L, M> => Atomic<'static, T, R, L, M>, true, |atomic| atomic.elements();
    Access<'_, T, R, L, M, Reading> => Access<'static, T, R, L, M, Reading>, false, |lent| lent.view;
    Access<'_, T, R, L, M, Writing> => Access<'static, T, R, L, M, Writing>, true, |lent| lent.view;
    Access<'_, T, R, L, M, Atomically> => Access<'static, T, R, L, M, Atomically>, true, |lent| lent.view;
    Access<'_, T, R, L, M, Shared> => Access<'static, T, R, L, M, Shared>, true, |lent| lent.view;
}
