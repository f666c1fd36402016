//! The kernel that can do any plan: one block at a time.

use std::ptr;

use super::background::{self, Background, REPORT};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// Blocks from this size on go to the C library's `memcpy`.
const LONG_BLOCK: usize = 1024;
/// Blocks in one pass of the inner loop, so that the lines they touch stay in L1 for the next.
const BAND: usize = 128;

/// A plan made ready for the kernel.
pub(super) struct Moves {
    block: usize,
    origin: Offsets,
    inner: Axis,
    middle: Axis,
    outer: PerAxis<Axis>,
}

/// The inner loop follows the destination, unless that would make it very short.
fn inner_axis(plan: &Plan) -> Option<usize> {
    let long_enough =
        plan.axes.iter().position(|axis| axis.extent * plan.block >= 64 || axis.extent >= 8);
    long_enough.or_else(|| (0..plan.axes.len()).rev().max_by_key(|&index| plan.axes[index].extent))
}

impl Moves {
    pub fn cycles(plan: &Plan) -> usize {
        let blocks: usize = plan.axes.iter().map(|axis| axis.extent).product();
        let loops = inner_axis(plan).map_or(1, |index| blocks / plan.axes[index].extent);
        let half_cycles = match plan.block {
            1 | 2 | 4 | 8 | 16 => 2,
            0..32 => 3,
            block => 4 + block / 8,
        };
        blocks * half_cycles / 2 + loops * 4
    }

    #[inline]
    pub fn prepare(plan: &Plan) -> Moves {
        let mut outer = plan.axes.clone();
        let inner = inner_axis(plan).map_or(Axis::UNIT, |index| outer.remove(index));
        // The middle loop is the one most likely to reuse the inner loop's lines.
        let closest =
            (0..outer.len()).min_by_key(|&index| outer[index].src.abs().min(outer[index].dst));
        let middle = closest.map_or(Axis::UNIT, |index| outer.remove(index));
        Moves { block: plan.block, origin: plan.origin, inner, middle, outer }
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        let n = self.block;
        // SAFETY: each arm touches exactly the `n` bytes of a block.
        unsafe {
            match n {
                0 => {}
                1 => self.each_block(dst, src, background, |d, s| word::<1>(d, s)),
                2 => self.each_block(dst, src, background, |d, s| word::<2>(d, s)),
                4 => self.each_block(dst, src, background, |d, s| word::<4>(d, s)),
                8 => self.each_block(dst, src, background, |d, s| word::<8>(d, s)),
                16 => self.each_block(dst, src, background, |d, s| word::<16>(d, s)),
                3 => self.each_block(dst, src, background, |d, s| both_ends::<2>(d, s, 3)),
                5..8 => self.each_block(dst, src, background, |d, s| both_ends::<4>(d, s, n)),
                9..16 => self.each_block(dst, src, background, |d, s| both_ends::<8>(d, s, n)),
                17..=32 => self.each_block(dst, src, background, |d, s| both_ends::<16>(d, s, n)),
                33..=64 => self.each_block(dst, src, background, |d, s| both_ends::<32>(d, s, n)),
                65..=128 => self.each_block(dst, src, background, |d, s| both_ends::<64>(d, s, n)),
                129..LONG_BLOCK => self.each_block(dst, src, background, |d, s| lines(d, s, n)),
                _ => {
                    self.each_block(dst, src, background, |d, s| ptr::copy_nonoverlapping(s, d, n))
                }
            }
        }
    }

    #[inline(always)]
    fn each_block(
        &self,
        dst: *mut u8,
        src: *const u8,
        mut background: Option<&mut Background>,
        copy: impl Fn(*mut u8, *const u8),
    ) {
        let (inner, middle) = (self.inner, self.middle);
        // Blocks that lie apart cost a line each.
        let footprint = self.block.max(inner.src.abs().max(inner.dst).min(64) as usize / 4);
        let group = (REPORT / footprint).max(1);
        let band = if inner.src.abs().max(inner.dst) < 64 { inner.extent } else { BAND };
        for plane in Walk::new(&self.outer, self.origin) {
            let mut first = 0;
            while first < inner.extent {
                let count = band.min(inner.extent - first);
                for row in 0..middle.extent {
                    let at = plane + inner.at(first) + middle.at(row);
                    let (mut to, mut from) =
                        (dst.wrapping_offset(at.dst), src.wrapping_offset(at.src));
                    let mut left = count;
                    while left > 0 {
                        let blocks = background::report(&mut background, left, self.block, group);
                        let mut next = || {
                            copy(to, from);
                            to = to.wrapping_offset(inner.dst);
                            from = from.wrapping_offset(inner.src);
                        };
                        for _ in 0..blocks / 4 {
                            (0..4).for_each(|_| next());
                        }
                        (0..blocks % 4).for_each(|_| next());
                        left -= blocks;
                    }
                }
                first += count;
            }
        }
    }
}

/// # Safety
///
/// Both sides have `N` valid bytes.
#[inline(always)]
unsafe fn word<const N: usize>(dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(src, dst, N) }
}

/// Copies `N` to `2 * N` bytes as two words that overlap.
///
/// # Safety
///
/// Both sides have `len` valid bytes, and `len` is at least `N`.
#[inline(always)]
unsafe fn both_ends<const N: usize>(dst: *mut u8, src: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        word::<N>(dst, src);
        word::<N>(dst.add(len - N), src.add(len - N));
    }
}

/// Copies 64 bytes or more without a call.
///
/// # Safety
///
/// Both sides have `len` valid bytes, and `len` is at least 64.
#[inline(always)]
unsafe fn lines(dst: *mut u8, src: *const u8, len: usize) {
    let mut done = 0;
    while done < len {
        done = done.min(len - 64);
        // SAFETY: the caller's promise.
        unsafe { word::<64>(dst.add(done), src.add(done)) };
        done += 64;
    }
}
