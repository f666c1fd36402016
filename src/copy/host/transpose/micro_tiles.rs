//! The vector code of a transpose: one pass, made of micro-tiles that are transposed in registers.
//!
//! With 4-byte words and 16-byte vectors, the core of it is four loads of a row each, two rounds of
//! [`Vector::zip`], and four stores of a column each. Each round zips vector 0 with 2, and 1 with
//! 3:
//!
//! ```text
//! a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//! b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
//! c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
//! d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
//! ```
//!
//! A wider vector does the same in each of its lanes, with four further rows in each. It so ends up
//! with a longer piece of each column.
//!
//! `route` enters by [`plain`] or [`paced`], through the function pointers that `simd` builds for
//! each instruction set. Everything below those is inlined:
//!
//! ```text
//! plain -+-> wide ---+-> square (AVX-512) --+
//!        |           v                      +-> transpose_lanes -> Vector::zip
//! paced -+-------> narrow -> tall or small -+
//! ```
//!
//! # Type parameters
//!
//! `V` is the vector, and `W` the bytes in a word. `HEIGHT` is the bytes that a micro-tile writes
//! to each column. `TABLES` says whether the cursors come from tables.

use std::{mem::MaybeUninit, ptr};

use super::starts::RunCursor;
use crate::copy::{
    host::{
        background::{BYTES_PER_TURN, Background},
        simd::{LANE, LINE, Vector},
    },
    plan::Axis,
};

/// Copies the words of one pass.
///
/// # Safety
///
/// The processor has the function's instruction set. Either both cursors come from tables that
/// cover the pass or neither does, and the function was built for that case. Each word of the pass
/// is valid on both sides, and the pass is at least one narrow micro-tile high and wide.
pub type TransposeFn = unsafe fn(&Pass);

/// Copies the words of one pass, and reports its progress to a background.
///
/// # Safety
///
/// As for [`TransposeFn`].
pub type PacedFn = unsafe fn(&Pass, &mut Background);

/// A rectangle of a matrix, which one call copies.
///
/// Where micro-tiles do not divide it, the last one in each direction is moved back to overlap its
/// neighbour: 10 rows are done as `0..8` and `2..10`. A few words are then copied twice, and edges
/// need no code of their own.
pub struct Pass {
    /// The pass's first word in the source.
    pub first_row: RunCursor,
    /// The same word in the destination.
    pub first_column: RunCursor,
    pub rows: usize,
    pub columns: usize,
    pub style: PassStyle,
    /// The pass is repeated for each index of this axis, which saves calls for small matrices.
    pub layers: Axis,
}

/// The shape and order of the micro-tiles in a pass. Those that are less than a cache line high are
/// always narrow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PassStyle {
    /// Micro-tiles are a lane wide, so that few columns are written at a time.
    Narrow,
    /// Micro-tiles are a cache line wide. Narrow ones do the columns that are left over.
    Wide,
    /// Like `Wide`, but each step down is also a step to the right, wrapping around at the edge.
    /// Successive micro-tiles then use different cache sets on both sides.
    Diagonal,
}

/// [`plain`] and [`paced`], built for one instruction set and one choice of their parameters.
#[derive(Clone, Copy)]
pub struct PassKernels {
    pub plain: TransposeFn,
    pub paced: PacedFn,
}

/// Copies a pass. It goes down all the rows for one column of micro-tiles after another.
///
/// # Safety
///
/// As for [`TransposeFn`].
#[inline(always)]
pub unsafe fn plain<V: Vector, const W: usize, const HEIGHT: usize, const TABLES: bool>(
    pass: &Pass,
) {
    let (height, narrow_width, wide_width) = (HEIGHT / W, HEIGHT.min(LANE) / W, LINE / W);
    let (mut first_row, mut first_column) = (pass.first_row, pass.first_column);
    let last_top = pass.rows - height;
    // The first row of the next micro-tile down, if there is one.
    let below = |top: usize| (top < last_top).then(|| last_top.min(top + height));
    for _ in 0..pass.layers.extent {
        // Cursors on the word at this row and column, in the source and in the destination.
        let corner = |top: usize, left: usize| {
            let row = first_row.skip::<TABLES>(top).along((left * W) as isize);
            (row, first_column.skip::<TABLES>(left).along((top * W) as isize))
        };
        // Counts the columns that are finished.
        let mut done = 0;
        if const { HEIGHT == LINE } && pass.style != PassStyle::Narrow {
            let end = pass.columns - pass.columns % wide_width;
            let slope = if pass.style == PassStyle::Diagonal { wide_width } else { 0 };
            while done < end {
                let (mut next, mut left) = (Some(0), done);
                while let Some(top) = next {
                    // SAFETY: the micro-tile lies within the pass, whose words the caller promises
                    // are valid.
                    unsafe { wide::<V, W, TABLES>(corner(top, left)) };
                    (next, left) = (below(top), if left + slope == end { 0 } else { left + slope });
                }
                done += wide_width;
            }
        }
        while done < pass.columns {
            let (mut next, left) = (Some(0), done.min(pass.columns - narrow_width));
            while let Some(top) = next {
                // SAFETY: this micro-tile lies within the pass too.
                unsafe { narrow::<V, W, HEIGHT, TABLES>(corner(top, left)) };
                next = below(top);
            }
            done += narrow_width;
        }
        first_row = first_row.along(pass.layers.src);
        first_column = first_column.along(pass.layers.dst);
    }
}

/// Copies a pass, and reports its progress to `background`.
///
/// Whatever the pass's style, it goes across one *strip* of rows after another, in narrow
/// micro-tiles. The tile is in L2 already, and this order has the least overhead between the
/// background's turns.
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
    // If the compiler knew this number, it would unroll the innermost loop, which is slower.
    let columns_per_turn = std::hint::black_box(BYTES_PER_TURN / HEIGHT);
    let &Pass { mut first_row, mut first_column, rows, columns, layers, .. } = pass;
    for _ in 0..layers.extent {
        for top in (0..rows).step_by(height).map(|top| top.min(rows - height)) {
            let (mut left, mut offsets) = (0, [MaybeUninit::uninit(); LINE]);
            // SAFETY: the strip's rows lie within the pass, and `offsets` outlives the cursor.
            let strip = unsafe {
                first_row.skip::<TABLES>(top).copied_to::<TABLES>(&mut offsets[..height])
            };
            while left < columns {
                let fresh = (columns - left).min(columns_per_turn);
                background.advance(fresh * HEIGHT);
                left = left.min(columns - width);
                let mut row = strip.along((left * W) as isize);
                let mut column = first_column.skip::<TABLES>(left).along((top * W) as isize);
                for _ in 0..(fresh / width).max(1) {
                    // SAFETY: the micro-tile lies within the pass, whose words the caller promises
                    // are valid.
                    unsafe { narrow::<V, W, HEIGHT, TABLES>((row, column)) };
                    (row, column) = (row.along((width * W) as isize), column.skip::<TABLES>(width));
                    left += width;
                }
            }
        }
        (first_row, first_column) = (first_row.along(layers.src), first_column.along(layers.dst));
    }
}

/// Copies a micro-tile that is `HEIGHT` bytes high and a lane wide, or square if it is less than a
/// lane high. The cursors are on its first word.
///
/// # Safety
///
/// The processor has `V`, the cursors suit `TABLES`, and the micro-tile's words are valid.
#[inline(always)]
unsafe fn narrow<V: Vector, const W: usize, const HEIGHT: usize, const TABLES: bool>(
    (rows, columns): (RunCursor, RunCursor),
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

/// Copies a micro-tile that is a cache line high and wide.
///
/// # Safety
///
/// The processor has `V`, the cursors suit `TABLES`, and the micro-tile's words are valid.
#[inline(always)]
unsafe fn wide<V: Vector, const W: usize, const TABLES: bool>(
    (rows, columns): (RunCursor, RunCursor),
) {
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

/// Copies a piece that is one vector high and one lane wide. Each lane is loaded from a row of its
/// own, so that no shuffle has to cross lanes.
///
/// For floats with AVX2, vector 0 holds rows 0 and 4, vector 1 holds rows 1 and 5, and so on. After
/// the zips, each holds rows 0 to 7 of one column.
///
/// # Safety
///
/// The processor has `V`, the cursors suit `TABLES`, and the piece's words are valid.
#[inline(always)]
unsafe fn tall<V: Vector, const W: usize, const TABLES: bool>(
    mut rows: RunCursor,
    mut columns: RunCursor,
) {
    let count = LANE / W;
    let mut vectors = [MaybeUninit::<V>::uninit(); LANE];
    // SAFETY: the caller's promise, and the first `count` vectors are written before they are read.
    unsafe {
        for vector in &mut vectors[..count] {
            vector.write(V::load_lanes(|lane| rows.skip::<TABLES>(lane * count).get::<TABLES>()));
            rows.step::<TABLES>();
        }
        transpose_and_store::<V, W, TABLES>(&mut vectors, &mut columns);
    }
}

/// Copies a piece that is one vector high and wide. Where a vector is a cache line, each line of
/// either side is touched just once, so it does not matter if the lines evict one another.
///
/// It loads whole vectors from the rows, and deals out their lanes so that the rest is as in
/// [`tall`].
///
/// # Safety
///
/// The processor has `V`, the cursors suit `TABLES`, and the piece's words are valid.
#[inline(always)]
unsafe fn square<V: Vector, const W: usize, const TABLES: bool>(
    mut rows: RunCursor,
    mut columns: RunCursor,
) {
    const MOST_LANES: usize = LINE / LANE;
    let count = LANE / W;
    // What `tall` would have loaded for each of the lane-wide pieces that lie side by side in this
    // one.
    let mut pieces = [[MaybeUninit::<V>::uninit(); LANE]; MOST_LANES];
    // SAFETY: the caller's promise, and the first `count` vectors of each piece are written
    // before they are read.
    unsafe {
        for index in 0..count {
            let mut loaded = [V::load(rows.get::<TABLES>()); MOST_LANES];
            for (lane, vector) in loaded.iter_mut().enumerate().take(V::LANES).skip(1) {
                *vector = V::load(rows.skip::<TABLES>(lane * count).get::<TABLES>());
            }
            // Transposes the lanes: vector `i` ends up with lane `i` of each row just loaded.
            for _ in 0..V::LANES.ilog2() {
                let before = loaded;
                for pair in 0..V::LANES / 2 {
                    (loaded[pair], loaded[pair + V::LANES / 2]) =
                        before[2 * pair].unzip_lanes(before[2 * pair + 1]);
                }
            }
            for (piece, vector) in pieces.iter_mut().zip(&loaded).take(V::LANES) {
                piece[index].write(*vector);
            }
            rows.step::<TABLES>();
        }
        for vectors in &mut pieces[..V::LANES] {
            transpose_and_store::<V, W, TABLES>(vectors, &mut columns);
        }
    }
}

/// Copies a micro-tile that is only `BYTES` high and wide, for a matrix whose rows or columns are
/// shorter than a lane.
///
/// # Safety
///
/// `V` is one lane, and the processor has it. The cursors suit `TABLES`, and the micro-tile's words
/// are valid.
#[inline(always)]
unsafe fn small<V: Vector, const W: usize, const BYTES: usize, const TABLES: bool>(
    mut rows: RunCursor,
    mut columns: RunCursor,
) {
    let count = BYTES / W;
    let mut vectors = [MaybeUninit::<V>::uninit(); LANE];
    // The compiler keeps this in a register, and loads and stores just the parts that count.
    let mut lane = [0u8; LANE];
    // SAFETY: the caller's promise, and the first `count` vectors are written before they are read.
    unsafe {
        for vector in &mut vectors[..count] {
            ptr::copy_nonoverlapping(rows.get::<TABLES>(), lane.as_mut_ptr(), BYTES);
            vector.write(V::load(lane.as_ptr()));
            rows.step::<TABLES>();
        }
        transpose_lanes::<V, W>(&mut vectors, count);
        for column in 0..count {
            vectors[column * BYTES / LANE].assume_init().store(lane.as_mut_ptr());
            ptr::copy_nonoverlapping(
                lane[column * BYTES % LANE..].as_ptr(),
                columns.get::<TABLES>(),
                BYTES,
            );
            columns.step::<TABLES>();
        }
    }
}

/// Transposes the `LANE / W` vectors, stores each to a column, and moves `columns` past those.
///
/// # Safety
///
/// The processor has `V`. The first `LANE / W` vectors are written, and that many columns each have
/// room for one.
#[inline(always)]
unsafe fn transpose_and_store<V: Vector, const W: usize, const TABLES: bool>(
    vectors: &mut [MaybeUninit<V>; LANE],
    columns: &mut RunCursor,
) {
    // SAFETY: the caller's promise.
    unsafe {
        transpose_lanes::<V, W>(vectors, LANE / W);
        for vector in &vectors[..LANE / W] {
            vector.assume_init().store(columns.get::<TABLES>());
            columns.step::<TABLES>();
        }
    }
}

/// Transposes `count` rows within each lane, by the rounds that the module's example shows.
///
/// # Safety
///
/// The processor has `V`, and the first `count` vectors are written.
#[inline(always)]
unsafe fn transpose_lanes<V: Vector, const W: usize>(
    vectors: &mut [MaybeUninit<V>; LANE],
    count: usize,
) {
    for _ in 0..count.ilog2() {
        let (before, pairs) = (*vectors, vectors.as_chunks_mut().0);
        // Written out, since the compiler would leave a loop of eight rolled up, and in memory.
        macro_rules! zip_pairs {
            ($($pair:literal)*) => {$(
                if const { $pair < LANE / W / 2 } && $pair < count / 2 {
                    // SAFETY: the caller's promise.
                    unsafe { zip_pair::<V, W>(&before[$pair], &before[$pair + count / 2], &mut pairs[$pair]) };
                }
            )*};
        }
        zip_pairs!(0 1 2 3 4 5 6 7);
    }
}

/// One zip of a round. It is not `inline(always)`, with which a debug build would keep stack space
/// for each use.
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
