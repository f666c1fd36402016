// Transposes of up to three axes that are over in a few microseconds.
//
// Such a copy starts with cold caches, and waits for each line of its code and of its argument to
// come from memory. So this kernel has no tables and no loop: a block turns one square of a matrix
// in shared memory, and the grid's own three axes say which.
#pragma once
#include "copy/common.cuh"

// Strides in bytes, for a step to the next row, column and matrix.
struct MatrixStrides {
    int row;
    int column;
    int layer;
};

// Rows are closest in the destination, and columns in the source.
struct MatrixPlan {
    u64 src;
    u64 dst;
    u32 rows;
    u32 columns;
    MatrixStrides from;
    MatrixStrides to;
};

// A block has a square of SIDE x SIDE words of W bytes, and a thread for each word of 8 of its rows.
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
