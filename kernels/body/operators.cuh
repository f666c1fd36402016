// Rust's operators on the standard types. Each gives the host's bits, and fails where the host
// panics.
//
// C++'s own operators would not do: it computes `u8 + u8` as an `int`, and leaves signed overflow
// and long shifts undefined. So `a + b` is `op::add(site, a, b)`. For the `u8`s 200 and 100 that
// gives 44, and in a debug build it also notes a failure at `site`. src/body/methods.rs has the
// names.
#pragma once
#include "body/fault.cuh"

template <int BYTES> struct UnsignedOf : WordOf<BYTES> {};
template <> struct UnsignedOf<16> { using Type = u128; };
template <class T> using Unsigned = typename UnsignedOf<sizeof(T)>::Type;
// A type whose arithmetic wraps. Signed overflow is undefined, and C++ makes narrow types signed.
template <class T> using Wrapping = typename UnsignedOf<(sizeof(T) < 4 ? 4 : sizeof(T))>::Type;
template <class T> constexpr u32 BITS = 8 * sizeof(T);

template <class T> INLINE bool is_below_zero(T a) {
    if constexpr (IS_SIGNED<T>) return a < 0;
    else return false;
}

// The `exact_` functions always give the wrapped result in `value`, and in `is_some` whether that
// is the true one. A signed sum has overflowed if its sign differs from that of both operands.
template <class T> INLINE Option<T> exact_sum(T a, T b) {
    const T sum = T(Wrapping<T>(a) + Wrapping<T>(b));
    return {IS_SIGNED<T> ? !is_below_zero(T((a ^ sum) & (b ^ sum))) : sum >= a, sum};
}

template <class T> INLINE Option<T> exact_difference(T a, T b) {
    const T rest = T(Wrapping<T>(a) - Wrapping<T>(b));
    return {IS_SIGNED<T> ? !is_below_zero(T((a ^ b) & (a ^ rest))) : a >= b, rest};
}

// The absolute value, as an unsigned number so that the least integer has one too.
template <class T> INLINE Unsigned<T> magnitude(T a) {
    // This avoids `a < 0 ? -a : a`, from which the compiler would conclude that the result's top
    // bit is never set. For the least integer, it is.
    const Wrapping<T> sign = IS_SIGNED<T> ? Wrapping<T>(T(a >> (BITS<T> - 1))) : 0;
    return Unsigned<T>((Wrapping<T>(a) ^ sign) - sign);
}

template <class T> INLINE Option<T> exact_product(T a, T b) {
    const T product = T(Wrapping<T>(a) * Wrapping<T>(b));
    const Unsigned<T> x = magnitude(a), y = magnitude(b);
    const Unsigned<T> most = Unsigned<T>(GREATEST<T>) + (is_below_zero(a) != is_below_zero(b));
    if constexpr (sizeof(T) == 16) return {x == 0 || y <= most / x, product};
    else return {typename UnsignedOf<2 * sizeof(T)>::Type(x) * Wrapping<T>(y) <= most, product};
}

// The wrapped result. In a debug build, an overflow is a failure too.
template <class T> INLINE T unless_debug_overflow(Site site, Option<T> result) {
    if (site.is_debug) require(site, result.is_some);
    return result.value;
}

template <class T> INLINE bool division_overflows(T a, T b) { return IS_SIGNED<T> && a == LEAST<T> && b == T(-1); }

// Returns `b`, or notes a failure and returns 1 if `a / b` would panic. An operator has a site for
// each of the two causes, and a method passes its one site twice.
template <class T> INLINE T divisor(Site zero, Site overflow, T a, T b) {
    return require(zero, b != 0) & require(overflow, !division_overflows(a, b)) ? b : T(1);
}

// A count that is too large fails in a debug build, and otherwise wraps, as in Rust.
template <class T, class Count> INLINE u32 shift_count(Site site, Count count) {
    if (site.is_debug) require(site, Unsigned<Count>(count) < BITS<T>);
    return u32(count) % BITS<T>;
}

// As `partial_cmp`. Tuples, arrays and options go by their first parts that differ.
enum Ordering { LESS, EQUAL, GREATER, UNORDERED };
template <class T> INLINE Ordering compare(const T& a, const T& b) {
    if constexpr (HAS_PARTS<T>) {
        Ordering first = EQUAL;
        for_parts<T>([&](const auto& a, const auto& b) { first = first == EQUAL ? compare(a, b) : first; }, a, b);
        return first;
    } else if constexpr (IS_OPTION<T>) {
        return a.is_some && b.is_some ? compare(a.value, b.value) : compare(a.is_some, b.is_some);
    } else if constexpr (IS_COMPLEX<T>) {
        return a.f_re == b.f_re && a.f_im == b.f_im ? EQUAL : UNORDERED;
    } else {
        return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
    }
}

namespace op {

// The half types compute in f32, as the `half` crate does. complex.cuh adds its own overloads.
#define ARITHMETIC(name, on_floats, on_integers)                                       \
    template <class T> INLINE T name(Site site, T a, T b) {                            \
        if constexpr (IS_HALF<T>) return convert<T>(name(site, f32(a), f32(b)));       \
        else if constexpr (IS_FLOAT<T>) return on_floats;                              \
        else return on_integers;                                                       \
    }
ARITHMETIC(add, a + b, unless_debug_overflow(site, exact_sum(a, b)))
ARITHMETIC(sub, a - b, unless_debug_overflow(site, exact_difference(a, b)))
ARITHMETIC(mul, a * b, unless_debug_overflow(site, exact_product(a, b)))
ARITHMETIC(div, a / b, T(a / divisor(site, site.next(), a, b)))
ARITHMETIC(rem, ::fmod(a, b), T(a % divisor(site, site.next(), a, b)))
#undef ARITHMETIC

template <class T> INLINE T neg(Site site, T a) {
    if constexpr (IS_HALF<T>) return same_bits<T>(u16(a.bits ^ 0x8000));
    else if constexpr (IS_FLOAT<T>) return -a;
    else if constexpr (IS_COMPLEX<T>) return {-a.f_re, -a.f_im};
    else return sub(site, T(0), a);
}

template <class T> INLINE T invert(Site, T a) {
    if constexpr (SAME<T, bool>) return !a;
    else return T(~a);
}

template <class T> INLINE T bit_and(Site, T a, T b) { return T(a & b); }
template <class T> INLINE T bit_or(Site, T a, T b) { return T(a | b); }
template <class T> INLINE T bit_xor(Site, T a, T b) { return T(a ^ b); }
template <class T, class N> INLINE T shl(Site site, T a, N n) { return T(Wrapping<T>(a) << shift_count<T>(site, n)); }
template <class T, class N> INLINE T shr(Site site, T a, N n) { return T(a >> shift_count<T>(site, n)); }

#define COMPARISON(name, sign, holds)                                                  \
    template <class T> INLINE bool name(Site, const T& a, const T& b) {                \
        if constexpr (HAS_PARTS<T> || IS_OPTION<T> || IS_COMPLEX<T>) {                 \
            const Ordering order = compare(a, b);                                      \
            return holds;                                                              \
        } else {                                                                       \
            return a sign b;                                                           \
        }                                                                              \
    }
COMPARISON(eq, ==, order == EQUAL)
COMPARISON(ne, !=, order != EQUAL)
COMPARISON(lt, <, order == LESS)
COMPARISON(le, <=, order == LESS || order == EQUAL)
COMPARISON(gt, >, order == GREATER)
COMPARISON(ge, >=, order == GREATER || order == EQUAL)
#undef COMPARISON

}  // namespace op

// The operations of `Accumulator` in src/body/totals.rs.
template <class Total, class T> INLINE void widen(Total& total, const T& item) {
    if constexpr (HAS_PARTS<T>) for_parts<T>([](auto& to, const auto& from) { widen(to, from); }, total, item);
    else total = convert<Total>(item);
}

template <class Total, class T> INLINE Total widened(const T& item) {
    Total total;
    widen(total, item);
    return total;
}

template <class T> INLINE T plus(T a, const T& b) {
    if constexpr (HAS_PARTS<T>) for_parts<T>([](auto& a, const auto& b) { a = plus(a, b); }, a, b);
    else if constexpr (IS_COMPLEX<T>) a = {a.f_re + b.f_re, a.f_im + b.f_im};
    else a += b;
    return a;
}

template <class T, class Total> INLINE bool narrow(T& item, const Total& total) {
    bool fits = true;
    if constexpr (HAS_PARTS<T>) {
        for_parts<T>([&](auto& to, const auto& from) { fits &= narrow(to, from); }, item, total);
    } else {
        item = convert<T>(total);
        if constexpr (!IS_FLOAT<Total> && !IS_COMPLEX<Total>) fits = Total(item) == total;
    }
    return fits;
}

template <class T, class Total> INLINE Option<T> narrowed(const Total& total) {
    Option<T> item;
    item.is_some = narrow(item.value, total);
    return item;
}
