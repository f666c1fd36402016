// The kernel of `parallel_for`, `transform` and all other stores. `store` in
// src/algorithm/device/mod.rs launches it.
//
// The walk (walks.cuh) produces the items of a tile, and the sink here writes them to the outputs.
// A `parallel_for` has no outputs, so its sink does nothing: the body has done the writing, inside
// `produce`.
#pragma once
#include "algorithm/copies.cuh"
#include "algorithm/walks.cuh"

// The sink that writes each item. The generated `split` makes an item into one value for each
// output.
struct Store {
    INLINE void put(Worker& thread, const At& at, const Item& item) { write(thread.p, at, split(item)); }

    INLINE void put_vector(Worker& thread, Offset index, const Item (&items)[VECTOR]) {
        Out out[VECTOR];
#pragma unroll
        for (int v = 0; v < VECTOR; v++) out[v] = split(items[v]);
        write_vector(thread.p, index, out);
    }
};

// There is one block for each tile, unless the blocks have private copies. Then there are fewer,
// and each takes every gridDim.x-th tile, so that fewer copies must be cleared and merged.
extern "C" __global__ void __launch_bounds__(THREADS) KERNEL(PARAMS, const u64 tiles) {
    WORKER;
    Store sink;
    with_copies(thread, [&] {
#pragma unroll 1
        for (u32 tile = blockIdx.x; tile < u32(tiles) && thread.goes_on(); tile += gridDim.x) {
            WALK::walk(thread, tile, sink);
            if (!COPY_MASK) break;
        }
    });
}
