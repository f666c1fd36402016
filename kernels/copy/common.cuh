// Index arithmetic, loads and stores that the copy kernels share. src/copy/device/mod.rs tells
// which kernel does which copy, and defines word, slot, sector and phase.
//
// Each kernel takes one struct by value, which src/copy/device/params.rs mirrors field by field. In
// all the kernels, W is the bytes of a word, and K the words in a slot.
#pragma once
#include <stridekit/numbers.cuh>

using namespace stridekit;
using namespace stridekit::detail;

// The bytes of the widest load or store.
constexpr u32 VECTOR = 16;
// The most axes in a kernel's argument.
constexpr u32 MAX_DIGITS = 32;

// A position, or a stride, in bytes on both sides of a copy.
struct Offsets {
    i64 src;
    i64 dst;
};

// An axis as one digit of a flat index, whose base is the axis' extent. Applying the digits in
// turn, fastest first, turns an index into offsets. With extents of 4 and 5, the index 14 is
// position 2 on the first axis and 3 on the second.
struct Digit {
    Divisor extent;
    Offsets stride;

    // Divides `index` by the extent, adds the remainder's offsets to `at`, and returns that
    // remainder.
    __device__ u32 apply(u32& index, Offsets& at) const {
        u32 position = extent.split(index);
        at.src += stride.src * position;
        at.dst += stride.dst * position;
        return position;
    }
};

// Joins the K words of W bytes that `word(0)` to `word(K - 1)` return. K is 1, or they fill a
// vector.
template <u32 W, u32 K, class F> __device__ __forceinline__ Word<W * K> join(F word) {
    if constexpr (K == 1) {
        return word(0);
    } else if constexpr (W == 8) {
        u64 low = word(0), high = word(1);
        return make_uint4(u32(low), u32(low >> 32), u32(high), u32(high >> 32));
    } else {
        // Four bytes of the vector. Each hex digit of `__byte_perm`'s last argument picks a byte: 0
        // to 3 from its first argument, and 4 to 7 from its second.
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

// A thread block's dynamic shared memory.
extern __shared__ uint4 tile_memory[];

// Asks the L2 cache to fetch an address, and does not wait.
__device__ __forceinline__ void prefetch(u64 global) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
#endif
}

// kernels/testing/emulate.cpp has a `load` and a `store` of its own, which check each access.
#ifdef __CUDA_ARCH__
// `__ldg` reads through the read-only cache, which is sound since no copy writes its source.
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
