// Sorts a tile of THREADS * ITEMS records by one digit, from a block's registers into shared
// memory. The kernels of radix.cuh call this for each pass.
//
// The records are warp-striped, as block_exchange.cuh defines it, so each warp holds one stretch of
// the tile and goes through it 32 records at a time. First each warp counts its digits. A scan of
// those counts then tells each warp where its first record with each digit belongs. With two warps
// and two digits:
//
//               after `count`        after `allot`
//               digit 0   digit 1    digit 0   digit 1
//   warp 0      20        12         0         25
//   warp 1      5         27         20        37
//
// `scatter` then puts each record in the next place for its warp and digit, which keeps the sort
// stable.
#pragma once
#include "sort/records.cuh"

constexpr u32 WARPS = THREADS / WARP, ALL_LANES = ~0u;
static_assert(THREADS % WARP == 0 && THREADS >= DIGITS, "thread d looks after digit d");

// The tile, once `scatter` has sorted it.
extern __shared__ Packed sorted[];

// Thread d passes the count for digit d, and gets the sum of the counts for all lower digits. The
// whole block calls this, with a barrier between calls.
template <class T> STRIDEKIT_INLINE T sum_of_lower_digits(T count) {
    __shared__ T of_warp[DIGITS / WARP];
    const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    T sum = count;
    if (threadIdx.x < DIGITS) {
#pragma unroll
        for (u32 distance = 1; distance < WARP; distance *= 2) {
            const T lower = __shfl_up_sync(ALL_LANES, sum, distance);
            if (lane >= distance) sum += lower;
        }
        if (lane == WARP - 1) of_warp[warp] = sum;
    }
    __syncthreads();
#pragma unroll
    for (u32 lower = 0; lower < DIGITS / WARP - 1; lower++)
        if (lower < warp) sum += of_warp[lower];
    return sum - count;
}

// The lanes for which `bit` is zero, or not zero, just as for this lane. In C++ this is
// `bit ? ballot : ~ballot`, which compiles to more instructions.
STRIDEKIT_INLINE u32 lanes_that_agree(u32 bit) {
    u32 lanes;
    asm volatile(
        "{ .reg .pred is_set; setp.ne.u32 is_set, %1, 0;"
        "  vote.sync.ballot.b32 %0, is_set, 0xffffffff; @!is_set not.b32 %0, %0; }"
        : "=r"(lanes)
        : "r"(bit));
    return lanes;
}

// A mask of the lanes whose digit is this lane's, from one vote for each bit. `__match_any_sync`
// gives the same, but takes a turn for each distinct digit.
STRIDEKIT_INLINE u32 lanes_with(u32 digit) {
    u32 lanes = ALL_LANES;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; bit += 2) {
        const u32 low = lanes_that_agree(digit & 1 << bit), high = lanes_that_agree(digit & 2 << bit);
        // `lanes &= low & high`, in one instruction.
        asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(lanes) : "r"(low), "r"(high));
    }
    return lanes;
}

// One thread's records of a tile. The whole block calls `load`, `count`, `allot` and `scatter`, in
// that order.
template <u32 ITEMS> struct Tile {
    static constexpr u32 LEN = THREADS * ITEMS;

    Record records[ITEMS];

    // Where in the tile this thread's record lies.
    static u32 position(u32 item) { return stridekit::detail::position<THREADS, ITEMS, WARP>(item); }

    // Takes record k of the tile from `read(k)`. Past the first `len` records comes padding, whose
    // key is the greatest, so that every pass leaves it at the end.
    template <class Read> STRIDEKIT_INLINE void load(u32 len, Read read) {
        // Added in 64 bits, so that the steps become steps of one address.
        const u64 first = position(0);
        if (len == LEN) {
#pragma unroll
            for (u32 i = 0; i < ITEMS; i++) records[i] = read(first + i * WARP);
        } else {
#pragma unroll
            for (u32 i = 0; i < ITEMS; i++) records[i] = position(i) < len ? read(first + i * WARP) : Record{LAST_KEY};
        }
    }

    // Returns to thread d how many records have the digit d.
    STRIDEKIT_INLINE u32 count(u32 place) const {
        u32* const own = counters(threadIdx.x / WARP);
#pragma unroll
        for (u32 k = 0; k < DIGITS / WARP; k++) own[k * WARP + threadIdx.x % WARP] = 0;
        __syncwarp();
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) atomicAdd(&own[digit_of(ordinal(records[i].key), place)], 1);
        __syncthreads();
        u32 total = 0;
        if (threadIdx.x < DIGITS) {
#pragma unroll
            for (u32 warp = 0; warp < WARPS; warp++) total += counters(warp)[threadIdx.x];
        }
        return total;
    }

    // Takes what `count` returned, and turns the warps' counts into places. Returns to thread d
    // where the records with the digit d will start.
    STRIDEKIT_INLINE u32 allot(u32 total) const {
        const u32 start = sum_of_lower_digits(total);
        if (threadIdx.x < DIGITS) {
            u32 next = start;
#pragma unroll
            for (u32 warp = 0; warp < WARPS; warp++) {
                const u32 count = counters(warp)[threadIdx.x];
                counters(warp)[threadIdx.x] = next;
                next += count;
            }
        }
        __syncthreads();
        return start;
    }

    // Fills `sorted`, which can be read after a barrier.
    STRIDEKIT_INLINE void scatter(u32 place) const {
        // Otherwise the compiler keeps each record's digit from `count`, and runs out of registers.
        place = __shfl_sync(ALL_LANES, place, 0);
        u32* const next = counters(threadIdx.x / WARP);
        const u32 lower_lanes = (1u << threadIdx.x % WARP) - 1, higher_lanes = ~lower_lanes << 1;
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) {
            // Lanes with the same digit take consecutive places, and the highest of them moves the
            // counter on.
            const u32 digit = digit_of(ordinal(records[i].key), place), peers = lanes_with(digit);
            const u32 to = next[digit] + __popc(peers & lower_lanes);
            __syncwarp();
            if (!(peers & higher_lanes)) next[digit] = to + 1;
            __syncwarp();
            sorted[to] = Packed::of(records[i]);
        }
    }

  private:
    // For each digit: first the warp's count, and then the place of its next record.
    static STRIDEKIT_INLINE u32* counters(u32 warp) {
        __shared__ u32 all[WARPS][DIGITS];
        return all[warp];
    }
};
