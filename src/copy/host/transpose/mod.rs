//! The kernel for transposes of words of 1 to 16 bytes.
//!
//! It sees a copy as a *matrix* whose rows are contiguous in the source, and whose columns are
//! contiguous in the destination:
//!
//! ```text
//!                  source: row after row       destination: column after column
//! a0 a1 a2 a3
//! b0 b1 b2 b3      a0 a1 a2 a3 b0 b1 ..        a0 b0 c0 a1 b1 c1 ..
//! c0 c1 c2 c3
//! ```
//!
//! So the axis that counts rows is the destination's fastest, and the axis that counts columns is
//! the source's. If the plan has further axes, there is one such matrix for each of their indices.
//!
//! # Terms
//!
//! - A *micro-tile* is the small part of the matrix that is transposed in registers at once.
//! - A *pass* is the rectangle of micro-tiles that one call of the vector code copies.
//! - A *route* is how a matrix is cut into passes, to suit the caches.
//! - *Layers* are small matrices at equal steps along a third axis, which one call does together.
//!
//! # The steps
//!
//! 1. `choice` finds the matrix in a plan and estimates its cycles, for `kernel.rs` to compare.
//! 2. `matrix` picks the micro-tile that fits it.
//! 3. [`Transpose::prepare`] has `starts` work out where rows and columns start, and asks `route`
//!    for a route.
//! 4. [`Transpose::run`] follows the route, which calls `micro_tiles` for each pass.
//!
//! For 200 x 200 doubles, a micro-tile is 8 rows by 2 columns. If the destination starts on a cache
//! line, there are two passes, of 128 rows and of 72. The smallest copies take [`try_unplanned`],
//! which goes from step 2 straight to a single pass.

mod choice;
mod matrix;
pub(super) mod micro_tiles;
mod route;
mod starts;

use arrayvec::ArrayVec;

pub(super) use self::choice::MatrixChoice;
use self::{
    matrix::{Matrix, MicroTile},
    route::CacheRoute,
    starts::StartTable,
};
use super::{background::Background, simd::SimdLevel};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// A copy of up to this many bytes is taken to stay in L1 in whatever order it is done, so it needs
/// no route.
pub(super) const FITS_L1: usize = 24 << 10;

/// Matrices of up to this many bytes are done in layers, since a call for each would cost a
/// noticeable share of its time.
const LAYERED_BYTES: usize = 2 << 10;

/// Copies three axes in a single pass, if they are the rows, columns and layers of matrices that a
/// micro-tile fits. Otherwise it returns false, with nothing written.
///
/// # Safety
///
/// The words are valid at these pointers, and the processor has the level.
#[inline(always)]
pub(super) unsafe fn try_unplanned(
    level: &'static SimdLevel,
    word: usize,
    matrix_axes @ [rows, columns, _]: [Axis; 3],
    dst: *mut u8,
    src: *const u8,
) -> bool {
    if rows.dst == word as isize
        && columns.src == word as isize
        && let Some(micro_tile) = MicroTile::fitting(level, word, rows.extent, columns.extent)
    {
        let matrix = micro_tile.matrix(word, matrix_axes, None);
        // SAFETY: the caller promises that the words are valid and that the processor has the
        // level. The matrix is at least one micro-tile high and wide, and has no tables.
        unsafe { (matrix.kernels.plain)(&matrix.whole(dst, src.cast_mut())) };
        return true;
    }
    false
}

/// A plan made ready to be transposed at any pointers.
pub(super) struct Transpose {
    micro_tile: MicroTile,
    /// The bytes in a word.
    word: usize,
    route: CacheRoute,
    origin: Offsets,
    /// The axes that count rows, columns and layers. Of the first only the extent and the source
    /// stride are used, and of the second the extent and the destination stride. Tables replace
    /// those strides.
    matrix_axes: [Axis; 3],
    /// Whether the rows or the columns are made of several axes. Both then use tables.
    has_tables: bool,
    /// Where the rows start in the source, and the columns in the destination.
    tables: [StartTable; 2],
    /// The plan's other axes, which lead from one matrix to the next.
    outer: PerAxis<Axis>,
}

impl Transpose {
    /// An empty value, which `prepare` must fill in before it is run.
    ///
    /// The tables take 12 KiB, so they are filled in place and never moved. This is out of line, or
    /// else a debug build would keep several copies of them in the caller's stack frame.
    #[inline(never)]
    pub fn new(choice: &MatrixChoice) -> Transpose {
        Transpose {
            micro_tile: choice.micro_tile,
            word: 0,
            route: CacheRoute::IN_L1,
            origin: Offsets::ZERO,
            matrix_axes: [Axis::UNIT; 3],
            has_tables: choice.rows.count + choice.columns.count > 2,
            tables: [StartTable::empty(), StartTable::empty()],
            outer: ArrayVec::new(),
        }
    }

    /// Works out the starts of rows and columns, the outer axes and the route. The choice is the
    /// one that was passed to `new`, and was found for this plan.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        plan: &Plan,
        &MatrixChoice { rows, columns, taken, .. }: &MatrixChoice,
    ) {
        (self.word, self.origin) = (plan.block, plan.origin);
        (self.matrix_axes[0].extent, self.matrix_axes[1].extent) = (rows.len, columns.len);
        for (place, axis) in rows.axes(plan).enumerate() {
            self.matrix_axes[0].src = axis.src;
            if self.has_tables {
                self.tables[0].extend(axis.extent, axis.src, place + 1 == rows.count);
            }
        }
        for (place, mut axis) in columns.axes(plan).enumerate() {
            // Rows are read forwards, so a reversed axis takes its columns from the last.
            if axis.src < 0 {
                self.origin += axis.at(axis.extent - 1);
                axis = axis.flipped();
            }
            self.matrix_axes[1].dst = axis.dst;
            if self.has_tables {
                self.tables[1].extend(axis.extent, axis.dst, place + 1 == columns.count);
            }
        }
        // If the matrix is small, the first axis that is not part of it gives the layers.
        let is_layered = rows.len * columns.len * plan.block <= LAYERED_BYTES;
        for (index, &axis) in plan.axes.iter().enumerate() {
            match taken & 1 << index {
                0 if is_layered && self.matrix_axes[2].extent == 1 => self.matrix_axes[2] = axis,
                0 => self.outer.push(axis),
                _ => {}
            }
        }
        if !is_layered && plan.bytes() > FITS_L1 {
            self.route = CacheRoute::choose(&self.matrix());
        }
    }

    #[inline(always)]
    fn matrix(&self) -> Matrix<'_> {
        self.micro_tile.matrix(self.word, self.matrix_axes, self.has_tables.then_some(&self.tables))
    }

    /// Copies each matrix of the plan, and reports its progress to `background` if there is one.
    ///
    /// # Safety
    ///
    /// The plan that was passed to `prepare` is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        let (matrix, starts) = (self.matrix(), Walk::new(&self.outer, self.origin));
        // SAFETY: the matrices cover the plan's words and no others, and `MatrixChoice::find`
        // took a level that the processor has and a micro-tile that fits.
        unsafe {
            let places = starts.map(|at| (dst.offset(at.dst), src.offset(at.src).cast_mut()));
            match background {
                Some(background) => route::with_background(&matrix, places, background),
                None => self.route.follow(&matrix, places),
            }
        }
    }
}
