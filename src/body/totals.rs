//! The types in which sums are kept, so that no partial sum of integers can overflow.
//!
//! A parallel sum adds in no fixed order. In `i8`, 100 + 100 - 100 would overflow in one order and
//! not in another. So each item is *widened*, here to `i64` or `i128`, and only the final total is
//! *narrowed* again. That fails if it does not fit. `f16` and `bf16` are summed in `f32`.

use half::{bf16, f16};
use num_complex::Complex;

use super::{Real, Scalar, Value, for_tuples};
use crate::{Element, element::convert};

/// What can be summed: integers of up to 64 bits, floats, complex numbers, and arrays and tuples of
/// those. An integer sum is exact, or an error if its own type cannot hold it.
#[diagnostic::on_unimplemented(
    message = "a sum cannot add up `{Self}`",
    note = "sums take numbers, and arrays and tuples of them: cast with `as`, or use a reduction with \
            an operation of your own"
)]
pub trait Summable: Value + Totals {}

impl<T: Value + Totals> Summable for T {}

/// A [`Summable`] type that a view can hold: any but a tuple.
pub trait SummableElement: Summable<Short: Element, Long: Element> + Element {}

impl<T: Summable<Short: Element, Long: Element> + Element> SummableElement for T {}

/// The wider types for the sums of a type.
pub trait Totals: Sized {
    /// Holds the sum of up to 2^31 items.
    type Short: Accumulator<Self>;
    /// Holds the sum of any number of items.
    type Long: Accumulator<Self>;
    /// Whether narrowing can fail, which is so if the type holds an integer.
    const CAN_OVERFLOW: bool;
}

/// A running total of `T`s. `operators.cuh` has the same three operations.
pub trait Accumulator<T>: Value {
    fn widened(item: T) -> Self;
    fn plus(self, other: Self) -> Self;
    fn narrowed(self) -> Option<T>;
}

macro_rules! accumulators {
    ($($item:ty: $short:ty, $long:ty;)*) => {$(
        impl Totals for $item {
            type Short = $short;
            type Long = $long;
            const CAN_OVERFLOW: bool = <$item as super::Portable>::LIMITS.is_some();
        }
    )*};
    ($($total:ty: $($item:ty)* => |$this:ident| $widened:expr, $narrowed:expr;)*) => {$($(
        impl Accumulator<$item> for $total {
            #[inline(always)]
            fn widened($this: $item) -> Self {
                $widened
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn narrowed(self) -> Option<$item> {
                let $this = self;
                $narrowed
            }
        }
    )*)*};
}

// Each entry is an item's type, and then its `Short` and its `Long`.
accumulators! {
    i8: i64, i128; i16: i64, i128; i32: i64, i128; i64: i128, i128; isize: i128, i128;
    u8: i64, i128; u16: i64, i128; u32: i64, i128; u64: i128, i128; usize: i128, i128;
    f16: f32, f32; bf16: f32, f32; f32: f32, f32; f64: f64, f64;
}

// Each line gives a total's type, the items that it sums, and how to widen and to narrow.
accumulators! {
    i64: i8 i16 i32 u8 u16 u32 => |n| n as i64, n.try_into().ok();
    i128: i8 i16 i32 i64 isize u8 u16 u32 u64 usize => |n| n as i128, n.try_into().ok();
    f32: f16 bf16 => |x| convert(x), Some(x.cast());
    f32: f32 => |x| x, Some(x);
    f64: f64 => |x| x, Some(x);
}

impl<T: Real> Totals for Complex<T> {
    type Short = Self;
    type Long = Self;
    const CAN_OVERFLOW: bool = false;
}

impl<T: Real> Accumulator<Self> for Complex<T> {
    #[inline(always)]
    fn widened(item: Self) -> Self {
        item
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn narrowed(self) -> Option<Self> {
        Some(self)
    }
}

impl<T: Summable, const N: usize> Totals for [T; N] {
    type Short = [T::Short; N];
    type Long = [T::Long; N];
    const CAN_OVERFLOW: bool = T::CAN_OVERFLOW;
}

impl<T: Value, A: Accumulator<T>, const N: usize> Accumulator<[T; N]> for [A; N] {
    #[inline(always)]
    fn widened(item: [T; N]) -> Self {
        item.map(A::widened)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        std::array::from_fn(|k| self[k].plus(other[k]))
    }

    #[inline(always)]
    fn narrowed(self) -> Option<[T; N]> {
        let parts = self.map(A::narrowed);
        parts.iter().all(Option::is_some).then(|| parts.map(Option::unwrap))
    }
}

/// The total of a tuple is the tuple of its parts' totals. The `impl` needs a second type parameter
/// for each part, so the `@pair` rules pair `A` with `TA`, `B` with `TB`, and so on.
macro_rules! tuples {
    ($($name:ident $field:tt)*) => {
        impl<$($name: Summable),*> Totals for ($($name,)*) {
            type Short = ($($name::Short,)*);
            type Long = ($($name::Long,)*);
            const CAN_OVERFLOW: bool = false $(|| $name::CAN_OVERFLOW)*;
        }
        tuples!(@pair [] [TA TB TC TD TE TF TG TH TI TJ TK TL] $($name $field)*);
    };
    (@pair [$($done:tt)*] [$total:ident $($spare:ident)*] $name:ident $field:tt $($rest:tt)*) => {
        tuples!(@pair [$($done)* $name $total $field] [$($spare)*] $($rest)*);
    };
    (@pair [$($name:ident $total:ident $field:tt)*] $spare:tt) => {
        impl<$($name, $total: Accumulator<$name>),*> Accumulator<($($name,)*)> for ($($total,)*) {
            #[inline(always)]
            fn widened(item: ($($name,)*)) -> Self {
                ($($total::widened(item.$field),)*)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                ($(self.$field.plus(other.$field),)*)
            }

            #[inline(always)]
            fn narrowed(self) -> Option<($($name,)*)> {
                Some(($(self.$field.narrowed()?,)*))
            }
        }
    };
}
for_tuples!(tuples);
