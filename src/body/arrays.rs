//! Arrays in the host form of portable code: `for x in a` and `a[i]`.
//!
//! The macro cannot see whether `a` is an array, but the C++ that it writes takes it to be one. So
//! the host form goes through the functions here, which compile only for arrays. That keeps out a
//! user's own `Iterator` or `Index`, and a view that is indexed as `v[i]`, which the proofs would
//! not see.

use std::ops::{Index, IndexMut};

use super::{Portable, probe::Probe};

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

/// The iterator for `for x in array`.
#[inline(always)]
pub fn each<S: Sequence + IntoIterator>(_: Probe<S::Shape>, array: S) -> S::IntoIter {
    array.into_iter()
}

/// The iterator for `for x in array.iter()`.
#[inline(always)]
pub fn each_borrowed<S: Sequence>(
    _: Probe<S::Shape>,
    array: &S,
) -> std::slice::Iter<'_, S::Element> {
    array.elements().iter()
}

/// An index that only an array takes. The host form of `a[i]` is `a[array_index(i)]`.
pub struct ArrayIndex(usize);

/// `usize`, under a name that can carry this message.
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
    /// unknown, so the compiler gives up on the expression here and adds no second error about
    /// `Index`.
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
