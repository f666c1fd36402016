// The kernel of a scan along an axis. `run_lines` in src/algorithm/device/scan.rs launches it.
//
// Each line has one team, which scans it with the `parallel_scan` that serves inside a body
// (body/nested.cuh). So no totals pass between blocks. The nest's axes in use number the lines, of
// which there are `p.len`. Axis RANK - 1 runs along them, for `extent` items.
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
    // The items that a thread takes at a time. One that has a line to itself needs more loads in
    // flight.
    constexpr int STEPS = TEAM == 1 ? BATCH * 2 : BATCH < 4 ? BATCH : 4;
    parallel_scan<TEAM, STEPS>(Site{thread}, box(range<false>(0ull, extent)), initial(p), item, operation(thread), then);
}
