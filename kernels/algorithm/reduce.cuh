// Reductions. Each launch leaves partial results, side by side in `Pass::to`, for AGAIN_KERNEL to
// reduce, until one is left for each output. Nothing depends on the order in which blocks run.
#pragma once
#include "algorithm/fold.cuh"
#include "algorithm/walks.cuh"

// Matches `Pass` in src/algorithm/device/reduce.rs.
struct Pass {
    const Item* from;
    Item* to;     // null in the last pass
    u64 kept;     // the number of outputs
    u64 extent;   // of what is reduced: tiles, or items along the axis
    u64 group;    // how many of those one block takes
    u64 lanes;    // the threads that share one output: a power of two
    u64 spacing;  // between those threads: 1, or THREADS / lanes
    u64 blocks;   // for each group
};

// Gives the first of each output's threads their total. `lane` is this one's number among them.
INLINE Total fold_lanes(Worker& thread, Total total, int lane, int lanes, int spacing) {
    // One word at a time, so that any item fits.
    __shared__ u32 passed[THREADS];
    for (int half = lanes / 2; half > 0; half /= 2) {
        const int partner = threadIdx.x + half * spacing;
        Total other;
        if (half * spacing < WARP) {
            other = shuffle(total, partner);
        } else {
            InWords<Total> words = InWords<Total>::of(total);
#pragma unroll
            for (u32& word : words.word) {
                passed[threadIdx.x] = word;
                __syncthreads();
                word = passed[partner % THREADS];
                __syncthreads();
            }
            other = words.value();
        }
        if (lane < half) total.add(thread, other);
    }
    return total;
}

INLINE void deliver(Worker& thread, const Pass& pass, u64 place, const At& at, const Item& total) {
    if (pass.to) pass.to[place] = total;
    else write(thread.p, at, split(combine(thread, initial(thread.p), total)));
}

template <class Walk> INLINE void reduce(Worker& thread, const Pass& pass, Walk) {
    Total total;
#pragma unroll 1
    for (u64 tile = blockIdx.x; tile < pass.extent; tile += gridDim.x) {
        Total of_tile;
        Walk::walk(thread, tile, of_tile);
        total.add(thread, of_tile);
    }
    total = fold_lanes(thread, total, threadIdx.x, THREADS, 1);
    if (threadIdx.x == 0) deliver(thread, pass, blockIdx.x, At{}, total.value);
}

// In place of a walk: the axes in use are the kept ones, and the last of all is the reduced one.
template <bool IS_AGAIN> struct Along {};

template <bool IS_AGAIN> INLINE void reduce(Worker& thread, const Pass& pass, Along<IS_AGAIN>) {
    const Params& p = thread.p;
    const int lanes = pass.lanes, spacing = pass.spacing, outputs = THREADS / lanes;
    const int lane = threadIdx.x / spacing & (lanes - 1);
    const u32 group = blockIdx.x / u32(pass.blocks), block = blockIdx.x % u32(pass.blocks);
    const Offset kept = Offset(block) * outputs + (spacing == 1 ? threadIdx.x / lanes : threadIdx.x & (spacing - 1));
    const bool is_inside = kept < Offset(pass.kept);
    const At base = locate(p, is_inside ? kept : 0);
    const Offset first = group * pass.group;
    const Offset end = is_inside ? min(first + pass.group, pass.extent) : 0;
    Total total;
#pragma unroll 1
    for (Offset start = first + lane; start < end; start += MAX_STEPS * lanes) {
        const Offset stop = min(start + MAX_STEPS * lanes, end);
        Total of_run;
        if constexpr (IS_AGAIN) {
#pragma unroll 8
            for (Offset i = start; i < stop; i += lanes) of_run.add(thread, pass.from[i * pass.kept + kept]);
        } else {
#pragma unroll 1
            for (Offset i = start; i < stop; i += BATCH * lanes)
                batch(thread, of_run, [&](int u, At& at, In& in) {
                    at = base.moved(p, RANK - 1, i + u * lanes);
                    if (i + u * lanes < stop) in = read(p, at);
                    return i + u * lanes < stop;
                });
        }
        total.add(thread, of_run);
    }
    total = fold_lanes(thread, total, lane, lanes, spacing);
    if (lane == 0 && is_inside) deliver(thread, pass, group * pass.kept + kept, base, total.value);
}

extern "C" __global__ void __launch_bounds__(THREADS) KERNEL(PARAMS, const Pass pass) {
    WORKER;
    reduce(thread, pass, WALK{});
}

extern "C" __global__ void __launch_bounds__(THREADS) AGAIN_KERNEL(PARAMS, const Pass pass) {
    WORKER;
    reduce(thread, pass, Along<true>{});
}
