// The three ways in which a block covers one tile of a nest. Each thread loads a batch before it
// computes any of it, and hands the results to a sink.
#pragma once

// One contiguous axis, in aligned vectors.
struct Dense {
  template <class Sink> static INLINE void walk(const Params& p, Offset tile, Sink& sink) {
    const Offset first = tile * (THREADS * UNROLL) + threadIdx.x, len = p.len;
    if ((tile + 1) * (THREADS * UNROLL * VECTOR) > len) {
#pragma unroll 1
      for (Offset i = tile * (THREADS * UNROLL * VECTOR) + threadIdx.x; i < len; i += THREADS) {
        const At at = At{}.moved(p, 0, i);
        sink.put(p, at, body(p.constants, read(p, at)));
      }
      return;
    }
    InVector in[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) in[u].read(p, first + u * THREADS);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
      Out out[VECTOR];
#pragma unroll
      for (int v = 0; v < VECTOR; v++) out[v] = body(p.constants, in[u].lane(p, v));
      sink.put_vector(p, first + u * THREADS, out);
    }
  }
};

// `fetch(u, at, in)` says whether the thread has an element number `u`, and if so reads it.
template <class Sink, class Fetch> INLINE void batch(const Params& p, Sink& sink, Fetch fetch) {
  At at[BATCH];
  In in[BATCH] = {};
  bool is_inside[BATCH];
#pragma unroll
  for (int u = 0; u < BATCH; u++) is_inside[u] = fetch(u, at[u], in[u]);
#pragma unroll
  for (int u = 0; u < BATCH; u++)
    if (is_inside[u]) sink.put(p, at[u], body(p.constants, in[u]));
}

// Any strides, in the order of the axes.
struct Rows {
  template <class Sink> static INLINE void walk(const Params& p, Offset tile, Sink& sink) {
    batch(p, sink, [&](int u, At& at, In& in) {
      const Offset index = (tile * BATCH + u) * THREADS + threadIdx.x;
      at = locate(p, index);
      if (index < Offset(p.len)) in = read(p, at);
      return index < Offset(p.len);
    });
  }
};

// Some operands run along the first axis and some along the second. Those of the second kind that
// have room in shared memory are read along their own axis and pass through it.
struct Squares {
  // The odd pitch spreads a column over the banks.
  static constexpr int SIDE = 64, PITCH = SIDE + 1, PASS = THREADS / SIDE, PASSES = SIDE / PASS;

  template <class Sink> static INLINE void walk(const Params& p, Offset tile, Sink& sink) {
    extern __shared__ u64 shared[];
    const int fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE;
    const Offset x = take_digit(p.axis[0], tile) * SIDE, y = take_digit(p.axis[1], tile) * SIDE;
    const int width = min(Offset(p.side[0]) - x, Offset(SIDE));
    const int height = min(Offset(p.side[1]) - y, Offset(SIDE));
    const At corner = locate<2>(p, tile).moved(p, 0, x).moved(p, 1, y);
    const At across = corner.moved(p, 0, slow).moved(p, 1, fast);
    const At along = corner.moved(p, 0, fast).moved(p, 1, slow);
#define SQUARE(k, T) reinterpret_cast<T*>(shared + u32(p.square[k]))
#define STAGE(k, T)                                                            \
  if (i32(p.square[k]) >= 0 && fast < height) {                                \
    T column[PASSES] = {};                                                     \
    _Pragma("unroll") for (int pass = 0; pass < PASSES; pass++) {              \
      const At at = across.moved(p, 0, pass * PASS);                           \
      if (slow + pass * PASS < width) column[pass] = ELEMENT(k, T);            \
    }                                                                          \
    _Pragma("unroll") for (int pass = 0; pass < PASSES; pass++)                \
      SQUARE(k, T)[(slow + pass * PASS) * PITCH + fast] = column[pass];        \
  }
    __syncthreads();  // the block may still be reading its last tile
    READS(STAGE)
    __syncthreads();
#define READ(k, T) in.f##k = i32(p.square[k]) >= 0 ? SQUARE(k, T)[fast * PITCH + row] : ELEMENT(k, T);
#pragma unroll 1
    for (int first = 0; first < PASSES; first += BATCH)
      batch(p, sink, [&](int u, At& at, In& in) {
        const int row = slow + (first + u) * PASS;
        if (fast >= width || row >= height) return false;
        at = along.moved(p, 1, (first + u) * PASS);
        READS(READ) COUNTS(COUNT_AT)
        return true;
      });
#undef READ
#undef STAGE
#undef SQUARE
  }
};
