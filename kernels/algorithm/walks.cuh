// The *walks*: the ways in which a block's threads cover one tile of a nest.
// src/algorithm/device/walk.rs picks one, and the kernels of store.cuh and reduce.cuh call its
// `walk`.
//
// A walk calls `produce` for each index of the tile, and hands the item to a *sink*, through `put`
// or `put_vector`. The sink of a store writes the item, and that of a reduction adds it to the
// thread's total.
//
// Two rules keep the memory busy. Neighbouring threads take neighbouring elements, so that a warp's
// accesses coalesce. And a thread loads several elements before it computes any, so that those
// loads are in flight together. With 256 threads and a BATCH of 4, `AnyStrides` covers tile 0 like
// this:
//
//              thread 0   thread 1   ..   thread 255
//   u = 0      0          1               255
//   u = 1      256        257             511
//   u = 2      512        513             767
//   u = 3      768        769             1023
#pragma once

// For one contiguous axis. Each thread takes UNROLL aligned vectors.
struct Dense {
    template <class Sink> static INLINE void walk(Worker& thread, Offset tile, Sink& sink) {
        const Params& p = thread.p;
        const Offset first = tile * (THREADS * UNROLL) + threadIdx.x, len = p.len;
        // A last tile that is not full goes one element at a time.
        if ((tile + 1) * (THREADS * UNROLL * VECTOR) > len) {
#pragma unroll 1
            for (Offset i = tile * (THREADS * UNROLL * VECTOR) + threadIdx.x; i < len; i += THREADS) {
                const At at = At{}.moved(p, 0, i);
                sink.put(thread, at, produce(thread, read(p, at)));
            }
            return;
        }
        InVector in[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) in[u].read(p, first + u * THREADS);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Item items[VECTOR];
#pragma unroll LANE_UNROLL
            for (int v = 0; v < VECTOR; v++) items[v] = produce(thread, in[u].lane(p, v));
            sink.put_vector(thread, first + u * THREADS, items);
        }
    }
};

// Loads up to BATCH elements, and then produces their items. `load(u, at, in)` says whether the
// thread has an element number `u`, and if so has set `at` and `in` for it.
template <class Sink, class Load> INLINE void batch(Worker& thread, Sink& sink, Load load) {
    At at[BATCH];
    In in[BATCH] = {};
    bool is_inside[BATCH];
#pragma unroll
    for (int u = 0; u < BATCH; u++) is_inside[u] = load(u, at[u], in[u]);
#pragma unroll
    for (int u = 0; u < BATCH; u++)
        if (is_inside[u]) sink.put(thread, at[u], produce(thread, in[u]));
}

// For any nest. Each thread takes BATCH positions, and works out the offsets of each. This is the
// walk of a plain `parallel_for`, where `read` only sets the counters and `produce` runs the body.
struct AnyStrides {
    template <class Sink> static INLINE void walk(Worker& thread, Offset tile, Sink& sink) {
        const Params& p = thread.p;
        const auto load = [&](bool is_whole) {
            return [&, is_whole](int u, At& at, In& in) {
                const Offset index = (tile * BATCH + u) * THREADS + threadIdx.x;
                if (!is_whole && index >= Offset(p.len)) return false;
                at = locate(p, index);
                in = read(p, at);
                // The rows of a heavy loop may have been padded, by `pad_rows` in walk.rs. One
                // unsigned comparison tells whether the fastest variable is within its real range.
                if constexpr (IS_INDEXED && BATCH == 1 && RANK > 1) {
                    constexpr int ALONG = RESULTS + (IS_INDEXED ? VARIABLE_AT(0) : 0);
                    return Unsigned<Offset>(u64(p.start[ALONG]) + at.of[ALONG] - p.side[0]) < Unsigned<Offset>(p.side[1]);
                }
                return true;
            };
        };
        // The body of a loop over a range does its own loading. The compiler can start the loads of
        // all BATCH calls together only if no branch parts them, so a whole tile gets code that
        // does not test for the end.
        if (IS_INDEXED && BATCH > 1 && (tile + 1) * (BATCH * THREADS) <= Offset(p.len)) batch(thread, sink, load(true));
        else batch(thread, sink, load(false));
    }
};

// For a body with loops inside it. Each team takes one index, and all its threads run the body *in
// step*, as body/teams.cuh describes. They all get the same item, and the first hands it on.
struct Teams {
    template <class Sink> static INLINE void walk(Worker& thread, Offset tile, Sink& sink) {
        const Offset index = tile * (THREADS / TEAM) + threadIdx.x / TEAM;
        if (index >= Offset(thread.p.len)) return;
        const At at = locate(thread.p, index);
        thread.is_in_step = true;
        const Item item = produce(thread, counts(thread.p, at));
        thread.is_in_step = false;
        if (lane_in<TEAM>() == 0) sink.put(thread, at, item);
    }
};

// For operands that run in different directions, as in a transpose. A tile is a rectangle: its x
// side runs along the first X_AXES axes as if they were one, and its y side along the next Y_AXES.
//
// First each input that runs along y is *staged*, if there is room: it is read with neighbouring
// threads along y, into shared memory. Then the tile is visited with neighbouring threads along x,
// which suits the other operands. Both steps take PASSES passes, of one element for each thread.
template <int WIDTH, int X_AXES, int Y_AXES> struct Squares {
    static constexpr int AREA = 4096, HEIGHT = AREA / WIDTH, PASSES = AREA / THREADS;
    // The elements from one x to the next in shared memory. The padding avoids bank conflicts.
    static constexpr int PITCH = HEIGHT + (WIDTH < WARP ? WARP / WIDTH : 1);

    template <class Sink> static INLINE void walk(Worker& thread, Offset tile, Sink& sink) {
        const Params& p = thread.p;
        const Offset left = take_digit(p.tiles[0], tile) * WIDTH, top = take_digit(p.tiles[1], tile) * HEIGHT;
        const int width = min(Offset(p.side[0]) - left, Offset(WIDTH));
        const int height = min(Offset(p.side[1]) - top, Offset(HEIGHT));
        const At corner = locate<X_AXES + Y_AXES>(p, tile);
        // A thread's coordinates in one pass. Neighbouring threads follow a side of length `side`:
        // `fast` is the coordinate along that, and `slow` the other.
        const auto slow = [](int pass, u32 side) { return int(pass * THREADS / side + threadIdx.x / side); };
        const auto fast = [](int pass, u32 side) { return int(pass * THREADS % side + threadIdx.x % side); };
        // The offsets of (x, y), given that the thread's first pass is at (x0, y0). Along a side of
        // one axis, the later passes are a fixed distance from the first, which saves locating
        // each.
        const auto place = [&](int x, int y, int x0, int y0) {
            if (X_AXES > 1) x0 = x;
            if (Y_AXES > 1) y0 = y;
            const At first = locate<X_AXES, X_AXES + Y_AXES>(p, top + y0, locate<0, X_AXES>(p, left + x0, corner));
            return first.moved(p, 0, x - x0).moved(p, X_AXES, y - y0);
        };
#define SQUARE(k, T) reinterpret_cast<T*>(shared + u32(p.square[k]))[x * PITCH + y]
#define STAGE(k, T)                                                      \
    if (sizeof(T) <= 16 && i32(p.square[k]) >= 0) {                      \
        T held[PASSES] = {};                                             \
        _Pragma("unroll") for (int pass = 0; pass < PASSES; pass++) {    \
            const int x = slow(pass, HEIGHT), y = fast(pass, HEIGHT);    \
            const At at = place(x, y, slow(0, HEIGHT), fast(0, HEIGHT)); \
            if (x < width && y < height) held[pass] = ELEMENT(k, T);     \
        }                                                                \
        _Pragma("unroll") for (int pass = 0; pass < PASSES; pass++) {    \
            const int x = slow(pass, HEIGHT), y = fast(pass, HEIGHT);    \
            SQUARE(k, T) = held[pass];                                   \
        }                                                                \
    }
        __syncthreads();  // the block may still be reading its last tile
        READS(STAGE)
        __syncthreads();
#define READ(k, T) in.f##k = i32(p.square[k]) >= 0 ? SQUARE(k, T) : ELEMENT(k, T);
#pragma unroll 1
        for (int first = 0; first < PASSES; first += BATCH)
            batch(thread, sink, [&](int u, At& at, In& in) {
                const int x = fast(first + u, WIDTH), y = slow(first + u, WIDTH);
                at = place(x, y, fast(0, WIDTH), slow(0, WIDTH));
                if (x >= width || y >= height) return false;
                READS(READ) COUNTS(COUNT_AT)
                return true;
            });
#undef READ
#undef STAGE
#undef SQUARE
    }
};
