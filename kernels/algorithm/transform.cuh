// Element-wise loops: one tile for each block.
#pragma once
#include "algorithm/walks.cuh"

struct Store {
  INLINE void put(const Params& p, const At& at, const Out& out) { write(p, at, out); }
  INLINE void put_vector(const Params& p, Offset index, const Out (&out)[VECTOR]) {
    write_vector(p, index, out);
  }
};

#define KERNEL(name, Walk)                                                    \
  extern "C" __global__ void __launch_bounds__(THREADS) name(const Params p) { \
    Store sink;                                                               \
    Walk::walk(p, blockIdx.x, sink);                                          \
  }
KERNEL(dense, Dense)
KERNEL(rows, Rows)
KERNEL(squares, Squares)
