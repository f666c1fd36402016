// Views and index ranges as kernel parameters. src/kernel/arguments.rs fills them word by word.
#pragma once

#include <stridekit/types.cuh>

namespace stridekit {

enum Layout : u32 { LayoutRight, LayoutLeft, Strided };

// A view of device memory. `View<const T, ..>` reads, and `View<T, ..>` may write too.
template <class T, int RANK, Layout LAYOUT = LayoutRight> class View {
  public:
    template <class... Index> STRIDEKIT_INLINE T& operator()(Index... indices) const {
        static_assert(sizeof...(Index) == RANK, "a view takes one index for each axis");
        const i64 index[AXES] = {i64(indices)...};
        i64 offset = 0;
#pragma unroll
        for (int axis = 0; axis < RANK; axis++) {
#ifdef STRIDEKIT_CHECK_BOUNDS
            if (u64(index[axis]) >= u64(extents[axis])) report(axis, index[axis]);
#endif
            offset += index[axis] * stride(axis);
        }
        return data()[offset];
    }

    STRIDEKIT_INLINE i64 extent(int axis) const { return extents[axis]; }

    // In elements. A dense layout's unit stride is a constant.
    STRIDEKIT_INLINE i64 stride(int axis) const {
        return LAYOUT != Strided && axis == (LAYOUT == LayoutLeft ? 0 : RANK - 1) ? 1 : strides[axis];
    }

    // The number of elements.
    STRIDEKIT_INLINE i64 size() const {
        i64 product = 1;
#pragma unroll
        for (int axis = 0; axis < RANK; axis++) product *= extents[axis];
        return product;
    }

    // The address of element (0, 0, ..).
    STRIDEKIT_INLINE T* data() const { return start; }

  private:
    static constexpr int AXES = RANK > 0 ? RANK : 1;

    // Notes the launch's first bad index and ends the thread. A trap would cost the whole context.
    STRIDEKIT_INLINE void report(int axis, i64 index) const {
        if (atomicCAS(fault, 0, argument + 1) == 0) {
            fault[1] = axis;
            fault[2] = index;
        }
        asm volatile("exit;" ::: "memory");
    }

    T* start;
    u64* fault;
    u64 argument;
    i64 extents[AXES];
    i64 strides[AXES];
};

// The indices of `Kernel::launch_over`. Neighbouring threads take indices that are neighbours in
// a view of layout `ORDER`.
template <int RANK, Layout ORDER = LayoutRight> class Range {
    static_assert(ORDER != Strided, "a range runs in the order of LayoutRight or LayoutLeft");

  public:
    STRIDEKIT_INLINE i64 extent(int axis) const { return extents[axis]; }

    // Calls `body(i, j, ..)`, with `i64` indices, for this thread's share of the range. Threads'
    // shares differ in length, so `body` must hold no barrier.
    template <class Body> STRIDEKIT_INLINE void for_each(Body body) const {
        u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
        if constexpr (RANK == 0) {
            if (thread == 0) body();
        } else {
            // A grid has under 2^32 threads, so these are the only divisions and they are narrow,
            // however long the range. From here on the index moves as an odometer does.
            u64 index[RANK], step[RANK];
            split(thread, index);
            split(gridDim.x * blockDim.x, step);
            while (index[SLOWEST] < extents[SLOWEST]) {
                call(body, index);
                bool carry = false;
#pragma unroll
                for (int place = 0; place < RANK - 1; place++) {
                    int axis = axis_at(place);
                    index[axis] += step[axis] + carry;
                    carry = index[axis] >= extents[axis];
                    if (carry) index[axis] -= extents[axis];
                }
                index[SLOWEST] += step[SLOWEST] + carry;
            }
        }
    }

  private:
    static constexpr int SLOWEST = ORDER == LayoutLeft ? RANK - 1 : 0;

    // Places count from the fastest axis.
    static STRIDEKIT_INLINE int axis_at(int place) { return ORDER == LayoutLeft ? place : RANK - 1 - place; }

    STRIDEKIT_INLINE void split(u32 flat, u64* index) const {
#pragma unroll
        for (int place = 0; place < RANK - 1; place++) {
            u64 extent = extents[axis_at(place)];
            u32 quotient = extent > flat ? 0 : flat / u32(extent);
            index[axis_at(place)] = flat - quotient * u32(extent);
            flat = quotient;
        }
        index[SLOWEST] = flat;
    }

    template <class Body, class... Index>
    static STRIDEKIT_INLINE void call(Body& body, const u64* index, Index... leading) {
        if constexpr (sizeof...(Index) == RANK) {
            body(leading...);
        } else {
            call(body, index, leading..., i64(index[sizeof...(Index)]));
        }
    }

    u64 extents[RANK > 0 ? RANK : 1];
};

}  // namespace stridekit
