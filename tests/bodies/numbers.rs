//! Each operator, method and cast, on awkward values.
#![allow(
    clippy::eq_op,
    clippy::unnecessary_cast,
    clippy::useless_conversion,
    reason = "one text serves all types"
)]

use stridekit::{
    algorithm::{Integer, Real, Scalar},
    half::{bf16, f16},
    num_complex::Complex,
};

use super::*;

on_host_emulator_and_gpu!(
    integer_operators,
    integer_methods,
    floats_are_exact,
    halves_round_once,
    complex_numbers,
    maths_is_within_tolerance,
    generic_numbers,
    literals_take_their_types,
);

/// Each pair of values, after each of so many numbers of an operation.
fn cases<T: Copy>(operations: u8, values: &[T], number: fn(u8) -> T) -> Vec<[T; 3]> {
    let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    pairs.flat_map(|(a, b)| (0..operations).map(move |which| [number(which), a, b])).collect()
}

macro_rules! awkward {
    ($T:ident) => {{
        let small = [
            0,
            1,
            2,
            7,
            8,
            33,
            64,
            100,
            -1,
            -2,
            -100,
            0x0123_4567_89ab_cdef_0f1e_2d3c_4b5a_6978_i128,
        ];
        [&small.map(|x| x as $T)[..], &[$T::MIN, $T::MIN + 1, $T::MAX, $T::MAX / 2 + 1]].concat()
    }};
}

fn integer_operators<M: MemSpace>(space: &M) {
    macro_rules! check {
        ($($T:ident)*) => {$(
            same_as_rust!(space, cases(29, &awkward!($T), |which| which as $T), |[which, a, b]: [$T; 3]| {
                let mut c = a;
                match which {
                    0 => a + b,
                    1 => a - b,
                    2 => a * b,
                    3 => a / b,
                    4 => a % b,
                    5 => a << b,
                    6 => a >> b,
                    7 => a & b,
                    8 => a | b,
                    9 => a ^ !b,
                    10 => (a < b) as $T + 2 * (a <= b) as $T + 4 * (a == b) as $T,
                    11 => (a > b) as $T + 2 * (a >= b) as $T + 4 * (a != b) as $T,
                    12 => a as i8 as $T,
                    13 => a as u16 as $T,
                    14 => a as i64 as u128 as $T,
                    15 => a as f32 as $T,
                    16 => a as f64 as $T,
                    17 => a << (b as u8 % 8),
                    18 => { c += b; c }
                    19 => { c -= b; c }
                    20 => { c *= b; c }
                    21 => { c /= b; c }
                    22 => { c %= b; c }
                    23 => { c <<= b; c }
                    24 => { c >>= 3; c }
                    25 => { c &= b; c }
                    26 => { c |= b; c }
                    27 => { c ^= b; c }
                    _ => ((a, [b, 1]) < (b, [a, 2])) as $T,
                }
            });
        )*};
    }
    check!(i8 u8 i16 u16 i32 u32 i64 usize i128 u128);
}

fn integer_methods<M: MemSpace>(space: &M) {
    macro_rules! check {
        ($($T:ident)* => |$a:ident, $b:ident| $own:expr) => {$(
            same_as_rust!(space, cases(34, &awkward!($T), |which| which as $T), |[which, $a, $b]: [$T; 3]| {
                let (a, b) = ($a, $b);
                match which {
                    0 => a.wrapping_add(b),
                    1 => a.wrapping_sub(b),
                    2 => a.wrapping_mul(b),
                    3 => a.wrapping_neg(),
                    4 => a.wrapping_shl(b as u32) ^ a.wrapping_shr(b as u32),
                    5 => a.saturating_add(b),
                    6 => a.saturating_sub(b),
                    7 => a.saturating_mul(b),
                    8 => a.checked_add(b).unwrap_or(5),
                    9 => a.checked_sub(b).unwrap_or(5),
                    10 => a.checked_mul(b).unwrap_or(5),
                    11 => a.checked_div(b).unwrap(),
                    12 => a.min(b) ^ a.max(3),
                    13 => a.clamp(b, 50),
                    14 => a.abs_diff(b) as $T,
                    15 => a.div_euclid(b),
                    16 => a.rem_euclid(b),
                    17 => a.pow(b as u32 % 130),
                    18 => (a.count_ones() + 2 * a.count_zeros()) as $T,
                    19 => a.leading_zeros() as $T,
                    20 => a.trailing_zeros() as $T,
                    21 => a.rotate_left(b as u32),
                    22 => a.rotate_right(b as u32),
                    23 => a.swap_bytes(),
                    24 => a.reverse_bits(),
                    25 => a.ilog2() as $T,
                    26 => a.isqrt(),
                    27 => $T::from(a > b) + <$T>::min(a, 9),
                    _ => $own[which as usize - 28],
                }
            });
        )*};
    }
    check!(i8 i32 i64 i128 => |a, b| [
        if b == 1 { -a } else { 0 },
        if b == 2 { a.abs() } else { 0 },
        a.signum(),
        a.unsigned_abs() as _,
        a.is_negative() as _,
        a.is_positive() as _,
    ]);
    check!(u8 u16 u32 u64 u128 => |a, b| [
        if b == 1 { a.next_power_of_two() } else { 0 },
        if b == 7 { a.next_multiple_of(b) } else { 0 },
        a.div_ceil(b),
        a.wrapping_add_signed(b as _),
        a.is_power_of_two() as _,
        a.is_multiple_of(b) as _,
    ]);
}

/// A NaN's sign and payload may differ between processors.
#[portable]
fn tidy<T: Real>(x: T) -> T {
    if x.is_nan() { T::from(-77).unwrap() } else { x }
}

macro_rules! awkward_floats {
    ($T:ident) => {{
        let sizes = [0.0, 0.1, 0.5, 1.0, 2.5, 3.5, 255.5, 3e9, 2147483648.0, 1e19, 2e19, 1e-40];
        let edges = [$T::MAX, $T::MIN_POSITIVE / 8.0, $T::INFINITY, $T::NAN];
        sizes.iter().chain(&edges).flat_map(|&x| [x, -x]).collect::<Vec<$T>>()
    }};
}

fn floats_are_exact<M: MemSpace>(space: &M) {
    macro_rules! check {
        ($($T:ident)*) => {$(
            same_as_rust!(space, cases(40, &awkward_floats!($T), $T::from), |[which, a, b]: [$T; 3]| {
                tidy(match which as u8 {
                    0 => a + b,
                    1 => a - b,
                    2 => a * b,
                    3 => a / b,
                    4 => a % b,
                    5 => -a,
                    6 => a.abs(),
                    7 => a * b + a,
                    8 => a.mul_add(b, a),
                    9 => a.sqrt(),
                    10 => a.floor(),
                    11 => a.ceil(),
                    12 => a.trunc(),
                    13 => a.round(),
                    14 => a.round_ties_even(),
                    15 => a.fract(),
                    16 => a.clamp(b, 2.0),
                    // Rust leaves open which of two zeros is the less.
                    17 => a.min(b) + 0.0,
                    18 => $T::max(a, b) + 0.0,
                    19 => a.powi(b as i32 % 9),
                    20 => a.powi(3),
                    21 => a.recip(),
                    22 => a.signum(),
                    23 => a.copysign(b),
                    24 => a.to_degrees(),
                    25 => a.to_radians(),
                    26 => a.rem_euclid(b),
                    27 => a.div_euclid(b),
                    28 => ((a < b) as u8 + 2 * (a >= b) as u8 + 4 * (a != b) as u8 + 8 * ([a, 1.0] <= [b, 1.0]) as u8).into(),
                    29 => (a.is_finite() as u8 + 2 * a.is_infinite() as u8 + 4 * a.is_normal() as u8).into(),
                    30 => (a.is_sign_negative() as u8 + 2 * a.is_sign_positive() as u8).into(),
                    31 => $T::from_bits(a.to_bits() / 2),
                    32 => a as f32 as $T,
                    33 => a as u8 as $T,
                    34 => a as i16 as $T,
                    35 => a as i32 as $T,
                    36 => a as u32 as $T,
                    37 => a as i64 as $T,
                    38 => a as usize as $T,
                    _ => a as i128 as $T,
                })
            });
        )*};
    }
    check!(f32 f64);
}

fn halves_round_once<M: MemSpace>(space: &M) {
    macro_rules! check {
        ($($T:ident)*) => {$(
            let values = [0.0, -0.0, 1e-7, 0.3, -2.5, 300.7, 65504.0, f32::INFINITY, f32::NAN].map($T::from_f32);
            same_as_rust!(space, cases(12, &values, $T::from), |[which, a, b]: [$T; 3]| {
                let result = match which.to_f32() as u8 {
                    0 => a + b,
                    1 => a - b,
                    2 => a * b,
                    3 => a / b,
                    4 => -a,
                    5 => if a < b { a } else { $T::ONE },
                    6 => a.max(b) + $T::ZERO,
                    7 => $T::from_f32(a.to_f32() * 1.1),
                    8 => (a.to_f64() * 1.1).cast(),
                    9 => a.cast::<u8>().cast(),
                    10 => a.is_finite().cast(),
                    _ => $T::from_bits(a.to_bits() / 2),
                };
                if result.is_nan() { $T::PI } else { result }
            });

            // Just past a tie, which a first rounding to `f32` would make an exact one.
            let past_a_tie = 1.0 + $T::EPSILON.to_f64() / 2.0 + 1e-12;
            let mut out = flat(&[$T::ZERO; 5000], space);
            transform(&mut out, &flat(&[past_a_tie; 5000], space), body!(|x| x.cast::<$T>())).unwrap();
            assert!(elements(&out) == [$T::ONE + $T::EPSILON; 5000]);
        )*};
    }
    check!(f16 bf16);
}

fn complex_numbers<M: MemSpace>(space: &M) {
    let parts = [0.0, -0.0, 0.3, -7.0, 1e200, f64::INFINITY, f64::NAN];
    let values: Vec<_> =
        parts.iter().flat_map(|&re| parts.map(|im| Complex::new(re, im))).collect();
    same_as_rust!(
        space,
        cases(16, &values, |which| f64::from(which).into()),
        |[which, a, b]: [Complex<f64>; 3]| {
            let mut c = a;
            let Complex { re, im } = match which.re as u8 {
                0 => a + b,
                1 => a - b,
                2 => a * b,
                3 => a / b,
                4 => a % b,
                5 => (a + b.re) * b.im,
                6 => (a - b.re) / b.im,
                7 => b.re + b.im * a,
                8 => b.re - a,
                9 => b.re / a,
                10 => -a.conj(),
                11 => a.inv(),
                12 => a.scale(b.re).unscale(b.im) * Complex::i(),
                13 => Complex::new(a.norm_sqr(), a.l1_norm()),
                14 => {
                    c *= b;
                    c.im += 1.0;
                    c
                }
                _ => Complex { re: (a == b) as u8 as f64, ..b },
            };
            [tidy(re), tidy(im)]
        }
    );

    let plain = |a: Complex<f64>| {
        [a.exp(), a.ln(), a.sqrt(), Complex::from_polar(a.norm(), a.arg()), Complex::cis(a.re)]
    };
    let mut out = Flat::zeros_in([values.len()], space).unwrap();
    let body = body!(|a: Complex<f64>| [
        a.exp(),
        a.ln(),
        a.sqrt(),
        Complex::from_polar(a.norm(), a.arg()),
        Complex::cis(a.re)
    ]);
    transform(&mut out, &flat(&values, space), body).unwrap();
    for (a, found) in values.iter().zip(elements(&out)) {
        for (found, expected) in found.into_iter().zip(plain(*a)) {
            let is_close =
                |x: f64, y: f64| tidy(x) == tidy(y) || (x - y).abs() <= 1e-14 * expected.norm();
            assert!(
                is_close(found.re, expected.re) && is_close(found.im, expected.im),
                "{a}: {found}, {expected}"
            );
        }
    }
}

#[portable]
fn inexact<T: Real>(a: T, b: T) -> [T; 26] {
    let (sine, cosine) = a.sin_cos();
    [
        a.cbrt(),
        a.exp(),
        a.exp2(),
        a.exp_m1(),
        a.ln(),
        a.log2(),
        a.log10(),
        a.ln_1p(),
        a.sin(),
        a.cos(),
        a.tan(),
        a.asin(),
        a.acos(),
        a.atan(),
        a.sinh(),
        a.cosh(),
        a.tanh(),
        a.asinh(),
        (a + a).acosh(),
        (a / (T::one() + b * b)).atanh(),
        a.powf(b),
        a.atan2(b),
        a.hypot(b),
        a.log(b),
        sine,
        cosine,
    ]
}

fn maths_is_within_tolerance<M: MemSpace>(space: &M) {
    fn check<T: Real, M: MemSpace>(space: &M) {
        use rand::RngExt;
        let rng = &mut support::seeded(4);
        let mut random = |scale: f64| T::from(rng.random_range(-scale..scale)).unwrap();
        let pairs: Vec<[T; 2]> =
            (0..4000).map(|i| [random([1.0, 10.0][i % 2]), random(10.0)]).collect();
        let (a, b): (Vec<T>, Vec<T>) = pairs.iter().map(|pair| (pair[0], pair[1])).unzip();
        let (a, b) = (flat(&a, space), flat(&b, space));
        let mut out = View::<T, 2, LayoutRight, M>::zeros_in([pairs.len(), 26], space).unwrap();
        let body = body!(|[i]| for (k, value) in inexact(a[[i]], b[[i]]).into_iter().enumerate() {
            out[[i, k]] = value;
        });
        parallel_for([0..pairs.len()], body).unwrap();
        for (&[a, b], found) in pairs.iter().zip(elements(&out).chunks(26)) {
            for (which, (&found, expected)) in found.iter().zip(inexact(a, b)).enumerate() {
                // The host's own `acosh` and `atanh` lose digits near 1 and -1.
                let units = if matches!(which, 18 | 19) { 2000 } else { 6 };
                let is_close = (found - expected).abs()
                    <= T::from(units).unwrap() * T::epsilon() * expected.abs();
                assert!(is_close || (found.is_nan() && expected.is_nan()), "{which}: {a:?}, {b:?}");
            }
        }
    }
    check::<f32, M>(space);
    check::<f64, M>(space);
}

fn generic_numbers<M: MemSpace>(space: &M) {
    fn floats<T: Real, M: MemSpace>(space: &M, scale: T) {
        same_as_rust!(space, (0..9).map(|i| T::from(i).unwrap()), |x: T| {
            let mut y = scale * x + T::from(0.1).unwrap();
            y -= T::epsilon() + T::min_positive_value() + T::zero();
            y.max(T::min_value()).min(T::infinity()).max(T::neg_infinity()).min(T::max_value())
                * x.cast::<f32>().cast()
        });
    }
    fn integers<T: Integer, M: MemSpace>(space: &M) {
        let inputs = [-1e10, -129.0, -128.5, -0.5, 0.0, 127.9, 128.0, 255.5, 256.0, f64::NAN];
        same_as_rust!(space, inputs, |x: f64| {
            let whole = T::from(x as i64).unwrap_or(T::one());
            T::from(x).unwrap_or(T::max_value()).wrapping_add(&whole) ^ T::min_value()
        });
    }
    floats(space, 0.3f32);
    floats(space, 0.3f64);
    integers::<i8, M>(space);
    integers::<u8, M>(space);
}

#[allow(clippy::excessive_precision, reason = "the last digit decides how it rounds")]
fn literals_take_their_types<M: MemSpace>(space: &M) {
    same_as_rust!(space, [1f32, 3.0], |x: f32| {
        let (tenth, late) = (0.1, 3_000_000_000);
        let wide: u64 = late;
        let sum = (x * tenth) as f64 + 0.1 + (1.0 / 3.0) + 1.000_000_059_604_644_8 as f32 as f64;
        [
            sum,
            (wide + 0xFF_FFFF_FFFF as u64) as f64,
            (-128i8 as u8 + b'a') as f64,
            (7 / 2) as f64,
            !0u16 as f64,
        ]
    });
}
