//! The few vector operations that the kernels need, and a build of the kernels for each instruction
//! set.
//!
//! A kernel is written once, as an `inline(always)` function that is generic over [`Vector`].
//! `build!` wraps it in a function that has an instruction set turned on, so that the intrinsics
//! are inlined there. A [`SimdLevel`] is a table of pointers to such functions, and `Machine::get`
//! picks the widest level that the processor has.
//!
//! For example, a transpose of many doubles with AVX2 calls `level.transpose[4][3]`, the entry for
//! micro-tiles 64 bytes high and words of 8. That is `micro_tiles::plain` for `__m256i`, whose
//! `zip` is `_mm256_unpacklo_epi64` and `_mm256_unpackhi_epi64`. `x86.rs` and `neon.rs` hold the
//! levels and the intrinsics.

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
    transpose::micro_tiles::PassKernels,
};

/// Other processors get no vector kernels, so `moves` does all of their copies.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod scalar {
    pub static LEVELS: &[super::SimdLevel] = &[super::PLAIN];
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
/// The bytes that the smallest micro-tile of a transpose writes to each column.
pub(super) const SHORTEST_MICRO_TILE: usize = 4;

/// The transposes for one height of micro-tile, for words of 1, 2, 4, 8 and 16 bytes. Each entry
/// has the kernels for strides and then those for tables, or is `None` if none are built.
type Transposes = [Option<[PassKernels; 2]>; 5];

/// The kernels for one instruction set. Those that it cannot run are `None`.
pub(crate) struct SimdLevel {
    /// What `STRIDEKIT_SIMD` calls it.
    pub(super) name: &'static str,
    /// Whether this processor has it.
    pub(super) detect: fn() -> bool,
    /// The lanes in its widest vector.
    pub(super) lanes: usize,
    /// For micro-tiles that are 4, 8, 16, 32 and 64 bytes high.
    pub(super) transpose: [Transposes; 5],
    pub(super) moves: MovesFn,
    pub(super) masked: Option<MaskedFn>,
    pub(super) shuffle: Option<ShuffleFn>,
    pub(super) stream: Option<StreamFn>,
}

/// The level that any processor has.
pub(super) const PLAIN: SimdLevel = SimdLevel {
    name: "plain",
    detect: || true,
    lanes: 1,
    transpose: [[None; 5]; 5],
    moves: moves::kernel,
    masked: None,
    shuffle: None,
    stream: None,
};

/// The same pointer, with its value hidden from the optimiser.
///
/// This keeps a loop as it is written. Given a pointer that steps through 64 rows, for example, the
/// compiler would otherwise work out all 64 offsets beforehand, and keep them on the stack.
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
    /// A streaming store, which bypasses the caches. `to` is aligned to `BYTES`.
    unsafe fn stream(self, to: *mut u8);
    /// Within each lane, interleaves the `W`-byte words of the low halves, and of the high halves.
    /// `a0 a1 a2 a3` and `b0 b1 b2 b3` give `a0 b0 a1 b1` and `a2 b2 a3 b3`.
    unsafe fn zip<const W: usize>(self, other: Self) -> (Self, Self);
    /// The even lanes of both vectors, and their odd lanes. With a letter for each lane, `A B C D`
    /// and `E F G H` give `A C E G` and `B D F H`.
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
    /// For each bit `i` of `stored`, sets `to[i]` to `from[self[i]]`. Reads only the bytes that
    /// have a bit in `loaded`.
    unsafe fn permute(self, to: *mut u8, stored: u64, from: *const u8, loaded: u64);
}

/// Builds a generic kernel with an instruction set turned on, and gives a pointer to the result.
///
/// The last rule does the work. The others supply the path and the arguments of each kernel.
macro_rules! build {
    ($feature:literal, moves) => {
        build!($feature, host::moves::kernel, dst: *mut u8, src: *const u8, block: usize,
            axes: &[$crate::copy::plan::Axis; 2])
    };
    ($feature:literal, masked<$vector:ty>) => {
        build!($feature, host::masked::kernel::<$vector>, dst: *mut u8, src: *const u8,
            cell: &host::masked::CellMasks, axes: &[$crate::copy::plan::Axis; 2])
    };
    ($feature:literal, shuffle<$lane:ty>) => {
        build!($feature, host::shuffle::kernel::<$lane>, dst: *mut u8, src: *const u8,
            cells: &host::shuffle::Cells, background: Option<&mut host::background::Background>)
    };
    ($feature:literal, stream<$vector:ty>) => {
        build!($feature, host::stream::kernel::<$vector>, drain: &mut host::stream::Drain, lines: usize)
    };
    ($feature:literal, transpose<$vector:ty, $word:literal, $height:literal, $tables:literal>) => {
        $crate::copy::host::transpose::micro_tiles::PassKernels {
            plain: build!($feature, host::transpose::micro_tiles::plain::<$vector, $word, $height, $tables>,
                pass: &host::transpose::micro_tiles::Pass),
            paced: build!($feature, host::transpose::micro_tiles::paced::<$vector, $word, $height, $tables>,
                pass: &host::transpose::micro_tiles::Pass, background: &mut host::background::Background),
        }
    };
    // The `Transposes` for micro-tiles of one height, with entries for the listed sizes of word.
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
