// Every copy kernel, in one module: no shape, type or alignment needs another compile.
#include "copy/rows.cuh"
#include "copy/tiles.cuh"

#define KERNEL(name, Plan, body) \
    extern "C" __global__ void __launch_bounds__(512) name(const __grid_constant__ Plan plan) { body(plan); }

#define COPY_KERNELS(W, K)                                               \
    KERNEL(rows_##W##x##K, RowsPlan<FEW_DIGITS>, (copy_rows<W, K>))      \
    KERNEL(deep_rows_##W##x##K, RowsPlan<MAX_DIGITS>, (copy_rows<W, K>)) \
    KERNEL(tiles_##W##x##K, TilesPlan, (copy_tiles<W, K>))

COPY_KERNELS(1, 1)
COPY_KERNELS(2, 1)
COPY_KERNELS(4, 1)
COPY_KERNELS(8, 1)
COPY_KERNELS(16, 1)
COPY_KERNELS(1, 16)
COPY_KERNELS(2, 8)
COPY_KERNELS(4, 4)
COPY_KERNELS(8, 2)

// DEVICE_PATTERN bytes, as src/engine/fill.rs sets it.
struct Message {
    uint4 vectors[2048 / VECTOR];
};

extern "C" __global__ void deliver(uint4* to, const __grid_constant__ Message message) {
    to[threadIdx.x] = message.vectors[threadIdx.x];
}
