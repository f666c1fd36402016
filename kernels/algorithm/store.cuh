// Loops that store each item, or drop it. `split` makes an item an `Out`.
#pragma once
#include "algorithm/copies.cuh"
#include "algorithm/walks.cuh"

struct Store {
    INLINE void put(Worker& thread, const At& at, const Item& item) { write(thread.p, at, split(item)); }

    INLINE void put_vector(Worker& thread, Offset index, const Item (&items)[VECTOR]) {
        Out out[VECTOR];
#pragma unroll
        for (int v = 0; v < VECTOR; v++) out[v] = split(items[v]);
        write_vector(thread.p, index, out);
    }
};

// A block takes one tile, unless it has private copies to make the most of.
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
