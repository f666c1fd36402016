// Loops that store each item, or drop it: one tile for each block. `split` makes an item an `Out`.
#pragma once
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

extern "C" __global__ void __launch_bounds__(THREADS) KERNEL(PARAMS, const Unit) {
    WORKER;
    Store sink;
    WALK::walk(thread, blockIdx.x, sink);
}
