//! The kernel that can do any plan, by loading and storing one block at a time.
//!
//! Its two innermost loops, *inner* and *middle*, make a *plane*, which is one call of [`kernel`].
//! For every third column of a matrix of floats, the block is 4 bytes, the inner loop steps by 12
//! in the source, and the middle loop goes from row to row.
//!
//! [`PlaneLoops`] chooses those loops and walks the other axes, for `masked` too. [`kernel`] picks
//! a loop that is compiled for the size of the block, so that a short block is one or two moves and
//! not a call of `memcpy`.

use std::ptr;

use super::{
    background::{BYTES_PER_TURN, Background},
    simd::{LINE, SimdLevel, opaque},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// Blocks of at least this many bytes go to the C library's `memcpy`. For shorter ones, the call
/// would cost too large a share.
const MEMCPY_FROM: usize = 1024;
/// The most cache lines that one sweep of the inner loop should touch, if the middle loop comes
/// back to them. Many more would not stay in L1 until then.
const SWEEP: usize = 128;
/// A call of the kernel takes about as long as moving this many words, so a plane should have at
/// least as many blocks.
const FEW_BLOCKS: usize = 32;

/// Called as `(dst, src, block, [inner, middle])`, it copies `block` bytes for each index of the
/// two axes.
///
/// # Safety
///
/// The processor has the kernel's instruction set, and each block is valid on both sides.
pub(super) type MovesFn = unsafe fn(*mut u8, *const u8, usize, &[Axis; 2]);

/// A plan made ready for the kernel.
pub(super) struct Moves {
    kernel: MovesFn,
    loops: PlaneLoops,
}

/// The order in which blocks are visited: a plane of two axes, for each index of the others.
pub(super) struct PlaneLoops {
    block: usize,
    origin: Offsets,
    inner: Axis,
    middle: Axis,
    outer: PerAxis<Axis>,
}

/// Whether an axis is long enough to repay the overhead of being the inner loop.
#[inline(always)]
pub(super) fn is_long(axis: &Axis, block: usize) -> bool {
    axis.extent * block >= LINE || axis.extent >= 8
}

/// Whether an axis writes one word again and again with no gap, which vectors can do.
#[inline(always)]
pub(super) fn repeats_word(axis: &Axis, block: usize) -> bool {
    (axis.src, axis.dst) == (0, block as isize)
        && matches!(block, 1 | 2 | 4 | 8 | 16)
        && axis.extent * block >= 16
}

/// The index of the inner loop's axis: the fastest in the destination that is long enough, or else
/// the longest. `None` if the plan has no axes.
#[inline]
fn inner_axis(plan: &Plan) -> Option<usize> {
    let suits = |axis: &Axis| is_long(axis, plan.block) || repeats_word(axis, plan.block);
    let longest = || (0..plan.axes.len()).rev().max_by_key(|&index| plan.axes[index].extent);
    plan.axes.iter().position(suits).or_else(longest)
}

impl Moves {
    /// A rough count of the cycles that this kernel would take for the plan.
    #[inline]
    pub fn cycles(plan: &Plan) -> usize {
        let inner = inner_axis(plan);
        let outer = plan.axes.iter().enumerate().filter(|&(index, _)| Some(index) != inner);
        let loops: usize = outer.map(|(_, axis)| axis.extent).product();
        let inner = inner.map_or(Axis::UNIT, |index| plan.axes[index]);
        // The cost of one block.
        let quarter_cycles = match plan.block {
            block if repeats_word(&inner, block) => return loops * (4 + inner.extent * block / 32),
            1 | 2 | 4 | 8 | 16 => 3,
            0..32 => 6,
            block => 8 + block / 8,
        };
        loops * (3 + inner.extent * quarter_cycles / 4)
    }

    #[inline(always)]
    pub fn new(plan: &Plan, level: &SimdLevel) -> Moves {
        Moves {
            kernel: level.moves,
            loops: PlaneLoops::new(plan.block, plan.origin, &plan.axes, inner_axis(plan)),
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

impl PlaneLoops {
    /// `inner` is the index in `axes` of the inner loop's axis.
    #[inline(always)]
    pub fn new(block: usize, origin: Offsets, axes: &[Axis], inner: Option<usize>) -> PlaneLoops {
        let axis = |index: Option<usize>| index.map_or(Axis::UNIT, |index| axes[index]);
        // For the middle loop, prefer an axis that makes the plane worth a call. Among those, take
        // the one with the smallest stride, which is the most likely to reuse the inner loop's
        // lines.
        let demerit = |&index: &usize| {
            let Axis { extent, src, dst } = axes[index];
            (FEW_BLOCKS.saturating_sub(extent * axis(inner).extent), src.abs().min(dst))
        };
        let middle = (0..axes.len()).filter(|&index| Some(index) != inner).min_by_key(demerit);
        let mut this = PlaneLoops {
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
        let &PlaneLoops { block, inner, middle, .. } = self;
        let step = inner.src.abs().max(inner.dst) as usize;
        let shares_lines = middle.src.abs().min(middle.dst) < LINE as isize && middle.extent > 1;
        // How many blocks of the inner axis go into one call.
        let mut sweep = match step {
            _ if !shares_lines => inner.extent,
            // Each block has a line of its own. The rounder the step, the fewer sets of L1 those
            // lines fall in, down to one set of some 8 lines for a multiple of 4096 bytes.
            LINE.. => SWEEP.min((SWEEP * 256) >> step.trailing_zeros().min(12)),
            _ => SWEEP * LINE / step.next_power_of_two(),
        };
        let mut rows = middle.extent;
        if background.is_some() {
            // Limit a call to about one turn's work. Blocks that lie far apart count for more than
            // their size, since each takes a line.
            let blocks = (BYTES_PER_TURN / block.max(step.min(LINE) / 4)).max(1);
            sweep = sweep.min(blocks).min(inner.extent);
            rows = blocks / sweep;
        }
        for plane in Walk::new(&self.outer, self.origin) {
            let mut first = 0;
            while first < inner.extent {
                let inner = Axis { extent: sweep.min(inner.extent - first), ..inner };
                let mut row = 0;
                while row < middle.extent {
                    let middle = Axis { extent: rows.min(middle.extent - row), ..middle };
                    if let Some(background) = &mut background {
                        background.advance(inner.extent * middle.extent * block);
                    }
                    kernel(plane + inner.at(first) + middle.at(row), &[inner, middle]);
                    row += rows;
                }
                first += sweep;
            }
        }
    }
}

/// The body of every [`MovesFn`]. A block has `n` bytes.
///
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
            129..MEMCPY_FROM => one_by_one(dst, src, axes, |d, s| lines(d, s, n)),
            _ => one_by_one(dst, src, axes, |d, s| ptr::copy_nonoverlapping(s, d, n)),
        }
    }
}

/// Calls `row` with the pointers for each index of `axis`.
#[inline(always)]
fn each_row(mut dst: *mut u8, mut src: *const u8, axis: Axis, row: impl Fn(*mut u8, *const u8)) {
    for _ in 0..axis.extent {
        row(dst, src);
        (dst, src) = (dst.wrapping_offset(axis.dst), src.wrapping_offset(axis.src));
    }
}

/// Calls `copy` for each block of a plane. This is for blocks so long that the loop costs little.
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

/// Calls `copy` for each block of a plane, four times for each step of the pointers. Each step must
/// wait for the one before, which would otherwise hold the loop to one block a cycle.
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

/// Copies a plane of words. Rows that repeat one word are written by vectors.
///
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
        dst.cast::<[u8; STORE]>().write(pattern);
        // From here on, stores start at multiples of `STORE`, so that none crosses a cache line. The
        // offset must be a whole number of words, or the pattern would be out of step.
        let mut done = STORE - dst.addr() % STORE / N * N;
        while done < len - STORE {
            // `opaque` keeps the compiler from turning the loop into slow scatter instructions.
            opaque(dst.add(done)).cast::<[u8; STORE]>().write(pattern);
            done += STORE;
        }
        dst.add(len - STORE).cast::<[u8; STORE]>().write(pattern);
    }
}

/// Copies `N` bytes. The size is a constant, so this compiles to plain moves.
///
/// # Safety
///
/// Both sides have `N` valid bytes.
#[inline(always)]
unsafe fn word<const N: usize>(dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(src, dst, N) }
}

/// Copies `N` to `2 * N` bytes as two pieces of `N` that may overlap. For 7 bytes, those are `0..4`
/// and `3..7`.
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

/// Copies a cache line's worth or more without calling `memcpy`. All stores but the first and the
/// last are aligned.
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
