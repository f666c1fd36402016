//! The vector code of a transpose: blocks that turn in registers, and one pass over some of them.
//!
//! With 4-byte words and 16-byte vectors, a block is four rows. Two rounds of [`Vector::zip`] make
//! them four columns:
//!
//! ```text
//! a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//! b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
//! c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
//! d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
//! ```
//!
//! A wider vector does the same in each of its lanes, for a block that is so many times as high.

use std::{mem::MaybeUninit, ptr};

use super::starts::Cursor;
use crate::copy::{
    host::{
        background::{Background, REPORT},
        simd::{LANE, LINE, Vector},
    },
    plan::Axis,
};

/// Copies the words of one pass.
///
/// # Safety
///
/// The processor has the kernel's instruction set. Both cursors come from tables that cover the
/// pass, or neither does, and the kernel is the one for that case. Each word of the pass is valid
/// on both sides, and the pass is at least one narrow block high and wide.
pub type TransposeFn = unsafe fn(&Pass);

/// The same for a tile of a copy that overflows the caches, with turns for its background.
///
/// # Safety
///
/// As for [`TransposeFn`].
pub type PacedFn = unsafe fn(&Pass, &mut Background);

/// A part of a matrix. The kernel goes down it for one block of columns after another.
///
/// The last block in each direction is pulled back over its neighbour. A few words are then copied
/// twice, and no code is needed for edges.
pub struct Pass {
    /// Both are on the pass' first word.
    pub first_row: Cursor,
    pub first_column: Cursor,
    pub rows: usize,
    pub columns: usize,
    pub style: Style,
    /// The pass is done for each matrix along this axis. That saves calls, if they are small.
    pub layers: Axis,
}

/// Only kernels whose blocks are a cache line high have more than the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Blocks are a lane wide, so that few columns are written at a time.
    Narrow,
    /// Blocks are a cache line wide, for as many columns as they fit.
    Wide,
    /// The same, and each lies to the right of the one above it. They wrap around at the edge.
    Diagonal,
}

/// The kernels for one block, and for either strides or tables.
#[derive(Clone, Copy)]
pub struct Kernels {
    pub plain: TransposeFn,
    pub paced: PacedFn,
}

/// Words have `W` bytes, and a block writes `HEIGHT` bytes to each of its columns.
///
/// # Safety
///
/// As for [`TransposeFn`].
#[inline(always)]
pub unsafe fn kernel<V: Vector, const W: usize, const HEIGHT: usize, const TABLES: bool>(
    pass: &Pass,
) {
    let (height, narrow_width, wide_width) = (HEIGHT / W, HEIGHT.min(LANE) / W, LINE / W);
    let (mut first_row, mut first_column) = (pass.first_row, pass.first_column);
    let last_top = pass.rows - height;
    let below = |top: usize| (top < last_top).then(|| last_top.min(top + height));
    for _ in 0..pass.layers.extent {
        let corner = |top: usize, left: usize| {
            let row = first_row.skip::<TABLES>(top).along((left * W) as isize);
            (row, first_column.skip::<TABLES>(left).along((top * W) as isize))
        };
        let mut done = 0;
        if const { HEIGHT == LINE } && pass.style != Style::Narrow {
            let end = pass.columns - pass.columns % wide_width;
            let slope = if pass.style == Style::Diagonal { wide_width } else { 0 };
            while done < end {
                let (mut next, mut left) = (Some(0), done);
                while let Some(top) = next {
                    // SAFETY: the block lies within the pass, for which the caller vouches.
                    unsafe { wide::<V, W, TABLES>(corner(top, left)) };
                    (next, left) = (below(top), if left + slope == end { 0 } else { left + slope });
                }
                done += wide_width;
            }
        }
        while done < pass.columns {
            let (mut next, left) = (Some(0), done.min(pass.columns - narrow_width));
            while let Some(top) = next {
                // SAFETY: as above.
                unsafe { narrow::<V, W, HEIGHT, TABLES>(corner(top, left)) };
                next = below(top);
            }
            done += narrow_width;
        }
        first_row = first_row.along(pass.layers.src);
        first_column = first_column.along(pass.layers.dst);
    }
}

/// Goes across the pass with narrow blocks, whatever its style. The background has brought the tile
/// to L2, and this order has the least work between its turns.
///
/// # Safety
///
/// As for [`TransposeFn`].
#[inline(always)]
pub unsafe fn paced<V: Vector, const W: usize, const HEIGHT: usize, const TABLES: bool>(
    pass: &Pass,
    background: &mut Background,
) {
    let (height, width) = (HEIGHT / W, HEIGHT.min(LANE) / W);
    // Hidden from the compiler, which would unroll the loop over a stretch. That is slower.
    let stretch = std::hint::black_box(REPORT / HEIGHT);
    let &Pass { mut first_row, mut first_column, rows, columns, layers, .. } = pass;
    for _ in 0..layers.extent {
        for top in (0..rows).step_by(height).map(|top| top.min(rows - height)) {
            let (mut left, mut offsets) = (0, [MaybeUninit::uninit(); LINE]);
            // SAFETY: the strip's rows are the pass'.
            let strip = unsafe {
                first_row.skip::<TABLES>(top).copied_to::<TABLES>(&mut offsets[..height])
            };
            while left < columns {
                let fresh = (columns - left).min(stretch);
                background.advance(fresh * HEIGHT);
                left = left.min(columns - width);
                let mut row = strip.along((left * W) as isize);
                let mut column = first_column.skip::<TABLES>(left).along((top * W) as isize);
                for _ in 0..(fresh / width).max(1) {
                    // SAFETY: the block lies within the pass, for which the caller vouches.
                    unsafe { narrow::<V, W, HEIGHT, TABLES>((row, column)) };
                    (row, column) = (row.along((width * W) as isize), column.skip::<TABLES>(width));
                    left += width;
                }
            }
        }
        (first_row, first_column) = (first_row.along(layers.src), first_column.along(layers.dst));
    }
}

/// A block `HEIGHT` bytes high and a lane wide, or less if it is less high.
///
/// # Safety
///
/// The processor has `V`, and the block's words are valid.
#[inline(always)]
unsafe fn narrow<V: Vector, const W: usize, const HEIGHT: usize, const TABLES: bool>(
    (rows, columns): (Cursor, Cursor),
) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { HEIGHT < LANE } {
            return small::<V, W, HEIGHT, TABLES>(rows, columns);
        }
        for part in 0..HEIGHT / V::BYTES {
            let bytes = part * V::BYTES;
            tall::<V, W, TABLES>(rows.skip::<TABLES>(bytes / W), columns.along(bytes as isize));
        }
    }
}

/// A block a cache line high and wide.
///
/// # Safety
///
/// As for `narrow`.
#[inline(always)]
unsafe fn wide<V: Vector, const W: usize, const TABLES: bool>((rows, columns): (Cursor, Cursor)) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { V::BYTES == LINE } {
            return square::<V, W, TABLES>(rows, columns);
        }
        for lane in 0..LINE / LANE {
            let bytes = lane * LANE;
            narrow::<V, W, LINE, TABLES>((
                rows.along(bytes as isize),
                columns.skip::<TABLES>(bytes / W),
            ));
        }
    }
}

/// A block one vector high and one lane wide. Each lane is loaded from a row of its own, so that
/// no shuffle has to cross lanes.
///
/// # Safety
///
/// The processor has `V`, and the block's words are valid.
#[inline(always)]
unsafe fn tall<V: Vector, const W: usize, const TABLES: bool>(
    mut rows: Cursor,
    mut columns: Cursor,
) {
    let side = LANE / W;
    let mut words = [MaybeUninit::<V>::uninit(); LANE];
    // SAFETY: the caller's promise, and the first `side` words are written before they are read.
    unsafe {
        for word in &mut words[..side] {
            word.write(V::load_lanes(|lane| rows.skip::<TABLES>(lane * side).get::<TABLES>()));
            rows.step::<TABLES>();
        }
        turn_and_store::<V, W, TABLES>(&mut words, &mut columns);
    }
}

/// A block one vector high and wide. Where a vector is a cache line, each line of either side is
/// touched just once, so it does not matter if the lines evict one another.
///
/// # Safety
///
/// As for `tall`.
#[inline(always)]
unsafe fn square<V: Vector, const W: usize, const TABLES: bool>(
    mut rows: Cursor,
    mut columns: Cursor,
) {
    const MOST_LANES: usize = LINE / LANE;
    let side = LANE / W;
    // What `tall` would have loaded for each of the blocks that lie side by side in this one.
    let mut blocks = [[MaybeUninit::<V>::uninit(); LANE]; MOST_LANES];
    // SAFETY: the caller's promise, and the first `side` words of each block are written before
    // they are read.
    unsafe {
        for index in 0..side {
            let mut vectors = [V::load(rows.get::<TABLES>()); MOST_LANES];
            for (lane, vector) in vectors.iter_mut().enumerate().take(V::LANES).skip(1) {
                *vector = V::load(rows.skip::<TABLES>(lane * side).get::<TABLES>());
            }
            for _ in 0..V::LANES.ilog2() {
                let before = vectors;
                for pair in 0..V::LANES / 2 {
                    (vectors[pair], vectors[pair + V::LANES / 2]) =
                        before[2 * pair].unzip_lanes(before[2 * pair + 1]);
                }
            }
            for (block, vector) in blocks.iter_mut().zip(&vectors).take(V::LANES) {
                block[index].write(*vector);
            }
            rows.step::<TABLES>();
        }
        for words in &mut blocks[..V::LANES] {
            turn_and_store::<V, W, TABLES>(words, &mut columns);
        }
    }
}

/// A block only `BYTES` high and wide, for a matrix with a side shorter than a lane.
///
/// # Safety
///
/// As for `tall`, and `V` is one lane.
#[inline(always)]
unsafe fn small<V: Vector, const W: usize, const BYTES: usize, const TABLES: bool>(
    mut rows: Cursor,
    mut columns: Cursor,
) {
    let side = BYTES / W;
    let mut words = [MaybeUninit::<V>::uninit(); LANE];
    // The compiler keeps this in a register, and loads and stores just the parts that count.
    let mut lane = [0u8; LANE];
    // SAFETY: the caller's promise, and the first `side` words are written before they are read.
    unsafe {
        for word in &mut words[..side] {
            ptr::copy_nonoverlapping(rows.get::<TABLES>(), lane.as_mut_ptr(), BYTES);
            word.write(V::load(lane.as_ptr()));
            rows.step::<TABLES>();
        }
        turn::<V, W>(&mut words, side);
        for column in 0..side {
            words[column * BYTES / LANE].assume_init().store(lane.as_mut_ptr());
            ptr::copy_nonoverlapping(
                lane[column * BYTES % LANE..].as_ptr(),
                columns.get::<TABLES>(),
                BYTES,
            );
            columns.step::<TABLES>();
        }
    }
}

/// # Safety
///
/// The processor has `V`. As many `words` as a lane holds are written, and as many columns can
/// each take a vector.
#[inline(always)]
unsafe fn turn_and_store<V: Vector, const W: usize, const TABLES: bool>(
    words: &mut [MaybeUninit<V>; LANE],
    columns: &mut Cursor,
) {
    // SAFETY: the caller's promise.
    unsafe {
        turn::<V, W>(words, LANE / W);
        for word in &words[..LANE / W] {
            word.assume_init().store(columns.get::<TABLES>());
            columns.step::<TABLES>();
        }
    }
}

/// Transposes `side` rows within each lane, by the rounds that the module's example shows.
///
/// # Safety
///
/// The processor has `V`, and the first `side` words are written.
#[inline(always)]
unsafe fn turn<V: Vector, const W: usize>(words: &mut [MaybeUninit<V>; LANE], side: usize) {
    for _ in 0..side.ilog2() {
        let (before, pairs) = (*words, words.as_chunks_mut().0);
        // Written out, since the compiler would leave a loop of eight rolled up, and in memory.
        macro_rules! zip_pairs {
            ($($pair:literal)*) => {$(
                if const { $pair < LANE / W / 2 } && $pair < side / 2 {
                    // SAFETY: the caller's promise.
                    unsafe { zip_pair::<V, W>(&before[$pair], &before[$pair + side / 2], &mut pairs[$pair]) };
                }
            )*};
        }
        zip_pairs!(0 1 2 3 4 5 6 7);
    }
}

/// Not `inline(always)`, with which a debug build would keep stack space for each use.
///
/// # Safety
///
/// The processor has `V`, and `a` and `b` are written.
#[inline]
unsafe fn zip_pair<V: Vector, const W: usize>(
    a: &MaybeUninit<V>,
    b: &MaybeUninit<V>,
    zipped: &mut [MaybeUninit<V>; 2],
) {
    // SAFETY: the caller's promise.
    let (low, high) = unsafe { a.assume_init().zip::<W>(b.assume_init()) };
    *zipped = [MaybeUninit::new(low), MaybeUninit::new(high)];
}
