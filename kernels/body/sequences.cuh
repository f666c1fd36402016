// What a `for` loop goes over. Each sequence has a `count`, and gives its items by `at`.
#pragma once
#include "body/operators.cuh"

template <class T, class Count> struct Range {
    T first;
    Count count;

    INLINE T at(Count n) const { return T(Wrapping<T>(first) + Wrapping<T>(n)); }
};

template <bool IS_CLOSED, class T> INLINE auto range(T first, T end) {
    using Count = typename UnsignedOf<(sizeof(T) + IS_CLOSED > 8 ? 16 : sizeof(T) + IS_CLOSED > 4 ? 8 : 4)>::Type;
    const Count between = Unsigned<T>(Wrapping<T>(end) - Wrapping<T>(first));
    // Only all 2^128 integers are too many to count, and no loop gets to the last of those.
    return Range<T, Count>{first, first > end ? 0 : between + (IS_CLOSED && between != ~Count(0))};
}

// The loop goes over a copy, since its code may change the array.
template <class T, int N> struct Elements {
    Array<T, N> array;
    u64 count = N;

    INLINE T at(u64 n) const { return array.at[n]; }
};

template <class T, int N> INLINE Elements<T, N> each(const Array<T, N>& array) { return {array}; }

template <class Inner> struct Reversed {
    Inner inner;
    decltype(Inner::count) count;

    INLINE auto at(decltype(count) n) const { return inner.at(count - 1 - n); }
};

template <class Inner> INLINE Reversed<Inner> rev(const Inner& inner) { return {inner, inner.count}; }

template <class Inner> struct Stepped {
    Inner inner;
    u64 step;
    decltype(Inner::count) count;

    INLINE auto at(decltype(count) n) const { return inner.at(n * step); }
};

template <class Inner> INLINE Stepped<Inner> step_by(Site site, const Inner& inner, u64 step) {
    using Count = decltype(Inner::count);
    return {inner, step, require(site, step > 0) && inner.count > 0 ? Count((inner.count - 1) / step + 1) : 0};
}

template <class A, class B> struct Zipped {
    A a;
    B b;
    decltype(A::count + B::count) count;

    INLINE auto at(decltype(count) n) const { return tuple(a.at(n), b.at(n)); }
};

template <class A, class B> INLINE Zipped<A, B> zip(const A& a, const B& b) {
    return {a, b, a.count < b.count ? a.count : b.count};
}

template <class Inner> INLINE auto enumerate(const Inner& inner) { return zip(range<false>(0ull, ~0ull), inner); }

constexpr bool FOR_UNROLLED_IS_ROLLED = false, FOR_ROLLED_IS_ROLLED = true;

// The heads of the two loops that go through a sequence by counting `step` up. Only quick code has the
// first, which runs in batches so that the loads of several iterations can be in flight at once.
#define FOR_UNROLLED_IN_BATCHES(sequence, step) if (false)
#define FOR_UNROLLED(sequence, step) _Pragma("unroll") for (; step < sequence.count; step++)

#define FOR_ROLLED_IN_BATCHES(sequence, step)                             \
    _Pragma("unroll 1") while (thread.goes_on() && sequence.count - step >= 4) \
        _Pragma("unroll") for (int in_batch = 0; in_batch < 4; in_batch++, step++)
#define FOR_ROLLED(sequence, step) _Pragma("unroll 1") for (; thread.goes_on() && step < sequence.count; step++)
