// Teams: TEAM threads that run one iteration of a body together, so as to share out its inner
// loops. A thread's number within its team is its *lane*. TEAM is a power of two. A team is part of
// a warp or a whole one, or else a whole block. With TEAM = 1, the barriers and shuffles here do
// nothing.
//
// For a team of 4:
//
//     let mean = parallel_sum([0..8], ..) / 8.0;  lane 0 takes items 0 and 4, lane 1 takes 1 and 5,
//                                                 and so on; all four get the total
//     means[[row]] = mean;                        all four get here, but only lane 0 writes
//
// Outside the inner loops, the threads are *in step*: all compute the same values and take the same
// branches, so all reach every barrier. Only lane 0 changes memory then. Inside an inner loop
// (nested.cuh), each thread is on its own.
//
// `WIDTH` is the number of threads that work together: TEAM, or 1 for work that one does alone.
#pragma once
#include "body/views.cuh"

constexpr int WARP = 32;
#ifdef __CUDA_ARCH__
// The block's dynamic shared memory, which holds scratch and private copies.
extern __shared__ uint4 shared[];
#endif

template <int WIDTH> INLINE int lane_in() { return threadIdx.x % WIDTH; }

// The mask of this thread's team within its warp: 0x0000ff00 for thread 11 if WIDTH is 8.
template <int WIDTH> INLINE u32 lanes_of() {
    return WIDTH >= WARP ? ~0u : ((1u << WIDTH % WARP) - 1) << (threadIdx.x % WARP - lane_in<WIDTH>());
}

// Waits for the whole team. After it, each thread sees what the others have written.
template <int WIDTH> INLINE void barrier() {
    if constexpr (WIDTH > WARP) __syncthreads();
    else if constexpr (WIDTH > 1) __syncwarp(lanes_of<WIDTH>());
}

// A barrier after which all threads of the team have failed if one has. A failed thread leaves its
// loops early, so otherwise it would miss barriers at which the others wait.
template <int WIDTH> INLINE void share_failure(Thread& thread) {
    bool has_any = thread.failed;
    if constexpr (WIDTH > WARP) has_any = __syncthreads_or(has_any);
    else barrier<WIDTH>();
    // Within a warp, the flags are ORed together by shuffles: after the rounds with distances 1, 2,
    // 4 and so on, each lane has heard from all. The vote instruction `__any_sync` would do that in
    // one step. But each team of a warp has a mask of its own, and they would take turns at the
    // vote instead of running together.
#pragma unroll
    for (int distance = 1; WIDTH <= WARP && distance < WIDTH; distance *= 2)
        has_any = __shfl_sync(lanes_of<WIDTH>(), has_any, threadIdx.x + distance, WIDTH) | has_any;
    // Only a thread that has failed a check of its own has something to report.
    if (WIDTH > 1 && !thread.failed) thread.where = Thread::ELSEWHERE;
    thread.failed = has_any;
}

// A value as 32-bit words, which is how it passes between threads.
template <class T> struct InWords {
    static constexpr int COUNT = (sizeof(T) + 3) / 4;
    u32 word[COUNT];

    static INLINE InWords of(const T& value) {
        InWords words = {};
        memcpy(words.word, &value, sizeof(T));
        return words;
    }

    INLINE T value() const { return same_bits<T>(*this); }
};

// `value` as lane `source`, modulo WIDTH, holds it. All WIDTH threads must call this.
template <int WIDTH = WARP, class T> INLINE T shuffle(const T& value, int source) {
    InWords<T> words = InWords<T>::of(value);
#pragma unroll
    for (u32& word : words.word) {
        if constexpr (WIDTH > WARP) {
            // One word at a time, so that any value fits.
            __shared__ u32 passed[WIDTH];
            passed[threadIdx.x] = word;
            __syncthreads();
            word = passed[source & (WIDTH - 1)];
            __syncthreads();
        } else if constexpr (WIDTH > 1) {
            word = __shfl_sync(lanes_of<WIDTH>(), word, source, WIDTH);
        }
    }
    return words.value();
}

// The value of the lane that lies `distance` further on, for adding up in a tree. In a team wider
// than a warp, a short distance uses the warp's own shuffle and needs no barrier. The last lanes of
// each warp then get a wrong value, but the tree does not use theirs.
template <int WIDTH, class T> INLINE T from_later(const T& value, int distance) {
    if (WIDTH > WARP && distance < WARP) return shuffle<WARP>(value, threadIdx.x + distance);
    return shuffle<WIDTH>(value, threadIdx.x + distance);
}

// Writes to an element of a view, unless the thread has failed and so holds made-up values. A team
// that is in step writes once: the first barrier lets all finish reading the old value, and the
// second lets all see the new one.
template <class T, class Value> INLINE void store(Thread& thread, T& element, const Value& value) {
    if (thread.is_in_step) barrier<TEAM>();
    if (!thread.failed && (!thread.is_in_step || lane_in<TEAM>() == 0)) element = value;
    if (thread.is_in_step) barrier<TEAM>();
}

// Wraps an atomic operation. A team that is in step does it once, and all its threads get the
// result.
#define ONCE(operation) once(thread, [&] { return operation; })
template <class Operation> INLINE auto once(Thread& thread, Operation operation) {
    if (!thread.is_in_step) return operation();
    decltype(operation()) found = {};
    barrier<TEAM>();
    if (lane_in<TEAM>() == 0) found = operation();
    barrier<TEAM>();
    return shuffle<TEAM>(found, 0);
}

// Gives a view the next part of the team's scratch, fills it with zeros, and moves `free` past it.
// `Scratch::bytes` in src/body/nested.rs must count the same way, in vectors of 16 bytes.
template <class T, int RANK, int UNIT_AXIS>
INLINE View<T, RANK, UNIT_AXIS> open_scratch(View<T, RANK, UNIT_AXIS> view, char*& free) {
    const u32 len = op::len<u64>(view), vectors = ((len > 0 ? len : 1) * sizeof(T) + 15) / 16;
    view.start = reinterpret_cast<T*>(free);
    barrier<TEAM>();
    for (u32 k = lane_in<TEAM>(); k < vectors; k += TEAM) reinterpret_cast<uint4*>(free)[k] = {};
    barrier<TEAM>();
    free += 16 * vectors;
    return view;
}

// The view, or if bit COPY of MASK is set, the block's private copy of it. COPY is the view's
// number among those that the body only adds to: see src/body/added.rs.
template <u32 MASK, int COPY, class T, int RANK, int UNIT_AXIS>
INLINE View<T, RANK, UNIT_AXIS> or_copy(const Thread& thread, View<T, RANK, UNIT_AXIS> view) {
    if constexpr (COPY < MAX_COPIED && MASK >> COPY % 32 & 1) view.start = reinterpret_cast<T*>(thread.copies[COPY]);
    return view;
}
