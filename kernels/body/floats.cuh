// The methods of floats, and those that floats share with integers or options. `x.sqrt()` is
// `op::sqrt<R>(site, x)`, where `R` is the type of the result. src/body/methods.rs lists the names.
//
// Each gives the host's bits, except for the maths functions that are not exactly rounded, such as
// `sin`.
#pragma once
#include "body/operators.cuh"

template <class T> constexpr bool IS_INTEGER = !IS_FLOAT<T> && !IS_HALF<T>;

// How many bits a float's fraction has.
template <class T> constexpr u32 FRACTION = SAME<T, f64> ? 52 : SAME<T, f32> ? 23 : SAME<T, f16> ? 10 : 7;
// The exponent field with all bits set, which marks an infinity or a NaN.
template <class T> constexpr u64 TOP_EXPONENT = (1ull << (BITS<T> - 1 - FRACTION<T>)) - 1;
// The positive float with this exponent field and this fraction.
template <class T> INLINE T float_of(u64 exponent, u64 fraction = 0) {
    return from_word<T>((exponent << FRACTION<T>) + fraction);
}

template <class T> INLINE u64 exponent_of(T a) { return same_bits<Unsigned<T>>(a) >> FRACTION<T> & TOP_EXPONENT<T>; }

namespace op {

#define METHOD(name, ...) template <class R, class T> INLINE R name(Site site, __VA_ARGS__)
#define UNARY(name, function) METHOD(name, T a) { return ::function(a); }
UNARY(sqrt, sqrt) UNARY(cbrt, cbrt)
UNARY(floor, floor) UNARY(ceil, ceil) UNARY(trunc, trunc) UNARY(round, round) UNARY(round_ties_even, rint)
UNARY(exp, exp) UNARY(exp2, exp2) UNARY(exp_m1, expm1)
UNARY(ln, log) UNARY(log2, log2) UNARY(log10, log10) UNARY(ln_1p, log1p)
UNARY(sin, sin) UNARY(cos, cos) UNARY(tan, tan) UNARY(asin, asin) UNARY(acos, acos) UNARY(atan, atan)
UNARY(sinh, sinh) UNARY(cosh, cosh) UNARY(tanh, tanh) UNARY(asinh, asinh) UNARY(acosh, acosh) UNARY(atanh, atanh)
#undef UNARY

METHOD(powf, T a, T b) { return ::pow(a, b); }
METHOD(atan2, T a, T b) { return ::atan2(a, b); }
METHOD(hypot, T a, T b) { return ::hypot(a, b); }
METHOD(copysign, T a, T b) { return ::copysign(a, b); }
METHOD(log, T a, T base) { return ::log(a) / ::log(base); }
METHOD(mul_add, T a, T b, T c) { return ::fma(a, b, c); }
METHOD(fract, T a) { return a - ::trunc(a); }
METHOD(recip, T a) { return T(1) / a; }
METHOD(to_degrees, T a) { return a * T(57.295779513082320876798); }
METHOD(to_radians, T a) { return a * (T(3.141592653589793238462) / T(180)); }

METHOD(sin_cos, T a) {
    R both;
    if constexpr (SAME<T, f32>) ::sincosf(a, &both.f_0, &both.f_1);
    else ::sincos(a, &both.f_0, &both.f_1);
    return both;
}

// By repeated squaring, as on the host.
METHOD(powi, T a, i32 exponent) {
    T power = 1;
    for (u32 left = magnitude(exponent); left > 0; left /= 2, a *= a)
        if (left % 2) power *= a;
    return exponent < 0 ? T(1) / power : power;
}

METHOD(is_nan, T a) { return a != a; }
METHOD(is_finite, T a) { return exponent_of(a) != TOP_EXPONENT<T>; }
METHOD(is_infinite, T a) { return !is_finite<bool>(site, a) && a == a; }
METHOD(is_normal, T a) { return is_finite<bool>(site, a) && exponent_of(a) != 0; }
METHOD(is_sign_negative, T a) { return same_bits<Unsigned<T>>(a) >> (BITS<T> - 1); }
METHOD(is_sign_positive, T a) { return !is_sign_negative<bool>(site, a); }
METHOD(to_bits, T a) { return same_bits<R>(a); }
METHOD(from_bits, T a) { return same_bits<R>(a); }

METHOD(cast, T a) { return convert<R>(a); }
METHOD(into, T a) { return convert<R>(a); }
METHOD(to_f32, T a) { return convert<R>(a); }
METHOD(to_f64, T a) { return convert<R>(a); }
METHOD(from_f32, T a) { return convert<R>(a); }

// Both `From`, and the `NumCast` of generic code, which gives an option.
METHOD(from, T a) {
    if constexpr (!IS_OPTION<R>) {
        return convert<R>(a);
    } else {
        using To = decltype(R::value);
        if constexpr (IS_HALF<To>) return some(convert<To>(convert<f32>(a)));
        else if constexpr (IS_FLOAT<To>) return some(convert<To>(a));
        else if constexpr (IS_INTEGER<T>) return {T(To(a)) == a && is_below_zero(To(a)) == is_below_zero(a), To(a)};
        else return {::trunc(f64(a)) >= f64(LEAST<To>) && f64(a) < 2 * f64(GREATEST<To> / 2 + 1), convert<To>(a)};
    }
}

METHOD(abs, T a) {
    if constexpr (IS_FLOAT<T>) return ::fabs(a);
    else return unless_debug_overflow(site, Option<T>{a != LEAST<T>, T(magnitude(a))});
}

METHOD(signum, T a) {
    if constexpr (IS_FLOAT<T>) return a != a ? a : ::copysign(T(1), a);
    else return T(a > 0) - T(a < 0);
}

// A NaN loses to any number.
METHOD(min, T a, T b) {
    if constexpr (IS_FLOAT<T>) return ::fmin(a, b);
    else return b < a || a != a ? b : a;
}

METHOD(max, T a, T b) {
    if constexpr (IS_FLOAT<T>) return ::fmax(a, b);
    else return b > a || a != a ? b : a;
}

METHOD(clamp, T a, T low, T high) {
    require(site, low <= high);
    return a < low ? low : a > high ? high : a;
}

METHOD(rem_euclid, T a, T b) {
    if constexpr (IS_FLOAT<T>) {
        const T rest = ::fmod(a, b);
        return rest < 0 ? rest + ::fabs(b) : rest;
    } else {
        const T rest = T(a % divisor(site, site, a, b));
        return is_below_zero(rest) ? T(Wrapping<T>(rest) + magnitude(b)) : rest;
    }
}

METHOD(div_euclid, T a, T b) {
    if constexpr (IS_FLOAT<T>) {
        const T quotient = ::trunc(a / b);
        return ::fmod(a, b) < 0 ? quotient + (b > 0 ? T(-1) : T(1)) : quotient;
    } else {
        b = divisor(site, site, a, b);
        return is_below_zero(T(a % b)) ? T(a / b + (b > 0 ? -1 : 1)) : T(a / b);
    }
}

METHOD(unwrap, const Option<T>& a) { return require(site, a.is_some) ? a.value : T{}; }
METHOD(unwrap_or, const Option<T>& a, const T& otherwise) { return a.is_some ? a.value : otherwise; }
METHOD(is_some, const Option<T>& a) { return a.is_some; }
METHOD(is_none, const Option<T>& a) { return !a.is_some; }
#undef METHOD

#define CONSTANT(name) template <class R> INLINE R name(Site site)
CONSTANT(zero) { return convert<R>(0); }
CONSTANT(one) { return convert<R>(1); }
CONSTANT(infinity) { return float_of<R>(TOP_EXPONENT<R>); }
CONSTANT(neg_infinity) { return -infinity<R>(site); }
CONSTANT(nan) { return float_of<R>(TOP_EXPONENT<R>, 1ull << (FRACTION<R> - 1)); }
CONSTANT(epsilon) { return float_of<R>(TOP_EXPONENT<R> / 2 - FRACTION<R>); }
CONSTANT(min_positive_value) { return float_of<R>(1); }

CONSTANT(max_value) {
    if constexpr (IS_INTEGER<R>) return GREATEST<R>;
    // Adding ~0 subtracts 1, and the bits just below infinity's are those of the greatest float.
    else return float_of<R>(TOP_EXPONENT<R>, ~0ull);
}

CONSTANT(min_value) {
    if constexpr (IS_INTEGER<R>) return LEAST<R>;
    else return neg(site, max_value<R>(site));
}
#undef CONSTANT

}  // namespace op
