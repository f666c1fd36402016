//! Changing a number's type by the rules of Rust's `as`, with `f16` and `bf16` as floats.
//! `bool` and complex numbers follow NumPy's rules.

use std::{mem::MaybeUninit, slice};

use half::{bf16, f16, slice::HalfFloatSliceExt};
use num_complex::Complex;
use num_traits::AsPrimitive;

use super::{Element, NumberType, vectors::with_wide_vectors};

/// A real number: any primitive integer or float, `f16` or `bf16`.
/// [`convert_copy`](crate::convert_copy) converts each to every other.
pub trait Number: Element + bytemuck::Pod + sealed::Number {}

/// A type that [`convert_copy`](crate::convert_copy) can make from an `S`.
///
/// That is any pair of [`Number`]s, `bool`, `Complex<f32>` and `Complex<f64>`, except from a complex
/// number to a real one.
#[diagnostic::on_unimplemented(
    message = "`convert_copy` cannot make a `{Self}` from a `{S}`",
    note = "it takes primitive numbers, `f16`, `bf16`, `bool`, `Complex<f32>` and `Complex<f64>`",
    note = "to drop the imaginary parts of a complex view, convert its `field(|z| &z.re)`"
)]
pub trait ConvertFrom<S>: Element + sealed::Conversion<S> {}

#[diagnostic::do_not_recommend]
impl<D: Element + sealed::Conversion<S>, S> ConvertFrom<S> for D {}

/// Each line reads: generics, destination, source, and the type that the source is read as.
macro_rules! conversions {
    ($([$($generics:tt)*] $to:ty, $from:ty, $read_as:ty;)*) => {$(
        impl<$($generics)*> sealed::Conversion<$from> for $to {
            const FROM: NumberType = <$read_as as sealed::Number>::TYPE;
            const TO: NumberType = <$to as sealed::Number>::TYPE;
            const ROW: unsafe fn(*mut u8, *const u8, usize) = convert_row::<$to, $read_as>;
        }
    )*};
}

conversions! {
    [D: Number, S: Number] D, S, S;
    // A `bool` is a byte of 0 or 1, so it shares the kernels of `u8`.
    [D: Number] D, bool, u8;
    [S: sealed::Number] bool, S, S;
    [S: sealed::Number] Complex<f32>, S, S;
    [S: sealed::Number] Complex<f64>, S, S;
}

/// Rust's `as`, in a form that vectorises.
#[inline(always)]
pub(crate) fn convert<D: Number, S: Number>(value: S) -> D {
    value.to()
}

mod sealed {
    /// Every conversion goes through a wide type of the source's family, which holds its value
    /// exactly. The compiler folds the two steps into one.
    pub trait Number: Copy {
        const TYPE: super::NumberType;

        fn to<D: Number>(self) -> D;
        fn from_signed(value: i128) -> Self;
        fn from_unsigned(value: u128) -> Self;
        fn from_narrow_signed(value: i64) -> Self;
        fn from_narrow_unsigned(value: u64) -> Self;
        fn from_single(value: f32) -> Self;
        fn from_double(value: f64) -> Self;

        /// No `Conversion` calls this for a real `Self`.
        #[inline(always)]
        fn from_complex(re: f64, _im: f64) -> Self {
            Self::from_double(re)
        }
    }

    /// What a copy needs to know to make a `Self` from each `S`.
    pub trait Conversion<S> {
        const FROM: super::NumberType;
        const TO: super::NumberType;
        /// A [`convert_row`](super::convert_row) between those types.
        const ROW: unsafe fn(*mut u8, *const u8, usize);
    }
}

/// The same as `as`, in a form that vectorises.
macro_rules! saturating {
    ($value:ident: $float:ty) => {{
        let limit = (Self::MAX / 2 + 1) as $float * 2.0;
        let inside = if $value > Self::MIN as $float && $value < limit { $value } else { 0.0 };
        // SAFETY: `inside` is finite, and within the integer's range.
        let truncated = unsafe { inside.to_int_unchecked() };
        if $value >= limit {
            Self::MAX
        } else if $value <= Self::MIN as $float {
            Self::MIN
        } else {
            truncated
        }
    }};
}

/// Writes a type's `from_*` functions, given what to do with an integer, an `f32` and an `f64`.
/// `integer` and `float` do as `as` does. `rounded` is for the half types, and calls `$round` on an
/// `f32` that was rounded to odd.
macro_rules! constructors {
    (integer) => {
        constructors!(|value| value as Self, saturating!(value: f32), saturating!(value: f64));
    };
    (float) => {
        constructors!(|value| value as Self);
    };
    (|$value:ident| $any:expr) => {
        constructors!(|$value| $any, $any, $any);
    };
    (rounded $round:expr) => {
        constructors!(|value| $round(round_to_odd(value)), $round(value), $round(round_to_odd(value)));
    };
    (|$value:ident| $integer:expr, $single:expr, $double:expr) => {
        constructors!($value: from_signed i128 = $integer, from_unsigned u128 = $integer,
            from_narrow_signed i64 = $integer, from_narrow_unsigned u64 = $integer,
            from_single f32 = $single, from_double f64 = $double);
    };
    ($value:ident: $($name:ident $wide:ty = $body:expr),*) => {$(
        #[inline(always)]
        #[allow(clippy::unnecessary_cast, reason = "one type of each family is the widest")]
        fn $name($value: $wide) -> Self {
            $body
        }
    )*};
}

macro_rules! numbers {
    ($($type:ty: $name:ident, $family:ident, [$($constructors:tt)*];)*) => {$(
        impl Number for $type {}

        impl sealed::Number for $type {
            const TYPE: NumberType = NumberType::$name;

            #[inline(always)]
            fn to<D: sealed::Number>(self) -> D {
                D::$family(self.as_())
            }

            constructors!($($constructors)*);
        }
    )*};
}

numbers! {
    i8: I8, from_narrow_signed, [integer];
    i16: I16, from_narrow_signed, [integer];
    i32: I32, from_narrow_signed, [integer];
    i64: I64, from_narrow_signed, [integer];
    i128: I128, from_signed, [integer];
    isize: ISIZE, from_narrow_signed, [integer];
    u8: U8, from_narrow_unsigned, [integer];
    u16: U16, from_narrow_unsigned, [integer];
    u32: U32, from_narrow_unsigned, [integer];
    u64: U64, from_narrow_unsigned, [integer];
    u128: U128, from_unsigned, [integer];
    usize: USIZE, from_narrow_unsigned, [integer];
    f16: F16, from_single, [rounded f16::from_f32];
    bf16: Bf16, from_single, [rounded bf16::from_f32];
    f32: F32, from_single, [float];
    f64: F64, from_double, [float];
}

impl sealed::Number for bool {
    const TYPE: NumberType = NumberType::Bool;

    #[inline(always)]
    fn to<D: sealed::Number>(self) -> D {
        D::from_narrow_unsigned(self.into())
    }

    constructors!(|value| value != 0, value != 0.0, value != 0.0);

    #[inline(always)]
    fn from_complex(re: f64, im: f64) -> bool {
        re != 0.0 || im != 0.0
    }
}

macro_rules! complex_numbers {
    ($($name:ident of $part:ty),*) => {$(
        impl sealed::Number for Complex<$part> {
            const TYPE: NumberType = NumberType::$name;

            #[inline(always)]
            fn to<D: sealed::Number>(self) -> D {
                D::from_complex(self.re.as_(), self.im.as_())
            }

            constructors!(|value| Complex::new(value as $part, 0.0));

            #[inline(always)]
            fn from_complex(re: f64, im: f64) -> Self {
                Complex::new(re.as_(), im.as_())
            }
        }
    )*};
}

complex_numbers!(Complex32 of f32, Complex64 of f64);

/// Rounds to the neighbouring `f32` whose last bit is set, so that a second rounding, to a narrower
/// type, gives what a single one would.
#[inline(always)]
fn round_to_odd<S>(value: S) -> f32
where
    S: AsPrimitive<f32> + PartialOrd + Default,
    f32: AsPrimitive<S>,
{
    let nearest: f32 = value.as_();
    let back: S = nearest.as_();
    let steps = back != value && nearest.to_bits().is_multiple_of(2);
    let step = if (back < value) == (value > S::default()) { 1 } else { -1 };
    f32::from_bits(nearest.to_bits().wrapping_add_signed(if steps { step } else { 0 }))
}

/// An `f32` on its way to `f16`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Odd(f32);

impl sealed::Number for Odd {
    const TYPE: NumberType = NumberType::F32;

    fn to<D: sealed::Number>(self) -> D {
        D::from_single(self.0)
    }

    constructors!(rounded Odd);
}

/// Converts `len` adjoining elements.
///
/// # Safety
///
/// The pointers are aligned, disjoint, and valid for `len` elements of their types.
unsafe fn convert_row<D: sealed::Number, S: sealed::Number>(
    dst: *mut u8,
    src: *const u8,
    len: usize,
) {
    /// `half` uses the processor's conversions only on slices, so `f16` goes through this many `f32`s.
    const BATCH: usize = 256;
    if S::TYPE != NumberType::F16 && D::TYPE != NumberType::F16 {
        // SAFETY: the caller's promise.
        return unsafe { each::<D, S>(dst.cast(), src.cast(), len) };
    }
    let mut singles = [0f32; BATCH];
    for first in (0..len).step_by(BATCH) {
        let singles = &mut singles[..BATCH.min(len - first)];
        // SAFETY: the caller's promise, and `TYPE` shows which side is `f16`. `Odd` is an `f32`.
        unsafe {
            let (dst, src) = (dst.cast::<D>().add(first), src.cast::<S>().add(first));
            if S::TYPE == NumberType::F16 {
                slice::from_raw_parts(src.cast::<f16>(), singles.len())
                    .convert_to_f32_slice(singles);
                each::<D, f32>(dst, singles.as_ptr(), singles.len());
            } else {
                each::<Odd, S>(singles.as_mut_ptr().cast(), src, singles.len());
                let mut halves = [f16::ZERO; BATCH];
                halves[..singles.len()].convert_from_f32_slice(singles);
                dst.cast::<f16>().copy_from_nonoverlapping(halves.as_ptr(), singles.len());
            }
        }
    }
}

/// # Safety
///
/// As for `convert_row`.
#[inline(always)]
unsafe fn each<D: sealed::Number, S: sealed::Number>(dst: *mut D, src: *const S, len: usize) {
    // SAFETY: the caller's promise.
    let (dst, src) = unsafe {
        (
            slice::from_raw_parts_mut(dst.cast::<MaybeUninit<D>>(), len),
            slice::from_raw_parts(src, len),
        )
    };
    with_wide_vectors(
        #[inline(always)]
        || convert_slice(dst, src),
    )
}

/// Inlined, so that it is vectorised with the instructions that its caller may use.
#[inline(always)]
fn convert_slice<D: sealed::Number, S: sealed::Number>(dst: &mut [MaybeUninit<D>], src: &[S]) {
    for (to, from) in dst.iter_mut().zip(src) {
        to.write(from.to());
    }
}
