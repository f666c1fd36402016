//! The level and the vector operations for 64-bit Arm. A NEON vector is a single lane.

use std::arch::{aarch64::*, asm, is_aarch64_feature_detected};

use super::{ByteShuffle, PLAIN, SimdLevel, Vector, build};

pub static LEVELS: &[SimdLevel] = &[PLAIN, NEON];

const NEON: SimdLevel = SimdLevel {
    name: "neon",
    detect: || is_aarch64_feature_detected!("neon"),
    transpose: [
        build!("neon", transposes<uint8x16_t, 4>: 1),
        build!("neon", transposes<uint8x16_t, 8>: 1 2),
        build!("neon", transposes<uint8x16_t, 16>: 1 2 4 8),
        build!("neon", transposes<uint8x16_t, 32>: 1 2 4 8 16),
        build!("neon", transposes<uint8x16_t, 64>: 1 2 4 8 16),
    ],
    shuffle: Some(build!("neon", shuffle<uint8x16_t>)),
    stream: Some(build!("neon", stream<uint8x16_t>)),
    ..PLAIN
};

/// Asks for a line in L2. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch cannot fault, and changes nothing that a program can see.
    unsafe {
        asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    }
}

/// `stream` is an ordinary store here, so there is nothing to fence.
#[inline]
pub fn stream_fence() {}

/// Zips two vectors of bytes as wider words: it reinterprets them, zips, and reinterprets back.
macro_rules! zip_as {
    ($a:expr, $b:expr, $widen:ident, $narrow:ident, $low:ident, $high:ident) => {{
        let (a, b) = ($widen($a), $widen($b));
        ($narrow($low(a, b)), $narrow($high(a, b)))
    }};
}

impl Vector for uint8x16_t {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { vld1q_u8(from) }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { Self::load(from(0)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the contract of `Vector`.
        unsafe { vst1q_u8(to, self) }
    }

    /// Arm's cores stop allocating cache lines by themselves once they see whole lines written.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the contract of `Vector`.
        unsafe { self.store(to) }
    }

    #[inline(always)]
    unsafe fn zip<const W: usize>(self, other: Self) -> (Self, Self) {
        let (a, b) = (self, other);
        // SAFETY: the contract of `Vector`.
        unsafe {
            match W {
                1 => (vzip1q_u8(a, b), vzip2q_u8(a, b)),
                2 => zip_as!(
                    a,
                    b,
                    vreinterpretq_u16_u8,
                    vreinterpretq_u8_u16,
                    vzip1q_u16,
                    vzip2q_u16
                ),
                4 => zip_as!(
                    a,
                    b,
                    vreinterpretq_u32_u8,
                    vreinterpretq_u8_u32,
                    vzip1q_u32,
                    vzip2q_u32
                ),
                _ => zip_as!(
                    a,
                    b,
                    vreinterpretq_u64_u8,
                    vreinterpretq_u8_u64,
                    vzip1q_u64,
                    vzip2q_u64
                ),
            }
        }
    }

    #[inline(always)]
    unsafe fn unzip_lanes(self, other: Self) -> (Self, Self) {
        (self, other)
    }
}

impl ByteShuffle for uint8x16_t {
    #[inline(always)]
    unsafe fn pick(self, mask: Self) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { vqtbl1q_u8(self, mask) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { vorrq_u8(self, other) }
    }
}
