//! How a body holds what it takes from the code around it, apart from the views that it indexes.
//!
//! | The body names | The expansion evaluates | The body holds |
//! | --- | --- | --- |
//! | `alpha`, which is `Copy` | `(&capture(&alpha)).__hold()` | A copy, in a [`Held`] |
//! | `grid`, which is not | The same | `&grid` |
//! | `WEIGHTS` | `constant(move \|\| WEIGHTS)` | That closure, in a [`Constant`] |
//!
//! `macros/src/captures.rs` chooses between the two forms by the spelling of the name.

use std::ops::Deref;

use super::{Integer, Packer, Portable, Program, Value, bounds::Bounds, portable::stands_for};

/// A place to capture. `(&capture(&x)).__hold()` copies `x` if it is `Copy`, and else borrows it.
///
/// The macro cannot tell which, so method lookup decides. [`HoldCopy`] takes the `&Capture` as it
/// is, and wins if its bound holds. Otherwise the compiler adds a `&`, and finds [`HoldBorrow`].
pub struct Capture<'a, T>(&'a T);

#[inline(always)]
pub fn capture<T: Portable>(place: &T) -> Capture<'_, T> {
    Capture(place)
}

pub trait HoldCopy<T> {
    fn __hold(&self) -> Held<T>;
}

impl<T: Copy> HoldCopy<T> for Capture<'_, T> {
    #[inline(always)]
    fn __hold(&self) -> Held<T> {
        Held(*self.0)
    }
}

pub trait HoldBorrow<'a, T> {
    fn __hold(&self) -> &'a T;
}

impl<'a, T> HoldBorrow<'a, T> for &Capture<'a, T> {
    #[inline(always)]
    fn __hold(&self) -> &'a T {
        self.0
    }
}

/// A captured copy. It dereferences as a borrow does, so the expansion reads both in the same way.
#[derive(Clone, Copy)]
pub struct Held<T>(T);

impl<T> Deref for Held<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

// SAFETY: it is named and packed as what it holds.
unsafe impl<T: Portable> Portable for Held<T> {
    type Shape = T::Shape;
    type Base = T::Base;
    stands_for!(T, |this| &this.0);

    fn name(program: &mut Program) -> String {
        T::name(program)
    }
}

/// A name that is spelled like a constant, as the closure `move || NAME`.
///
/// If the name is a `const` or a `static`, that closure captures nothing and so has size 0. Then
/// the value can go into the CUDA text. Otherwise it is a variable, and is passed in each launch.
#[derive(Clone, Copy)]
pub struct Constant<F>(F);

#[inline(always)]
pub fn constant<T: Value, F: Fn() -> T + Copy>(name: F) -> Constant<F> {
    Constant(name)
}

impl<T, F: Fn() -> T> Constant<F> {
    pub(super) const IS_CONSTANT: bool = size_of::<F>() == 0;

    #[inline(always)]
    pub fn get(&self) -> T {
        self.0()
    }
}

// SAFETY: `name` and `pack` make the same choice.
unsafe impl<T: Value, F: Fn() -> T + Sync> Portable for Constant<F> {
    type Shape = T;
    type Base = T;
    const ALIGN: usize = if Self::IS_CONSTANT { 1 } else { T::ALIGN };

    fn name(program: &mut Program) -> String {
        if Self::IS_CONSTANT { <()>::name(program) } else { T::name(program) }
    }

    #[inline]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        if Self::IS_CONSTANT { ().pack(to) } else { to.value(self.get()) }
    }

    #[inline]
    fn bounds(&self) -> Bounds {
        self.get().bounds()
    }
}

/// A type that may stand in the offset of a written index, as `n` does in `v[[i + n]] = ..`. The
/// race proof takes `+` to be that of integers, which a user's own `Add` need not be.
#[diagnostic::on_unimplemented(
    message = "the offset of a written index must be made of plain integers",
    note = "with any other type, two iterations could reach one element: work the offset out as a \
            `usize` before the loop, or use `atomic_store`"
)]
pub trait PlainInteger {}

#[diagnostic::do_not_recommend]
impl<T: Portable<Base: Integer>> PlainInteger for T {}

/// Compiles only for an integer, or a reference to one.
#[inline(always)]
pub fn plain_integer(_: &impl PlainInteger) {}

/// Compiles only for an array of integers.
#[inline(always)]
pub fn plain_integers<T: PlainInteger, const N: usize>(_: &impl Portable<Base = [T; N]>) {}
