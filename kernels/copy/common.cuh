// Index arithmetic and words, shared by the copy kernels. The structs that kernels take are
// mirrored field by field in src/copy/device/params.rs.
#pragma once
#include <stridekit/numbers.cuh>

using namespace stridekit;
using namespace stridekit::detail;

// The widest load or store.
constexpr u32 VECTOR = 16;
constexpr u32 MAX_DIGITS = 32;

struct Offsets {
    i64 src;
    i64 dst;
};

// An axis as one digit of a flat index.
struct Digit {
    Divisor extent;
    Offsets stride;

    // Takes this digit off `index`, adds its offsets, and returns it.
    __device__ u32 apply(u32& index, Offsets& at) const {
        u32 position = extent.split(index);
        at.src += stride.src * position;
        at.dst += stride.dst * position;
        return position;
    }
};

// Joins the K words of W bytes that `word(0)` to `word(K - 1)` return into one.
template <u32 W, u32 K, class F> __device__ __forceinline__ Word<W * K> join(F word) {
    if constexpr (K == 1) {
        return word(0);
    } else if constexpr (W == 8) {
        u64 low = word(0), high = word(1);
        return make_uint4(u32(low), u32(low >> 32), u32(high), u32(high >> 32));
    } else {
        auto quarter = [&](u32 i) -> u32 {
            if constexpr (W == 4) {
                return word(i);
            } else if constexpr (W == 2) {
                return __byte_perm(word(2 * i), word(2 * i + 1), 0x5410);
            } else {
                u32 low = __byte_perm(word(4 * i), word(4 * i + 1), 0x0040);
                u32 high = __byte_perm(word(4 * i + 2), word(4 * i + 3), 0x0040);
                return __byte_perm(low, high, 0x5410);
            }
        };
        return make_uint4(quarter(0), quarter(1), quarter(2), quarter(3));
    }
}

extern __shared__ uint4 tile_memory[];

__device__ __forceinline__ void prefetch(u64 global) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
#endif
}

// The emulator has its own two, which check each access.
#ifdef __CUDA_ARCH__
template <class T> __device__ __forceinline__ T load(const T* from) { return __ldg(from); }
template <class T> __device__ __forceinline__ void store(T* to, T value) {
    // This tells the compiler that the address is global, which saves a test on each store.
    *static_cast<T*>(__cvta_global_to_generic(reinterpret_cast<u64>(to))) = value;
}
#endif

template <u32 BYTES> __device__ __forceinline__ Word<BYTES> load_global(u64 address) {
    return load(reinterpret_cast<const Word<BYTES>*>(address));
}

template <u32 BYTES> __device__ __forceinline__ void store_global(u64 address, Word<BYTES> word) {
    store(reinterpret_cast<Word<BYTES>*>(address), word);
}
