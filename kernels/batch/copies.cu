// Many small copies in one launch. src/copy/batch/table.rs writes the table that lists them, and
// shows its layout.
//
// Each copy gets as many thread blocks as its words need. A block finds its copy by a binary search
// of the table, and each thread then turns the numbers of four words into addresses, one axis at a
// time. Neighbouring threads take neighbouring words of the destination.
#include "copy/common.cuh"

constexpr u32 THREADS = 256;
constexpr u32 WORDS_PER_THREAD = 4;

// Mirrors `CopyRecord` in table.rs.
struct Copy {
    Offsets start;  // the addresses of the first word
    u32 words;
    u32 word_bytes;
    u32 digits_at;  // where its digits are in the table, in units of 8 bytes
    u32 digit_count;
};

// Moves a thread's first `count` words, or all of them if `count` is larger. All the loads start
// before the first store waits for one.
template <u32 W> __device__ __forceinline__ void move_words(const Offsets* at, u32 count) {
    Word<W> words[WORDS_PER_THREAD];
#pragma unroll
    for (u32 k = 0; k < WORDS_PER_THREAD; ++k) {
        if (k < count) words[k] = *reinterpret_cast<const Word<W>*>(at[k].src);
    }
#pragma unroll
    for (u32 k = 0; k < WORDS_PER_THREAD; ++k) {
        if (k < count) store_global<W>(at[k].dst, words[k]);
    }
}

// Does one thread block's share of a copy. `block` counts from that copy's first thread block.
__device__ __forceinline__ void copy_block(const Copy copy, const u64* table, u32 block) {
    const u32 first = block * THREADS * WORDS_PER_THREAD + threadIdx.x;
    if (first >= copy.words) return;
    u32 index[WORDS_PER_THREAD];
    Offsets at[WORDS_PER_THREAD];
#pragma unroll
    for (u32 k = 0; k < WORDS_PER_THREAD; ++k) {
        index[k] = first + k * THREADS;
        at[k] = copy.start;
    }
    const Digit* digits = reinterpret_cast<const Digit*>(table + copy.digits_at);
    for (u32 place = 0; place < copy.digit_count; ++place) {
        const Digit digit = digits[place];
#pragma unroll
        for (u32 k = 0; k < WORDS_PER_THREAD; ++k) digit.apply(index[k], at[k]);
    }
    const u32 count = (copy.words - first + THREADS - 1) / THREADS;
    switch (copy.word_bytes) {
        case 16: return move_words<16>(at, count);
        case 8: return move_words<8>(at, count);
        case 4: return move_words<4>(at, count);
        case 2: return move_words<2>(at, count);
        default: return move_words<1>(at, count);
    }
}

// Finds this thread block's copy, and does its share. The table holds the number of each copy's
// first thread block, then the copies, then their digits.
__device__ __forceinline__ void copy_listed(const u64* table, u32 copies) {
    const u32* first_blocks = reinterpret_cast<const u32*>(table);
    u32 low = 0, high = copies;
    while (high - low > 1) {
        const u32 middle = (low + high) / 2;
        if (first_blocks[middle] <= blockIdx.x) {
            low = middle;
        } else {
            high = middle;
        }
    }
    const Copy* list = reinterpret_cast<const Copy*>(table + (copies + 1) / 2);
    copy_block(list[low], table, blockIdx.x - first_blocks[low]);
}

template <u32 BYTES> struct alignas(VECTOR) Bytes {
    u64 words[BYTES / 8];
};

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)

KERNEL copies_in_memory(const u64* __restrict__ table, u32 copies) { copy_listed(table, copies); }

// A short table travels as the argument, and needs no upload. Its size is `IN_ARGUMENT` in
// src/copy/batch/device.rs.
KERNEL copies_in_argument(const __grid_constant__ Bytes<4000> table, u32 copies) {
    copy_listed(table.words, copies);
}

// One copy, whose source is a pattern in the argument. The sizes are those of
// src/copy/batch/fill.rs.
KERNEL fill(const __grid_constant__ Bytes<256> pattern, const __grid_constant__ Bytes<256> table) {
    // The record follows the list of first thread blocks, which for one copy takes 8 bytes.
    Copy copy = *reinterpret_cast<const Copy*>(table.words + 1);
    copy.start.src = reinterpret_cast<i64>(pattern.words);
    copy_block(copy, table.words, blockIdx.x);
}
