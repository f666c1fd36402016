// Large copies to a destination with a gap every few bytes, where no vector can be stored.
//
// Neighbouring threads take neighbouring words, so that a warp still touches whole sectors. Finding
// a word costs far more than moving it, so each thread finds one, and then also moves the words that
// lie at equal steps from it along one long axis.
#pragma once
#include "copy/common.cuh"

constexpr int WORDS_PER_THREAD = 8;

struct WordsPlan {
    u64 src;
    u64 dst;
    int src_step;  // between a thread's words
    int dst_step;
    u32 threads;
    u32 digit_count;
    u32 long_digit;   // counts only the first step's worth of the long axis
    u32 long_extent;  // the whole of that axis
    Digit digits[MAX_DIGITS];
};

// Words have W bytes.
template <u32 W> __device__ __forceinline__ void copy_words(const WordsPlan& plan) {
    u32 index = blockIdx.x * blockDim.x + threadIdx.x, position = 0;
    if (index >= plan.threads) return;
    Offsets at = {i64(plan.src), i64(plan.dst)};
#pragma unroll 1
    for (u32 digit = 0; digit < plan.digit_count; ++digit) {
        const u32 found = plan.digits[digit].apply(index, at);
        if (digit == plan.long_digit) position = found;
    }
    // A thread that has fewer words moves its last one again, which needs no branch.
    const int last = plan.digits[plan.long_digit].extent.quotient(plan.long_extent - 1 - position);
    auto to = [&](int i) { return at.dst + i64(min(i, last)) * plan.dst_step; };
    Word<W> words[WORDS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) words[i] = load_global<W>(at.src + i64(min(i, last)) * plan.src_step);
    // L2 must read a sector before it can write a part of it, and may as well start now.
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) prefetch(to(i));
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) store_global<W>(to(i), words[i]);
}
