// The kernels of reductions. src/algorithm/device/reduce.rs launches them, and has examples.
//
// A *whole* reduction, which has one output, takes one launch:
//
// 1. Each thread adds up the items that the walk gives it, from its block's tiles.
// 2. `fold_lanes` combines the threads' totals, and the block stores that in `Pass::to`.
// 3. The last block to finish combines all those, in a fixed order, and then `initial`.
//
// A reduction *along an axis* cuts that axis into groups, and each block reduces one group for
// several outputs. If there is more than one group, AGAIN_KERNEL reduces their totals in the same
// way, until one is left for each output. In both kinds, no result depends on the order in which
// blocks run.
#pragma once
#include "algorithm/copies.cuh"
#include "algorithm/fold.cuh"
#include "algorithm/walks.cuh"

// The second argument of one launch. Matches `Pass` in src/algorithm/device/reduce.rs. A whole
// reduction uses only `to`, `extent`, `done` and `result`.
struct Pass {
    const Item* from;  // for AGAIN_KERNEL, the `to` of the pass before
    Item* to;          // room for partial totals; null in the last pass along an axis
    u64 kept;          // the number of outputs
    u64 extent;        // the tiles of a whole reduction, or else the items for each output
    u64 group;         // how many of each output's items one block takes
    u64 lanes;         // the threads of a block that share one output: a power of two
    u64 spacing;       // the distance between those threads: 1, or THREADS / lanes
    u64 blocks;        // the blocks that one group needs to cover all outputs
    u32* done;         // counts the blocks that have finished, and is 0 before and after
    u64* result;       // the host's mailbox, or null if the total goes to the outputs
};

// Combines the totals of `lanes` threads that lie `spacing` apart, in halves, and gives the result
// to the first. `lane` is this thread's number among them. The whole block must call this.
INLINE Total fold_lanes(Worker& thread, Total total, int lane, int lanes, int spacing) {
    for (int half = lanes / 2; half > 0; half /= 2) {
        const Total other = from_later<THREADS>(total, half * spacing);
        if (lane < half) total.add(thread, other);
    }
    return total;
}

// Combines `initial` with a complete total, and stores that in the outputs.
INLINE void deliver(Worker& thread, const At& at, const Item& total) {
    write(thread.p, at, split(combine(thread, initial(thread.p), total)));
}

// A whole reduction.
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
            // The fences make each block's total visible before it counts as done. `atomicInc`
            // wraps to 0 for the last block, which leaves the counter ready for the next launch.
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

// Stands in for a walk, to pick the overload below. With IS_AGAIN, the items come from
// `Pass::from`.
template <bool IS_AGAIN> struct Along {};

// A reduction along an axis. The nest's axes in use number the outputs, and axis RANK - 1 is the
// reduced one. This thread takes every `lanes`-th item of one group, for the output numbered
// `kept`.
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
    // The items are added in runs of MAX_STEPS, and then the runs, which keeps the rounding error
    // small.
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
