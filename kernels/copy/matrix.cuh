// Transposes of up to three axes that are over in a few microseconds. src/copy/device/matrix.rs
// plans the launches.
//
// Such a copy starts with cold caches, and waits for each cache line of its code and of its
// argument to come from memory. So this kernel has no tables and no loop. A thread block loads one
// square of a matrix into shared memory along its rows, and stores it along its columns. The grid's
// x and y say which square, and its z which matrix.
#pragma once
#include "copy/common.cuh"

// Strides in bytes, for a step to the next row, column and matrix.
struct MatrixStrides {
    int row;
    int column;
    int layer;
};

// A step to the next row is the short one in the destination, and a step to the next column is the
// short one in the source.
struct MatrixPlan {
    u64 src;
    u64 dst;
    u32 rows;
    u32 columns;
    MatrixStrides from;
    MatrixStrides to;
};

// A thread block has a square of SIDE x SIDE words of W bytes. It has 8 x SIDE threads, so it moves
// 8 rows of the square at a time.
template <u32 W, u32 SIDE> __device__ __forceinline__ void copy_matrix(const MatrixPlan& plan) {
    constexpr u32 STEP = 8, EACH = SIDE / STEP;
    // The padding puts the words of a column in different banks.
    constexpr u32 PITCH = SIDE + (W < 4 ? 4 / W : 1);
    Word<W>* const square = reinterpret_cast<Word<W>*>(tile_memory);
    const u32 x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
    const u32 top = blockIdx.x * SIDE, left = blockIdx.y * SIDE;
    // A thread that is past the edge moves the word at the edge again, which needs no branch.
    auto offset = [&](const MatrixStrides& strides, u32 row, u32 column) {
        return int(min(top + row, plan.rows - 1) * strides.row + min(left + column, plan.columns - 1) * strides.column +
                   blockIdx.z * strides.layer);
    };

#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
        square[(y + i * STEP) * PITCH + x] = load_global<W>(plan.src + offset(plan.from, y + i * STEP, x));
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
        store_global<W>(plan.dst + offset(plan.to, x, y + i * STEP), square[x * PITCH + y + i * STEP]);
    }
}
