// What a thread does where the host would panic.
//
// Leaving at once would put a branch before every load, so that none could be in flight beside
// another. Instead the thread notes its first failure and goes on with made-up values. From then on
// it writes no view and ends its loops, and at the end it tells the host.
#pragma once
#include "body/values.cuh"

constexpr int MAX_COPIED = 4;

struct Thread {
    // In place of `where`, if it is another thread of the team that has failed.
    static constexpr u32 ELSEWHERE = 0x7fff;

    bool failed = false;
    // 15 bits for the check, 5 for the axis, and 12 for where the view's label starts.
    u32 where = 0;
    Offset extent = 0;
    u64 index = 0;
    // For teams.cuh: whether its whole team is running the same code, and its parts of shared memory.
    bool is_in_step = false;
    char *scratch = nullptr, *copies[MAX_COPIED] = {};

    // The test of each loop. Forgetting the unused details spares carrying them round the loop.
    INLINE bool goes_on() {
        if (failed) {
#ifdef __CUDA_ARCH__
            // Keeps the work on the details in this branch, which is almost never taken.
            asm volatile("" : "+r"(where), "+l"(index));
#endif
            return false;
        }
        where = extent = index = 0;
        return true;
    }
};

// A place in the source that can fail. src/body/program.rs keeps the list.
struct Site {
    Thread& thread;
    u32 check;
    // Whether integer overflow is a failure.
    bool is_debug;

    INLINE Site next() const { return {thread, check + 1, is_debug}; }
};

INLINE bool require(Site site, bool holds, u32 details = 0) {
    Thread& thread = site.thread;
    if (!holds && !thread.failed) thread.where = site.check | details << 15;
    if (!holds) thread.failed = true;
    return holds;
}

INLINE bool require_below(Site site, u64 index, Offset extent, int axis, u32 label) {
    Thread& thread = site.thread;
    const bool holds = index < (sizeof(Offset) == 4 ? u64(u32(extent)) : u64(extent));
    if (!holds && !thread.failed) thread.index = index, thread.extent = extent;
    return require(site, holds, axis | label << 5);
}

// An index that is safe to use on the array.
template <class T, int N> INLINE u32 within(Site site, const Array<T, N>&, u64 index) {
    return require_below(site, index, N, 0, 0) ? u32(index) : 0;
}

template <class T, class... Fields> INLINE T construct(Site, const Fields&... fields) { return {fields...}; }

// Matches `Report` in src/runtime/cuda/fault.rs. It lies in the host's memory.
struct Report {
    enum : u32 { EMPTY, CLAIMED, WRITTEN };
    u32 state, list, check, axis;
    u64 index, extent;
    char label[96];
};

INLINE void report(const Thread& thread, volatile Report* to, u32 list, const char* labels) {
    if (thread.where == Thread::ELSEWHERE || to->state != Report::EMPTY) return;
    if (atomicCAS(const_cast<u32*>(&to->state), Report::EMPTY, Report::CLAIMED) != Report::EMPTY) return;
    to->list = list;
    to->check = thread.where & 0x7fff;
    to->axis = thread.where >> 15 & 31;
    to->index = thread.index;
    to->extent = thread.extent;
    const char* label = labels + (thread.where >> 20);
#pragma unroll 1
    for (u32 k = 0; k < sizeof(to->label); k++) {
        to->label[k] = label[k];
        if (!label[k]) break;
    }
    // Reading back lets the writes arrive first. A fence would do, but wherever a kernel has one, the
    // compiler makes each atomic add wait for its result.
    to->state = to->extent == u64(thread.extent) ? Report::WRITTEN : Report::CLAIMED;
    if (to->state == Report::CLAIMED) to->state = Report::WRITTEN;
}
