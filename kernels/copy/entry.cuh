// Defines the entry points of the row and tile kernels for one kind of slot: K words of W bytes.
// `COPY_KERNELS(4, 4, ..)` gives `rows_4x4`, `deep_rows_4x4` and `tiles_4x4`, the names that
// src/copy/device/kernels.rs looks up.
//
// `Read` says how a word of the destination is made from the source. plain.cu passes one that
// changes nothing, and convert.cu one that changes the number type. It has three members:
//
//   BYTES     how many bytes of the source make one word
//   CHANGES   false if the word is just those bytes, so that several can be loaded at once
//   apply     makes the word from those bytes
#pragma once
#include "copy/rows.cuh"
#include "copy/tiles.cuh"

// `__grid_constant__` lets `body` take the argument by reference, with no copy for each thread.
#define KERNEL(name, Plan, body) \
    extern "C" __global__ void __launch_bounds__(512) name(const __grid_constant__ Plan plan) { body(plan); }

#define COPY_KERNELS(W, K, Read)                                               \
    KERNEL(rows_##W##x##K, RowsPlan<FEW_DIGITS>, (copy_rows<W, K, Read>))      \
    KERNEL(deep_rows_##W##x##K, RowsPlan<MAX_DIGITS>, (copy_rows<W, K, Read>)) \
    KERNEL(tiles_##W##x##K, TilesPlan, (copy_tiles<W, K, Read>))
