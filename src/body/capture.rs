//! How a body holds what it takes from the code around it, apart from the views that it indexes.

use std::ops::Deref;

use super::{Integer, Packer, Portable, Program, Value, bounds::Bounds, portable::stands_for};

/// A place to capture. `(&capture(&x)).__hold()` copies `x` if it can, and else borrows it: the
/// compiler takes the method that needs fewer `&`s, if its bounds hold.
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

/// A copy that is used as a reference is.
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
/// If the name is a `const` or a `static`, that closure captures nothing and so has size 0. Then the
/// value can go into the CUDA text. Otherwise it is a variable, and is passed in each launch.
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

/// A capture in the offset of an index that a body writes at.
#[diagnostic::on_unimplemented(
    message = "the offset of a written index must be made of plain integers",
    note = "with any other type, two iterations could reach one element: work the offset out as a \
            `usize` before the loop, or use `atomic_store`"
)]
pub trait PlainInteger {}

#[diagnostic::do_not_recommend]
impl<T: Portable<Base: Integer>> PlainInteger for T {}

#[inline(always)]
pub fn plain_integer(_: &impl PlainInteger) {}

#[inline(always)]
pub fn plain_integers<T: PlainInteger, const N: usize>(_: &impl Portable<Base = [T; N]>) {}
