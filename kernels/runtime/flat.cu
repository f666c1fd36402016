// memcpy and memset as a kernel, so that they can join a step's graph, which holds only kernels.
// src/runtime/cuda/flat.rs launches it.
#include <stridekit/numbers.cuh>

using namespace stridekit;
using namespace stridekit::detail;

// Each thread moves one aligned word of W bytes. The bytes before the first whole word are the
// head, and those after the last are the tail. The first few threads also move one byte of each.
// For 100 bytes to an address 4 past a multiple of 16, that is a head of 12, 5 words and a tail of
// 8.
template <u32 W> __device__ __forceinline__ void move(u8* dst, const u8* src, u32 bytes, uint4 value) {
    const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
    const u32 head = min(bytes, u32(0 - reinterpret_cast<u64>(dst)) % W);
    const u32 words = (bytes - head) / W, tail = head + words * W;
    if (thread < words) {
        const u32 at = head + thread * W;
        const Word<W> repeated = reinterpret_cast<const Word<W>&>(value);
        *reinterpret_cast<Word<W>*>(dst + at) = src ? *reinterpret_cast<const Word<W>*>(src + at) : repeated;
    }
    if (thread < head) dst[thread] = src ? src[thread] : u8(value.x);
    if (tail + thread < bytes) dst[tail + thread] = src ? src[tail + thread] : u8(value.x);
}

// Copies from `src`, or writes `byte` if `src` is null. The two addresses must differ by a multiple
// of `word_bytes`, so that a word which is aligned on one side is aligned on the other.
extern "C" __global__ void flat(u8* dst, const u8* src, u32 bytes, u32 word_bytes, u32 byte) {
    const u32 four = byte * 0x01010101u;
    const uint4 value = make_uint4(four, four, four, four);
    switch (word_bytes) {
        case 16: return move<16>(dst, src, bytes, value);
        case 8: return move<8>(dst, src, bytes, value);
        case 4: return move<4>(dst, src, bytes, value);
        case 2: return move<2>(dst, src, bytes, value);
        default: return move<1>(dst, src, bytes, value);
    }
}
