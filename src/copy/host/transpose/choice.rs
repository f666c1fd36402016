//! Finding the matrix in a plan: which axes count its rows, and which its columns.
//!
//! Short axes would make matrices too small for vectors, so several can join to count the rows or
//! the columns. Take a column-major source of 20 x 5 x 6 and a row-major destination, with strides
//! in words:
//!
//! ```text
//! extent   source   destination
//!      6      100             1    contiguous in the destination, so it counts rows
//!      5       20             6    continues either of the others, and joins the rows
//!     20        1            30    contiguous in the source, so it counts columns
//! ```
//!
//! That is one matrix of 30 rows and 20 columns. Its rows start at uneven steps in the source,
//! which is what the tables of `starts` are for.

use super::{matrix::MicroTile, starts::LONGEST_PERIOD};
use crate::copy::{
    host::simd::{LANE, SimdLevel},
    plan::{Axis, Plan},
};

/// The axes that together count the rows of the matrix, or its columns.
#[derive(Clone, Copy)]
pub(super) struct AxisGroup {
    /// Their indices in the plan, a byte each, with the fastest in the lowest byte. Unlike an
    /// array, this can stay in registers.
    axes: u128,
    /// How many axes there are.
    pub(super) count: usize,
    /// The product of their extents: the number of rows, or of columns.
    pub(super) len: usize,
}

impl AxisGroup {
    const NONE: AxisGroup = AxisGroup { axes: 0, count: 0, len: 1 };

    /// Adds the plan's axis of this index, as the slowest.
    #[inline(always)]
    fn with(self, plan: &Plan, axis: usize) -> AxisGroup {
        let axes = self.axes | (axis as u128) << (8 * self.count);
        AxisGroup { axes, count: self.count + 1, len: self.len * plan.axes[axis].extent }
    }

    #[inline(always)]
    pub fn axes(self, plan: &Plan) -> impl Iterator<Item = Axis> {
        (0..self.count).map(move |place| plan.axes[(self.axes >> (8 * place)) as u8 as usize])
    }
}

/// How a plan divides into matrices, and what transposing them would cost.
#[derive(Clone, Copy)]
pub struct MatrixChoice {
    pub(super) micro_tile: MicroTile,
    pub(super) rows: AxisGroup,
    pub(super) columns: AxisGroup,
    /// Bit `i` is set if the plan's axis `i` is in `rows` or `columns`.
    pub(super) taken: u64,
    /// The estimate for the whole plan.
    pub cycles: usize,
}

impl MatrixChoice {
    /// `None` unless the plan's blocks are words, and the two sides are contiguous along different
    /// axes for at least the length of a micro-tile.
    #[inline(always)]
    pub fn find(plan: &Plan, level: &'static SimdLevel) -> Option<MatrixChoice> {
        let word = plan.block;
        if !word.is_power_of_two() || word > LANE || plan.axes.first()?.dst != word as isize {
            return None;
        }
        let across = plan.axes.iter().skip(1).position(|axis| axis.src.unsigned_abs() == word)? + 1;
        let (mut rows, mut columns) =
            (AxisGroup::NONE.with(plan, 0), AxisGroup::NONE.with(plan, across));
        let mut taken = 1 | 1 << across;
        // Add axes for as long as one continues a column in the destination (`down`) or a row in
        // the source (`along`). If both can grow, the rows do, unless they already outnumber the
        // columns by more than two to one.
        while taken != (1 << plan.axes.len()) - 1 {
            let next = |group: AxisGroup, stride: fn(&Axis) -> usize| {
                let continues = |(index, axis): (usize, &Axis)| {
                    taken & 1 << index == 0 && stride(axis) == group.len * word
                };
                plan.axes
                    .iter()
                    .enumerate()
                    .position(continues)
                    .filter(|_| group.len <= LONGEST_PERIOD)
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

        let micro_tile = MicroTile::fitting(level, word, rows.len, columns.len)?;
        let outer = plan.axes.iter().enumerate().filter(|(index, _)| taken & 1 << index == 0);
        let one = micro_tile.cycles(level, word, rows.len, columns.len);
        let cycles = outer.fold(one, |cycles, (_, axis)| cycles * axis.extent);
        Some(MatrixChoice { micro_tile, rows, columns, taken, cycles })
    }
}
