// What reductions and scans share.
#pragma once

INLINE Out identity(const u64* constants);
INLINE Out combine(const u64* constants, const Out& p, const Out& q);

constexpr u32 WHOLE_WARP = ~0u;

// `value` as lane `source` holds it, modulo the warp.
INLINE Out shuffle(const Out& value, int source) {
  Out out;
#define MOVE(k, T)                                                                          \
  out.f##k = from_word<T>(sizeof(T) == 8                                                    \
                              ? __shfl_sync(WHOLE_WARP, to_word(value.f##k), source)        \
                              : __shfl_sync(WHOLE_WARP, u32(to_word(value.f##k)), source));
  WRITES(MOVE)
#undef MOVE
  return out;
}
