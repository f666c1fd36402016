// A scan in one pass, with the same bits on every run.
//
// Tiles are the leaves of a tree with 32 children to a node. Each tile posts its total, and a node's
// last tile posts the node's. What comes before a tile is then its earlier siblings on each level,
// which one warp for each level collects. A tile waits only for lower ones, which start no later.
#pragma once
#include "algorithm/fold.cuh"

constexpr int DIGIT = 5;  // bits of a tile's number for each level

// Each half of a scalar shares a word with the flag that says it has come, so no fence is needed.
struct Post {
  u64 word[RESULTS][2];
};
constexpr u64 POSTED = 1ull << 32;

INLINE void load_pair(const volatile u64* from, u64& low, u64& high) {
  asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(from) : "memory");
}

// Holds each level's posts in turn, zeroed.
struct Tree {
  volatile Post* posts;

  INLINE volatile Post& at(int level, u32 node) const {
    for (int lower = 0; lower < level; lower++) node += gridDim.x >> DIGIT * lower;
    return posts[node];
  }

  INLINE void post(int level, const Out& total) const {
    volatile Post& post = at(level, blockIdx.x >> DIGIT * level);
#define SEND(k, T)                                         \
  post.word[k][0] = POSTED | u32(to_word(total.f##k));     \
  if (sizeof(T) == 8) post.word[k][1] = POSTED | to_word(total.f##k) >> 32;
    WRITES(SEND)
#undef SEND
  }

  INLINE Out await(int level, u32 node) const {
    volatile Post& post = at(level, node);
    Out out;
    for (;;) {
      u64 flags = POSTED;
#define RECEIVE(k, T)                                                                  \
  {                                                                                    \
    u64 low, high = POSTED;                                                            \
    if (sizeof(T) == 8) load_pair(post.word[k], low, high);                            \
    else low = post.word[k][0];                                                        \
    flags &= low & high;                                                               \
    out.f##k = from_word<T>(high << 32 | u32(low));                                    \
  }
      WRITES(RECEIVE)
#undef RECEIVE
      if (flags) return out;
    }
  }
};

INLINE Out scan_warp(const Params& p, Out value, int lane) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    const Out earlier = shuffle(value, lane - distance);
    if (lane >= distance) value = combine(p.constants, earlier, value);
  }
  return value;
}

// The total of the earlier siblings of this tile's ancestor on one level, for the whole warp.
INLINE Out earlier_siblings(const Params& p, const Tree& tree, int level, int lane) {
  const u32 node = blockIdx.x >> DIGIT * level, digit = node % WARP;
  Out value = identity(p.constants);
  if (lane < digit) value = tree.await(level, node - digit + lane);
  return shuffle(scan_warp(p, value, lane), WARP - 1);
}

// A warp takes ROUNDS consecutive rows of one vector for each lane.
template <bool DENSE> INLINE void scan_tile(const Params& p, const Tree& tree, bool is_inclusive) {
  constexpr int LEVELS = WARPS - 1;
  __shared__ Out of_warp[WARPS], of_level[LEVELS];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const Offset first = (Offset(blockIdx.x) * WARPS + warp) * (ROUNDS * WARP) + lane;
  const u64* constants = p.constants;

  Out item[ROUNDS][VECTOR];
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
    InVector in;
    if (DENSE) in.read(p, first + round * WARP);
#pragma unroll
    for (int v = 0; v < VECTOR; v++) {
      const Offset i = (first + round * WARP) * VECTOR + v;
      if (DENSE) item[round][v] = body(constants, in.lane(p, v));
      else if (i < Offset(p.len)) item[round][v] = body(constants, read(p, At{}.moved(p, 0, i)));
      else item[round][v] = identity(constants);
    }
  }

  // Each item becomes the result within its warp.
  Out total = identity(constants);
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
    Out own = item[round][0];
#pragma unroll
    for (int v = 1; v < VECTOR; v++) own = combine(constants, own, item[round][v]);
    const Out upto = combine(constants, total, scan_warp(p, own, lane));
    const Out previous = shuffle(upto, lane - 1);
    Out running = lane > 0 ? previous : total;
    total = shuffle(upto, WARP - 1);
#pragma unroll
    for (int v = 0; v < VECTOR; v++) {
      const Out next = combine(constants, running, item[round][v]);
      item[round][v] = is_inclusive ? next : running;
      running = next;
    }
  }
  if (lane == 0) of_warp[warp] = total;
  __syncthreads();

  if (warp < LEVELS) {
    const Out earlier = earlier_siblings(p, tree, warp, lane);
    if (lane == 0) of_level[warp] = earlier;
  } else {
    total = of_warp[0];
#pragma unroll
    for (int w = 1; w < WARPS; w++) total = combine(constants, total, of_warp[w]);
    for (int level = 0;; level++) {
      if (lane == 0) tree.post(level, total);
      if ((blockIdx.x >> DIGIT * level) % WARP != WARP - 1) break;
      total = combine(constants, earlier_siblings(p, tree, level, lane), total);
    }
  }
  __syncthreads();

  Out before = of_level[LEVELS - 1];
#pragma unroll
  for (int level = LEVELS - 2; level >= 0; level--) before = combine(constants, before, of_level[level]);
  for (int w = 0; w < warp; w++) before = combine(constants, before, of_warp[w]);
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
#pragma unroll
    for (int v = 0; v < VECTOR; v++) {
      const Offset i = (first + round * WARP) * VECTOR + v;
      item[round][v] = combine(constants, before, item[round][v]);
      if (!DENSE && i < Offset(p.len)) write(p, At{}.moved(p, 0, i), item[round][v]);
    }
    if (DENSE) write_vector(p, first + round * WARP, item[round]);
  }
}

// The first `dense_tiles` tiles are whole, contiguous and aligned. Three blocks to a processor keep
// the memory busy while one of them waits.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    scan(const Params p, const Tree tree, u64 dense_tiles, u64 is_inclusive) {
  if (blockIdx.x < dense_tiles) scan_tile<true>(p, tree, is_inclusive);
  else scan_tile<false>(p, tree, is_inclusive);
}
