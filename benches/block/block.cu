// Times the block primitives beside CUB's for elements of ELEMENT_BYTES bytes, and checks that both give
// the same output. Prints a CSV row for each case. `run.py` builds and runs it.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>

#include <stridekit/block_load.cuh>
#include <stridekit/block_store.cuh>

using namespace stridekit;

using T = std::conditional_t<ELEMENT_BYTES == 8, u64, detail::WordOf<ELEMENT_BYTES>::Type>;
constexpr u32 THREADS = 256;
constexpr size_t TOTAL_BYTES = 128 << 20;
// Exchanges in one kernel, so that they outweigh its load and store.
constexpr int ROUNDS = 100;

constexpr const char* EXCHANGES[] = {"blocked_to_striped",      "striped_to_blocked", "blocked_to_warp_striped",
                                     "warp_striped_to_blocked", "scatter_to_blocked", "scatter_to_striped"};
constexpr const char* METHODS[] = {"direct", "striped", "vectorised", "transposed", "warp_transposed"};
constexpr cub::BlockLoadAlgorithm CUB_LOADS[] = {cub::BLOCK_LOAD_DIRECT, cub::BLOCK_LOAD_STRIPED, cub::BLOCK_LOAD_VECTORIZE,
                                                 cub::BLOCK_LOAD_TRANSPOSE, cub::BLOCK_LOAD_WARP_TRANSPOSE};
constexpr cub::BlockStoreAlgorithm CUB_STORES[] = {cub::BLOCK_STORE_DIRECT, cub::BLOCK_STORE_STRIPED, cub::BLOCK_STORE_VECTORIZE,
                                                   cub::BLOCK_STORE_TRANSPOSE, cub::BLOCK_STORE_WARP_TRANSPOSE};

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

template <u32 ITEMS, class P> __device__ P* tile(P* all) { return all + size_t(blockIdx.x) * THREADS * ITEMS; }

template <bool OURS, u32 ITEMS, int WHICH>
__global__ __launch_bounds__(THREADS) void exchange(T* out, T* in, const u32* all_ranks) {
    using Ours = BlockExchange<T, THREADS, ITEMS>;
    using Cub = cub::BlockExchange<T, THREADS, ITEMS>;
    __shared__ std::conditional_t<OURS, typename Ours::Storage, typename Cub::TempStorage> storage;
    T items[ITEMS];
    u32 ranks[ITEMS];
    cub::LoadDirectStriped<THREADS>(threadIdx.x, tile<ITEMS>(in), items);
    cub::LoadDirectStriped<THREADS>(threadIdx.x, all_ranks, ranks);
#pragma unroll 4
    for (int round = 0; round < ROUNDS; round++) {
        if constexpr (OURS) {
            if constexpr (WHICH == 0) Ours::blocked_to_striped(storage, items);
            if constexpr (WHICH == 1) Ours::striped_to_blocked(storage, items);
            if constexpr (WHICH == 2) Ours::blocked_to_warp_striped(storage, items);
            if constexpr (WHICH == 3) Ours::warp_striped_to_blocked(storage, items);
            if constexpr (WHICH == 4) Ours::scatter_to_blocked(storage, items, ranks);
            if constexpr (WHICH == 5) Ours::scatter_to_striped(storage, items, ranks);
        } else {
            if constexpr (WHICH == 0) Cub(storage).BlockedToStriped(items, items);
            if constexpr (WHICH == 1) Cub(storage).StripedToBlocked(items, items);
            if constexpr (WHICH == 2) Cub(storage).BlockedToWarpStriped(items, items);
            if constexpr (WHICH == 3) Cub(storage).WarpStripedToBlocked(items, items);
            if constexpr (WHICH == 4) Cub(storage).ScatterToBlocked(items, items, ranks);
            if constexpr (WHICH == 5) Cub(storage).ScatterToStriped(items, items, ranks);
        }
        __syncthreads();
    }
    cub::StoreDirectStriped<THREADS>(threadIdx.x, tile<ITEMS>(out), items);
}

// A load is paired with a plain striped store, and a store with a plain striped load.
template <bool OURS, u32 ITEMS, int WHICH> __global__ __launch_bounds__(THREADS) void load(T* out, T* in, const u32*) {
    using Ours = BlockLoad<T, THREADS, ITEMS, Method(WHICH)>;
    using Cub = cub::BlockLoad<T, THREADS, ITEMS, CUB_LOADS[WHICH]>;
    __shared__ std::conditional_t<OURS, typename Ours::Storage, typename Cub::TempStorage> storage;
    T items[ITEMS];
    if constexpr (OURS) {
        Ours::load(storage, tile<ITEMS>(in), items);
    } else {
        Cub(storage).Load(tile<ITEMS>(in), items);
    }
    cub::StoreDirectStriped<THREADS>(threadIdx.x, tile<ITEMS>(out), items);
}

template <bool OURS, u32 ITEMS, int WHICH> __global__ __launch_bounds__(THREADS) void store(T* out, T* in, const u32*) {
    using Ours = BlockStore<T, THREADS, ITEMS, Method(WHICH)>;
    using Cub = cub::BlockStore<T, THREADS, ITEMS, CUB_STORES[WHICH]>;
    __shared__ std::conditional_t<OURS, typename Ours::Storage, typename Cub::TempStorage> storage;
    T items[ITEMS];
    cub::LoadDirectStriped<THREADS>(threadIdx.x, tile<ITEMS>(in), items);
    if constexpr (OURS) {
        Ours::store(storage, tile<ITEMS>(out), items);
    } else {
        Cub(storage).Store(tile<ITEMS>(out), items);
    }
}

__global__ void scramble(u32* words) {
    u32 at = blockIdx.x * blockDim.x + threadIdx.x, mixed = at * 0x9e3779b1;
    words[at] = (mixed ^ mixed >> 15) * 0x85ebca6b;
}

__global__ void require_equal(const u32* ours, const u32* theirs) {
    u32 at = blockIdx.x * blockDim.x + threadIdx.x;
    if (ours[at] != theirs[at]) __trap();
}

struct Bench {
    using Kernel = void (*)(T*, T*, const u32*);
    T *in, *out[2];
    u32* ranks;
    cudaEvent_t start, end;

    Bench() {
        for (T** buffer : {&in, &out[0], &out[1]}) check(cudaMalloc(buffer, TOTAL_BYTES));
        check(cudaMalloc(&ranks, THREADS * 8 * sizeof(u32)));
        for (cudaEvent_t* event : {&start, &end}) check(cudaEventCreate(event));
        scramble<<<TOTAL_BYTES / 4 / THREADS, THREADS>>>(reinterpret_cast<u32*>(in));
    }

    // The two take turns, and each one's median counts.
    void race(const char* group, const char* name, u32 items, int runs, Kernel ours, Kernel theirs) {
        u32 blocks = TOTAL_BYTES / (THREADS * items * sizeof(T));
        std::vector<float> times[2];
        for (int run = 0; run <= runs; run++) {
            for (int side : {0, 1}) {
                // Poisons the output, and keeps the GPU busy while the launch is enqueued.
                check(cudaMemsetAsync(out[side], side, TOTAL_BYTES));
                check(cudaEventRecord(start));
                (side == 0 ? ours : theirs)<<<blocks, THREADS>>>(out[side], in, ranks);
                check(cudaGetLastError());
                check(cudaEventRecord(end));
                check(cudaEventSynchronize(end));
                float milliseconds;
                check(cudaEventElapsedTime(&milliseconds, start, end));
                if (run > 0) times[side].push_back(milliseconds);
            }
        }
        require_equal<<<blocks * items * sizeof(T) / 4, THREADS>>>(reinterpret_cast<u32*>(out[0]), reinterpret_cast<u32*>(out[1]));
        if (cudaDeviceSynchronize() != cudaSuccess) {
            std::fprintf(stderr, "%s %s of %u items differs from CUB's\n", group, name, items);
            std::exit(1);
        }
        for (auto& side : times) std::sort(side.begin(), side.end());
        std::printf("%s,%s,%d,%u,%.4f,%.4f\n", group, name, ELEMENT_BYTES, items, times[0][runs / 2], times[1][runs / 2]);
    }

    template <u32 ITEMS, int WHICH = 0> void cases() {
        std::vector<u32> shuffled(THREADS * ITEMS);
        std::iota(shuffled.begin(), shuffled.end(), 0);
        std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(1));
        check(cudaMemcpy(ranks, shuffled.data(), shuffled.size() * sizeof(u32), cudaMemcpyHostToDevice));
        race("exchange", EXCHANGES[WHICH], ITEMS, 3, exchange<true, ITEMS, WHICH>, exchange<false, ITEMS, WHICH>);
        if constexpr (WHICH < 5) {
            race("load", METHODS[WHICH], ITEMS, 9, load<true, ITEMS, WHICH>, load<false, ITEMS, WHICH>);
            race("store", METHODS[WHICH], ITEMS, 9, store<true, ITEMS, WHICH>, store<false, ITEMS, WHICH>);
            cases<ITEMS, WHICH + 1>();
        }
    }

    template <u32... ITEMS> void all() { (cases<ITEMS>(), ...); }
};

int main() { Bench().all<1, 2, 3, 4, 7, 8>(); }
