// The kernel that can do any copy, and the fastest where there is no transpose.
// src/copy/device/rows.rs plans the launches.
//
// A row is contiguous in the destination, and its words are evenly spaced in the source. Each
// thread writes one slot of one row. Slots lie at aligned addresses, wherever the row starts, so
// those at its ends may be partly or wholly outside it. Here a row of 25 doubles starts 8 bytes
// past a sector, and slots are vectors:
//
//   slot       0       1       2            12      13
//   words   | .  0  | 1  2  | 3  4  | .. | 23 24 | .  .  |
//           ^ a sector starts here
//
// Threads 1 to 12 store a vector each, thread 0 stores one word, and thread 13 nothing.
#pragma once
#include "copy/common.cuh"

// Most copies have no more axes than this, and a short argument saves them time at launch.
constexpr u32 FEW_DIGITS = 4;

// DIGITS is FEW_DIGITS or MAX_DIGITS.
template <u32 DIGITS> struct RowsPlan {
    u64 src;
    u64 dst;
    i64 src_step;  // bytes from one word of a row to the next, in the source
    u32 row_bytes;
    u32 align_mask;  // a row's slots start at its address with these bits cleared
    Divisor slots_per_row;
    u32 slots;  // in the whole copy: one for each thread
    u32 digit_count;
    Digit digits[DIGITS];  // the axes that pick a row
};

// Loads a vector from any address, through the aligned 4-byte words that it touches.
__device__ __forceinline__ uint4 load_unaligned(u64 address) {
    u32 shift = 8 * (address & 3), words[5] = {};
#pragma unroll
    for (u32 i = 0; i < 5; ++i) {
        if (i < 4 || shift) words[i] = load_global<4>((address & ~3ull) + 4 * i);
    }
    return join<4, 4>([&](u32 i) { return __funnelshift_r(words[i], words[i + 1], shift); });
}

template <class Read> __device__ __forceinline__ auto load_word(u64 address) {
    return Read::apply(load_global<Read::BYTES>(address));
}

// Loads the K words of a slot, which lie `step` bytes apart. If they are contiguous and need no
// conversion, fewer and wider loads do.
template <u32 W, u32 K, class Read> __device__ __forceinline__ Word<W * K> load_slot(u64 address, i64 step) {
    if constexpr (K > 1 && !Read::CHANGES) {
        if (step == W && address % VECTOR == 0) return load_global<VECTOR>(address);
        if (step == W && W < 4) return load_unaligned(address);
    }
    return join<W, K>([&](u32 i) { return load_word<Read>(address + i * step); });
}

// A slot is K words of W bytes. `Read` makes each from `Read::BYTES` of the source.
template <u32 W, u32 K, class Read, u32 DIGITS>
__device__ __forceinline__ void copy_rows(const RowsPlan<DIGITS>& plan) {
    constexpr int SLOT = W * K;
    u32 row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= plan.slots) return;
    int position = plan.slots_per_row.split(row) * SLOT;
    Offsets at = {i64(plan.src), i64(plan.dst)};
#pragma unroll(DIGITS == FEW_DIGITS ? FEW_DIGITS : 1)
    for (u32 digit = 0; digit < DIGITS; ++digit) {
        if (digit == plan.digit_count) break;
        plan.digits[digit].apply(row, at);
    }
    // From here on, `position` is the slot's offset from the row's start, which can be negative.
    // The part of the slot within the row starts at `first`, and has `words` words.
    position -= int(at.dst & plan.align_mask);
    const int first = max(position, 0), words = (min(position + SLOT, int(plan.row_bytes)) - first) / int(W);
    const u64 from = at.src + first / int(W) * plan.src_step, to = at.dst + first;
    if (words == K) {
        store_global<SLOT>(to, load_slot<W, K, Read>(from, plan.src_step));
    } else if (K > 1 && words > 0) {
        // The slot holds an end of its row. All its loads start before the first store waits.
        Word<W> end[K];
#pragma unroll
        for (int i = 0; i < int(K) - 1; ++i) {
            if (i < words) end[i] = load_word<Read>(from + i * plan.src_step);
        }
#pragma unroll
        for (int i = 0; i < int(K) - 1; ++i) {
            if (i < words) store_global<W>(to + i * W, end[i]);
        }
    }
}
