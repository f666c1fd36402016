//! The types that a body can compute with, and what their operations mean on the host.
//! `kernels/algorithm/ops.cuh` says the same for a GPU.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use half::{bf16, f16};

use crate::{Element, element::convert};

/// A type that a [`Val`](super::Val) can hold: `bool`, `f16`, `bf16`, `f32`, `f64` and integers of
/// up to 64 bits.
pub trait Scalar: sealed::Scalar + Element + PartialOrd + std::fmt::Debug {}

/// A [`Scalar`] with `+ - * / %`: all but `bool` and the half types, which are
/// [`cast`](super::Val::cast) to `f32` for that.
pub trait Arithmetic: Scalar + sealed::Arithmetic {}

/// A [`Scalar`] with `& | ^ !`: `bool` and the integers.
pub trait Bits:
    Scalar + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// A [`Scalar`] that can be shifted, and can index.
pub trait Integer: Arithmetic + Bits + sealed::Integer {}

/// A [`Scalar`] with maths functions: `f32` and `f64`.
pub trait Real: Arithmetic + num_traits::Float {}

/// A scalar type at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// In Rust, and in `ops.cuh`.
    pub name: &'static str,
    pub size: usize,
}

pub(super) mod sealed {
    pub trait Scalar: Copy {
        const KIND: super::Kind;

        /// Rust's `as`, by way of a type that holds every `Self`.
        fn convert<U: Scalar>(self) -> U;
        fn of_i64(value: i64) -> Self;
        fn of_u64(value: u64) -> Self;
        fn of_f32(value: f32) -> Self;
        fn of_f64(value: f64) -> Self;
        /// A word whose first bytes in memory are the value's.
        fn to_word(self) -> u64;
        fn from_word(word: u64) -> Self;
    }

    pub trait Arithmetic: Copy {
        const LEAST: Self;
        const GREATEST: Self;

        fn plus(self, other: Self) -> Self;
        fn minus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
        fn over(self, other: Self) -> Self;
        fn modulo(self, other: Self) -> Self;
        fn negated(self) -> Self;
        fn magnitude(self) -> Self;
    }

    pub trait Integer: Copy {
        fn shifted_left(self, count: Self) -> Self;
        fn shifted_right(self, count: Self) -> Self;
        fn clamped_sum(self, other: Self) -> Self;
        fn clamped_difference(self, other: Self) -> Self;
    }
}

/// Methods that are one expression each.
macro_rules! inlined {
    ($(fn $name:ident $arguments:tt -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $arguments -> $result {
            $body
        }
    )*};
}

macro_rules! numbers {
    ($widen:ident: $($type:ident)*) => {$(
        impl Scalar for $type {}

        impl sealed::Scalar for $type {
            const KIND: Kind = Kind { name: stringify!($type), size: size_of::<$type>() };

            #[inline(always)]
            fn convert<U: sealed::Scalar>(self) -> U {
                U::$widen(convert(self))
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                let mut word = [0; 8];
                word[..size_of::<Self>()].copy_from_slice(&self.to_ne_bytes());
                u64::from_ne_bytes(word)
            }

            inlined! {
                fn from_word(word: u64) -> Self =
                    bytemuck::pod_read_unaligned(&word.to_ne_bytes()[..size_of::<Self>()]);
                fn of_i64(value: i64) -> Self = convert(value);
                fn of_u64(value: u64) -> Self = convert(value);
                fn of_f32(value: f32) -> Self = convert(value);
                fn of_f64(value: f64) -> Self = convert(value);
            }
        }
    )*};
}
numbers!(of_i64: i8 i16 i32 i64 isize);
numbers!(of_u64: u8 u16 u32 u64 usize);
numbers!(of_f32: f16 bf16 f32);
numbers!(of_f64: f64);

impl Scalar for bool {}
impl Bits for bool {}

impl sealed::Scalar for bool {
    const KIND: Kind = Kind { name: "bool", size: 1 };

    #[inline(always)]
    fn convert<U: sealed::Scalar>(self) -> U {
        U::of_u64(self as u64)
    }

    inlined! {
        fn to_word(self) -> u64 = (self as u8).to_word();
        fn from_word(word: u64) -> Self = u8::from_word(word) != 0;
        fn of_i64(value: i64) -> Self = value != 0;
        fn of_u64(value: u64) -> Self = value != 0;
        fn of_f32(value: f32) -> Self = value != 0.0;
        fn of_f64(value: f64) -> Self = value != 0.0;
    }
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Arithmetic for $type {}
        impl Bits for $type {}
        impl Integer for $type {}

        impl sealed::Arithmetic for $type {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            inlined! {
                fn plus(self, other: Self) -> Self = self.wrapping_add(other);
                fn minus(self, other: Self) -> Self = self.wrapping_sub(other);
                fn times(self, other: Self) -> Self = self.wrapping_mul(other);
                fn over(self, other: Self) -> Self =
                    if other == 0 { 0 } else { self.wrapping_div(other) };
                fn modulo(self, other: Self) -> Self =
                    if other == 0 { self } else { self.wrapping_rem(other) };
                fn negated(self) -> Self = self.wrapping_neg();
                fn magnitude(self) -> Self = self.abs_diff(0) as Self;
            }
        }

        impl sealed::Integer for $type {
            inlined! {
                fn shifted_left(self, count: Self) -> Self = self.wrapping_shl(count as u32);
                fn shifted_right(self, count: Self) -> Self = self.wrapping_shr(count as u32);
                fn clamped_sum(self, other: Self) -> Self = self.saturating_add(other);
                fn clamped_difference(self, other: Self) -> Self = self.saturating_sub(other);
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! reals {
    ($($type:ident)*) => {$(
        impl Arithmetic for $type {}
        impl Real for $type {}

        impl sealed::Arithmetic for $type {
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            inlined! {
                fn plus(self, other: Self) -> Self = self + other;
                fn minus(self, other: Self) -> Self = self - other;
                fn times(self, other: Self) -> Self = self * other;
                fn over(self, other: Self) -> Self = self / other;
                fn modulo(self, other: Self) -> Self = self % other;
                fn negated(self) -> Self = -self;
                fn magnitude(self) -> Self = self.abs();
            }
        }
    )*};
}
reals!(f32 f64);
