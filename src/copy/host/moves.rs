//! The kernel that can do any plan: one block at a time.
//!
//! Its two innermost loops make a *plane*. For every third column of a matrix of floats, the block
//! is 4 bytes, the inner loop steps by 12 in the source, and the middle loop goes from row to row.

use std::ptr;

use super::{
    background::{Background, REPORT},
    simd::{LINE, Level, opaque},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// Blocks from this size on go to the C library's `memcpy`.
const LONG_BLOCK: usize = 1024;
/// Blocks in one pass of the inner loop, so that the lines they touch stay in L1 for the next.
const BAND: usize = 128;
/// A call of the kernel takes about as long as moving this many words.
const FEW_BLOCKS: usize = 32;

/// Copies a block of so many bytes for each index of an inner and a middle axis.
///
/// # Safety
///
/// The processor has the kernel's instruction set, and each block is valid on both sides.
pub(super) type MovesFn = unsafe fn(*mut u8, *const u8, usize, &[Axis; 2]);

/// A plan made ready for the kernel.
pub(super) struct Moves {
    kernel: MovesFn,
    loops: Loops,
}

/// The order in which blocks are visited.
pub(super) struct Loops {
    block: usize,
    origin: Offsets,
    inner: Axis,
    middle: Axis,
    outer: PerAxis<Axis>,
}

/// Whether an axis is worth a loop of its own.
#[inline(always)]
pub(super) fn is_long(axis: &Axis, block: usize) -> bool {
    axis.extent * block >= LINE || axis.extent >= 8
}

/// Whether an axis writes one word again and again with no gap, which vectors can do.
#[inline(always)]
fn repeats_word(axis: &Axis, block: usize) -> bool {
    (axis.src, axis.dst) == (0, block as isize)
        && matches!(block, 1 | 2 | 4 | 8 | 16)
        && axis.extent * block >= 16
}

/// The inner loop follows the destination, unless that would make it very short.
#[inline]
fn inner_axis(plan: &Plan) -> Option<usize> {
    let suits = |axis: &Axis| is_long(axis, plan.block) || repeats_word(axis, plan.block);
    let longest = || (0..plan.axes.len()).rev().max_by_key(|&index| plan.axes[index].extent);
    plan.axes.iter().position(suits).or_else(longest)
}

impl Moves {
    #[inline]
    pub fn cycles(plan: &Plan) -> usize {
        let inner = inner_axis(plan);
        let outer = plan.axes.iter().enumerate().filter(|&(index, _)| Some(index) != inner);
        let loops: usize = outer.map(|(_, axis)| axis.extent).product();
        let inner = inner.map_or(Axis::UNIT, |index| plan.axes[index]);
        let quarter_cycles = match plan.block {
            block if repeats_word(&inner, block) => return loops * (4 + inner.extent * block / 32),
            1 | 2 | 4 | 8 | 16 => 3,
            0..32 => 6,
            block => 8 + block / 8,
        };
        loops * (3 + inner.extent * quarter_cycles / 4)
    }

    #[inline(always)]
    pub fn new(plan: &Plan, level: &Level) -> Moves {
        Moves {
            kernel: level.moves,
            loops: Loops::new(plan.block, plan.origin, &plan.axes, inner_axis(plan)),
        }
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        // SAFETY: these blocks are the plan's, and the level was the processor's.
        self.loops.for_each_plane(background, |at, axes| unsafe {
            (self.kernel)(dst.offset(at.dst), src.offset(at.src), self.loops.block, axes)
        });
    }
}

impl Loops {
    /// `inner` is the place among `axes` of the innermost loop's.
    #[inline(always)]
    pub fn new(block: usize, origin: Offsets, axes: &[Axis], inner: Option<usize>) -> Loops {
        let axis = |index: Option<usize>| index.map_or(Axis::UNIT, |index| axes[index]);
        // The middle loop is the one most likely to reuse the inner loop's lines, among those that
        // make a plane worth a call.
        let demerit = |&index: &usize| {
            let Axis { extent, src, dst } = axes[index];
            (FEW_BLOCKS.saturating_sub(extent * axis(inner).extent), src.abs().min(dst))
        };
        let middle = (0..axes.len()).filter(|&index| Some(index) != inner).min_by_key(demerit);
        let mut this = Loops {
            block,
            origin,
            inner: axis(inner),
            middle: axis(middle),
            outer: PerAxis::new(),
        };
        for (index, &axis) in axes.iter().enumerate() {
            if Some(index) != inner && Some(index) != middle {
                this.outer.push(axis);
            }
        }
        this
    }

    /// Calls `kernel` with the start and the two axes of each plane. Planes are cut smaller where
    /// that helps L1, or `background` needs its turns.
    #[inline(always)]
    pub fn for_each_plane(
        &self,
        mut background: Option<&mut Background>,
        kernel: impl Fn(Offsets, &[Axis; 2]),
    ) {
        let &Loops { block, inner, middle, .. } = self;
        let step = inner.src.abs().max(inner.dst) as usize;
        let shares_lines = middle.src.abs().min(middle.dst) < LINE as isize && middle.extent > 1;
        let mut band = match step {
            _ if !shares_lines => inner.extent,
            // Lines that are a multiple of 4096 bytes apart evict one another, eight or so at a time.
            LINE.. => BAND.min((BAND * 256) >> step.trailing_zeros().min(12)),
            _ => BAND * LINE / step.next_power_of_two(),
        };
        let mut rows = middle.extent;
        if background.is_some() {
            // Blocks that lie apart cost a line each.
            let blocks = (REPORT / block.max(step.min(LINE) / 4)).max(1);
            band = band.min(blocks).min(inner.extent);
            rows = blocks / band;
        }
        for plane in Walk::new(&self.outer, self.origin) {
            let mut first = 0;
            while first < inner.extent {
                let inner = Axis { extent: band.min(inner.extent - first), ..inner };
                let mut row = 0;
                while row < middle.extent {
                    let middle = Axis { extent: rows.min(middle.extent - row), ..middle };
                    if let Some(background) = &mut background {
                        background.advance(inner.extent * middle.extent * block);
                    }
                    kernel(plane + inner.at(first) + middle.at(row), &[inner, middle]);
                    row += rows;
                }
                first += band;
            }
        }
    }
}

/// # Safety
///
/// As for [`MovesFn`].
#[inline(always)]
pub(super) unsafe fn kernel(dst: *mut u8, src: *const u8, n: usize, axes: &[Axis; 2]) {
    // SAFETY: each arm touches exactly the `n` bytes of each block.
    unsafe {
        match n {
            0 => {}
            1 => words::<1>(dst, src, axes),
            2 => words::<2>(dst, src, axes),
            4 => words::<4>(dst, src, axes),
            8 => words::<8>(dst, src, axes),
            16 => words::<16>(dst, src, axes),
            // Pixels and vectors of three components.
            3 => by_fours(dst, src, axes, |d, s| word::<3>(d, s)),
            6 => by_fours(dst, src, axes, |d, s| word::<6>(d, s)),
            12 => by_fours(dst, src, axes, |d, s| word::<12>(d, s)),
            24 => by_fours(dst, src, axes, |d, s| word::<24>(d, s)),
            32 => by_fours(dst, src, axes, |d, s| word::<32>(d, s)),
            5 | 7 => by_fours(dst, src, axes, |d, s| both_ends::<4>(d, s, n)),
            9..16 => by_fours(dst, src, axes, |d, s| both_ends::<8>(d, s, n)),
            17..32 => by_fours(dst, src, axes, |d, s| both_ends::<16>(d, s, n)),
            33..=64 => by_fours(dst, src, axes, |d, s| both_ends::<32>(d, s, n)),
            65..=128 => one_by_one(dst, src, axes, |d, s| both_ends::<64>(d, s, n)),
            129..LONG_BLOCK => one_by_one(dst, src, axes, |d, s| lines(d, s, n)),
            _ => one_by_one(dst, src, axes, |d, s| ptr::copy_nonoverlapping(s, d, n)),
        }
    }
}

/// Calls `row` with the start of each run of the inner loop.
#[inline(always)]
fn each_row(mut dst: *mut u8, mut src: *const u8, axis: Axis, row: impl Fn(*mut u8, *const u8)) {
    for _ in 0..axis.extent {
        row(dst, src);
        (dst, src) = (dst.wrapping_offset(axis.dst), src.wrapping_offset(axis.src));
    }
}

#[inline(always)]
fn one_by_one(dst: *mut u8, src: *const u8, axes: &[Axis; 2], copy: impl Fn(*mut u8, *const u8)) {
    let [inner, middle] = *axes;
    each_row(
        dst,
        src,
        middle,
        #[inline(always)]
        |dst, src| each_row(dst, src, inner, &copy),
    );
}

/// Copies four blocks for each step of the pointers. Each step must wait for the one before, which
/// would otherwise hold the loop to one block a cycle.
#[inline(always)]
fn by_fours(dst: *mut u8, src: *const u8, axes: &[Axis; 2], copy: impl Fn(*mut u8, *const u8)) {
    let [inner, middle] = *axes;
    each_row(
        dst,
        src,
        middle,
        #[inline(always)]
        |mut dst, mut src| {
            let mut next = |count: isize| {
                for index in 0..count {
                    copy(
                        dst.wrapping_offset(index * inner.dst),
                        src.wrapping_offset(index * inner.src),
                    );
                }
                dst = opaque(dst.wrapping_offset(count.wrapping_mul(inner.dst)));
                src = opaque(src.wrapping_offset(count.wrapping_mul(inner.src)).cast_mut());
            };
            for _ in 0..inner.extent / 4 {
                next(4);
            }
            if inner.extent & 2 != 0 {
                next(2);
            }
            if inner.extent & 1 != 0 {
                next(1);
            }
        },
    );
}

/// # Safety
///
/// As for [`MovesFn`], with blocks of `N` bytes.
#[inline(always)]
unsafe fn words<const N: usize>(dst: *mut u8, src: *const u8, axes: &[Axis; 2]) {
    let len = axes[0].extent * N;
    // SAFETY: the caller's promise. A row that repeats a word is `len` bytes with no gap.
    unsafe {
        match len {
            _ if !repeats_word(&axes[0], N) => by_fours(dst, src, axes, |d, s| word::<N>(d, s)),
            ..LINE => each_row(
                dst,
                src,
                axes[1],
                #[inline(always)]
                |d, s| repeat::<N, 16>(d, s, len),
            ),
            _ => each_row(
                dst,
                src,
                axes[1],
                #[inline(always)]
                |d, s| repeat::<N, LINE>(d, s, len),
            ),
        }
    }
}

/// Fills `len` bytes with a word of `N`, by stores of `STORE` bytes.
///
/// # Safety
///
/// The word and the `len` bytes are valid. `len` is a multiple of `N`, and at least `STORE`.
#[inline(always)]
unsafe fn repeat<const N: usize, const STORE: usize>(dst: *mut u8, src: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let word = src.cast::<[u8; N]>().read();
        let mut pattern = [0; STORE];
        pattern.as_chunks_mut::<N>().0.fill(word);
        for done in (0..len - STORE).step_by(STORE) {
            dst.add(done).cast::<[u8; STORE]>().write(pattern);
        }
        dst.add(len - STORE).cast::<[u8; STORE]>().write(pattern);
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

/// Copies a line or more without a call. All stores but the first and last are aligned.
///
/// # Safety
///
/// Both sides have `len` valid bytes, and `len` is at least a line.
#[inline(always)]
unsafe fn lines(dst: *mut u8, src: *const u8, len: usize) {
    let mut done = LINE - dst.addr() % LINE;
    // SAFETY: the caller's promise.
    unsafe {
        word::<LINE>(dst, src);
        while done < len - LINE {
            // Or else the compiler would turn the loop into the call that it is here to save.
            word::<LINE>(opaque(dst.add(done)), src.add(done));
            done += LINE;
        }
        word::<LINE>(dst.add(len - LINE), src.add(len - LINE));
    }
}
