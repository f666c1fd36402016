// How a loop's kernel reaches its operands: the views that it steps through, and the counters that
// make up an index. src/algorithm/device/mod.rs follows one loop from Rust to here.
//
// Every kernel takes each of its elements through the same steps:
//
//   position in the nest --locate--> At --read--> In --produce--> Item --split--> Out --write-->
//
// An `At` has each operand's offset, an `In` the inputs' elements and the counters' values, and an
// `Out` the outputs' elements. In a nest of extents [5, 4], fastest first, position 7 is index
// [2, 1], so an operand with strides [1, 8] is at offset 10. Reductions and scans combine items
// before they split them.
//
// src/algorithm/device/unit.rs writes the text around this header. Before it, that defines:
//
//   Offset                   int, or long long if some offset needs it
//   Packed, LABEL_BYTES      what the bodies capture, and the room for their views' labels
//   THREADS, TEAM            the threads in a block, and those that share one iteration
//   RANK                     the most axes that the nest can have
//   OPERANDS, RESULTS        how many operands there are, and how many of the first are outputs
//   VECTOR                   the elements that one vector access moves
//   UNROLL, ROUNDS           the vectors that a thread takes from a dense tile, and in a scan
//   BATCH                    the elements that a thread loads at once where it has no vectors
//   LANE_UNROLL              VECTOR, or 1 if the body is too long to repeat for each element
//   MAX_STEPS                the most values that a reduction adds one after another
//   READS, COUNTS, WRITES    macros that call X(number, type) for each input, counter or output
//   IS_INDEXED               whether the loop is over a range
//   VARIABLE_AT(axis)        if so, which loop variable runs along that axis of the nest
//   IS_SPILLED               whether `Params` is too large for an argument, and lies in memory
//   KERNEL, WALK             the kernel's name, and its struct from walks.cuh
//
// After it come the type `Item`, `produce`, which calls the loop's source or body, and `split`.
#pragma once

constexpr int WARPS = THREADS / WARP;

// The first argument of every loop's kernel. src/algorithm/device/params.rs writes all from `start`
// on. Arrays over the operands have a spare entry, since C++ has no empty arrays.
struct Params {
    Packed packed;
    char labels[LABEL_BYTES];
    Report* report;                  // where a thread reports a failed check
    u64 checks;                      // the host's number for this kernel's list of checks
    char* start[OPERANDS + 1];       // element [0, 0, ..], or a counter's first value
    i64 stride[OPERANDS + 1][RANK];  // in elements
    Divisor axis[RANK];              // the extents, fastest first
    u64 rank;                        // how many axes are in use
    u64 len;                         // the product of their extents
    // For `Squares`, the length of the nest along each side of a tile. For `AnyStrides`, the first
    // value of the fastest loop variable that is not padding, and how many such values there are.
    u64 side[2];
    // For `Squares`, how many tiles lie along each side.
    Divisor tiles[2];
    // For `Squares`, where each operand's tile lies in shared memory, in units of 16 bytes, or -1.
    i64 square[OPERANDS + 1];
    // Shared memory starts with each team's scratch, which is this many units of 16 bytes.
    u64 scratch;
    // Then come the private copies, each `at` so many units. One covers `span` elements of its
    // view, from the address `lowest` on, and `first` of those come before element [0, 0, ..].
    struct { char* lowest; u64 span, first, at; } copied[COPY_MASK ? MAX_COPIED : 1];
};

// A kernel declares its first parameter as PARAMS, and begins with WORKER, which defines `thread`.
#if IS_SPILLED
#define PARAMS const Params* __restrict__ spilled
#define WORKER Worker thread(*spilled)
#else
#define PARAMS const __grid_constant__ Params params
#define WORKER Worker thread(params)
#endif

// One thread of the kernel, with the kernel's argument. However the kernel ends, the destructor
// reports a check that this thread has failed.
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

// The field for operand k is called `f<k>`.
#define FIELD(k, T) T f##k;
struct In { READS(FIELD) COUNTS(FIELD) };
struct Out { WRITES(FIELD) };
#undef FIELD

// In a loop over a range, a counter's stride is 1 along its own axis and 0 along the others. Saying
// so here lets the compiler drop the multiplications.
INLINE Offset stride(const Params& p, int operand, int axis) {
    if (IS_INDEXED && operand >= RESULTS) return VARIABLE_AT(axis) == operand - RESULTS;
    return Offset(p.stride[operand][axis]);
}

// The offset, in elements, of one index in each operand.
struct At {
    Offset of[OPERANDS + 1];

    INLINE At moved(const Params& p, int axis, Offset steps) const {
        At next;
#pragma unroll
        for (int k = 0; k < OPERANDS; k++) next.of[k] = of[k] + steps * stride(p, k, axis);
        return next;
    }
};

// Divides `index` by an extent, and returns the remainder, which is the index along that axis. With
// 64-bit offsets, the bytes of a `Divisor` hold just the extent.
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

// Moves `at` to position `index` in the box of axes FIRST..END, of which the first is the fastest.
template <int FIRST = 0, int END = RANK> INLINE At locate(const Params& p, Offset index, At at = {}) {
#pragma unroll
    for (int axis = FIRST; axis < END; axis++) {
        if (!IS_INDEXED && END == RANK && axis >= int(p.rank)) break;
        at = at.moved(p, axis, axis + 1 < END ? take_digit(p.axis[axis], index) : index);
    }
    return at;
}

// Operand k's element at `at`, and a statement that puts counter k's value in `in`. Both are for
// code that has variables called `p`, `at` and `in`.
#define ELEMENT(k, T) reinterpret_cast<T*>(p.start[k])[at.of[k]]
#define COUNT_AT(k, T) in.f##k = Unsigned<Offset>(Offset(u64(p.start[k])) + at.of[k]);

// An `In` with only its counters set, which reads no memory.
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

// One vector of each input, in a nest with one axis whose views are contiguous and aligned. `index`
// counts vectors, and `first` is the position of the vector's first element.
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

    // The `In` for element `v` of the vector.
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
