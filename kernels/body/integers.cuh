// The methods that only integers have. `n.pow(3)` is `op::pow<R>(site, n, 3)`, where `R` is the
// type of the result. src/body/methods.rs lists the names, and floats.cuh has those that floats
// have too.
#pragma once
#include "body/operators.cuh"

// The upper and lower halves of `a`, zero-extended to 128 bits. So one formula counts the bits of a
// type of any width.
template <class T> INLINE u64 upper(T a) { return u64(u128(Unsigned<T>(a)) >> 64); }
template <class T> INLINE u64 lower(T a) { return u64(Unsigned<T>(a)); }

namespace op {

#define METHOD(name, ...) template <class R, class T> INLINE R name(Site site, __VA_ARGS__)
METHOD(wrapping_add, T a, T b) { return exact_sum(a, b).value; }
METHOD(wrapping_sub, T a, T b) { return exact_difference(a, b).value; }
METHOD(wrapping_mul, T a, T b) { return exact_product(a, b).value; }
METHOD(wrapping_neg, T a) { return exact_difference(T(0), a).value; }
METHOD(wrapping_shl, T a, u32 n) { return T(Wrapping<T>(a) << n % BITS<T>); }
METHOD(wrapping_shr, T a, u32 n) { return T(a >> n % BITS<T>); }
METHOD(wrapping_add_signed, R a, T b) { return exact_sum(a, R(b)).value; }

METHOD(checked_add, T a, T b) { return exact_sum(a, b); }
METHOD(checked_sub, T a, T b) { return exact_difference(a, b); }
METHOD(checked_mul, T a, T b) { return exact_product(a, b); }
METHOD(checked_div, T a, T b) { return b == 0 || division_overflows(a, b) ? R{} : some(T(a / b)); }

template <class T> INLINE T saturated(Option<T> result, bool is_too_low) {
    return result.is_some ? result.value : is_too_low ? LEAST<T> : GREATEST<T>;
}
METHOD(saturating_add, T a, T b) { return saturated(exact_sum(a, b), is_below_zero(b)); }
METHOD(saturating_sub, T a, T b) { return saturated(exact_difference(a, b), !is_below_zero(b)); }
METHOD(saturating_mul, T a, T b) { return saturated(exact_product(a, b), is_below_zero(a) != is_below_zero(b)); }

METHOD(unsigned_abs, T a) { return magnitude(a); }
METHOD(abs_diff, T a, T b) { return R((a < b ? exact_difference(b, a) : exact_difference(a, b)).value); }
METHOD(is_negative, T a) { return a < 0; }
METHOD(is_positive, T a) { return a > 0; }
METHOD(is_multiple_of, T a, T b) { return b == 0 ? a == 0 : a % b == 0; }

METHOD(div_ceil, T a, T b) {
    b = divisor(site, site, a, b);
    return T(a / b + (a % b > 0));
}

METHOD(next_multiple_of, T a, T b) {
    const T rest = T(a % divisor(site, site, a, b));
    return rest == 0 ? a : add(site, a, T(b - rest));
}

// By repeated squaring. The last square is left out, since it could overflow where the power does
// not.
METHOD(pow, T a, u32 exponent) {
    T power = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2) power = mul(site, power, a);
        if (exponent > 1) a = mul(site, a, a);
    }
    return power;
}

METHOD(count_ones, T a) { return __popcll(upper(a)) + __popcll(lower(a)); }
METHOD(count_zeros, T a) { return BITS<T> - count_ones<u32>(site, a); }
METHOD(leading_zeros, T a) { return (upper(a) ? __clzll(upper(a)) : 64 + __clzll(lower(a))) - (128 - BITS<T>); }
METHOD(trailing_zeros, T a) { return count_ones<u32>(site, T(~a & wrapping_sub<T>(site, a, T(1)))); }
METHOD(reverse_bits, T a) { return T((u128(__brevll(lower(a))) << 64 | __brevll(upper(a))) >> (128 - BITS<T>)); }
METHOD(is_power_of_two, T a) { return count_ones<u32>(site, a) == 1; }

METHOD(rotate_left, T a, u32 n) {
    const Wrapping<T> bits = Unsigned<T>(a);
    return T(bits << n % BITS<T> | bits >> -n % BITS<T>);
}
METHOD(rotate_right, T a, u32 n) { return rotate_left<T>(site, a, -n); }

METHOD(swap_bytes, T a) {
    Wrapping<T> swapped = 0;
#pragma unroll
    for (u32 shift = 0; shift < BITS<T>; shift += 8) swapped = swapped << 8 | u8(a >> shift);
    return T(swapped);
}

METHOD(next_power_of_two, T a) {
    return a <= 1 ? T(1) : add(site, T(GREATEST<T> >> leading_zeros<u32>(site, T(a - 1))), T(1));
}

METHOD(ilog2, T a) { return require(site, a > 0) ? BITS<T> - 1 - leading_zeros<u32>(site, a) : 0; }

// Tries each bit of the root, from the highest.
METHOD(isqrt, T a) {
    require(site, !is_below_zero(a));
    Wrapping<T> root = 0;
    for (Wrapping<T> bit = Wrapping<T>(1) << (BITS<T> / 2 - 1); bit > 0; bit /= 2)
        if ((root | bit) * (root | bit) <= Unsigned<T>(a)) root |= bit;
    return T(root);
}
#undef METHOD

}  // namespace op
