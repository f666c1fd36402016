// The kernel of a whole scan, which takes one pass over memory and gives the same bits on every
// run. src/algorithm/device/scan.rs launches it, with one block for each tile.
//
// A block scans its tile alone, learns the total of all earlier tiles, and puts that in front of
// its own totals. It then calls the generated `consume` with the totals before and after each item.
// The generated text also says whether that USES_BEFORE, and whether the scan RETURNS_TOTAL to the
// host.
//
// If a block just took whichever earlier totals were ready, the order of a float sum would depend
// on timing. So the order is fixed: tiles are the leaves of a tree with 32 children to a node. Each
// tile posts its total (fold.cuh), and a node's last tile posts the node's. What comes before a
// tile is then the earlier siblings of it and of its ancestors. For tile 70, which is 2 * 32 + 6:
//
//   level 1   [node 0: tiles 0..32]  [node 1: tiles 32..64]   node 2
//   level 0                                                   [64] [65] [66] [67] [68] [69] 70
//
// One warp for each level collects the posts in brackets. A tile waits only for lower ones, which
// start no later, so the blocks cannot deadlock.
#pragma once
#include "algorithm/fold.cuh"

// How many bytes ahead of its own tile a block prefetches. They must stay in L2 until they are
// read.
constexpr int PREFETCHED = 10 << 20;
// The bits of a tile's number for each level of the tree. A node has one child for each lane of a
// warp.
constexpr int DIGIT = 5;

// The total of one tile or node, padded so that it can be read two words at a time.
struct alignas(16) Post {
    u64 word[WORDS + WORDS % 2];
};

// The kernel's second argument. Matches `Scan` in src/algorithm/device/scan.rs.
struct Scan {
    volatile Post* posts;  // those of level 0, then of level 1, and so on; all zero at first
    u64* total;            // the host's mailbox, or null
    u64 dense_tiles;       // how many of the first tiles are whole, with any views in vectors

    INLINE volatile Post& at(int level, u32 node) const {
        for (int lower = 0; lower < level; lower++) node += gridDim.x >> DIGIT * lower;
        return posts[node];
    }

    // Posts the total of this tile's ancestor on one level. On level 0 that is the tile itself.
    INLINE void post(int level, const Item& total) const {
        post_to(at(level, blockIdx.x >> DIGIT * level).word, total);
    }

    // Spins until a node's total has been posted, and returns it.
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

// The total of those siblings, of which there must be at least one. The whole warp calls this: each
// lane waits for one sibling, and all get the result.
INLINE Item total_of_earlier_siblings(Worker& thread, const Scan& scan, int level, int lane) {
    const int count = earlier_siblings(level);
    Item value = {};
    if (lane < count) value = scan.await(level, (blockIdx.x >> DIGIT * level) - count + lane);
    return shuffle(scan_lanes<WARP>(value, lane < count, operation(thread)), count - 1);
}

// Scans the block's tile. Each warp takes one stretch of it, in ROUNDS rounds of one vector for
// each lane. With IS_WHOLE, the tile is one of the `dense_tiles`, so nothing tests for the end of
// the nest.
template <bool IS_WHOLE> INLINE void scan_tile(Worker& thread, const Scan& scan) {
    constexpr int LEVELS = WARPS - 1;
    __shared__ Item of_warp[WARPS], of_level[LEVELS];
    const Params& p = thread.p;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Offset first = (Offset(blockIdx.x) * WARPS + warp) * (ROUNDS * WARP) + lane;
    const auto position = [&](int round, int v) { return (first + round * WARP) * VECTOR + v; };
    const auto exists = [&](int round, int v) { return IS_WHOLE || position(round, v) < Offset(p.len); };
    constexpr bool IS_DENSE = IS_WHOLE && !IS_INDEXED;

    // Step 1: produce all of this thread's items.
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

    // Step 2: each item becomes the running total up to it within its warp's stretch. `own` is the
    // total of this lane's vector, `through` that of the stretch up to the vector's end, and
    // `total` that of the rounds so far.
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

    // Step 3: all warps but the last collect what comes before this tile, one level each. The last
    // warp posts the tile's total, and that of each node which this tile completes.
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

    // Step 4: `start` becomes the total of all that comes before this warp's stretch.
    Item start = initial(p);
    if (exists(0, 0)) {
#pragma unroll
        for (int level = LEVELS - 1; level >= 0; level--)
            if (earlier_siblings(level) > 0) start = combine(thread, start, of_level[level]);
        for (int w = 0; w < warp; w++) start = combine(thread, start, of_warp[w]);
    }
    // Step 5: put that in front of each running total, and consume those.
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

// With three blocks on a multiprocessor, the memory stays busy while one of them waits. If a thread
// holds more than 192 bytes of items, which is HELD_BYTES in scan.rs, there are registers for only
// two.
extern "C" __global__ void __launch_bounds__(THREADS, sizeof(Item) * ROUNDS * VECTOR > 192 ? 2 : 3) KERNEL(PARAMS, const Scan scan) {
    WORKER;
    if (blockIdx.x < scan.dense_tiles) scan_tile<true>(thread, scan);
    else scan_tile<false>(thread, scan);
}
