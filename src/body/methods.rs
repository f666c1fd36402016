//! The calls that a GPU can make. A call in portable code compiles only if there is an `impl` of
//! [`Method`] or [`Operator`] for it: here for the standard types, or from `#[portable]`.
//!
//! For `x.powi(3)` on an `f64`, the expansion asks for
//! `f64: Method<{ key("powi") }, (i32, ()), f64>`. The table at the end of this file provides that,
//! and its `describe` gives `op::powi<f64>`, a function in `kernels/body/floats.cuh`.
//!
//! To add a standard method, put its name in that table, write the C++ function of that name, and
//! compare the two in `tests/bodies/numbers.rs`.

use half::{bf16, f16};
use num_complex::Complex;

use super::{
    Portable, Program, Real, Scalar, Value, for_tuples, portable::Discrete, views::AnyView,
};

/// A name as a number, since a trait cannot have a string for a parameter. The hash is FNV-1a.
pub const fn key(name: &str) -> u64 {
    let (mut hash, mut next) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while next < name.len() {
        hash = (hash ^ name.as_bytes()[next] as u64).wrapping_mul(0x100_0000_01b3);
        next += 1;
    }
    hash
}

/// The function or method of `Self` whose name has this key. `Arguments` is a list such as
/// `(A, (B, ()))`, without the receiver. A free function is the method `()` of its own struct.
///
/// # Safety
///
/// The C++ function does what the Rust one does, and nothing else.
#[diagnostic::on_unimplemented(
    message = "a GPU cannot make this call",
    label = "neither `#[portable]` nor a standard operation of `{Self}` that a GPU has",
    note = "mark the function, or the `impl` block of the method, `#[portable]`",
    note = "or call it before the loop and capture the result, or use a plain closure on the host"
)]
pub unsafe trait Method<const KEY: u64, Arguments, Output> {
    /// Whether it takes `&mut self`.
    const MUTATES: bool = false;

    /// The name of the C++ function, which this defines if need be.
    fn describe(program: &mut Program) -> String;
}

/// The operator whose sign has this key. A unary one has `()` on its right.
///
/// # Safety
///
/// The C++ function does what the Rust operator does, and nothing else.
#[diagnostic::on_unimplemented(
    message = "a GPU cannot apply this operator to `{Self}` and `{Right}`",
    note = "mark the operator's `impl` block `#[portable]`, or work on the fields"
)]
pub unsafe trait Operator<const KEY: u64, Right> {
    /// Nothing reads this. It lets `#[portable]` write the same items for both traits.
    const MUTATES: bool = false;

    fn describe(program: &mut Program) -> String;
}

/// A type made only of standard ones. Rust lets no user define an operator between two of these.
pub trait Builtin: Portable {}
/// The integers, including those of 128 bits.
pub trait Whole: Builtin {}
/// The numbers with `min` and `max`.
pub trait Ordered: Builtin {}
/// The numbers with `abs`.
pub trait Signed: Builtin {}
/// `f16` and `bf16`.
pub trait Half: Builtin {}

macro_rules! mark {
    ($($($type:ident)*: $traits:tt;)*) => { $($(mark!(@one $type $traits);)*)* };
    (@one $type:ident [$($trait:ident)*]) => { $(impl $trait for $type {})* };
}
mark! {
    i8 i16 i32 i64 i128 isize: [Builtin Discrete Whole Ordered Signed];
    u8 u16 u32 u64 u128 usize: [Builtin Discrete Whole Ordered];
    f32 f64: [Builtin Ordered Signed];
    f16 bf16: [Builtin Ordered Half];
    bool: [Builtin];
}

impl<T: Real> Builtin for Complex<T> {}
impl<T: Builtin + Value> Builtin for Option<T> {}
impl<T: Builtin, const N: usize> Builtin for [T; N] {}
impl<T: Builtin> Builtin for &T {}

macro_rules! tuples {
    ($($name:ident $field:tt)*) => { impl<$($name: Builtin),*> Builtin for ($($name,)*) {} };
}
tuples!();
for_tuples!(tuples);

/// Each operator's sign, and its function in `operators.cuh`.
const OPERATORS: [(&str, &str); 18] = [
    ("+", "add"),
    ("-", "sub"),
    ("*", "mul"),
    ("/", "div"),
    ("%", "rem"),
    ("&", "bit_and"),
    ("|", "bit_or"),
    ("^", "bit_xor"),
    ("<<", "shl"),
    (">>", "shr"),
    ("neg", "neg"),
    ("!", "invert"),
    ("==", "eq"),
    ("!=", "ne"),
    ("<", "lt"),
    ("<=", "le"),
    (">", "gt"),
    (">=", "ge"),
];

// SAFETY: `operators.cuh` has each operator that the standard types have.
unsafe impl<const KEY: u64, Left: Builtin, Right: Builtin> Operator<KEY, Right> for Left {
    fn describe(_: &mut Program) -> String {
        operator_name(KEY)
    }
}

fn operator_name(wanted: u64) -> String {
    let plain = OPERATORS
        .iter()
        .find(|(sign, _)| key(sign) == wanted)
        .map(|(_, name)| format!("op::{name}"));
    let assigning = || {
        let (_, name) = OPERATORS.iter().find(|(sign, _)| key(&format!("{sign}=")) == wanted)?;
        Some(format!("op::{name}_assign"))
    };
    plain.or_else(assigning).expect("the macros ask for no other operator")
}

/// Each line gives some generics, the type that has the methods, the type that they return, and
/// their names. The compiler has already checked the call against the method's own signature.
macro_rules! methods {
    ($($generics:tt $type:ty => $output:ty: $($name:ident)*;)*) => {
        $($(methods!(@one $generics $type, $output, $name);)*)*
    };
    (@one [$($generics:tt)*] $type:ty, $output:ty, $name:ident) => {
        // SAFETY: the tests compare each of these with the host, on awkward values.
        unsafe impl<Arguments: Builtin, $($generics)*> Method<{ key(stringify!($name)) }, Arguments, $output> for $type {
            fn describe(program: &mut Program) -> String {
                // `new` is a keyword in C++.
                let name = if stringify!($name) == "new" { "new_" } else { stringify!($name) };
                format!("op::{name}<{}>", <$output>::name(program))
            }
        }
    };
}

methods! {
    [T: Real, Out: Portable] T => Out:
        sqrt cbrt floor ceil trunc round round_ties_even fract copysign recip mul_add powi powf
        exp exp2 exp_m1 ln log log2 log10 ln_1p hypot sin cos tan sin_cos asin acos atan atan2
        sinh cosh tanh asinh acosh atanh to_degrees to_radians is_normal
        epsilon infinity neg_infinity nan min_positive_value;
    [T: Whole, Out: Portable] T => Out:
        pow abs_diff unsigned_abs is_negative is_positive div_ceil next_multiple_of is_multiple_of
        wrapping_add wrapping_sub wrapping_mul wrapping_neg wrapping_shl wrapping_shr
        wrapping_add_signed saturating_add saturating_sub saturating_mul
        checked_add checked_sub checked_mul checked_div
        count_ones count_zeros leading_zeros trailing_zeros rotate_left rotate_right swap_bytes
        reverse_bits is_power_of_two next_power_of_two ilog2 isqrt;
    [T: Signed, Out: Portable] T => Out: abs signum;
    [T: Ordered, Out: Portable] T => Out:
        min max clamp div_euclid rem_euclid zero one min_value max_value to_bits from_bits from
        is_nan is_finite is_infinite is_sign_negative is_sign_positive;
    [T: Half, Out: Scalar] T => Out: to_f32 to_f64 from_f32;
    [T: Scalar, Out: Scalar] T => Out: cast into;
    [T: Real] Complex<T> => Complex<T>: new i cis from_polar conj inv scale unscale exp ln sqrt;
    [T: Real] Complex<T> => T: norm norm_sqr l1_norm arg;
    [T: Value, Out: Portable] Option<T> => Out: unwrap unwrap_or is_some is_none;
    [T, const N: usize] [T; N] => usize: len;
    [const R: usize] AnyView<R> => usize: extent len;
    [const R: usize] AnyView<R> => [usize; R]: extents;
}
