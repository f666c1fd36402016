// Large copies to a destination with a gap every few bytes, where no vector can be stored.
// src/copy/device/words.rs plans the launches, and has an example.
//
// Neighbouring threads take neighbouring words, so that a warp still touches whole sectors. Working
// out a word's addresses costs far more than moving it. So each thread does that once, and then
// also moves the words that lie at equal steps from its first along one long axis.
#pragma once
#include "copy/common.cuh"

constexpr int WORDS_PER_THREAD = 8;

struct WordsPlan {
    u64 src;
    u64 dst;
    int src_step;  // bytes from one of a thread's words to the next
    int dst_step;
    u32 threads;  // how many have work
    u32 digit_count;
    u32 long_digit;   // which digit is the long axis; its extent is only that of one step
    u32 long_extent;  // the true extent of the long axis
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
    // How many steps stay within the long axis. For any further ones, a thread moves its last word
    // again, which needs no branch.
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
