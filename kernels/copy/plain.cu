// All the kernels for copies with no change of type. They make one module, so no shape, type or
// alignment needs another compile. `CopyKernel::all` in src/copy/device/kernels.rs lists the same.
#include "copy/entry.cuh"
#include "copy/matrix.cuh"
#include "copy/words.cuh"

// The `Read` of entry.cuh for a plain copy.
template <u32 W> struct Unchanged {
    static constexpr u32 BYTES = W;
    static constexpr bool CHANGES = false;
    __device__ static Word<W> apply(Word<W> word) { return word; }
};

// Slots of a single word.
COPY_KERNELS(1, 1, Unchanged<1>)
COPY_KERNELS(2, 1, Unchanged<2>)
COPY_KERNELS(4, 1, Unchanged<4>)
COPY_KERNELS(8, 1, Unchanged<8>)
COPY_KERNELS(16, 1, Unchanged<16>)
// Slots of a whole vector.
COPY_KERNELS(1, 16, Unchanged<1>)
COPY_KERNELS(2, 8, Unchanged<2>)
COPY_KERNELS(4, 4, Unchanged<4>)
COPY_KERNELS(8, 2, Unchanged<8>)

// The matrix kernel's small squares serve any word. Its large squares and the word kernel help only
// with words of up to 4 bytes.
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

// A fill's pattern. Its size is DEVICE_PATTERN in src/copy/fill.rs.
struct Message {
    uint4 vectors[2048 / VECTOR];
};

// Writes its argument to memory, one vector for each thread. `send` in src/copy/device/mod.rs uses
// it to upload a few bytes without making the host wait.
extern "C" __global__ void deliver(uint4* to, const __grid_constant__ Message message) {
    to[threadIdx.x] = message.vectors[threadIdx.x];
}
