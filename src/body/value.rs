//! Plain data: the portable types with no views or references in them.
//!
//! Only such a type can come back from a GPU, so the parameters and results of bodies are
//! [`Value`]s. This file also has [`Lanes`], in which a reduction on the host keeps several of them
//! side by side.

use half::{bf16, f16};
use num_complex::Complex;

use super::{Packer, Real, Unpacker, for_tuples, portable::Owned};

/// How many running totals a reduction on the host keeps, so that vector instructions can work on
/// several at once.
pub const LANES: usize = 16;

/// Plain data that a loop can hand to a [`body!`](crate::body), and that a reduction can return.
///
/// Every [`Portable`](super::Portable) type is a value if it is `Copy` and holds no view or
/// reference. Use this as the bound of a type parameter that a body only moves around.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data that a GPU knows",
    note = "use numbers, `bool`s, complex numbers, arrays and tuples, or your own struct with \
            `#[portable]` and `#[derive(Clone, Copy)]`"
)]
pub trait Value: Owned + Copy + Send {
    /// How [`LANES`] of these are stored side by side.
    #[doc(hidden)]
    type Lanes: Lanes<Self>;

    /// The reverse of `pack`.
    #[doc(hidden)]
    fn unpack(from: &mut Unpacker) -> Self;

    /// The value that is all zeros in C++.
    #[doc(hidden)]
    #[inline]
    fn blank() -> Self {
        Self::unpack(&mut Unpacker::new(&[]))
    }
}

impl Packer<'_> {
    /// Packs a value that need not outlive the packer.
    pub(crate) fn value<T: Value>(&mut self, value: T) {
        let mut own = Packer::default();
        own.bytes = std::mem::take(&mut self.bytes);
        value.pack(&mut own);
        self.bytes = own.bytes;
    }
}

/// [`LANES`] values of type `T`. Each part of a tuple has an array of its own, so `(f64, u32)` is
/// kept as `([f64; 16], [u32; 16])`, which vector instructions can load directly.
pub trait Lanes<T>: Copy {
    /// Puts `value` in every lane.
    fn splat(value: T) -> Self;
    fn get(&self, lane: usize) -> T;
    fn set(&mut self, lane: usize, value: T);
}

impl<T: Copy> Lanes<T> for [T; LANES] {
    #[inline(always)]
    fn splat(value: T) -> Self {
        [value; LANES]
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> T {
        self[lane]
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: T) {
        self[lane] = value;
    }
}

macro_rules! values {
    ($([$($generics:tt)*] $($type:ty),* => |$from:ident| $unpack:expr;)*) => {
        $(values!(@each [$($generics)*] |$from| $unpack; $($type),*);)*
    };
    (@each $generics:tt |$from:ident| $unpack:expr; $($type:ty),*) => {
        $(values!(@one $generics $type, $from, $unpack);)*
    };
    (@one [$($generics:tt)*] $type:ty, $from:ident, $unpack:expr) => {
        impl<$($generics)*> Value for $type {
            type Lanes = [Self; LANES];

            #[inline]
            fn unpack($from: &mut Unpacker) -> Self {
                $unpack
            }
        }
    };
}

values! {
    [] i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f16, bf16, f32, f64
        => |from| bytemuck::pod_read_unaligned(from.number(size_of::<Self>()));
    [] bool => |from| u8::unpack(from) != 0;
    [T: Real] Complex<T> => |from| Complex::new(T::unpack(from), T::unpack(from));
    [T: Value] Option<T> => |from| from.aligned(|from| bool::unpack(from).then_some(T::unpack(from)));
    [T: Value, const N: usize] [T; N] => |from| from.aligned(|from| std::array::from_fn(|_| T::unpack(from)));
}

macro_rules! tuples {
    ($($name:ident $field:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Value),*> Value for ($($name,)*) {
            type Lanes = ($($name::Lanes,)*);

            #[inline]
            fn unpack(from: &mut Unpacker) -> Self {
                from.aligned(|from| ($($name::unpack(from),)*))
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Value),*> Lanes<($($name,)*)> for ($($name::Lanes,)*) {
            #[inline(always)]
            fn splat(value: ($($name,)*)) -> Self {
                ($(Lanes::splat(value.$field),)*)
            }

            #[inline(always)]
            fn get(&self, lane: usize) -> ($($name,)*) {
                ($(self.$field.get(lane),)*)
            }

            #[inline(always)]
            fn set(&mut self, lane: usize, value: ($($name,)*)) {
                $(self.$field.set(lane, value.$field);)*
            }
        }
    };
}
tuples!();
for_tuples!(tuples);
