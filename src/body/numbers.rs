//! Trait bounds for bodies that are generic over a number type. Each gives both the Rust operations
//! and the proof that a GPU has them (`methods.rs`).
//!
//! | Bound | Builds on | Types |
//! | --- | --- | --- |
//! | [`Scalar`] | | `bool`, the floats, and the integers of up to 64 bits |
//! | [`Arithmetic`] | `Scalar` | `f32`, `f64` and those integers |
//! | [`Bits`] | `Scalar` | `bool` and those integers |
//! | [`Integer`] | `Arithmetic`, `Bits` | Those integers |
//! | [`Real`] | `Arithmetic` | `f32` and `f64` |

use std::ops::{BitAnd, BitOr, BitXor, Not};

use half::{bf16, f16};
use num_traits::{Float, NumAssign, NumCast, PrimInt, WrappingAdd, WrappingMul, WrappingSub};

use super::{
    SummableElement, Value,
    methods::{Builtin, Ordered, Signed, Whole},
};
use crate::{AtomicAdd, Element, element::convert};

/// `bool`, `f16`, `bf16`, `f32`, `f64`, or an integer of up to 64 bits.
pub trait Scalar:
    sealed::Scalar + Builtin + Value + Element + PartialOrd + std::fmt::Debug
{
    /// Rust's `as`, also where `as` cannot be written: for a type parameter, `f16` or `bf16`. A
    /// cast to `bool` tells whether the value is not zero.
    ///
    /// ```
    /// use stridekit::{algorithm::Scalar, half::f16};
    ///
    /// assert_eq!(300.7.cast::<f16>().cast::<u8>(), 255);
    /// ```
    #[inline(always)]
    fn cast<U: Scalar>(self) -> U {
        self.convert()
    }
}

/// A [`Scalar`] with `+ - * / %`: `f32`, `f64` and the integers.
pub trait Arithmetic:
    Scalar + sealed::Arithmetic + Ordered + SummableElement + AtomicAdd + NumAssign + NumCast
{
}

/// A [`Scalar`] with `& | ^ !`: `bool` and the integers.
pub trait Bits:
    Scalar + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// An integer of up to 64 bits.
pub trait Integer:
    Arithmetic + Bits + Whole + PrimInt + WrappingAdd + WrappingSub + WrappingMul
{
}

/// `f32` or `f64`, with the methods of `num_traits::Float`.
pub trait Real: Arithmetic + Signed + Float {}

pub(super) mod sealed {
    pub trait Scalar: Copy {
        /// Rust's `as`, by way of a type that holds every `Self`.
        fn convert<U: Scalar>(self) -> U;
        /// `value as Self`. `convert` calls this on its target, so that both types are known.
        fn of<S: crate::Number>(value: S) -> Self;
    }

    pub trait Arithmetic: Copy {
        /// The ends of the type's order, which for a float are the infinities.
        const LEAST: Self;
        const GREATEST: Self;
    }
}

macro_rules! scalars {
    ($($type:ident)*) => {$(
        impl Scalar for $type {}

        impl sealed::Scalar for $type {
            #[inline(always)]
            fn convert<U: sealed::Scalar>(self) -> U {
                U::of(self)
            }

            #[inline(always)]
            fn of<S: crate::Number>(value: S) -> Self {
                convert(value)
            }
        }
    )*};
}
scalars!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64);

impl Scalar for bool {}
impl Bits for bool {}

impl sealed::Scalar for bool {
    #[inline(always)]
    fn convert<U: sealed::Scalar>(self) -> U {
        U::of(self as u8)
    }

    #[inline(always)]
    fn of<S: crate::Number>(value: S) -> Self {
        // Only zero becomes zero as an `f64`.
        convert::<f64, S>(value) != 0.0
    }
}

macro_rules! arithmetic {
    ($($type:ident)*: $traits:tt, $least:ident, $greatest:ident) => {$(
        arithmetic!(@traits $type $traits);

        impl sealed::Arithmetic for $type {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
        }
    )*};
    (@traits $type:ident [$($trait:ident)*]) => { $(impl $trait for $type {})* };
}
arithmetic!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize: [Arithmetic Bits Integer], MIN, MAX);
arithmetic!(f32 f64: [Arithmetic Real], NEG_INFINITY, INFINITY);
