//! How portable code reaches the elements of views on the host, and how a view goes to a GPU.
//!
//! A body holds each view that it indexes as an [`Access`], which `lend.rs` makes. `x[[i]]` becomes
//! a call of [`Access::element`], and `y[[i]] = ..` one of [`Access::element_mut`]. Any other view,
//! such as a function's parameter, is read through [`Elements`]. On a GPU, all are the `View` of
//! `kernels/body/views.cuh`.

use std::marker::PhantomData;

use super::{Packer, Portable, Program, Value, bounds::Bounds, place_of, plan::AccessProof};
use crate::{
    Atomic, Element, Layout, MemSpace, Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef,
};

/// Stands for every view of one rank, in a call of `extent`, `extents` or `len`.
pub struct AnyView<const R: usize>;

/// The modes of an [`Access`]. In this one, the body only reads the view.
pub struct Reading;
/// The body assigns to elements, and may read them.
pub struct Writing;
/// The body uses only atomic operations, and has borrowed the view mutably.
pub struct Atomically;
/// The body uses only atomic operations, through an [`Atomic`] that other code may be using too.
pub struct Shared;

/// A view that a body indexes. In the modes `Writing` and `Atomically` it stands for a mutable
/// borrow, and yet is `Copy`: all iterations share it, which is sound by the proof in
/// `macros/src/race.rs`.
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
    pub fn element(self, proved: AccessProof, index: [usize; R]) -> T {
        // SAFETY: the loop's plan has proved those axes, and no other iteration writes the element.
        unsafe { self.view.address(proved.axes, index).read() }
    }
}

impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Access<'a, T, R, L, M, Writing> {
    /// The macro uses the result for one assignment, whose operands it has already evaluated.
    #[inline(always)]
    #[track_caller]
    pub fn element_mut(self, proved: AccessProof, index: [usize; R]) -> &'a mut T {
        // SAFETY: the loop's plan has proved the axes in `proved`. By the race proof, no other
        // iteration reads or writes the element.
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

/// What a loop's plan asks of a captured view: an [`Access`], an array of them, or scratch.
pub trait Lent {
    type Space: MemSpace;

    /// The extent of an axis. The views of an array may differ, so it is an interval.
    fn extent_bounds(&self, axis: usize) -> Bounds;
    /// A number that sorts axes by the length of their strides, for choosing the order of a loop.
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
        // Subtracting 1 wraps a stride of 0 round, so that a broadcast axis counts as the longest.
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

/// The C++ type of a view. It names the axis whose stride the layout fixes at 1, or -1 if there is
/// none, which spares the kernel a multiplication.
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

// Each line gives a type, its `Shape`, whether a kernel may write through it, and its view.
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
