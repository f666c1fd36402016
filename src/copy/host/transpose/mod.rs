//! The kernel for transposes of words of 1 to 16 bytes.
//!
//! The copy is seen as a *matrix* whose rows are contiguous in the source and whose columns are
//! contiguous in the destination. Several short axes can make one side. A column-major source of
//! 20 x 5 x 6 and a row-major destination are one matrix of 30 rows and 20 columns, for example.
//!
//! This file finds the matrix, `route` orders its blocks, and `blocks` turns them in registers.

pub(super) mod blocks;
mod route;
mod starts;

use std::ops::Range;

use arrayvec::ArrayVec;

use self::{
    blocks::{Kernels, Pass, Style},
    route::Route,
    starts::{LONGEST_PERIOD, Starts, Table},
};
use super::{
    background::Background,
    simd::{LANE, LINE, Level, SHORTEST_BLOCK},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// A copy of up to this many bytes stays in L1, in whatever order it is done.
pub(super) const FITS_L1: usize = 24 << 10;

/// Matrices of up to this many bytes go to the kernel in stacks, since a call for each would show.
const SMALL_MATRIX: usize = 2 << 10;

/// A matrix with the kernels that suit it.
struct Matrix<'a> {
    kernels: Kernels,
    word: usize,
    /// The rows and columns of the kernel's smallest block.
    height: usize,
    width: usize,
    rows: usize,
    columns: usize,
    row_starts: Starts<'a>,
    column_starts: Starts<'a>,
    /// Small matrices come in a stack, along this axis.
    layers: Axis,
}

impl Matrix<'_> {
    #[inline(always)]
    fn whole(&self, dst: *mut u8, src: *mut u8) -> Pass {
        // Wide blocks of narrow words do not fit the registers, and gain only where lines crowd.
        let style = if self.word > 2 { Style::Wide } else { Style::Narrow };
        self.part(dst, src, &(0..self.rows), &(0..self.columns), style)
    }

    #[inline(always)]
    fn part(
        &self,
        dst: *mut u8,
        src: *mut u8,
        rows: &Range<usize>,
        columns: &Range<usize>,
        style: Style,
    ) -> Pass {
        Pass {
            first_row: self
                .row_starts
                .seek(src.wrapping_add(columns.start * self.word), rows.start),
            first_column: self
                .column_starts
                .seek(dst.wrapping_add(rows.start * self.word), columns.start),
            rows: rows.end - rows.start,
            columns: columns.end - columns.start,
            style,
            layers: self.layers,
        }
    }
}

/// The highest block that fits a matrix.
#[derive(Clone, Copy)]
struct Block {
    /// Those for strides, and those for tables.
    kernels: &'static [Kernels; 2],
    /// The bytes that it writes to each column.
    bytes: usize,
}

impl Block {
    #[inline(always)]
    fn fitting(level: &'static Level, word: usize, rows: usize, columns: usize) -> Option<Block> {
        if !word.is_power_of_two() || word > LANE {
            return None;
        }
        // Blocks are a lane wide, but for those that are less high than that, which are square.
        let room = (rows * word).min(if columns * word < LANE { columns * word } else { LINE });
        let size = (room / SHORTEST_BLOCK).checked_ilog2()?;
        let kernels = level.transpose[size as usize][word.trailing_zeros() as usize].as_ref()?;
        Some(Block { kernels, bytes: SHORTEST_BLOCK << size })
    }

    #[inline(always)]
    fn matrix<'a>(
        self,
        word: usize,
        sides: [Axis; 3],
        tables: Option<&'a [Table; 2]>,
    ) -> Matrix<'a> {
        Matrix {
            kernels: self.kernels[tables.is_some() as usize],
            word,
            height: self.bytes >> word.trailing_zeros(),
            width: self.bytes.min(LANE) >> word.trailing_zeros(),
            rows: sides[0].extent,
            columns: sides[1].extent,
            row_starts: Starts { stride: sides[0].src, table: tables.map(|tables| &tables[0]) },
            column_starts: Starts { stride: sides[1].dst, table: tables.map(|tables| &tables[1]) },
            layers: sides[2],
        }
    }

    /// Roughly what one matrix takes.
    #[inline]
    fn cycles(self, level: &Level, word: usize, rows: usize, columns: usize) -> usize {
        let (width, lanes) = (self.bytes.min(LANE), self.bytes.div_ceil(LANE));
        let side = width >> word.trailing_zeros();
        let strips = (rows * word + self.bytes - 1) >> self.bytes.trailing_zeros();
        let blocks = (columns * word + width - 1) >> width.trailing_zeros();
        // Each vector takes a load for each lane and a shuffle for each round, two in a cycle.
        let vectors = (lanes >> level.lanes.trailing_zeros()).max(1);
        let block = side * (lanes + vectors * side.trailing_zeros() as usize).max(2) / 2;
        4 + strips * (4 + blocks * (block + 2))
    }
}

/// Copies the words of three axes, if they are the rows, columns and layers of matrices that a block
/// fits.
///
/// # Safety
///
/// The words are valid at these pointers, and the processor has the level.
#[inline(always)]
pub(super) unsafe fn try_unplanned(
    level: &'static Level,
    word: usize,
    sides @ [rows, columns, _]: [Axis; 3],
    dst: *mut u8,
    src: *const u8,
) -> bool {
    if rows.dst == word as isize
        && columns.src == word as isize
        && let Some(block) = Block::fitting(level, word, rows.extent, columns.extent)
    {
        let matrix = block.matrix(word, sides, None);
        // SAFETY: the caller's promise, and the block fits.
        unsafe { (matrix.kernels.plain)(&matrix.whole(dst, src.cast_mut())) };
        return true;
    }
    false
}

/// The axes that make one side of the matrix.
#[derive(Clone, Copy)]
struct Side {
    /// One byte for each, with the fastest in the lowest: their places in the plan.
    axes: u128,
    count: usize,
    len: usize,
}

impl Side {
    const NONE: Side = Side { axes: 0, count: 0, len: 1 };

    #[inline(always)]
    fn with(self, plan: &Plan, axis: usize) -> Side {
        let axes = self.axes | (axis as u128) << (8 * self.count);
        Side { axes, count: self.count + 1, len: self.len * plan.axes[axis].extent }
    }

    #[inline(always)]
    fn axes(self, plan: &Plan) -> impl Iterator<Item = Axis> {
        (0..self.count).map(move |place| plan.axes[(self.axes >> (8 * place)) as u8 as usize])
    }
}

/// A way to see a plan as matrices, with its cost.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    block: Block,
    rows: Side,
    columns: Side,
    /// One bit for each axis in `rows` or `columns`.
    taken: u64,
    pub cycles: usize,
}

impl Choice {
    /// `None` unless both sides are contiguous, along different axes, for at least a block.
    #[inline(always)]
    pub fn find(plan: &Plan, level: &'static Level) -> Option<Choice> {
        let word = plan.block;
        if !word.is_power_of_two() || word > LANE || plan.axes.first()?.dst != word as isize {
            return None;
        }
        let across = plan.axes.iter().skip(1).position(|axis| axis.src.unsigned_abs() == word)? + 1;
        let (mut rows, mut columns) = (Side::NONE.with(plan, 0), Side::NONE.with(plan, across));
        let mut taken = 1 | 1 << across;
        // An axis that continues both sides goes to the shorter one.
        while taken != (1 << plan.axes.len()) - 1 {
            let next = |side: Side, stride: fn(&Axis) -> usize| {
                let continues = |(index, axis): (usize, &Axis)| {
                    taken & 1 << index == 0 && stride(axis) == side.len * word
                };
                plan.axes
                    .iter()
                    .enumerate()
                    .position(continues)
                    .filter(|_| side.len <= LONGEST_PERIOD)
            };
            let down = next(rows, |axis| axis.dst as usize);
            let along = next(columns, |axis| axis.src.unsigned_abs());
            let axis = match (down, along) {
                (Some(axis), _) if along.is_none() || rows.len <= 2 * columns.len => {
                    rows = rows.with(plan, axis);
                    axis
                }
                (_, Some(axis)) => {
                    columns = columns.with(plan, axis);
                    axis
                }
                _ => break,
            };
            taken |= 1 << axis;
        }

        let block = Block::fitting(level, word, rows.len, columns.len)?;
        let outer = plan.axes.iter().enumerate().filter(|(index, _)| taken & 1 << index == 0);
        let one = block.cycles(level, word, rows.len, columns.len);
        let cycles = outer.fold(one, |cycles, (_, axis)| cycles * axis.extent);
        Some(Choice { block, rows, columns, taken, cycles })
    }
}

/// A plan made ready for the kernel.
pub(super) struct Transpose {
    block: Block,
    word: usize,
    route: Route,
    origin: Offsets,
    /// The rows, columns and layers. The strides of the first two count only if there are no tables.
    sides: [Axis; 3],
    has_tables: bool,
    tables: [Table; 2],
    outer: PerAxis<Axis>,
}

impl Transpose {
    /// A kernel with nothing to do, for `prepare` to fill in where it lies. Out of line, or else a
    /// debug build would keep several copies of it in the caller's stack frame.
    #[inline(never)]
    pub fn new(choice: &Choice) -> Transpose {
        Transpose {
            block: choice.block,
            word: 0,
            route: Route::SMALL,
            origin: Offsets::ZERO,
            sides: [Axis::UNIT; 3],
            has_tables: choice.rows.count + choice.columns.count > 2,
            tables: [Table::empty(), Table::empty()],
            outer: ArrayVec::new(),
        }
    }

    /// `choice` is the one that was passed to `new`.
    #[inline(always)]
    pub fn prepare(&mut self, plan: &Plan, &Choice { rows, columns, taken, .. }: &Choice) {
        (self.word, self.origin) = (plan.block, plan.origin);
        (self.sides[0].extent, self.sides[1].extent) = (rows.len, columns.len);
        for (place, axis) in rows.axes(plan).enumerate() {
            self.sides[0].src = axis.src;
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
            self.sides[1].dst = axis.dst;
            if self.has_tables {
                self.tables[1].extend(axis.extent, axis.dst, place + 1 == columns.count);
            }
        }
        let is_small = rows.len * columns.len * plan.block <= SMALL_MATRIX;
        for (index, &axis) in plan.axes.iter().enumerate() {
            match taken & 1 << index {
                0 if is_small && self.sides[2].extent == 1 => self.sides[2] = axis,
                0 => self.outer.push(axis),
                _ => {}
            }
        }
        if !is_small && plan.bytes() > FITS_L1 {
            self.route = Route::choose(&self.matrix());
        }
    }

    #[inline(always)]
    fn matrix(&self) -> Matrix<'_> {
        self.block.matrix(self.word, self.sides, self.has_tables.then_some(&self.tables))
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        let (matrix, starts) = (self.matrix(), Walk::new(&self.outer, self.origin));
        // SAFETY: the matrices cover the plan's words and no others, and `Choice::find` took a level
        // that the processor has and a block that fits.
        unsafe {
            let places = starts.map(|at| (dst.offset(at.dst), src.offset(at.src).cast_mut()));
            match background {
                Some(background) => route::with_background(&matrix, places, background),
                None => self.route.follow(&matrix, places),
            }
        }
    }
}
