// Runs any one block primitive on a tile of THREADS * ITEMS items of type T. What thread t holds
// as its item i comes from, or goes to, place t * ITEMS + i, so that the host sees the arrangement.
#include <stridekit/block_load.cuh>
#include <stridekit/block_store.cuh>
#include <stridekit/view.cuh>

using namespace stridekit;

struct Pair {
    i32 key;
    f32 value;
};

struct Quad {
    u32 a, b, c, d;
};

template <class Field, int COUNT> struct Fields {
    Field field[COUNT];
};

using Rgb = Fields<u8, 3>;
using Bytes2 = Fields<u8, 2>;
using Point = Fields<f32, 3>;
using Wide = Fields<u64, 4>;

extern __shared__ uint4 shared[];

template <class Primitive> __device__ typename Primitive::Storage& storage() {
    static_assert(sizeof(typename Primitive::Storage) <= SHARED_BYTES);
    return *reinterpret_cast<typename Primitive::Storage*>(shared);
}

template <class Item> __device__ void take(Item (&items)[ITEMS], View<const Item, 1> from) {
    for (u32 i = 0; i < ITEMS; i++) items[i] = from(threadIdx.x * ITEMS + i);
}

__device__ void show(const T (&items)[ITEMS], View<T, 1> to) {
    for (u32 i = 0; i < ITEMS; i++) to(threadIdx.x * ITEMS + i) = items[i];
}

constexpr bool WHOLE_WARPS = THREADS % 32 == 0;

template <Method METHOD> struct Tag {
    static constexpr Method VALUE = METHOD;
};

template <class Run> __device__ void with_method(u32 method, Run run) {
    if (method == 0) run(Tag<Method::Direct>());
    if (method == 1) run(Tag<Method::Striped>());
    if (method == 2) run(Tag<Method::Vectorised>());
    if (method == 3) run(Tag<Method::Transposed>());
    if (method == 4) run(Tag<WHOLE_WARPS ? Method::WarpTransposed : Method::Transposed>());
}

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void

KERNEL load(View<T, 1> held, View<const T, 1> tile, u32 method, i64 valid, T rest) {
    T items[ITEMS];
    with_method(method, [&](auto tag) {
        using Load = BlockLoad<T, THREADS, ITEMS, decltype(tag)::VALUE>;
        Load::load(storage<Load>(), tile.data(), items, valid, rest);
    });
    show(items, held);
}

KERNEL store(View<T, 1> tile, View<const T, 1> held, u32 method, i64 valid) {
    T items[ITEMS];
    take(items, held);
    with_method(method, [&](auto tag) {
        using Store = BlockStore<T, THREADS, ITEMS, decltype(tag)::VALUE>;
        Store::store(storage<Store>(), tile.data(), items, valid);
    });
}

KERNEL exchange(View<T, 1> after, View<const T, 1> before, View<const u32, 1> all_ranks, u32 which) {
    using Exchange = BlockExchange<T, THREADS, ITEMS>;
    T items[ITEMS];
    u32 ranks[ITEMS];
    take(items, before);
    take(ranks, all_ranks);
    if (which == 0) Exchange::blocked_to_striped(storage<Exchange>(), items);
    if (which == 1) Exchange::striped_to_blocked(storage<Exchange>(), items);
#if THREADS % 32 == 0
    if (which == 2) Exchange::blocked_to_warp_striped(storage<Exchange>(), items);
    if (which == 3) Exchange::warp_striped_to_blocked(storage<Exchange>(), items);
#endif
    if (which == 4) Exchange::scatter_to_blocked(storage<Exchange>(), items, ranks);
    if (which == 5) Exchange::scatter_to_striped(storage<Exchange>(), items, ranks);
    show(items, after);
}
