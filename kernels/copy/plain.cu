// Every copy kernel, in one module: no shape, type or alignment needs another compile.
#include "copy/entry.cuh"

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

// DEVICE_PATTERN bytes, as src/copy/fill.rs sets it.
struct Message {
    uint4 vectors[2048 / VECTOR];
};

extern "C" __global__ void deliver(uint4* to, const __grid_constant__ Message message) {
    to[threadIdx.x] = message.vectors[threadIdx.x];
}
