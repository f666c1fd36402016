// The atomic operations, as src/body/atomics.rs has them on the host. All but a store return the
// old value. A thread that has failed a check holds made-up values, so it changes nothing.
#pragma once
#include "body/operators.cuh"

// Replaces the element by what `change` makes of it, by compare-and-swap, and returns the old
// value. That works on a `Cell` of 4 or 8 bytes. A smaller element is changed within the aligned
// cell that holds it, whose other bytes stay as they are.
template <class T, class Change> INLINE T atomic_update(T* element, Change change) {
    using Cell = Wrapping<T>;
    Cell* cell = reinterpret_cast<Cell*>(u64(element) & ~u64(sizeof(Cell) - 1));
    const u32 shift = sizeof(T) < sizeof(Cell) ? u32(u64(element) % sizeof(Cell)) * 8 : 0;
    Cell seen = *const_cast<volatile Cell*>(cell);
    for (;;) {
        const Unsigned<T> old = Unsigned<T>(seen >> shift);
        // The bits of the cell that must change. With none, there is nothing to write.
        const Cell flipped = Cell(old ^ same_bits<Unsigned<T>>(T(change(same_bits<T>(old))))) << shift;
        const Cell found = flipped ? atomicCAS(cell, seen, seen ^ flipped) : seen;
        if (found == seen) return same_bits<T>(old);
        seen = found;
    }
}

template <class T> INLINE T atomic_add(Thread& thread, T* element, T value) {
    if (thread.failed) return {};
    if constexpr (SAME<T, f32>) {
        // The instruction flushes subnormal numbers to zero, and the host does not. Beside a value
        // of 2^-100 or more they are lost in rounding anyway, so only a tinier one takes the slow
        // way.
        if (::fabs(value) >= 0x1p-100f) return atomicAdd(element, value);
        return atomic_update(element, [=](T old) { return old + value; });
    } else if constexpr (SAME<T, f64>) {
        return atomicAdd(element, value);
    } else if constexpr (sizeof(T) >= 4) {
        return T(atomicAdd(reinterpret_cast<Unsigned<T>*>(element), Unsigned<T>(value)));
    } else {
        return atomic_update(element, [=](T old) { return exact_sum(old, value).value; });
    }
}

// A NaN in the element loses to any value, as on the host.
#define EXTREME(name, instruction, sign)                                                     \
    template <class T> INLINE T name(Thread& thread, T* element, T value) {                  \
        if (thread.failed) return {};                                                        \
        if constexpr (!IS_FLOAT<T> && sizeof(T) >= 4) return instruction(element, value);    \
        else return atomic_update(element, [=](T old) { return value sign old || old != old ? value : old; }); \
    }
EXTREME(atomic_min, atomicMin, <)
EXTREME(atomic_max, atomicMax, >)
#undef EXTREME

template <class T> INLINE T atomic_compare_exchange(Thread& thread, T* element, T expected, T value) {
    using Bits = Unsigned<T>;
    if (thread.failed) return {};
    return atomic_update(element, [=](T old) { return same_bits<Bits>(old) == same_bits<Bits>(expected) ? value : old; });
}

template <class T> INLINE T atomic_load(Thread&, T* element) {
    const Unsigned<T> bits = *reinterpret_cast<volatile Unsigned<T>*>(element);
    return same_bits<T>(bits);
}

template <class T> INLINE Unit atomic_store(Thread& thread, T* element, T value) {
    if (!thread.failed) *reinterpret_cast<volatile Unsigned<T>*>(element) = same_bits<Unsigned<T>>(value);
    return {};
}
