// Reaching a loop's operands. src/algorithm/device/unit.rs writes the text around this header, which
// defines before it:
//
//   Packed, LABEL_BYTES         what the bodies capture, and the room for their views' labels
//   THREADS                     in a block
//   RANK, OPERANDS, RESULTS     counts; the first RESULTS operands are written
//   VECTOR, UNROLL              elements in one access; accesses that a thread has in flight
//   LANE_UNROLL                 VECTOR, or 1 if the code is too long to repeat for each element
//   BATCH, ROUNDS               the same for scalar accesses, and for a scan
//   READS, COUNTS, WRITES       each calls its argument with (operand, type) for such operands
//   IS_INDEXED, VARIABLE_AT     whether the loop is over a range, and then each axis' loop variable
//   IS_SPILLED                  whether `Params` is too large for an argument, and lies in memory
//
// After it come the type `Item` and `produce`, which makes one from an `In`.
#pragma once

constexpr int WARPS = THREADS / WARP;

// src/algorithm/device/params.rs writes all from `start` on. Strides count elements.
struct Params {
    Packed packed;
    char labels[LABEL_BYTES];
    Report* report;
    u64 checks;
    char* start[OPERANDS + 1];  // for a count, its first value
    i64 stride[OPERANDS + 1][RANK];
    Divisor axis[RANK];
    u64 rank;  // of the axes in use
    u64 len;   // their product
    // For `Squares`: the lengths of its two sides, how many tiles lie along each, and where in shared
    // memory, in vectors, each operand is staged, or -1. For `AnyStrides`, `side` holds the start and the length
    // of the part of each row that is not padding.
    u64 side[2];
    Divisor tiles[2];
    i64 square[OPERANDS + 1];
    // Shared memory starts with so many vectors of scratch for each team. Then come the private copies:
    // each is of so many elements of a view, of which `first` precede element [0, 0, ..].
    u64 scratch;
    struct { char* lowest; u64 span, first, at; } copied[COPY_MASK ? MAX_COPIED : 1];
};

#if IS_SPILLED
#define PARAMS const Params* __restrict__ spilled
#define WORKER Worker thread(*spilled)
#else
#define PARAMS const __grid_constant__ Params params
#define WORKER Worker thread(params)
#endif

// A thread of the kernel. However the kernel ends, this reports its failure.
struct Worker : Thread {
    const Params& p;

    INLINE explicit Worker(const Params& p) : p(p) {
        scratch = reinterpret_cast<char*>(shared + threadIdx.x / TEAM * u32(p.scratch));
    }

    INLINE ~Worker() { report_now(); }

    INLINE void report_now() {
        if (failed) report(*this, p.report, u32(p.checks), p.labels);
        failed = false;
    }
};

#define FIELD(k, T) T f##k;
struct In { READS(FIELD) COUNTS(FIELD) };
struct Out { WRITES(FIELD) };
#undef FIELD

INLINE Offset stride(const Params& p, int operand, int axis) {
    if (IS_INDEXED && operand >= RESULTS) return VARIABLE_AT(axis) == operand - RESULTS;
    return Offset(p.stride[operand][axis]);
}

// One element of each operand.
struct At {
    Offset of[OPERANDS + 1];

    INLINE At moved(const Params& p, int axis, Offset steps) const {
        At next;
#pragma unroll
        for (int k = 0; k < OPERANDS; k++) next.of[k] = of[k] + steps * stride(p, k, axis);
        return next;
    }
};

// Splits the fastest digit off `index`. With 64-bit offsets, a divisor's two halves are just its value.
INLINE Offset take_digit(const Divisor& divisor, Offset& index) {
    if constexpr (sizeof(Offset) == 8) {
        const Offset value = same_bits<Offset>(divisor), digit = index % value;
        index /= value;
        return digit;
    } else {
        u32 rest = index;
        const Offset digit = divisor.split(rest);
        index = rest;
        return digit;
    }
}

// Moves `at` to number `index` of the box of axes FIRST..END, the first of them being the fastest.
template <int FIRST = 0, int END = RANK> INLINE At locate(const Params& p, Offset index, At at = {}) {
#pragma unroll
    for (int axis = FIRST; axis < END; axis++) {
        if (!IS_INDEXED && END == RANK && axis >= int(p.rank)) break;
        at = at.moved(p, axis, axis + 1 < END ? take_digit(p.axis[axis], index) : index);
    }
    return at;
}

// For code that has `p`, `at` and `in`.
#define ELEMENT(k, T) reinterpret_cast<T*>(p.start[k])[at.of[k]]
#define COUNT_AT(k, T) in.f##k = Unsigned<Offset>(Offset(u64(p.start[k])) + at.of[k]);

INLINE In counts(const Params& p, const At& at) {
    In in = {};
    COUNTS(COUNT_AT)
    return in;
}

INLINE In read(const Params& p, const At& at) {
    In in = counts(p, at);
#define READ(k, T) in.f##k = ELEMENT(k, T);
    READS(READ)
#undef READ
    return in;
}

INLINE void write(const Params& p, const At& at, const Out& out) {
#define WRITE(k, T) ELEMENT(k, T) = out.f##k;
    WRITES(WRITE)
#undef WRITE
}

// VECTOR elements, moved as whole words so that the compiler cannot split the access.
template <class T> union Vector {
    static constexpr u32 BYTES = VECTOR * sizeof(T);
    using Bits = Raw<BYTES, (BYTES % 16 == 0 ? 16 : BYTES & -BYTES)>;
    Bits bits;
    T lane[VECTOR];
};

// Vector number `index` of a nest with one axis, whose views are contiguous and aligned.
struct InVector {
#define FIELD(k, T) Vector<T> f##k;
    READS(FIELD)
#undef FIELD
    Offset first;

    INLINE void read(const Params& p, Offset index) {
        first = index * VECTOR;
#define READ(k, T) f##k.bits = reinterpret_cast<const Vector<T>::Bits*>(p.start[k])[index];
        READS(READ)
#undef READ
    }

    // Asks for a vector to be brought into the L2 cache.
    static INLINE void prefetch(const Params& p, Offset index) {
#ifdef __CUDA_ARCH__
#define READ(k, T) asm volatile("prefetch.global.L2 [%0];" ::"l"(reinterpret_cast<const Vector<T>*>(p.start[k]) + index));
        READS(READ)
#undef READ
#endif
    }

    INLINE In lane(const Params& p, int v) const {
        In in = counts(p, At{}.moved(p, 0, first + v));
#define READ(k, T) in.f##k = f##k.lane[v];
        READS(READ)
#undef READ
        return in;
    }
};

INLINE void write_vector(const Params& p, Offset index, const Out (&out)[VECTOR]) {
#define WRITE(k, T)                                                                      \
    {                                                                                    \
        Vector<T> vector;                                                                \
        _Pragma("unroll") for (int v = 0; v < VECTOR; v++) vector.lane[v] = out[v].f##k; \
        reinterpret_cast<Vector<T>::Bits*>(p.start[k])[index] = vector.bits;             \
    }
    WRITES(WRITE)
#undef WRITE
}
