// Reductions. Each block leaves its partial results side by side in `Pass::to`. If there is one output,
// the last block to finish reduces those. Otherwise AGAIN_KERNEL does, until one is left for each
// output. No result depends on the order in which blocks run.
#pragma once
#include "algorithm/copies.cuh"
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
    u32* done;    // with one output, counts the blocks that have finished; 0 before and after
    u64* result;  // if not null, the one output goes there, to the host
};

// Gives the first of each output's threads their total. `lane` is this one's number among them.
INLINE Total fold_lanes(Worker& thread, Total total, int lane, int lanes, int spacing) {
    for (int half = lanes / 2; half > 0; half /= 2) {
        const Total other = from_later<THREADS>(total, half * spacing);
        if (lane < half) total.add(thread, other);
    }
    return total;
}

INLINE void deliver(Worker& thread, const At& at, const Item& total) {
    write(thread.p, at, split(combine(thread, initial(thread.p), total)));
}

template <class Walk> INLINE void reduce(Worker& thread, const Pass& pass, Walk) {
    Total total;
    with_copies(thread, [&] {
#pragma unroll 1
        for (u64 tile = blockIdx.x; tile < pass.extent; tile += gridDim.x) {
            Total of_tile;
            Walk::walk(thread, tile, of_tile);
            total.add(thread, of_tile);
            share_failure<TEAM>(thread);
        }
    });
    total = fold_lanes(thread, total, threadIdx.x, THREADS, 1);
    thread.report_now();
    __syncthreads();
    if (gridDim.x > 1) {
        bool is_last = false;
        if (threadIdx.x == 0) {
            pass.to[blockIdx.x] = total.value;
            __threadfence();
            is_last = atomicInc(pass.done, gridDim.x - 1) == gridDim.x - 1;
            __threadfence();
        }
        if (!__syncthreads_or(is_last)) return;
        total = {};
#pragma unroll 4
        for (u32 block = threadIdx.x; block < gridDim.x; block += THREADS) total.add(thread, pass.to[block]);
        total = fold_lanes(thread, total, threadIdx.x, THREADS, 1);
        thread.report_now();
        __syncthreads();
    }
    if (threadIdx.x != 0) return;
    if (!pass.result) return deliver(thread, At{}, total.value);
    // The host goes on as soon as it has the result, so every failure has been reported before.
    const Item result = combine(thread, initial(thread.p), total.value);
    thread.report_now();
    post_to(pass.result, result);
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
    if (lane != 0 || !is_inside) return;
    if (pass.to) pass.to[group * pass.kept + kept] = total.value;
    else deliver(thread, base, total.value);
}

extern "C" __global__ void __launch_bounds__(THREADS) KERNEL(PARAMS, const Pass pass) {
    WORKER;
    reduce(thread, pass, WALK{});
}

#ifdef AGAIN_KERNEL
extern "C" __global__ void __launch_bounds__(THREADS) AGAIN_KERNEL(PARAMS, const Pass pass) {
    WORKER;
    reduce(thread, pass, Along<true>{});
}
#endif
