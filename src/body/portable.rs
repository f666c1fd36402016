//! The types that portable code can hold, and the C++ twin of each.
//!
//! [`Portable`] gives a type's name in C++ and packs its values into a kernel's argument. This file
//! implements it for the standard types, `views.rs` for views, and `#[portable]` for the user's
//! own.
//!
//! | Rust | C++ (`kernels/body/values.cuh`) |
//! | --- | --- |
//! | `f64`, `usize` | `f64`, `u64` |
//! | `[T; 3]`, `(A, B)`, `Option<T>` | `Array<T, 3>`, `Tuple<A, B>`, `Option<T>` |
//! | `&T` | `T`: a copy, since nothing can change the original |
//! | `&mut T` | `Mut<T>`, which holds a pointer. Among the captures it is a copy too |

use std::{marker::PhantomData, ops::Deref};

use half::{bf16, f16};
use num_complex::Complex;

use super::{Packer, Program, Real, Value, bounds::Bounds, for_tuples, pack::largest};
use crate::{MemSpace, element::NumberType};

/// The bits of [`Portable::PLACES`].
pub(crate) const ON_HOST: u8 = 1;
pub(crate) const ON_DEVICE: u8 = 2;

pub(crate) const fn place_of<M: MemSpace>() -> u8 {
    if M::IS_DEVICE { ON_DEVICE } else { ON_HOST }
}

/// The most numbers in a captured array whose bounds a plan works out, for an index such as
/// `i + shifts[q]`. That reads the whole array before each loop. With a longer one, the loop checks
/// its indices as it goes.
const LONGEST_BOUNDED_ARRAY: usize = 256;

/// A type that a GPU knows too, so that a [`body!`](crate::body) can capture it and compute with
/// it.
///
/// Numbers, `bool`, complex numbers and views are portable. So are references to portable types,
/// and arrays, tuples and `Option`s of them. [`#[portable]`](crate::portable) makes your own struct
/// or enum portable.
///
/// # Safety
///
/// Only `#[portable]` may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in code for a GPU",
    label = "not a portable type",
    note = "portable code holds numbers, `bool`s, complex numbers, views, and arrays and tuples of those",
    note = "mark your own struct or enum `#[portable]`, put the items of a `Vec` or a slice in a view or \
            an array, and bound a type parameter by `algorithm::Real`, `Integer` or `Value`"
)]
pub unsafe trait Portable: Sync + Sized {
    /// The same type with `'static` for its lifetimes, so that a probe borrows nothing.
    #[doc(hidden)]
    type Shape: Portable + 'static;
    /// The type on which a method call is looked up: the shape behind any references.
    #[doc(hidden)]
    type Base: 'static;
    /// Its alignment in C++.
    #[doc(hidden)]
    const ALIGN: usize;
    /// Where the views in it lie: `ON_HOST`, `ON_DEVICE`, both bits, or 0 if it holds none.
    #[doc(hidden)]
    const PLACES: u8 = 0;
    /// What an integer can hold, as far as an `i64` can.
    #[doc(hidden)]
    const LIMITS: Option<(i64, i64)> = None;
    /// Its length, if it is an array.
    #[doc(hidden)]
    const LENGTH: Option<u64> = None;

    /// The type's name in C++, which this declares if need be.
    #[doc(hidden)]
    fn name(program: &mut Program) -> String;

    /// Writes the value as C++ lays out that type.
    #[doc(hidden)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>);

    /// The value as an interval for the bounds proof, if it is an integer or an array of integers.
    #[doc(hidden)]
    #[inline]
    fn bounds(&self) -> Bounds {
        Bounds::UNKNOWN
    }
}

/// A portable type that borrows nothing.
pub trait Owned: Portable<Shape = Self, Base = Self> + 'static {}

impl<T: Portable<Shape = T, Base = T> + 'static> Owned for T {}

/// A type whose constants a pattern can test for.
#[diagnostic::on_unimplemented(
    message = "a pattern in portable code cannot test for a constant of type `{Self}`",
    note = "patterns take integers, `bool`s and enums: compare anything else with `if`"
)]
pub trait Discrete: Portable {}

impl Discrete for bool {}

/// Refuses a portable struct that implements `Deref` or `Drop`. Both run code that no call in a
/// body shows, so the host would run it and a GPU would not.
///
/// Rust has no negative bounds. But such a type has two of the `impl`s below, so naming `CHECK`
/// with `Why` left open is ambiguous. The error quotes this trait's name, which is why that is a
/// sentence.
pub trait PortableStructsCannotImplementDerefOrDrop<Why> {
    const CHECK: () = ();
}

impl<T> PortableStructsCannotImplementDerefOrDrop<()> for T {}
impl<T: Deref> PortableStructsCannotImplementDerefOrDrop<u8> for T {}
#[allow(drop_bounds, reason = "it is just an own `Drop` that matters")]
impl<T: Drop> PortableStructsCannotImplementDerefOrDrop<u16> for T {}

/// The integer that stands for an enum in C++.
pub fn enum_name(size: usize, discriminants: &[i128]) -> String {
    let is_signed = discriminants.iter().any(|&discriminant| discriminant < 0);
    format!("{}{}", if is_signed { 'i' } else { 'u' }, 8 * size)
}

macro_rules! numbers {
    ($($type:ident)* => $extras:tt) => {$(
        // SAFETY: `types.cuh` has each of these under its name.
        unsafe impl Portable for $type {
            type Shape = Self;
            type Base = Self;
            const ALIGN: usize = size_of::<Self>();

            fn name(_: &mut Program) -> String {
                NumberType::of::<Self>().expect("it is a number").name().into()
            }

            #[inline]
            fn pack<'a>(&'a self, to: &mut Packer<'a>) {
                to.number(bytemuck::bytes_of(self));
            }

            numbers!($extras);
        }
    )*};
    (integer) => {
        const LIMITS: Option<(i64, i64)> = Some((
            if (Self::MIN as i128) < i64::MIN as i128 { i64::MIN } else { Self::MIN as i64 },
            if Self::MAX as u128 > i64::MAX as u128 { i64::MAX } else { Self::MAX as i64 },
        ));

        #[inline]
        fn bounds(&self) -> Bounds {
            Bounds::between(*self, *self)
        }
    };
    (other) => {};
}
numbers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize => integer);
numbers!(bool f16 bf16 f32 f64 => other);

// SAFETY: `Complex` in `values.cuh` has the same two fields.
unsafe impl<T: Real> Portable for Complex<T> {
    type Shape = Self;
    type Base = Self;
    const ALIGN: usize = T::ALIGN;

    fn name(program: &mut Program) -> String {
        format!("Complex<{}>", T::name(program))
    }

    #[inline]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.re.pack(to);
        self.im.pack(to);
    }
}

// SAFETY: `Option` in `values.cuh` is a `bool` and then a value.
unsafe impl<T: Value> Portable for Option<T> {
    type Shape = Self;
    type Base = Self;
    const ALIGN: usize = T::ALIGN;

    fn name(program: &mut Program) -> String {
        format!("Option<{}>", T::name(program))
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        to.aligned::<Self>(|to| {
            to.number(&[self.is_some().into()]);
            to.value(self.unwrap_or_else(T::blank));
        })
    }
}

// SAFETY: `Array` in `values.cuh` holds the elements in order.
unsafe impl<T: Portable, const N: usize> Portable for [T; N] {
    type Shape = [T::Shape; N];
    type Base = Self::Shape;
    const ALIGN: usize = T::ALIGN;
    const PLACES: u8 = T::PLACES;
    const LENGTH: Option<u64> = Some(N as u64);

    fn name(program: &mut Program) -> String {
        let element = T::name(program);
        program.alias(format!("Array<{element}, {N}>"))
    }

    #[inline]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        to.aligned::<Self>(|to| self.iter().for_each(|element| element.pack(to)))
    }

    #[inline]
    fn bounds(&self) -> Bounds {
        match size_of::<Self>() / T::ALIGN <= LONGEST_BOUNDED_ARRAY {
            true => Bounds::of_array(self.iter().map(T::bounds)),
            false => Bounds::UNKNOWN,
        }
    }
}

macro_rules! tuples {
    ($($name:ident $field:tt)*) => {
        // SAFETY: `Tuple` in `values.cuh` holds the parts in order.
        #[allow(unused_variables, reason = "the empty tuple")]
        unsafe impl<$($name: Portable),*> Portable for ($($name,)*) {
            type Shape = ($($name::Shape,)*);
            type Base = Self::Shape;
            const ALIGN: usize = largest(&[$($name::ALIGN),*]);
            const PLACES: u8 = 0 $(| $name::PLACES)*;

            fn name(program: &mut Program) -> String {
                let parts: &[String] = &[$($name::name(program)),*];
                program.alias(format!("Tuple<{}>", parts.join(", ")))
            }

            #[inline]
            fn pack<'a>(&'a self, to: &mut Packer<'a>) {
                to.aligned::<Self>(|to| { $(self.$field.pack(to);)* })
            }
        }
    };
}
tuples!();
for_tuples!(tuples);

// SAFETY: it is packed as the empty tuple that it is named for.
unsafe impl<T: Sync + 'static> Portable for PhantomData<T> {
    type Shape = Self;
    type Base = Self;
    const ALIGN: usize = 1;

    fn name(program: &mut Program) -> String {
        <()>::name(program)
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        ().pack(to)
    }
}

/// The items of `Portable` for a type that is packed as the `$inner` that `$get` finds in it.
macro_rules! stands_for {
    ($inner:ty, |$this:ident| $get:expr) => {
        const ALIGN: usize = <$inner>::ALIGN;
        const PLACES: u8 = <$inner>::PLACES;
        const LENGTH: Option<u64> = <$inner>::LENGTH;

        #[inline]
        fn pack<'packed>(&'packed self, to: &mut Packer<'packed>) {
            let $this = self;
            <$inner>::pack($get, to)
        }

        #[inline]
        fn bounds(&self) -> Bounds {
            let $this = self;
            <$inner>::bounds($get)
        }
    };
}
pub(super) use stands_for;

// SAFETY: nothing can change what is borrowed, so in C++ a copy serves.
unsafe impl<T: Portable> Portable for &T {
    type Shape = &'static T::Shape;
    type Base = T::Base;
    stands_for!(T, |this| this);

    fn name(program: &mut Program) -> String {
        T::name(program)
    }
}

// SAFETY: only captures are packed. A body cannot change those, so there a copy serves.
unsafe impl<T: Portable> Portable for &mut T {
    type Shape = &'static mut T::Shape;
    type Base = T::Base;
    stands_for!(T, |this| this);

    fn name(program: &mut Program) -> String {
        let name = T::name(program);
        if program.is_naming_captures { name } else { format!("Mut<{name}>") }
    }
}
