//! SSE2, AVX2 and AVX-512.

use std::arch::x86_64::*;

use super::{ByteShuffle, Level, Vector, level, shuffle_kernel};

/// From narrowest to widest. A processor that has one has all before it.
pub static LEVELS: &[Level] = &[
    level!("sse2", "sse2", true, __m128i, None),
    level!("avx2", "avx2", is_x86_feature_detected!("avx2"), __m256i, {
        shuffle_kernel!("avx2", __m128i)
    }),
    level!("avx512", "avx512bw", is_x86_feature_detected!("avx512bw"), __m512i, None),
];

/// Asks for a line in L2. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: SSE is part of x86-64, and a prefetch cannot fault.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

/// Orders this thread's streaming stores before its later stores.
#[inline]
pub fn stream_fence() {
    // SAFETY: SSE is part of x86-64.
    unsafe { _mm_sfence() }
}

macro_rules! vector {
    (
        $vector:ty, $lanes:literal, $load:ident, $store:ident, $stream:ident,
        zip: [$($width:pat => $low:ident $high:ident,)*]
        lanes: |$lane:ident| $gather:expr
    ) => {
        impl Vector for $vector {
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                // SAFETY: the contract of `Vector`.
                unsafe { $load(from.cast()) }
            }

            #[inline(always)]
            unsafe fn load_lanes($lane: impl Fn(usize) -> *const u8) -> Self {
                // SAFETY: the contract of `Vector`.
                unsafe { $gather }
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: the contract of `Vector`.
                unsafe { $store(to.cast(), self) }
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut u8) {
                // SAFETY: the contract of `Vector`.
                unsafe { $stream(to.cast(), self) }
            }

            #[inline(always)]
            unsafe fn zip<const W: usize>(self, other: Self) -> (Self, Self) {
                // SAFETY: the contract of `Vector`.
                unsafe {
                    match W {
                        $($width => ($low(self, other), $high(self, other)),)*
                    }
                }
            }
        }
    };
}

vector! {
    __m128i, 1, _mm_loadu_si128, _mm_storeu_si128, _mm_stream_si128,
    zip: [
        1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8,
        2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
        4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32,
        _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64,
    ]
    lanes: |lane| Self::load(lane(0))
}

vector! {
    __m256i, 2, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256,
    zip: [
        1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8,
        2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
        4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32,
        _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64,
    ]
    lanes: |lane| _mm256_loadu2_m128i(lane(1).cast(), lane(0).cast())
}

vector! {
    __m512i, 4, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512,
    zip: [
        1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8,
        2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
        4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32,
        _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64,
    ]
    lanes: |lane| {
        let lanes = _mm512_castsi128_si512(__m128i::load(lane(0)));
        let lanes = _mm512_inserti32x4::<1>(lanes, __m128i::load(lane(1)));
        let lanes = _mm512_inserti32x4::<2>(lanes, __m128i::load(lane(2)));
        _mm512_inserti32x4::<3>(lanes, __m128i::load(lane(3)))
    }
}

impl ByteShuffle for __m128i {
    #[inline(always)]
    unsafe fn pick(self, mask: Self) -> Self {
        // SAFETY: only the AVX2 level builds the shuffle kernel, and AVX2 includes SSSE3.
        unsafe { _mm_shuffle_epi8(self, mask) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { _mm_or_si128(self, other) }
    }
}
