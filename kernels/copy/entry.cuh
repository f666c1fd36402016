// The entry points for one kind of slot: K words of W bytes, each read as `Read` says.
#pragma once
#include "copy/rows.cuh"
#include "copy/tiles.cuh"

#define KERNEL(name, Plan, body) \
    extern "C" __global__ void __launch_bounds__(512) name(const __grid_constant__ Plan plan) { body(plan); }

#define COPY_KERNELS(W, K, Read)                                               \
    KERNEL(rows_##W##x##K, RowsPlan<FEW_DIGITS>, (copy_rows<W, K, Read>))      \
    KERNEL(deep_rows_##W##x##K, RowsPlan<MAX_DIGITS>, (copy_rows<W, K, Read>)) \
    KERNEL(tiles_##W##x##K, TilesPlan, (copy_tiles<W, K, Read>))
