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

// `place(u, at)` says whether the thread has an element number `u`, and where.
template <class Sink, class Place> INLINE void batch(const Params& p, Sink& sink, Place place) {
  At at[BATCH];
  In in[BATCH] = {};
  bool is_inside[BATCH];
#pragma unroll
  for (int u = 0; u < BATCH; u++) {
    is_inside[u] = place(u, at[u]);
    if (is_inside[u]) in[u] = read(p, at[u]);
  }
#pragma unroll
  for (int u = 0; u < BATCH; u++)
    if (is_inside[u]) sink.put(p, at[u], body(p.constants, in[u]));
}

// Any strides, in the order of the axes.
struct Rows {
  template <class Sink> static INLINE void walk(const Params& p, Offset tile, Sink& sink) {
    batch(p, sink, [&](int u, At& at) {
      const Offset index = (tile * BATCH + u) * THREADS + threadIdx.x;
      at = locate(p, index);
      return index < Offset(p.len);
    });
  }
};

// Some operands run along the first axis and some along the second. A warp covers 8 by 4 elements,
// so that either kind meets few cache lines, and the block uses the rest of those lines at once.
struct Squares {
  static constexpr int SIDE = 64, PASS_X = 32, PASS_Y = THREADS / PASS_X;

  template <class Sink> static INLINE void walk(const Params& p, Offset tile, Sink& sink) {
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Offset x = take_digit(p.axis[0], tile) * SIDE + warp % 4 * 8 + lane % 8;
    const Offset y = take_digit(p.axis[1], tile) * SIDE + warp / 4 * 4 + lane / 8;
    const At corner = locate<2>(p, tile).moved(p, 0, x).moved(p, 1, y);
#pragma unroll 1
    for (int first = 0; first < SIDE * SIDE / THREADS; first += BATCH)
      batch(p, sink, [&](int u, At& at) {
        const int pass = first + u;
        const int dx = pass / 4 % 2 * PASS_X, dy = (pass / 8 * 4 + pass % 4) * PASS_Y;
        at = corner.moved(p, 0, dx).moved(p, 1, dy);
        return x + dx < Offset(p.side[0]) && y + dy < Offset(p.side[1]);
      });
  }
};
