// Facts and arithmetic that the crate's headers and kernels share. Nothing here is for users.
#pragma once
#include <stridekit/types.cuh>

namespace stridekit::detail {

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;
template <class T> constexpr bool IS_FLOAT = SAME<T, f32> || SAME<T, f64>;
template <class T> constexpr bool IS_HALF = SAME<T, f16> || SAME<T, bf16>;
template <class T> constexpr bool IS_SIGNED = T(-1) < T(0);
// For integers.
template <class T> constexpr T GREATEST = T(((T(1) << (8 * sizeof(T) - 1 - IS_SIGNED<T>)) - 1) * 2 + 1);
template <class T> constexpr T LEAST = IS_SIGNED<T> ? T(~GREATEST<T>) : T(0);

// What one load or store of so many bytes moves.
template <u32 BYTES> struct WordOf;
template <> struct WordOf<1> { using Type = u8; };
template <> struct WordOf<2> { using Type = u16; };
template <> struct WordOf<4> { using Type = u32; };
template <> struct WordOf<8> { using Type = u64; };
template <> struct WordOf<16> { using Type = uint4; };
template <u32 BYTES> using Word = typename WordOf<BYTES>::Type;

// A float as an integer, by the rules of Rust's `as`. A limit that the float cannot hold rounds up
// to a power of two, and all below that fits. Only infinity is past the limit of 2^128 for an f32.
template <class To, class From> STRIDEKIT_INLINE To saturate(From x) {
#ifdef __CUDA_ARCH__
    // The instruction saturates by itself.
    if constexpr (SAME<To, i32> || SAME<To, u32>) {
        To whole;
        if constexpr (SAME<From, f32>) whole = IS_SIGNED<To> ? To(__float2int_rz(x)) : To(__float2uint_rz(x));
        else whole = IS_SIGNED<To> ? To(__double2int_rz(x)) : To(__double2uint_rz(x));
        return x != x ? To(0) : whole;
    }
#endif
    bool is_past;
    if constexpr (sizeof(From) == 4 && sizeof(To) == 16 && !IS_SIGNED<To>) is_past = x > 0x1.fffffep127f;
    else is_past = x >= From(GREATEST<To>);
    return x != x ? To(0) : is_past ? GREATEST<To> : x <= From(LEAST<To>) ? LEAST<To> : To(x);
}

template <class To, class From> STRIDEKIT_INLINE To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

// Rust's `as`, with the half types as floats. A bool tells whether the value is not zero.
template <class To, class From> STRIDEKIT_INLINE To convert(From x);

// Rounds to the neighbour whose last bit is set, so that a second rounding, to a narrower type,
// gives what a single one would.
template <class From> STRIDEKIT_INLINE f32 round_to_odd(From x) {
    const f32 nearest = f32(x);
    const From back = convert<From>(nearest);
    const u32 bits = same_bits<u32>(nearest);
    if (back == x || x != x || bits % 2) return nearest;
    return same_bits<f32>((back < x) == (x > 0) ? bits + 1 : bits - 1);
}

template <class To, class From> STRIDEKIT_INLINE To convert(From x) {
    if constexpr (SAME<To, From>) {
        return x;
    } else if constexpr (IS_HALF<From>) {
        return convert<To>(f32(x));
    } else if constexpr (SAME<To, f16>) {
        return f16(round_to_odd(x));
    } else if constexpr (SAME<To, bf16>) {
        const u32 bits = same_bits<u32>(round_to_odd(x));
        return same_bits<bf16>(u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16));
    } else if constexpr (IS_FLOAT<From> && !IS_FLOAT<To> && !SAME<To, bool>) {
        return saturate<To>(x);
    } else if constexpr (SAME<To, f32> && sizeof(From) == 8 && !IS_FLOAT<From>) {
        // Converting from 64 bits is slow, and the compiler does it at run time even for a constant,
        // such as the counter of an unrolled loop. From 32 bits it is quick, and a constant is
        // converted while compiling. So a value that fits 31 bits goes that way, with the same result.
        return u64(x) >> 31 == 0 ? f32(i32(x)) : f32(x);
    } else {
        return To(x);
    }
}

// Divides numbers below 2^31 by a multiplication. src/copy/device/params.rs works out `magic`.
struct Divisor {
    u32 value;
    u32 magic;

    __device__ u32 quotient(u32 n) const { return (__umulhi(n, magic) + n) >> (32 - __clz(value - 1)); }

    // Divides `n` in place and returns the remainder.
    __device__ u32 split(u32& n) const {
        u32 whole = n;
        n = quotient(n);
        return whole - n * value;
    }
};

}  // namespace stridekit::detail
