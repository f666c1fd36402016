//! The operators and methods of [`Val`].

use std::ops::*;

use super::{Arithmetic, Bits, Integer, Real, Scalar, Val};
use crate::MemSpace;

impl<T: Scalar, M: MemSpace> Val<T, M> {
    #[inline(always)]
    fn unary<U: Scalar>(self, name: &'static str, on_host: impl FnOnce(T) -> U) -> Val<U, M> {
        Val::apply(name, || [self.term()], || on_host(self.value))
    }

    #[inline(always)]
    fn binary<U: Scalar>(
        self,
        other: Self,
        name: &'static str,
        on_host: impl FnOnce(T, T) -> U,
    ) -> Val<U, M> {
        Val::apply(name, || [self.term(), other.term()], || on_host(self.value, other.value))
    }

    /// Rust's `as`: integers wrap, and a float saturates to an integer, with NaN giving 0. A cast to
    /// `bool` tells whether the value is not zero.
    #[inline(always)]
    pub fn cast<U: Scalar>(self) -> Val<U, M> {
        self.unary("cast", T::convert)
    }
}

impl<M: MemSpace> Val<bool, M> {
    /// `if self { yes } else { no }`, with both sides computed.
    #[inline(always)]
    pub fn select<T: Scalar>(
        self,
        yes: impl Into<Val<T, M>>,
        no: impl Into<Val<T, M>>,
    ) -> Val<T, M> {
        let (yes, no) = (yes.into(), no.into());
        let on_host = || if self.value { yes.value } else { no.value };
        Val::apply("select", || [self.term(), yes.term(), no.term()], on_host)
    }
}

macro_rules! binary_methods {
    ($bound:ident -> $result:ty: $($name:ident $doc:literal $on_host:expr;)*) => {
        #[allow(clippy::should_implement_trait, reason = "the traits' methods return `bool`")]
        impl<T: $bound, M: MemSpace> Val<T, M> {$(
            #[doc = $doc]
            #[inline(always)]
            pub fn $name(self, other: impl Into<Self>) -> Val<$result, M> {
                self.binary(other.into(), stringify!($name), $on_host)
            }
        )*}
    };
}
binary_methods! { Scalar -> bool:
    eq "`self == other`." |a, b| a == b;
    ne "`self != other`." |a, b| a != b;
    lt "`self < other`." |a, b| a < b;
    le "`self <= other`." |a, b| a <= b;
    gt "`self > other`." |a, b| a > b;
    ge "`self >= other`." |a, b| a >= b;
}
binary_methods! { Integer -> T:
    saturating_add "The sum, held within the type's range." T::clamped_sum;
    saturating_sub "The difference, held within the type's range." T::clamped_difference;
}
binary_methods! { Real -> T:
    powf "`self` to the power `other`." T::powf;
    atan2 "The angle of the point whose y is `self` and whose x is `other`." T::atan2;
    hypot "The distance of the point `(self, other)` from the origin." T::hypot;
    copysign "The magnitude of `self` with the sign of `other`." T::copysign;
}

impl<T: Arithmetic, M: MemSpace> Val<T, M> {
    /// The lesser value, or `self` in a tie. A NaN loses to any number.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        (other.lt(self) | self.ne(self)).select(other, self)
    }

    /// The greater value, or `self` in a tie. A NaN loses to any number.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        (other.gt(self) | self.ne(self)).select(other, self)
    }

    /// The nearest value from `low` to `high`. A NaN stays.
    #[inline(always)]
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        let (low, high) = (low.into(), high.into());
        self.lt(low).select(low, self.gt(high).select(high, self))
    }

    /// The magnitude. That of the least signed integer wraps to itself.
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.unary("abs", T::magnitude)
    }
}

macro_rules! maths {
    ($($name:ident)*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        #[inline(always)]
        pub fn $name(self) -> Self {
            self.unary(stringify!($name), T::$name)
        }
    )*};
}

impl<T: Real, M: MemSpace> Val<T, M> {
    maths!(sqrt cbrt floor ceil trunc round exp exp2 exp_m1 ln log2 log10 ln_1p);
    maths!(sin cos tan asin acos atan sinh cosh tanh);

    /// `self * factor + addend`, rounded once. Nothing else is ever fused.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        let (factor, addend) = (factor.into(), addend.into());
        let on_host = || self.value.mul_add(factor.value, addend.value);
        Val::apply("mul_add", || [self.term(), factor.term(), addend.term()], on_host)
    }

    /// `self` to a whole power, by repeated squaring. Each exponent is a kernel of its own.
    #[inline(always)]
    pub fn powi(self, exponent: i32) -> Self {
        let one = Val::from(T::one());
        let (mut power, mut square, mut left) = (one, self, exponent.unsigned_abs());
        while left > 0 {
            if left % 2 == 1 {
                power *= square;
            }
            (square, left) = (square * square, left / 2);
        }
        if exponent < 0 { one / power } else { power }
    }

    /// Whether this is a NaN.
    #[inline(always)]
    pub fn is_nan(self) -> Val<bool, M> {
        self.ne(self)
    }

    /// Whether this is neither infinite nor a NaN.
    #[inline(always)]
    pub fn is_finite(self) -> Val<bool, M> {
        self.abs().lt(T::infinity())
    }
}

impl<T: Arithmetic, M: MemSpace> Neg for Val<T, M> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.unary("neg", T::negated)
    }
}

impl<T: Bits, M: MemSpace> Not for Val<T, M> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self.unary("invert", T::not)
    }
}

macro_rules! operators {
    ($bound:ident $types:tt: $($trait:ident $name:ident $assign:ident $set:ident $on_host:ident;)*) => {$(
        impl<T: $bound, M: MemSpace, Other: Into<Self>> $trait<Other> for Val<T, M> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Other) -> Self {
                self.binary(other.into(), concat!(stringify!($name), "_"), T::$on_host)
            }
        }

        impl<T: $bound, M: MemSpace, Other: Into<Self>> $assign<Other> for Val<T, M> {
            #[inline(always)]
            fn $set(&mut self, other: Other) {
                *self = $trait::$name(*self, other);
            }
        }

        operators!(@plain_on_the_left $trait $name $types);
    )*};
    (@plain_on_the_left $trait:ident $name:ident [$($type:ty)*]) => {$(
        impl<M: MemSpace> $trait<Val<$type, M>> for $type {
            type Output = Val<$type, M>;

            #[inline(always)]
            fn $name(self, other: Val<$type, M>) -> Val<$type, M> {
                $trait::$name(Val::<$type, M>::from(self), other)
            }
        }
    )*};
}
operators! { Arithmetic [i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64]:
    Add add AddAssign add_assign plus;
    Sub sub SubAssign sub_assign minus;
    Mul mul MulAssign mul_assign times;
    Div div DivAssign div_assign over;
    Rem rem RemAssign rem_assign modulo;
}
operators! { Bits [i8 i16 i32 i64 isize u8 u16 u32 u64 usize bool]:
    BitAnd bitand BitAndAssign bitand_assign bitand;
    BitOr bitor BitOrAssign bitor_assign bitor;
    BitXor bitxor BitXorAssign bitxor_assign bitxor;
}
operators! { Integer [i8 i16 i32 i64 isize u8 u16 u32 u64 usize]:
    Shl shl ShlAssign shl_assign shifted_left;
    Shr shr ShrAssign shr_assign shifted_right;
}
