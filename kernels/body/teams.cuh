// Teams: TEAM threads that run one iteration of a body together.
//
// Outside the body's inner loops, all of them compute the same values and take the same branches, and
// only the first changes memory. An inner loop is shared out among them, between two barriers. A team
// is part of a warp, or else a whole block. `WIDTH` is TEAM, or 1 for work that one thread does alone.
#pragma once
#include "body/views.cuh"

constexpr int WARP = 32;
#ifdef __CUDA_ARCH__
extern __shared__ uint4 shared[];
#endif

template <int WIDTH> INLINE int lane_in() { return threadIdx.x % WIDTH; }

template <int WIDTH> INLINE u32 lanes_of() {
    return WIDTH >= WARP ? ~0u : ((1u << WIDTH % WARP) - 1) << (threadIdx.x % WARP - lane_in<WIDTH>());
}

template <int WIDTH> INLINE void barrier() {
    if constexpr (WIDTH > WARP) __syncthreads();
    else if constexpr (WIDTH > 1) __syncwarp(lanes_of<WIDTH>());
}

// A barrier after which all have failed if one has, so that they go on taking the same branches.
template <int WIDTH> INLINE void share_failure(Thread& thread) {
    bool has_any = thread.failed;
    if constexpr (WIDTH > WARP) has_any = __syncthreads_or(has_any);
    else barrier<WIDTH>();
    // A vote would make the teams of a warp take turns.
#pragma unroll
    for (int distance = 1; WIDTH <= WARP && distance < WIDTH; distance *= 2)
        has_any = __shfl_sync(lanes_of<WIDTH>(), has_any, threadIdx.x + distance, WIDTH) | has_any;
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

// `shuffle` from the lane that lies `distance` further on, for the lanes where that is in their warp.
template <int WIDTH, class T> INLINE T from_later(const T& value, int distance) {
    if (WIDTH > WARP && distance < WARP) return shuffle<WARP>(value, threadIdx.x + distance);
    return shuffle<WIDTH>(value, threadIdx.x + distance);
}

// A write to a view. A thread that has failed a check goes on with made-up values, and must not write.
template <class T, class Value> INLINE void store(Thread& thread, T& element, const Value& value) {
    if (thread.is_in_step) barrier<TEAM>();
    if (!thread.failed && (!thread.is_in_step || lane_in<TEAM>() == 0)) element = value;
    if (thread.is_in_step) barrier<TEAM>();
}

// An atomic operation, which a team does once.
#define ONCE(operation) once(thread, [&] { return operation; })
template <class Operation> INLINE auto once(Thread& thread, Operation operation) {
    if (!thread.is_in_step) return operation();
    decltype(operation()) found = {};
    barrier<TEAM>();
    if (lane_in<TEAM>() == 0) found = operation();
    barrier<TEAM>();
    return shuffle<TEAM>(found, 0);
}

// Gives a view the next part of the team's scratch, as zeros. `Scratch::bytes` counts the same way.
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

// The view, or if bit COPY of MASK is set, the block's private copy of it.
template <u32 MASK, int COPY, class T, int RANK, int UNIT_AXIS>
INLINE View<T, RANK, UNIT_AXIS> or_copy(const Thread& thread, View<T, RANK, UNIT_AXIS> view) {
    if constexpr (COPY < MAX_COPIED && MASK >> COPY % 32 & 1) view.start = reinterpret_cast<T*>(thread.copies[COPY]);
    return view;
}
