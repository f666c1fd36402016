//! The levels and the vector operations for x86-64: SSE2, AVX2 and AVX-512.
//!
//! Each level takes over the kernels of the one before, and replaces those that its wider vectors
//! can do better. A micro-tile 16 bytes high, for example, uses SSE2 at every level.

use std::arch::x86_64::*;

use super::{ByteShuffle, MaskedBytes, PLAIN, SimdLevel, Vector, build};

/// From narrowest to widest. A processor that has one has all before it.
pub static LEVELS: &[SimdLevel] = &[PLAIN, SSE2, AVX2, AVX512, AVX512_VBMI];

const SSE2: SimdLevel = SimdLevel {
    name: "sse2",
    transpose: [
        build!("sse2", transposes<__m128i, 4>: 1),
        build!("sse2", transposes<__m128i, 8>: 1 2),
        build!("sse2", transposes<__m128i, 16>: 1 2 4 8),
        build!("sse2", transposes<__m128i, 32>: 1 2 4 8 16),
        build!("sse2", transposes<__m128i, 64>: 1 2 4 8 16),
    ],
    stream: Some(build!("sse2", stream<__m128i>)),
    ..PLAIN
};

const AVX2: SimdLevel = SimdLevel {
    name: "avx2",
    detect: || is_x86_feature_detected!("avx2"),
    lanes: 2,
    transpose: {
        let mut kernels = SSE2.transpose;
        kernels[3] = build!("avx2", transposes<__m256i, 32>: 1 2 4 8 16);
        kernels[4] = build!("avx2", transposes<__m256i, 64>: 1 2 4 8 16);
        kernels
    },
    moves: build!("avx2", moves),
    masked: None,
    shuffle: Some(build!("avx2", shuffle<__m128i>)),
    stream: Some(build!("avx2", stream<__m256i>)),
};

const AVX512: SimdLevel = SimdLevel {
    name: "avx512",
    detect: || is_x86_feature_detected!("avx512bw"),
    lanes: 4,
    transpose: {
        let mut kernels = AVX2.transpose;
        kernels[4] = build!("avx512bw", transposes<__m512i, 64>: 1 2 4 8 16);
        kernels
    },
    moves: build!("avx512bw", moves),
    stream: Some(build!("avx512bw", stream<__m512i>)),
    ..AVX2
};

/// Ice Lake, Zen 4 and later can permute bytes across a whole vector, which the masked kernel
/// needs. This level keeps the name `avx512`.
const AVX512_VBMI: SimdLevel = SimdLevel {
    detect: || is_x86_feature_detected!("avx512vbmi"),
    masked: Some(build!("avx512vbmi", masked<__m512i>)),
    ..AVX512
};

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

/// Implements [`Vector`] for a register type, from its number of lanes and its intrinsics. `zip`
/// lists the low and the high interleave for each size of word, and `lanes` is the body of
/// `load_lanes`.
macro_rules! vector {
    (
        $vector:ty, $lanes:literal, $load:ident, $store:ident, $stream:ident,
        zip: [$($width:pat => $low:ident $high:ident,)*]
        unzip_lanes: |$a:ident, $b:ident| $unzipped:expr,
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
                // Chosen in a constant, or a debug build would keep stack space for every choice.
                let [low, high]: [unsafe fn(Self, Self) -> Self; 2] = const {
                    match W {
                        $($width => [$low, $high],)*
                    }
                };
                // SAFETY: the contract of `Vector`.
                unsafe { (low(self, other), high(self, other)) }
            }

            #[inline(always)]
            #[allow(unused_unsafe, reason = "single lanes need no instruction")]
            unsafe fn unzip_lanes(self, $b: Self) -> (Self, Self) {
                let $a = self;
                // SAFETY: the contract of `Vector`.
                unsafe { $unzipped }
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
    unzip_lanes: |a, b| (a, b),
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
    unzip_lanes: |a, b| (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)),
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
    unzip_lanes: |a, b| (_mm512_shuffle_i64x2::<0x88>(a, b), _mm512_shuffle_i64x2::<0xDD>(a, b)),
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

impl MaskedBytes for __m512i {
    #[inline(always)]
    unsafe fn permute(self, to: *mut u8, stored: u64, from: *const u8, loaded: u64) {
        // SAFETY: only the VBMI level builds the masked kernel. Bytes that a mask leaves out are
        // not accessed, and cannot fault.
        unsafe {
            let bytes = _mm512_permutexvar_epi8(self, _mm512_maskz_loadu_epi8(loaded, from.cast()));
            _mm512_mask_storeu_epi8(to.cast(), stored, bytes);
        }
    }
}
