//! How a macro, which sees no types, gets them from the compiler.
//!
//! `see(probe, x)` is just `x`. But it makes the compiler infer `probe` as a `Probe` of the type of
//! `x`, and the code that describes the body can then ask that type for its name in C++.

use std::{
    marker::PhantomData,
    ops::{Index, IndexMut},
};

use super::Portable;

pub struct Probe<T>(PhantomData<fn(T) -> T>);

impl<T> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Probe<T> {}

impl<T> Probe<T> {
    #[inline(always)]
    #[allow(clippy::new_without_default, reason = "only macros make one")]
    pub const fn new() -> Self {
        Probe(PhantomData)
    }

    pub fn of(_: &T) -> Self {
        Probe::new()
    }

    /// A list of types, with this one first.
    pub fn before<Rest>(self, _: Probe<Rest>) -> Probe<(T, Rest)> {
        Probe::new()
    }
}

impl<T: Portable> Probe<T> {
    pub fn length(self) -> Option<u64> {
        T::LENGTH
    }
}

/// `Vec3::__probe()` leaves the generics of `Vec3` to be inferred, as `Vec3::new(..)` does.
pub trait Probed: Sized {
    fn __probe() -> Probe<Self> {
        Probe::new()
    }
}

impl<T> Probed for T {}

#[inline(always)]
pub fn see<T: Portable>(_: Probe<T::Shape>, value: T) -> T {
    value
}

#[inline(always)]
pub fn see_ref<T: Portable>(_: Probe<T::Shape>, value: &T) -> &T {
    value
}

#[inline(always)]
pub fn see_mut<T: Portable>(_: Probe<T::Shape>, value: &mut T) -> &mut T {
    value
}

/// For what has no lifetime: a literal, the result of a cast, or a function.
#[inline(always)]
pub fn exact<T>(_: Probe<T>, value: T) -> T {
    value
}

/// These two stand in code that never runs, to probe a variable that has no value yet.
pub fn any_value<T>() -> T {
    unreachable!()
}

pub fn stop<T>(_: &T) -> ! {
    unreachable!()
}

/// An array, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "portable code cannot loop over `{Self}`",
    note = "a `for` loop goes over an array, or over a range that is written out, as in `for k in 0..n`"
)]
pub trait Sequence: Portable {
    type Element;

    fn elements(&self) -> &[Self::Element];
}

impl<T: Portable, const N: usize> Sequence for [T; N] {
    type Element = T;

    #[inline(always)]
    fn elements(&self) -> &[T] {
        self
    }
}

impl<S: Sequence> Sequence for &S {
    type Element = S::Element;

    #[inline(always)]
    fn elements(&self) -> &[S::Element] {
        S::elements(self)
    }
}

#[inline(always)]
pub fn each<S: Sequence + IntoIterator>(_: Probe<S::Shape>, array: S) -> S::IntoIter {
    array.into_iter()
}

#[inline(always)]
pub fn each_borrowed<S: Sequence>(
    _: Probe<S::Shape>,
    array: &S,
) -> std::slice::Iter<'_, S::Element> {
    array.elements().iter()
}

/// An index that only an array takes, so that no `Index` of the user's runs on the host alone.
pub struct ArrayIndex(usize);

#[diagnostic::on_unimplemented(
    message = "portable code cannot index with `{Self}`",
    note = "index an array as `a[i]`, and a view with its index written out, as `v[[i, j]]`"
)]
pub trait Position {
    fn get(self) -> usize;
}

impl Position for usize {
    #[inline(always)]
    fn get(self) -> usize {
        self
    }
}

#[inline(always)]
pub fn array_index(position: impl Position) -> ArrayIndex {
    ArrayIndex(position.get())
}

/// What portable code can index with single brackets: an array, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "in portable code, only an array takes single brackets: index a view as `v[[i]]`",
    label = "this indexes a `{Self}`",
    note = "a macro sees no types, so it tells a view from an array by the double brackets"
)]
pub trait TakesSingleBrackets {
    /// Always [`ArrayIndex`].
    type Index;

    fn pass(index: ArrayIndex) -> Self::Index;
}

macro_rules! takes_single_brackets {
    ($([$($generics:tt)*] $type:ty => $index:ty, $pass_on:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> TakesSingleBrackets for $type {
            type Index = $index;

            #[inline(always)]
            fn pass(index: ArrayIndex) -> $index {
                $pass_on(index)
            }
        }
    )*};
}

takes_single_brackets! {
    [T, const N: usize] [T; N] => ArrayIndex, ArrayIndex::accepted;
    [A: TakesSingleBrackets] &A => A::Index, A::pass;
    [A: TakesSingleBrackets] &mut A => A::Index, A::pass;
}

/// Returns `index`, and compiles only if `A` is an array.
#[inline(always)]
pub fn only_for_arrays<A: TakesSingleBrackets>(_: Probe<A>, index: ArrayIndex) -> A::Index {
    A::pass(index)
}

impl ArrayIndex {
    /// The macro calls this on the result of [`only_for_arrays`]. If that has failed, its type is
    /// unknown, so the compiler gives up on the expression here and adds no second error about `Index`.
    #[inline(always)]
    pub fn accepted(self) -> Self {
        self
    }
}

impl<T> Index<ArrayIndex> for [T] {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: ArrayIndex) -> &T {
        &self[index.0]
    }
}

impl<T> IndexMut<ArrayIndex> for [T] {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: ArrayIndex) -> &mut T {
        &mut self[index.0]
    }
}
