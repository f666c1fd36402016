// Copies with no transpose. Each thread writes a few aligned words of the destination.
#pragma once
#include "copy/common.cuh"

// Words that each thread loads before it stores any, to keep enough loads in flight.
constexpr u32 ROW_WORDS_PER_THREAD = 4;

// Rows that are contiguous in the destination and evenly stepped in the source.
struct RowsPlan {
    u64 src;
    u64 dst;
    i64 src_step;  // between a row's words of W bytes
    u32 row_bytes;
    u32 align_mask;  // a row's slots start at its address with these bits cleared
    Divisor slots_per_row;
    u32 slots;
    u32 digit_count;
    Digit digits[MAX_DIGITS];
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

template <u32 W, u32 K> __device__ __forceinline__ Word<W * K> load_slot(u64 address, i64 step) {
    if constexpr (K > 1) {
        if (step == W && address % VECTOR == 0) return load_global<VECTOR>(address);
        if (step == W && W < 4) return load_unaligned(address);
    }
    return join<W, K>([&](u32 i) { return load_global<W>(address + i * step); });
}

// A slot is K words of W bytes.
template <u32 W, u32 K> __device__ __forceinline__ void copy_rows(const RowsPlan& plan) {
    constexpr u32 N = ROW_WORDS_PER_THREAD, SLOT = W * K;
    u32 row[N];
    int position[N];
    Offsets at[N];
#pragma unroll
    for (u32 i = 0; i < N; ++i) {
        row[i] = (blockIdx.x * N + i) * blockDim.x + threadIdx.x;
        bool exists = row[i] < plan.slots;
        u32 slot = plan.slots_per_row.split(row[i]);
        position[i] = exists ? int(slot * SLOT) : -int(SLOT);
        at[i] = {i64(plan.src), i64(plan.dst)};
    }
#pragma unroll 1
    for (u32 digit = 0; digit < plan.digit_count; ++digit) {
#pragma unroll
        for (u32 i = 0; i < N; ++i) plan.digits[digit].apply(row[i], at[i]);
    }

    Word<SLOT> slots[N];
    bool whole[N];
#pragma unroll
    for (u32 i = 0; i < N; ++i) {
        position[i] -= int(at[i].dst & plan.align_mask);
        at[i].src += position[i] / int(W) * plan.src_step;
        at[i].dst += position[i];
        whole[i] = position[i] >= 0 && position[i] + SLOT <= plan.row_bytes;
        if (whole[i]) slots[i] = load_slot<W, K>(at[i].src, plan.src_step);
    }
#pragma unroll
    for (u32 i = 0; i < N; ++i) {
        if (whole[i]) store_global<SLOT>(at[i].dst, slots[i]);
    }
    if constexpr (K > 1) {
#pragma unroll
        for (u32 i = 0; i < N; ++i) {
            if (whole[i]) continue;
            // The slot holds an end of its row, or nothing.
            int end = min(int(SLOT), int(plan.row_bytes) - position[i]) / int(W);
#pragma unroll 4
            for (int word = max(0, -position[i]) / int(W); word < end; ++word) {
                store_global<W>(at[i].dst + word * int(W), load_global<W>(at[i].src + word * plan.src_step));
            }
        }
    }
}
