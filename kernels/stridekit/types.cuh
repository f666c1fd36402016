// Rust's element types under Rust's names. No header here needs the CUDA toolkit's.
#pragma once

#define STRIDEKIT_INLINE __device__ __forceinline__

namespace stridekit {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
// NVRTC has these only on request.
#if !defined(__CUDACC_RTC__) || defined(__CUDACC_RTC_INT128__)
using i128 = __int128;
using u128 = unsigned __int128;
#endif
using f32 = float;
using f64 = double;

// IEEE half precision. Arithmetic goes through float.
struct f16 {
    u16 bits;

    f16() = default;
#ifdef __CUDACC__
    __device__ f16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    __device__ operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
#else
    // The tests' emulator defines these.
    f16(float value);
    operator float() const;
#endif
};

// The upper half of a float. Arithmetic goes through float.
struct bf16 {
    u16 bits;

    bf16() = default;
    // Rounds to even by hand, since the instruction needs sm_80.
    __device__ bf16(float value) {
        u32 whole = __float_as_uint(value);
        bits = value != value ? 0x7fff : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }
    __device__ operator float() const { return __uint_as_float(u32(bits) << 16); }
};

}  // namespace stridekit
