//! The few vector operations that the copy kernels need, and one build of the kernels for each
//! instruction set.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub(super) use neon::{LEVELS, prefetch, stream_fence};
#[cfg(target_arch = "x86_64")]
pub(super) use x86::{LEVELS, prefetch, stream_fence};

use super::{shuffle::ShuffleFn, stream::StreamFn, transpose::TransposeFn};

/// Other processors copy element by element.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod scalar {
    pub static LEVELS: &[super::Level] = &[];
    pub fn prefetch(_: *const u8) {}
    pub fn stream_fence() {}
}
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) use scalar::{LEVELS, prefetch, stream_fence};

/// Bytes in a lane: the unit within which every instruction set shuffles cheaply.
pub(super) const LANE: usize = 16;
/// Bytes in a cache line.
pub(super) const LINE: usize = size_of::<crate::space::CacheLine>();

/// The kernels, built for one instruction set.
pub(crate) struct Level {
    pub(super) name: &'static str,
    pub(super) detect: fn() -> bool,
    pub(super) lanes: usize,
    /// For words of 1, 2, 4, 8 and 16 bytes.
    pub(super) transpose: [TransposeFn; 5],
    /// Twice as high, for words of 8 and 16 bytes, whose blocks are otherwise tiny.
    pub(super) tall_transpose: [TransposeFn; 2],
    pub(super) shuffle: Option<ShuffleFn>,
    pub(super) stream: StreamFn,
}

/// A register of one or more lanes.
///
/// # Safety
///
/// Every method needs the processor to have the type's instruction set, and its pointers to be
/// valid for the bytes it touches. Only `stream` needs alignment.
pub(super) trait Vector: Copy {
    const LANES: usize;
    const BYTES: usize = Self::LANES * LANE;

    unsafe fn load(from: *const u8) -> Self;
    /// Loads each lane from its own address.
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self;
    unsafe fn store(self, to: *mut u8);
    /// Stores past the caches. `to` is aligned to `BYTES`.
    unsafe fn stream(self, to: *mut u8);
    /// Within each lane, interleaves the `W`-byte words of the low halves, and of the high halves.
    unsafe fn zip<const W: usize>(self, other: Self) -> (Self, Self);
}

/// Two registers used as one.
impl<V: Vector> Vector for [V; 2] {
    const LANES: usize = 2 * V::LANES;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { [V::load(from), V::load(from.add(V::BYTES))] }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: the contract of `Vector`.
        unsafe { [V::load_lanes(&from), V::load_lanes(|lane| from(V::LANES + lane))] }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the contract of `Vector`.
        unsafe { (self[0].store(to), self[1].store(to.add(V::BYTES))) };
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the contract of `Vector`.
        unsafe { (self[0].stream(to), self[1].stream(to.add(V::BYTES))) };
    }

    #[inline(always)]
    unsafe fn zip<const W: usize>(self, other: Self) -> (Self, Self) {
        // SAFETY: the contract of `Vector`.
        let (first, second) = unsafe { (self[0].zip::<W>(other[0]), self[1].zip::<W>(other[1])) };
        ([first.0, second.0], [first.1, second.1])
    }
}

/// A one-lane register with a byte shuffle, under the contract of [`Vector`].
pub(super) trait ByteShuffle: Vector {
    /// Byte `i` of the result is byte `mask[i]` of `self`, or zero where `mask[i]` is `0x80`.
    unsafe fn pick(self, mask: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
}

/// Builds the generic kernels for one vector type, with its instruction set turned on.
macro_rules! level {
    ($name:literal, $feature:literal, $detect:expr, $vector:ty, $shuffle:expr) => {{
        use $crate::copy::host::{background::Background, stream, transpose};

        #[target_feature(enable = $feature)]
        unsafe fn transpose_words<V: Vector, const W: usize>(
            dst: *mut u8,
            src: *const u8,
            matrix: &transpose::Matrix,
            background: Option<&mut Background>,
        ) {
            // SAFETY: the caller keeps the contract of `TransposeFn`.
            unsafe { transpose::kernel::<V, W>(dst, src, matrix, background) }
        }

        #[target_feature(enable = $feature)]
        unsafe fn stream_lines(drain: &mut stream::Drain, lines: usize) {
            // SAFETY: the caller keeps the contract of `StreamFn`.
            unsafe { stream::kernel::<$vector>(drain, lines) }
        }

        Level {
            name: $name,
            detect: || $detect,
            lanes: <$vector>::LANES,
            transpose: [
                transpose_words::<$vector, 1>,
                transpose_words::<$vector, 2>,
                transpose_words::<$vector, 4>,
                transpose_words::<$vector, 8>,
                transpose_words::<$vector, 16>,
            ],
            tall_transpose: [
                transpose_words::<[$vector; 2], 8>,
                transpose_words::<[$vector; 2], 16>,
            ],
            shuffle: $shuffle,
            stream: stream_lines,
        }
    }};
}
use level;

/// Builds the shuffle kernel for one lane type, with its instruction set turned on.
macro_rules! shuffle_kernel {
    ($feature:literal, $lane:ty) => {{
        use $crate::copy::host::{background::Background, shuffle};

        #[target_feature(enable = $feature)]
        unsafe fn shuffle_cells(
            dst: *mut u8,
            src: *const u8,
            cells: &shuffle::Cells,
            background: Option<&mut Background>,
        ) {
            // SAFETY: the caller keeps the contract of `ShuffleFn`.
            unsafe { shuffle::kernel::<$lane>(dst, src, cells, background) }
        }
        Some(shuffle_cells)
    }};
}
use shuffle_kernel;
