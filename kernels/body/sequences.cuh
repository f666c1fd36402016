// What a `for` loop goes over, and the heads of such loops. macros/src/lower/loops.rs shows their
// use.
//
// A *sequence* has a `count`, and gives its nth item by `at(n)`. So every loop just counts up from
// 0, which the compiler can unroll. `(2..9).step_by(3).rev()` is a `Reversed<Stepped<Range>>` with
// a count of 3, whose `at(0)` is 8.
#pragma once
#include "body/operators.cuh"

template <class T, class Count> struct Range {
    T first;
    Count count;

    INLINE T at(Count n) const { return T(Wrapping<T>(first) + Wrapping<T>(n)); }
};

// `first..end`, or with IS_CLOSED `first..=end`. The count has 32 bits if that is enough. A closed
// range may need one bit more than T has: `0..=u32::MAX` has 2^32 items.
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

// The macro has one hole for the kind of a loop, FOR_UNROLLED or FOR_ROLLED. It gets the other
// names here by writing `_IS_ROLLED` or `_IN_BATCHES` after that hole.
constexpr bool FOR_UNROLLED_IS_ROLLED = false, FOR_ROLLED_IS_ROLLED = true;

// A `for` loop is up to two C++ loops, which count the same `step` up. The first, `_IN_BATCHES`,
// takes 4 iterations at a time with no test between them, so that their loads can be in flight at
// once. Only code that is not heavy has it. The second takes the iterations that are left.
#define FOR_UNROLLED_IN_BATCHES(sequence, step) if (false)
#define FOR_UNROLLED(sequence, step) _Pragma("unroll") for (; step < sequence.count; step++)

#define FOR_ROLLED_IN_BATCHES(sequence, step)                             \
    _Pragma("unroll 1") while (thread.goes_on() && sequence.count - step >= 4) \
        _Pragma("unroll") for (int in_batch = 0; in_batch < 4; in_batch++, step++)
#define FOR_ROLLED(sequence, step) _Pragma("unroll 1") for (; thread.goes_on() && step < sequence.count; step++)
