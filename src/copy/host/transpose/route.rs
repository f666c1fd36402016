//! Cutting a matrix into passes, in an order that suits the caches.
//!
//! The usual pass takes 128 rows, and goes down them for one narrow column of micro-tiles after
//! another. So it writes only a few columns of the destination at a time, while the 128 cache lines
//! that it is reading stay in L1 for the next columns.
//!
//! Strides near a multiple of a large power of two spoil that. A cache line can live in only one
//! *set* of L1, which holds 8 to 12 lines, and addresses 4096 bytes apart have the same set. So in
//! a matrix of 512 x 512 doubles, the 128 lines *crowd* into one set and evict one another.
//! [`crowding`] measures this, and [`CacheRoute::choose`] picks a remedy:
//!
//! | Crowded | Remedy |
//! | --- | --- |
//! | Rows | Few rows at a time, in wide micro-tiles that use up each line at once |
//! | Rows and columns | Diagonal passes, which move on to other sets with each micro-tile |
//! | Even the lines of a single micro-tile | That side goes through a buffer |
//!
//! A tile of a copy that overflows the caches needs none of this, and takes [`with_background`].

use std::{iter, mem::MaybeUninit, ops::Range, ptr};

use super::{
    FITS_L1,
    matrix::Matrix,
    micro_tiles::{Pass, PassStyle},
    starts::{CURSOR_REACH, RunCursor, RunStarts},
};
use crate::{
    copy::{
        host::{
            background::Background,
            simd::{L1_PERIOD, LINE},
        },
        plan::Side,
    },
    space::CacheLine,
};

/// If a matrix has up to this many bytes, L2 is taken to hold both its source and its destination.
const FITS_L2: usize = 400 << 10;
/// How many rows or columns the buffer holds. It is on the stack, and takes 36 KiB.
const BUFFERED_RUNS: usize = 64;
/// The most bytes of each row or column in the buffer.
const BUFFERED_BYTES: usize = 8 * LINE;
/// The bytes from one run in the buffer to the next. An odd number of lines spreads the runs over
/// all sets.
const PITCH: usize = BUFFERED_BYTES + LINE;

/// Where each run starts in the buffer.
static SLOTS: [isize; BUFFERED_RUNS] = {
    let (mut slots, mut slot) = ([0; BUFFERED_RUNS], 0);
    while slot < BUFFERED_RUNS {
        slots[slot] = (slot * PITCH) as isize;
        slot += 1;
    }
    slots
};

/// How a matrix is cut into passes.
#[derive(Clone, Copy, Debug)]
pub struct CacheRoute {
    /// The most rows and columns in a pass. Each is at least a cache line's worth.
    rows: usize,
    columns: usize,
    /// The shape and order of the micro-tiles within a pass.
    style: PassStyle,
    /// The side that goes through the buffer, if any.
    buffered: Option<Side>,
}

impl CacheRoute {
    /// For a matrix that L1 holds, where order matters little.
    pub const IN_L1: CacheRoute = CacheRoute {
        rows: CURSOR_REACH,
        columns: CURSOR_REACH,
        style: PassStyle::Wide,
        buffered: None,
    };

    /// The route for a matrix that L1 does not hold.
    pub(super) fn choose(matrix: &Matrix) -> CacheRoute {
        // Each is from 1, the best, to 64.
        let row_crowding = crowding(matrix.row_starts, matrix.rows);
        let column_crowding = crowding(matrix.column_starts, matrix.columns);
        let (word, per_line) = (matrix.word, LINE / matrix.word);
        let all_columns = if matrix.row_starts.table.is_some() {
            CURSOR_REACH
        } else {
            matrix.columns.max(per_line)
        };
        let straight =
            |rows, style| CacheRoute { rows, columns: all_columns, style, buffered: None };
        let buffered = |side| {
            let (long, runs) = (BUFFERED_BYTES / word, BUFFERED_RUNS);
            let long =
                long.min(if matrix.row_starts.table.is_some() { CURSOR_REACH } else { long });
            let (rows, columns) = if side == Side::Src { (runs, long) } else { (long, runs) };
            CacheRoute { rows, columns, style: PassStyle::Wide, buffered: Some(side) }
        };
        let diagonal = CacheRoute {
            rows: CURSOR_REACH,
            columns: CURSOR_REACH.min(16 * per_line),
            style: PassStyle::Diagonal,
            buffered: None,
        };
        // Diagonal passes are used only where both strides are multiples of four lines.
        let is_round = |starts: RunStarts| starts.second() % (4 * LINE) as isize == 0;
        let is_regular = is_round(matrix.row_starts) && is_round(matrix.column_starts);
        // Rows that come from beyond L2 are prefetched best if there are few at a time. If a copy
        // was cut into tiles, this matrix is one tile, and only its size counts here.
        let is_beyond_l2 = matrix.rows * matrix.columns * word > FITS_L2;
        // The first arm that matches wins. Each bound was found by timing all of these routes on
        // many shapes.
        match (word, row_crowding, column_crowding) {
            (1, _, 32..) | (2, 5.., 32..) if matrix.rows >= 2 * per_line => buffered(Side::Dst),
            (1 | 2, ..=3, _) => straight(256, PassStyle::Narrow),
            (4, ..=4, ..=4) if is_beyond_l2 => straight(64, PassStyle::Narrow),
            (8 | 16, ..=4, ..=4) if is_beyond_l2 || word == 16 => straight(64, PassStyle::Wide),
            (8 | 16, 4, _) if is_regular => diagonal,
            (_, ..=4, _) => straight(128, PassStyle::Narrow),
            (1 | 2, 32.., _) if matrix.columns >= 2 * per_line => buffered(Side::Src),
            (_, _, ..=4) if !is_regular => straight(per_line, PassStyle::Wide),
            (4, _, 64) => buffered(Side::Dst),
            _ if is_regular => diagonal,
            (_, ..=8, _) => straight(128, PassStyle::Narrow),
            _ => buffered(Side::Dst),
        }
    }

    /// Copies the matrix at each of the `places`: a destination and a source.
    ///
    /// # Safety
    ///
    /// The route was chosen for the matrix, which is valid at each place.
    #[inline(always)]
    pub(super) unsafe fn follow(
        self,
        matrix: &Matrix,
        places: impl Iterator<Item = (*mut u8, *mut u8)>,
    ) {
        let is_one_pass = self.buffered.is_none()
            && matrix.rows <= self.rows
            && matrix.columns <= self.columns
            && matrix.rows * matrix.columns * matrix.word <= FITS_L1;
        for (dst, src) in places {
            // SAFETY: the caller's promise.
            unsafe {
                match self.buffered {
                    _ if is_one_pass => (matrix.kernels.plain)(&matrix.whole(dst, src)),
                    Some(side) => self.through_buffer(matrix, side, dst, src),
                    None => self.in_passes(matrix, dst, src),
                }
            }
        }
    }

    /// Calls `visit` with the rows and the columns of each pass. Each is at least a micro-tile.
    #[inline(always)]
    fn for_each_pass(
        self,
        matrix: &Matrix,
        (dst, src): (*mut u8, *mut u8),
        mut visit: impl FnMut(&Range<usize>, Range<usize>),
    ) {
        let &Matrix { word, rows, columns, height, width, .. } = matrix;
        // A short first pass lets the later ones start on a cache line.
        let early_rows = misalignment(dst, matrix.column_starts, rows, word);
        let early_columns = match self.style {
            PassStyle::Narrow => 0,
            _ => misalignment(src, matrix.row_starts, columns, word),
        };
        for rows in pieces(rows, self.rows, early_rows, height) {
            for columns in pieces(columns, self.columns, early_columns, width) {
                visit(&rows, columns);
            }
        }
    }

    /// Copies one matrix with no buffer.
    ///
    /// # Safety
    ///
    /// The route was chosen for the matrix, which is valid at these pointers.
    unsafe fn in_passes(self, matrix: &Matrix, dst: *mut u8, src: *mut u8) {
        self.for_each_pass(matrix, (dst, src), |rows, columns| {
            // SAFETY: the caller's promise, and the pass lies within the matrix.
            unsafe { (matrix.kernels.plain)(&matrix.pass(dst, src, rows, &columns, self.style)) };
        });
    }

    /// Copies one matrix by way of a buffer, whose runs do not crowd.
    ///
    /// If `side` is the source, each pass copies its rows to the buffer and transposes from there.
    /// Otherwise it transposes into the buffer, and copies its columns out. Out of line, so that
    /// other routes do without its stack frame.
    ///
    /// # Safety
    ///
    /// The route was chosen for the matrix and buffers this side. The matrix is valid at these
    /// pointers.
    #[inline(never)]
    unsafe fn through_buffer(self, matrix: &Matrix, side: Side, dst: *mut u8, src: *mut u8) {
        let &Matrix { word, row_starts, column_starts, .. } = matrix;
        let kernel = matrix.kernels.plain;
        let mut memory = MaybeUninit::<[CacheLine; BUFFERED_RUNS * PITCH / LINE]>::uninit();
        let buffer = memory.as_mut_ptr().cast::<u8>();
        self.for_each_pass(matrix, (dst, src), |rows, columns| {
            // SAFETY: the caller's promise. The pass lies within the matrix and fits the buffer,
            // where it is written before it is read.
            unsafe {
                if side == Side::Src {
                    for (slot, row) in row_starts.offsets(rows.start, rows.len()).enumerate() {
                        let from = src.offset(row).add(columns.start * word);
                        ptr::copy_nonoverlapping(
                            from,
                            buffer.add(slot * PITCH),
                            columns.len() * word,
                        );
                    }
                    let pass = matrix.pass(dst, src, rows, &columns, self.style);
                    return kernel(&Pass {
                        first_row: RunCursor::of_either_kind(buffer, &SLOTS),
                        ..pass
                    });
                }
                // A few rows at a time, since they may be crowded too.
                for part in pieces(rows.len(), matrix.height, 0, matrix.height) {
                    let few = rows.start + part.start..rows.start + part.end;
                    let pass = matrix.pass(dst, src, &few, &columns, self.style);
                    kernel(&Pass {
                        first_column: RunCursor::of_either_kind(
                            buffer.add(part.start * word),
                            &SLOTS,
                        ),
                        ..pass
                    });
                }
                for (slot, column) in
                    column_starts.offsets(columns.start, columns.len()).enumerate()
                {
                    let to = dst.offset(column).add(rows.start * word);
                    ptr::copy_nonoverlapping(buffer.add(slot * PITCH), to, rows.len() * word);
                }
            }
        });
    }
}

/// Copies the matrices of one tile of a copy that overflows the caches, and gives `background` its
/// turns.
///
/// It needs no choice of route: the tile has been prefetched to L2, and `stages` has moved badly
/// crowded rows to scratch memory.
///
/// # Safety
///
/// The matrix is valid at each of the `places`: a destination and a source.
pub(super) unsafe fn with_background(
    matrix: &Matrix,
    places: impl Iterator<Item = (*mut u8, *mut u8)>,
    background: &mut Background,
) {
    /// About how many columns a pass takes. Each may have a half-written line, and those should all
    /// stay in L1 until the next rows complete them.
    const PANEL: usize = 128;
    // Panels are of equal width, since a narrow last one would pay as much for starting each strip
    // of rows as a wide one.
    let panels = ((matrix.columns + PANEL / 2) / PANEL).max(1);
    let panel = matrix.columns.div_ceil(panels).next_multiple_of(LINE / matrix.word);
    for (dst, src) in places {
        for columns in pieces(matrix.columns, panel, 0, matrix.width) {
            for rows in pieces(matrix.rows, CURSOR_REACH, 0, matrix.height) {
                let pass = matrix.pass(dst, src, &rows, &columns, PassStyle::Narrow);
                // SAFETY: the caller's promise, and the pass lies within the matrix.
                unsafe { (matrix.kernels.paced)(&pass, background) };
            }
        }
    }
}

/// How many of the first 64 rows or columns start within a line of the first one, modulo 4096
/// bytes, and so compete for its set.
///
/// A stride of 1600 bytes gives 1, which is the best. One of 1024 gives 16, and 4096 gives 64.
#[inline]
fn crowding(starts: RunStarts, runs: usize) -> u16 {
    // Runs that are less than a line apart share their lines, and not just their sets.
    if runs <= 8 || starts.second().unsigned_abs() < LINE {
        return 1;
    }
    // Only the low bits of an offset count, and in 16 bits the sums are a few vector operations.
    const NEAR: u16 = LINE as u16 - 1;
    let is_near = |offset: u16| (offset.wrapping_add(NEAR) % L1_PERIOD as u16 <= 2 * NEAR) as u16;
    let runs = runs.min(64);
    match starts.table {
        Some(_) => starts.offsets(0, runs).map(|offset| is_near(offset as u16)).sum(),
        None => (0..runs as u16).map(|run| is_near(run.wrapping_mul(starts.stride as u16))).sum(),
    }
}

/// How many words to do first, so that the rest of each run starts on a cache line.
///
/// It is 0 if no one number would align every run, or if the runs, of `len` words, are too short to
/// repay the extra micro-tiles.
#[inline(always)]
fn misalignment(start: *mut u8, starts: RunStarts, len: usize, word: usize) -> usize {
    let bytes = start.addr().wrapping_neg() % LINE;
    let pays = bytes > 0 && len * word >= 6 * LINE && starts.second() % LINE as isize == 0;
    if pays { bytes >> word.trailing_zeros() } else { 0 }
}

/// Cuts `0..len` at `first`, unless that is 0, and from there on into pieces of `size`. A piece of
/// less than `least` is lengthened, and overlaps its neighbour.
///
/// For example, `pieces(20, 8, 2, 4)` yields `0..4`, `2..10`, `10..18` and `16..20`.
#[inline(always)]
fn pieces(
    len: usize,
    size: usize,
    first: usize,
    least: usize,
) -> impl Iterator<Item = Range<usize>> {
    let next = move |last: &Range<usize>| (last.end < len).then(|| last.end..last.end + size);
    let exact = iter::successors(Some(0..if first > 0 { first } else { size }), next);
    exact.map(move |piece| piece.start.min(len - least)..piece.end.max(least).min(len))
}
