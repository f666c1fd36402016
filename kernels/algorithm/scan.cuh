// A scan in one pass, with the same bits on every run. The generated text has `consume`, which makes
// an `Out` of the totals before and after an item, and says whether it USES_BEFORE and
// whether the scan RETURNS_TOTAL.
//
// Tiles are the leaves of a tree with 32 children to a node. Each tile posts its total, and a node's
// last tile posts the node's. What comes before a tile is then its earlier siblings on each level,
// which one warp for each level collects. A tile waits only for lower ones, which start no later.
#pragma once
#include "algorithm/fold.cuh"

constexpr int PREFETCHED = 10 << 20;  // about so many bytes ahead
constexpr int DIGIT = 5;  // bits of a tile's number for each level

struct alignas(16) Post {
    u64 word[WORDS + WORDS % 2];
};

// Matches `Scan` in src/algorithm/device/scan.rs.
struct Scan {
    volatile Post* posts;  // each level's in turn, zeroed
    u64* total;            // where the total of all goes, or null
    u64 dense_tiles;       // so many tiles are whole, contiguous and aligned, and not the last

    INLINE volatile Post& at(int level, u32 node) const {
        for (int lower = 0; lower < level; lower++) node += gridDim.x >> DIGIT * lower;
        return posts[node];
    }

    INLINE void post(int level, const Item& total) const {
        post_to(at(level, blockIdx.x >> DIGIT * level).word, total);
    }

    INLINE Item await(int level, u32 node) const {
        volatile Post& post = at(level, node);
        InWords<Item> words;
        for (u64 flags = 0; !flags;) {
            flags = POSTED;
#pragma unroll
            for (int k = 0; k < WORDS; k += 2) {
                u64 low, high = POSTED;
#ifdef __CUDA_ARCH__
                if (k + 1 < WORDS)
                    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(post.word + k) : "memory");
#else
                if (k + 1 < WORDS) low = post.word[k], high = post.word[k + 1];
#endif
                else low = post.word[k];
                flags &= low & high;
                words.word[k] = u32(low);
                if (k + 1 < WORDS) words.word[k + 1] = u32(high);
            }
        }
        return words.value();
    }
};

// How many earlier siblings this tile's ancestor on one level has.
INLINE int earlier_siblings(int level) { return (blockIdx.x >> DIGIT * level) % WARP; }

// Their total, for the whole warp. There must be at least one.
INLINE Item total_of_earlier_siblings(Worker& thread, const Scan& scan, int level, int lane) {
    const int count = earlier_siblings(level);
    Item value = {};
    if (lane < count) value = scan.await(level, (blockIdx.x >> DIGIT * level) - count + lane);
    return shuffle(scan_lanes<WARP>(value, lane < count, operation(thread)), count - 1);
}

// A warp takes ROUNDS consecutive rows of one vector for each lane.
template <bool IS_WHOLE> INLINE void scan_tile(Worker& thread, const Scan& scan) {
    constexpr int LEVELS = WARPS - 1;
    __shared__ Item of_warp[WARPS], of_level[LEVELS];
    const Params& p = thread.p;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Offset first = (Offset(blockIdx.x) * WARPS + warp) * (ROUNDS * WARP) + lane;
    const auto position = [&](int round, int v) { return (first + round * WARP) * VECTOR + v; };
    const auto exists = [&](int round, int v) { return IS_WHOLE || position(round, v) < Offset(p.len); };
    constexpr bool IS_DENSE = IS_WHOLE && !IS_INDEXED;

    Item item[ROUNDS][VECTOR] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        InVector in;
        if (IS_DENSE) in.read(p, first + round * WARP);
#pragma unroll
        for (int v = 0; v < VECTOR; v++) {
            if (IS_DENSE) item[round][v] = produce(thread, in.lane(p, v));
            else if (exists(round, v)) item[round][v] = produce(thread, read(p, locate(p, position(round, v))));
        }
    }

    // While this block waits for earlier ones, the memory can fetch what a later one will read.
    constexpr int TILE = THREADS * ROUNDS, AHEAD = PREFETCHED / (TILE * sizeof(InVector));
    if (IS_DENSE && AHEAD > 0 && blockIdx.x + AHEAD < scan.dense_tiles)
        for (int vector = 4 * threadIdx.x; vector < TILE; vector += 4 * THREADS)
            InVector::prefetch(p, Offset(blockIdx.x + AHEAD) * TILE + vector);

    // Each item becomes the total up to it within its warp.
    Item total = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        Item own = item[round][0];
#pragma unroll
        for (int v = 1; v < VECTOR; v++)
            if (exists(round, v)) own = item[round][v] = combine(thread, own, item[round][v]);
        Item through = scan_lanes<WARP>(own, exists(round, 0), operation(thread));
        if (round > 0 && exists(round, 0)) through = combine(thread, total, through);
        const Item previous = shuffle(through, lane - 1), earlier = lane > 0 ? previous : total;
        total = shuffle(through, WARP - 1);
#pragma unroll
        for (int v = 0; v < VECTOR - 1; v++)
            if (exists(round, v) && (round > 0 || lane > 0)) item[round][v] = combine(thread, earlier, item[round][v]);
        item[round][VECTOR - 1] = through;
    }
    if (lane == 0) of_warp[warp] = total;
    __syncthreads();

    if (warp < LEVELS) {
        if (earlier_siblings(warp) > 0) {
            const Item earlier = total_of_earlier_siblings(thread, scan, warp, lane);
            if (lane == 0) of_level[warp] = earlier;
        }
    } else if (blockIdx.x + 1 < gridDim.x) {
        total = of_warp[0];
#pragma unroll
        for (int w = 1; w < WARPS; w++) total = combine(thread, total, of_warp[w]);
        for (int level = 0;; level++) {
            if (lane == 0) scan.post(level, total);
            if (earlier_siblings(level) != WARP - 1) break;
            total = combine(thread, total_of_earlier_siblings(thread, scan, level, lane), total);
        }
    }
    __syncthreads();

    Item start = initial(p);
    if (exists(0, 0)) {
#pragma unroll
        for (int level = LEVELS - 1; level >= 0; level--)
            if (earlier_siblings(level) > 0) start = combine(thread, start, of_level[level]);
        for (int w = 0; w < warp; w++) start = combine(thread, start, of_warp[w]);
    }
    Item last = start;
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
#pragma unroll
        for (int v = 0; v < VECTOR; v++)
            if (exists(round, v)) item[round][v] = combine(thread, start, item[round][v]);
        Item before = start;
        if (USES_BEFORE) {
            // The last lane hands the first what it had in the round before.
            before = shuffle(lane == WARP - 1 ? last : item[round][VECTOR - 1], lane - 1);
            if (round == 0 && lane == 0) before = start;
            last = item[round][VECTOR - 1];
        }
        Out out[VECTOR];
#pragma unroll
        for (int v = 0; v < VECTOR; v++) {
            if (!exists(round, v)) break;
            const At at = locate(p, position(round, v));
            out[v] = consume(thread, counts(p, at), before, item[round][v]);
            if (!IS_DENSE) write(p, at, out[v]);
            if (RETURNS_TOTAL && !IS_WHOLE && position(round, v) == Offset(p.len) - 1) post_to(scan.total, item[round][v]);
            before = item[round][v];
        }
        if (IS_DENSE) write_vector(p, first + round * WARP, out);
    }
}

// Three blocks to a processor keep the memory busy while one of them waits. Tiles that hold more than
// 192 bytes for each thread have registers for only two.
extern "C" __global__ void __launch_bounds__(THREADS, sizeof(Item) * ROUNDS * VECTOR > 192 ? 2 : 3) KERNEL(PARAMS, const Scan scan) {
    WORKER;
    if (blockIdx.x < scan.dense_tiles) scan_tile<true>(thread, scan);
    else scan_tile<false>(thread, scan);
}
