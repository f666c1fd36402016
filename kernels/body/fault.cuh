// What a GPU thread does where the host would panic: at a bad index, a division by zero, a failed
// assertion, or an overflow in a debug build.
//
// Leaving at once would put a branch before every load, so that no load could be in flight beside
// another. Instead:
//
// 1. `require` notes the thread's first failure in its `Thread`.
// 2. The thread goes on with made-up but harmless values, such as element 0 for a bad index. It
//    writes to no captured view any more, and its loops end at their next test.
// 3. When the thread ends, `~Worker` in algorithm/operands.cuh calls `report`, which writes the
//    failure to the host's memory.
//    src/runtime/cuda/fault.rs turns that into an error at the next fence.
#pragma once
#include "body/values.cuh"

// The most views that have private copies, as in src/body/added.rs.
constexpr int MAX_COPIED = 4;

// The state that one thread carries through all generated code.
struct Thread {
    // The value of `where` in a thread that stops only because another thread of its team has
    // failed.
    static constexpr u32 ELSEWHERE = 0x7fff;

    bool failed = false;
    // The first failure. From the lowest bit up: 15 bits for the number of the check, 5 for the
    // axis, and 12 for where the view's label starts among the labels.
    u32 where = 0;
    // For a bad index: the extent, and the index.
    Offset extent = 0;
    u64 index = 0;
    // Whether all threads of the team are running the same code on the same values: see teams.cuh.
    bool is_in_step = false;
    // In shared memory: the team's scratch, and the block's private copies of views.
    char *scratch = nullptr, *copies[MAX_COPIED] = {};

    // The test in each loop: false once the thread has failed. Until then the details of a failure
    // mean nothing. Setting them to 0 tells the compiler so, and it need not keep them in registers
    // from one iteration to the next.
    INLINE bool goes_on() {
        if (failed) {
#ifdef __CUDA_ARCH__
            // This emits no instruction. It uses the details here, which keeps the work of
            // computing them in this branch, which is almost never taken.
            asm volatile("" : "+r"(where), "+l"(index));
#endif
            return false;
        }
        where = extent = index = 0;
        return true;
    }
};

// A place in the source that can fail. `check` is its position in the list that src/body/program.rs
// keeps. Every operation takes a site, which is also how it gets at the thread.
struct Site {
    Thread& thread;
    u32 check;
    // Whether integer overflow is a failure.
    bool is_debug;

    // The second site of an operation that can fail in two ways, as a division can.
    INLINE Site next() const { return {thread, check + 1, is_debug}; }
};

// Notes a failure unless `holds`, and returns `holds` so that the caller can choose a harmless
// value.
INLINE bool require(Site site, bool holds, u32 details = 0) {
    Thread& thread = site.thread;
    if (!holds && !thread.failed) thread.where = site.check | details << 15;
    if (!holds) thread.failed = true;
    return holds;
}

// `require` for an index, which also notes what the error message needs.
INLINE bool require_below(Site site, u64 index, Offset extent, int axis, u32 label) {
    Thread& thread = site.thread;
    const bool holds = index < (sizeof(Offset) == 4 ? u64(u32(extent)) : u64(extent));
    if (!holds && !thread.failed) thread.index = index, thread.extent = extent;
    return require(site, holds, axis | label << 5);
}

// Checks an index into an array. It returns 0 for a bad one, so the result is always safe to use.
template <class T, int N> INLINE u32 within(Site site, const Array<T, N>&, u64 index) {
    return require_below(site, index, N, 0, 0) ? u32(index) : 0;
}

// The constructor of a portable tuple struct, in the shape of any other callee.
template <class T, class... Fields> INLINE T construct(Site, const Fields&... fields) { return {fields...}; }

// Matches `Report` in src/runtime/cuda/fault.rs. It lies in the host's memory.
struct Report {
    // A thread moves `state` from EMPTY to CLAIMED, fills in the rest, and then sets WRITTEN. The
    // host reads the report only in that state, and makes it EMPTY again.
    enum : u32 { EMPTY, CLAIMED, WRITTEN };
    u32 state, list, check, axis;
    u64 index, extent;
    char label[96];
};

// Writes the thread's failure to `to`, unless another is there already. `list` tells the host which
// kernel's list of checks to look in.
INLINE void report(const Thread& thread, volatile Report* to, u32 list, const char* labels) {
    // The plain read spares most threads the atomic operation when many fail at once.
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
    // The host must not see WRITTEN before the fields above. A memory fence would see to that, but
    // in a kernel that holds one anywhere, the compiler makes each atomic add wait for its result.
    // So the order comes from reading back, in two steps.
    //
    // First, the new state is computed from a field that is read back from the host's memory. It
    // cannot be stored until that read has returned, which lets the earlier writes arrive first.
    to->state = to->extent == u64(thread.extent) ? Report::WRITTEN : Report::CLAIMED;
    // Second, the state itself is read back, so it too has arrived before a reduction posts its
    // result (kernels/algorithm/reduce.cuh). The host goes on as soon as it has that result, and
    // would otherwise miss the failure. The comparison above is only there to make the store wait.
    // Should it ever fail, this line still finishes the report.
    if (to->state == Report::CLAIMED) to->state = Report::WRITTEN;
}
