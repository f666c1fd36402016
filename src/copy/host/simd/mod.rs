//! The few vector operations that the copy kernels need, and one build of the kernels for each
//! instruction set.
//!
//! A kernel is written once, over [`Vector`]. `build!` wraps it in a function that has an
//! instruction set turned on, and a [`Level`] lists those functions for one kind of processor.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub(super) use neon::{LEVELS, prefetch, stream_fence};
#[cfg(target_arch = "x86_64")]
pub(super) use x86::{LEVELS, prefetch, stream_fence};

use super::{
    masked::MaskedFn,
    moves::{self, MovesFn},
    shuffle::ShuffleFn,
    stream::StreamFn,
    transpose::blocks::Kernels,
};

/// Other processors copy element by element.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod scalar {
    pub static LEVELS: &[super::Level] = &[super::PLAIN];
    pub fn prefetch(_: *const u8) {}
    pub fn stream_fence() {}
}
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) use scalar::{LEVELS, prefetch, stream_fence};

/// Bytes in a lane: the unit within which every instruction set shuffles cheaply.
pub(super) const LANE: usize = 16;
/// Bytes in a cache line.
pub(super) const LINE: usize = size_of::<crate::space::CacheLine>();

/// Addresses this far apart share a set in L1, and so compete for its few places.
pub(super) const L1_PERIOD: usize = 4096;
/// The bytes that the smallest block of a transpose writes to each column.
pub(super) const SHORTEST_BLOCK: usize = 4;

/// The transposes for one height of block. For words of 1, 2, 4, 8 and 16 bytes, each has kernels
/// for strides and for tables.
type Transposes = [Option<[Kernels; 2]>; 5];

/// The kernels for one instruction set.
pub(crate) struct Level {
    pub(super) name: &'static str,
    pub(super) detect: fn() -> bool,
    /// In its widest vector.
    pub(super) lanes: usize,
    /// For blocks that are 4, 8, 16, 32 and 64 bytes high.
    pub(super) transpose: [Transposes; 5],
    pub(super) moves: MovesFn,
    pub(super) masked: Option<MaskedFn>,
    pub(super) shuffle: Option<ShuffleFn>,
    pub(super) stream: Option<StreamFn>,
}

/// The level that any processor has.
pub(super) const PLAIN: Level = Level {
    name: "plain",
    detect: || true,
    lanes: 1,
    transpose: [[None; 5]; 5],
    moves: moves::kernel,
    masked: None,
    shuffle: None,
    stream: None,
};

/// The same pointer, with its value hidden from the compiler. Given a pointer that steps through 64
/// rows, the compiler would work out all 64 offsets beforehand, and keep them on the stack.
#[inline(always)]
pub(super) fn opaque(#[allow(unused_mut)] mut pointer: *mut u8) -> *mut u8 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction, only a comment.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags))
    };
    pointer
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
    /// The even lanes of both vectors, and their odd lanes.
    unsafe fn unzip_lanes(self, other: Self) -> (Self, Self);
}

/// A one-lane register with a byte shuffle, under the contract of [`Vector`].
pub(super) trait ByteShuffle: Vector {
    /// Byte `i` of the result is byte `mask[i]` of `self`, or zero where `mask[i]` is `0x80`.
    unsafe fn pick(self, mask: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
}

/// A register of a cache line whose bytes can be masked, under the contract of [`Vector`].
pub(super) trait MaskedBytes: Vector {
    /// For each bit `i` of `stored`, sets `to[i]` to `from[self[i]]`. Reads only the bytes that have
    /// a bit in `loaded`.
    unsafe fn permute(self, to: *mut u8, stored: u64, from: *const u8, loaded: u64);
}

/// Builds a generic kernel with an instruction set turned on.
macro_rules! build {
    ($feature:literal, moves) => {
        build!($feature, host::moves::kernel, dst: *mut u8, src: *const u8, block: usize,
            axes: &[$crate::copy::plan::Axis; 2])
    };
    ($feature:literal, masked<$vector:ty>) => {
        build!($feature, host::masked::kernel::<$vector>, dst: *mut u8, src: *const u8,
            cell: &host::masked::Cell, axes: &[$crate::copy::plan::Axis; 2])
    };
    ($feature:literal, shuffle<$lane:ty>) => {
        build!($feature, host::shuffle::kernel::<$lane>, dst: *mut u8, src: *const u8,
            cells: &host::shuffle::Cells, background: Option<&mut host::background::Background>)
    };
    ($feature:literal, stream<$vector:ty>) => {
        build!($feature, host::stream::kernel::<$vector>, drain: &mut host::stream::Drain, lines: usize)
    };
    ($feature:literal, transpose<$vector:ty, $word:literal, $height:literal, $tables:literal>) => {
        $crate::copy::host::transpose::blocks::Kernels {
            plain: build!($feature, host::transpose::blocks::kernel::<$vector, $word, $height, $tables>,
                pass: &host::transpose::blocks::Pass),
            paced: build!($feature, host::transpose::blocks::paced::<$vector, $word, $height, $tables>,
                pass: &host::transpose::blocks::Pass, background: &mut host::background::Background),
        }
    };
    // For blocks of one height, and the words that are listed.
    ($feature:literal, transposes<$vector:ty, $height:literal>: $($word:literal)*) => {{
        let mut kernels: super::Transposes = [None; 5];
        $(kernels[usize::ilog2($word) as usize] = Some([
            build!($feature, transpose<$vector, $word, $height, false>),
            build!($feature, transpose<$vector, $word, $height, true>),
        ]);)*
        kernels
    }};
    ($feature:literal, $kernel:expr, $($argument:ident: $type:ty),*) => {{
        use $crate::copy::host;

        #[target_feature(enable = $feature)]
        unsafe fn built($($argument: $type),*) {
            // SAFETY: the caller keeps the contract of the kernel's function type.
            unsafe { $kernel($($argument),*) }
        }
        built
    }};
}
use build;
