//! How a macro, which sees no types, gets them from the compiler.
//!
//! The expansion declares a [`Probe`] with no type, and mentions it in two closures:
//!
//! ```text
//! let probe = Probe::new();
//! .. see(probe, x) ..               in the host form: just `x`, but infers Probe<f64>
//! .. definition.type_of(probe) ..   in the description: asks `f64` for its name in C++
//! ```
//!
//! Both stand in one function, so the compiler infers one type for the two. A probe has size 0, and
//! the functions that take one only return their other argument.

use std::marker::PhantomData;

use super::Portable;

/// Carries the type `T`, and no value. `fn(T) -> T` keeps it exactly `T`, and always `Send` and
/// `Sync`.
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

    /// Puts this type at the head of a list such as `(B, (C, ()))`, for the arguments of a call.
    pub fn before<Rest>(self, _: Probe<Rest>) -> Probe<(T, Rest)> {
        Probe::new()
    }
}

impl<T: Portable> Probe<T> {
    /// The length of the type, if it is an array.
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

/// Returns `value`, and makes the compiler infer the probe as its type with the lifetimes erased. A
/// probe outlives the value, so it could not name the type of a borrow.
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

/// [`see`] for what has no lifetime: a literal, the result of a cast, or a function. The probe has
/// the very type of the value, so inference also flows from the probe to the value.
#[inline(always)]
pub fn exact<T>(_: Probe<T>, value: T) -> T {
    value
}

/// A value of any type, for code that never runs but gives a probe its type.
pub fn any_value<T>() -> T {
    unreachable!()
}

/// Ends such code. It takes a variable, so that the compiler does not warn of an unused assignment.
pub fn stop<T>(_: &T) -> ! {
    unreachable!()
}
