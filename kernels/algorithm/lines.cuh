// A scan along an axis: one team for each line. The axes in use number the lines, and the last of all
// runs along them.
#pragma once
#include "algorithm/fold.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) KERNEL(PARAMS, const u64 extent) {
    WORKER;
    const Params& p = thread.p;
    const Offset line = Offset(blockIdx.x) * (THREADS / TEAM) + threadIdx.x / TEAM;
    if (line >= Offset(p.len)) return;
    const At start = locate(p, line);
    const auto at = [&](const Array<u64, 1>& index) { return start.moved(p, RANK - 1, Offset(index.at[0])); };
    const auto item = [&](const auto& index) { return produce(thread, read(p, at(index))); };
    const auto then = [&](const auto& index, const Item& before, const Item& after) {
        write(p, at(index), consume(thread, In{}, before, after));
    };
    // A thread on its own needs more loads in flight.
    constexpr int STEPS = TEAM == 1 ? BATCH * 2 : BATCH < 4 ? BATCH : 4;
    parallel_scan<TEAM, STEPS>(Site{thread}, box(range<false>(0ull, extent)), initial(p), item, operation(thread), then);
}
