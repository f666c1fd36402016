//! The order in which a matrix' blocks are done, so that the caches help.
//!
//! A pass takes some 128 rows, and goes down them for one narrow block of columns after another. So
//! it writes only a few runs of the destination at a time, while the source's 128 cache lines stay
//! in L1 for the next columns.
//!
//! Strides near a multiple of a large power of two spoil that. A cache line can live in only one
//! *set* of L1, which holds 8 to 12 lines, and addresses 4096 bytes apart have the same set. So in
//! a matrix of 512 x 512 doubles, the 128 lines *crowd* into one set and evict one another.
//!
//! | Crowded | Remedy |
//! | --- | --- |
//! | Rows | Few rows at a time, in blocks that use up each line at once |
//! | Rows and columns | Diagonal passes, which use new sets with each block |
//! | Even one block's lines, as the 64 of a block of bytes can be | That side goes through a buffer |

use std::{iter, mem::MaybeUninit, ops::Range, ptr};

use super::{
    FITS_L1, Matrix,
    blocks::{Pass, Style},
    starts::{Cursor, REACH, Starts},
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

/// A matrix of up to this many bytes stays in L2, with its copy.
const FITS_L2: usize = 400 << 10;
/// The buffer holds this many runs...
const BUFFERED_RUNS: usize = 64;
/// ...of this many bytes...
const BUFFERED_BYTES: usize = 8 * LINE;
/// ...an odd number of lines apart, which spreads them over all sets.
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
pub struct Route {
    /// The most rows and columns in a pass. Each is at least a cache line's worth.
    rows: usize,
    columns: usize,
    style: Style,
    buffered: Option<Side>,
}

impl Route {
    /// For a matrix that L1 holds, where order matters little.
    pub const SMALL: Route =
        Route { rows: REACH, columns: REACH, style: Style::Wide, buffered: None };

    /// The route for a matrix that L1 does not hold.
    pub fn choose(matrix: &Matrix) -> Route {
        let rows = crowding(matrix.row_starts, matrix.rows);
        let columns = crowding(matrix.column_starts, matrix.columns);
        let (word, line) = (matrix.word, LINE / matrix.word);
        let all = if matrix.row_starts.table.is_some() { REACH } else { matrix.columns.max(line) };
        let plain = |rows, style| Route { rows, columns: all, style, buffered: None };
        let buffered = |side| {
            let (long, runs) = (BUFFERED_BYTES / word, BUFFERED_RUNS);
            let long = long.min(if matrix.row_starts.table.is_some() { REACH } else { long });
            let (rows, columns) = if side == Side::Src { (runs, long) } else { (long, runs) };
            Route { rows, columns, style: Style::Wide, buffered: Some(side) }
        };
        let diagonal = Route {
            rows: REACH,
            columns: REACH.min(16 * line),
            style: Style::Diagonal,
            buffered: None,
        };
        let is_whole_lines = |starts: Starts| starts.second() % (4 * LINE) as isize == 0;
        let is_regular = is_whole_lines(matrix.row_starts) && is_whole_lines(matrix.column_starts);
        // Rows that come from beyond L2 are prefetched best if there are few at a time.
        let is_far = matrix.rows * matrix.columns * word > FITS_L2;
        // Each bound was found by timing all of these routes on many shapes.
        match (word, rows, columns) {
            (1, _, 32..) | (2, 5.., 32..) if matrix.rows >= 2 * line => buffered(Side::Dst),
            (1 | 2, ..=3, _) => plain(256, Style::Narrow),
            (4, ..=4, ..=4) if is_far => plain(64, Style::Narrow),
            (8 | 16, ..=4, ..=4) if is_far || word == 16 => plain(64, Style::Wide),
            (8 | 16, 4, _) if is_regular => diagonal,
            (_, ..=4, _) => plain(128, Style::Narrow),
            (1 | 2, 32.., _) if matrix.columns >= 2 * line => buffered(Side::Src),
            (_, _, ..=4) if !is_regular => plain(line, Style::Wide),
            (4, _, 64) => buffered(Side::Dst),
            _ if is_regular => diagonal,
            (_, ..=8, _) => plain(128, Style::Narrow),
            _ => buffered(Side::Dst),
        }
    }

    /// Copies the matrix at each of the `places`: a destination and a source.
    ///
    /// # Safety
    ///
    /// The route was chosen for the matrix, which is valid at each place.
    #[inline(always)]
    pub unsafe fn follow(self, matrix: &Matrix, places: impl Iterator<Item = (*mut u8, *mut u8)>) {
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

    /// Calls `visit` with the rows and columns of each pass, which are at least a block's.
    #[inline(always)]
    fn for_each_pass(
        self,
        matrix: &Matrix,
        (dst, src): (*mut u8, *mut u8),
        mut visit: impl FnMut(&Range<usize>, Range<usize>),
    ) {
        let &Matrix { word, rows, columns, height, width, .. } = matrix;
        let early_rows = misalignment(dst, matrix.column_starts, rows, word);
        let early_columns = match self.style {
            Style::Narrow => 0,
            _ => misalignment(src, matrix.row_starts, columns, word),
        };
        for rows in pieces(rows, self.rows, early_rows, height) {
            for columns in pieces(columns, self.columns, early_columns, width) {
                visit(&rows, columns);
            }
        }
    }

    /// # Safety
    ///
    /// As for `follow`.
    unsafe fn in_passes(self, matrix: &Matrix, dst: *mut u8, src: *mut u8) {
        self.for_each_pass(matrix, (dst, src), |rows, columns| {
            // SAFETY: the caller's promise, and the pass lies within the matrix.
            unsafe { (matrix.kernels.plain)(&matrix.part(dst, src, rows, &columns, self.style)) };
        });
    }

    /// Copies each pass' rows to a buffer before they are transposed, or its columns from there
    /// afterwards. Out of line, so that other routes do without its stack frame.
    ///
    /// # Safety
    ///
    /// As for `follow`.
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
                    let pass = matrix.part(dst, src, rows, &columns, self.style);
                    return kernel(&Pass {
                        first_row: Cursor::of_either_kind(buffer, &SLOTS),
                        ..pass
                    });
                }
                // A few rows at a time, since they may be crowded too.
                for part in pieces(rows.len(), matrix.height, 0, matrix.height) {
                    let few = rows.start + part.start..rows.start + part.end;
                    let pass = matrix.part(dst, src, &few, &columns, self.style);
                    kernel(&Pass {
                        first_column: Cursor::of_either_kind(buffer.add(part.start * word), &SLOTS),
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

/// The route for a tile of a copy that overflows the caches. Its lines are on their way to L2
/// already, and crowded rows have been packed.
///
/// # Safety
///
/// The matrix is valid at each of the `places`: a destination and a source.
pub unsafe fn with_background(
    matrix: &Matrix,
    places: impl Iterator<Item = (*mut u8, *mut u8)>,
    background: &mut Background,
) {
    /// Columns whose half-written lines stay in L1.
    const BAND: usize = 128;
    // Bands are of one width, since a narrow last one would cost as many strips as the others.
    let bands = ((matrix.columns + BAND / 2) / BAND).max(1);
    let band = matrix.columns.div_ceil(bands).next_multiple_of(LINE / matrix.word);
    for (dst, src) in places {
        for columns in pieces(matrix.columns, band, 0, matrix.width) {
            for rows in pieces(matrix.rows, REACH, 0, matrix.height) {
                let pass = matrix.part(dst, src, &rows, &columns, Style::Narrow);
                // SAFETY: the caller's promise, and the pass lies within the matrix.
                unsafe { (matrix.kernels.paced)(&pass, background) };
            }
        }
    }
}

/// How many of the first 64 runs start in or beside the first one's set: from 1 to 64.
#[inline]
fn crowding(starts: Starts, runs: usize) -> u16 {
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

/// The words from `start` to the next cache line, if starting the blocks there would align them in
/// every run, and the runs are long enough to pay for the extra block. Or else 0.
#[inline(always)]
fn misalignment(start: *mut u8, starts: Starts, len: usize, word: usize) -> usize {
    let bytes = start.addr().wrapping_neg() % LINE;
    let pays = bytes > 0 && len * word >= 6 * LINE && starts.second() % LINE as isize == 0;
    if pays { bytes >> word.trailing_zeros() } else { 0 }
}

/// Cuts `0..len` at `first`, unless that is 0, and from there on into pieces of `size`. A piece of
/// less than `least` is lengthened, and overlaps its neighbour.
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
