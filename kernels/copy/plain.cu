// Every copy kernel, in one module: no shape, type or alignment needs another compile.
#include "copy/entry.cuh"
#include "copy/matrix.cuh"
#include "copy/words.cuh"

template <u32 W> struct Unchanged {
    static constexpr u32 BYTES = W;
    static constexpr bool CHANGES = false;
    __device__ static Word<W> apply(Word<W> word) { return word; }
};

COPY_KERNELS(1, 1, Unchanged<1>)
COPY_KERNELS(2, 1, Unchanged<2>)
COPY_KERNELS(4, 1, Unchanged<4>)
COPY_KERNELS(8, 1, Unchanged<8>)
COPY_KERNELS(16, 1, Unchanged<16>)
COPY_KERNELS(1, 16, Unchanged<1>)
COPY_KERNELS(2, 8, Unchanged<2>)
COPY_KERNELS(4, 4, Unchanged<4>)
COPY_KERNELS(8, 2, Unchanged<8>)

// Kernels for any word, and those that only narrow words gain from.
#define WORD_KERNELS(W) KERNEL(small_squares_##W##x1, MatrixPlan, (copy_matrix<W, 16>))
#define NARROW_WORD_KERNELS(W)                                      \
    WORD_KERNELS(W)                                                 \
    KERNEL(large_squares_##W##x1, MatrixPlan, (copy_matrix<W, 32>)) \
    KERNEL(words_##W##x1, WordsPlan, (copy_words<W>))

NARROW_WORD_KERNELS(1)
NARROW_WORD_KERNELS(2)
NARROW_WORD_KERNELS(4)
WORD_KERNELS(8)
WORD_KERNELS(16)

// DEVICE_PATTERN bytes, as src/copy/fill.rs sets it.
struct Message {
    uint4 vectors[2048 / VECTOR];
};

extern "C" __global__ void deliver(uint4* to, const __grid_constant__ Message message) {
    to[threadIdx.x] = message.vectors[threadIdx.x];
}
