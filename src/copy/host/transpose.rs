//! The kernel for words of 1 to 16 bytes: square blocks transposed in registers.
//!
//! The copy is seen as a matrix whose rows are contiguous in the source and whose columns are
//! contiguous in the destination. Several short axes can make one side of it, through a table.

use arrayvec::ArrayVec;

use super::{
    background::{self, Background, REPORT},
    simd::{LANE, LINE, Level, Vector},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Walk};

/// The most entries in a table of rows or columns.
const MAX_FUSED: usize = 512;
/// Columns done at a time, so that their half-written lines stay in L1.
const BAND: usize = 128;

/// Copies one matrix.
///
/// # Safety
///
/// The processor has the level's instruction set, every word of the matrix is valid on both sides,
/// and the matrix is at least one block high and wide.
pub(super) type TransposeFn = unsafe fn(*mut u8, *const u8, &Matrix, Option<&mut Background>);

/// Where each row starts in the source, and each column in the destination.
pub(super) struct Matrix<'a> {
    rows: Starts<'a>,
    columns: Starts<'a>,
}

/// `table[i % table.len()] + i / table.len() * stride` or, with an empty table, `i * stride`. The
/// columns' table never repeats.
#[derive(Clone, Copy)]
struct Starts<'a> {
    len: usize,
    stride: isize,
    table: &'a [isize],
}

/// The axes that make one side of the matrix, fastest first.
#[derive(Clone, Copy)]
struct Fused {
    axes: [u8; MAX_FUSED.ilog2() as usize + 1],
    count: usize,
    len: usize,
}

impl Fused {
    #[inline]
    fn of(plan: &Plan, axis: usize) -> Self {
        Fused { axes: [axis as u8; _], count: 1, len: plan.axes[axis].extent }
    }

    #[inline]
    fn axes(&self) -> impl Iterator<Item = usize> {
        self.axes[..self.count].iter().map(|&axis| axis as usize)
    }
}

/// A way to see a plan as matrices, with its cost.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    kernel: TransposeFn,
    rows: Fused,
    columns: Fused,
    /// One bit for each axis in `rows` or `columns`.
    taken: u64,
    pub cycles: usize,
}

impl Choice {
    /// `None` unless both sides are contiguous, along different axes, for at least a lane.
    #[inline]
    pub fn find(plan: &Plan, levels: &[Level]) -> Option<Choice> {
        let word = plan.block;
        if !word.is_power_of_two() || word > LANE || plan.axes.first()?.dst != word as isize {
            return None;
        }
        let across = plan.axes.iter().skip(1).position(|axis| axis.src.unsigned_abs() == word)? + 1;
        let (mut rows, mut columns) = (Fused::of(plan, 0), Fused::of(plan, across));
        let mut taken = 1 | 1 << across;
        // An axis that continues both sides goes to the shorter one.
        while taken != (1 << plan.axes.len()) - 1 {
            let next = |side: &Fused, stride: fn(&Axis) -> usize, listed: fn(&Axis) -> usize| {
                let fits = |(index, axis): (usize, &Axis)| {
                    taken & 1 << index == 0
                        && stride(axis) == side.len * word
                        && side.len * listed(axis) <= MAX_FUSED
                };
                plan.axes.iter().enumerate().position(fits)
            };
            let down = next(&rows, |axis| axis.dst as usize, |_| 1);
            let along = next(&columns, |axis| axis.src.unsigned_abs(), |axis| axis.extent);
            let (side, axis) = match (down, along) {
                (Some(axis), None) => (&mut rows, axis),
                (Some(axis), Some(_)) if rows.len <= 2 * columns.len => (&mut rows, axis),
                (_, Some(axis)) => (&mut columns, axis),
                (None, None) => break,
            };
            side.axes[side.count] = axis as u8;
            side.count += 1;
            side.len *= plan.axes[axis].extent;
            taken |= 1 << axis;
        }

        let log_word = word.ilog2() as usize;
        let (log_side, side) = (LANE.ilog2() as usize - log_word, LANE >> log_word);
        if columns.len < side {
            return None;
        }
        let mut best = (usize::MAX, None);
        let mut weigh = |lanes: usize, block: usize, kernel: TransposeFn| {
            let height = lanes * side;
            let strips = (rows.len + height - 1) >> height.ilog2();
            let cycles =
                20 + strips * (10 + height + ((columns.len + side - 1) >> log_side) * (block + 2));
            if rows.len >= height && cycles <= best.0 {
                best = (cycles, Some(kernel));
            }
        };
        for level in levels {
            let block = side * (log_side + level.lanes).max(2) / 2;
            weigh(level.lanes, block, level.transpose[log_word]);
            if word >= 8 && level.lanes * LANE < LINE {
                weigh(2 * level.lanes, 2 * block, level.tall_transpose[log_word - 3]);
            }
        }
        let (cycles, Some(kernel)) = best else { return None };
        let outer = plan.axes.iter().enumerate().filter(|(index, _)| taken & 1 << index == 0);
        let cycles = outer.fold(cycles, |cycles, (_, axis)| cycles * axis.extent);
        Some(Choice { kernel, rows, columns, taken, cycles })
    }
}

/// A plan made ready for the kernel.
#[derive(Clone)]
pub(super) struct Transpose {
    kernel: TransposeFn,
    origin: Offsets,
    /// Extents, and strides where there is no table.
    rows: Axis,
    columns: Axis,
    row_table: ArrayVec<isize, MAX_FUSED>,
    column_table: ArrayVec<isize, MAX_FUSED>,
    outer: PerAxis<Axis>,
}

impl Transpose {
    /// Lends the prepared kernel to `then`. It is too large to move about on a small copy's path.
    #[inline(always)]
    pub fn prepare<R>(plan: &Plan, choice: &Choice, then: impl FnOnce(&Transpose) -> R) -> R {
        let mut this = Transpose {
            kernel: choice.kernel,
            origin: plan.origin,
            rows: Axis { extent: choice.rows.len, ..plan.axes[0] },
            columns: Axis { extent: choice.columns.len, src: 0, dst: 0 },
            row_table: ArrayVec::new(),
            column_table: ArrayVec::new(),
            outer: ArrayVec::new(),
        };
        if choice.rows.count > 1 {
            for axis in choice.rows.axes().map(|index| plan.axes[index]) {
                this.rows.src = axis.src;
                if axis.extent * this.row_table.len().max(1) <= MAX_FUSED {
                    repeat(&mut this.row_table, axis.extent, axis.src);
                }
            }
        }
        for mut axis in choice.columns.axes().map(|index| plan.axes[index]) {
            if axis.src < 0 {
                this.origin += axis.at(axis.extent - 1);
                axis = axis.flipped();
            }
            this.columns.dst = axis.dst;
            if choice.columns.count > 1 {
                repeat(&mut this.column_table, axis.extent, axis.dst);
            }
        }
        for (index, &axis) in plan.axes.iter().enumerate() {
            if choice.taken & 1 << index == 0 {
                this.outer.push(axis);
            }
        }
        then(&this)
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[inline]
    pub unsafe fn run(
        &self,
        dst: *mut u8,
        src: *const u8,
        mut background: Option<&mut Background>,
    ) {
        let (rows, columns) = (self.rows, self.columns);
        let matrix = Matrix {
            rows: Starts { len: rows.extent, stride: rows.src, table: &self.row_table },
            columns: Starts { len: columns.extent, stride: columns.dst, table: &self.column_table },
        };
        for at in Walk::new(&self.outer, self.origin) {
            // SAFETY: the matrices cover the plan's words and no others, and `Choice::find` took a
            // level that the processor has and whose block fits.
            unsafe {
                (self.kernel)(
                    dst.offset(at.dst),
                    src.offset(at.src),
                    &matrix,
                    background.as_deref_mut(),
                )
            }
        }
    }
}

/// Extends a table of offsets by a slower axis.
fn repeat(table: &mut ArrayVec<isize, MAX_FUSED>, extent: usize, stride: isize) {
    if table.is_empty() {
        return table.extend((0..extent as isize).map(|index| index * stride));
    }
    let period = table.len();
    for index in 0..period * (extent - 1) {
        table.push(table[index] + stride);
    }
}

/// # Safety
///
/// As for [`TransposeFn`].
#[inline(always)]
pub(super) unsafe fn kernel<V: Vector, const W: usize>(
    dst: *mut u8,
    src: *const u8,
    matrix: &Matrix,
    background: Option<&mut Background>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match matrix.columns {
            Starts { stride, table: [], .. } => {
                strips::<V, W>(dst, src, matrix, stride, background)
            }
            Starts { table, .. } => strips::<V, W>(dst, src, matrix, table.as_ptr(), background),
        }
    }
}

/// Finds the columns in the destination: by a stride, or through a table.
trait Columns: Copy {
    /// The state for column `index`, and a base to pass to `next`.
    fn seek(self, dst: *mut u8, index: usize) -> (Self, *mut u8);
    /// # Safety
    ///
    /// The column exists.
    unsafe fn next(&mut self, base: &mut *mut u8) -> *mut u8;
}

impl Columns for isize {
    #[inline(always)]
    fn seek(self, dst: *mut u8, index: usize) -> (Self, *mut u8) {
        (self, dst.wrapping_offset(index as isize * self))
    }

    #[inline(always)]
    unsafe fn next(&mut self, base: &mut *mut u8) -> *mut u8 {
        std::mem::replace(base, base.wrapping_offset(*self))
    }
}

impl Columns for *const isize {
    #[inline(always)]
    fn seek(self, dst: *mut u8, index: usize) -> (Self, *mut u8) {
        (self.wrapping_add(index), dst)
    }

    #[inline(always)]
    unsafe fn next(&mut self, base: &mut *mut u8) -> *mut u8 {
        // SAFETY: the table has an entry for each column.
        unsafe { base.offset(*std::mem::replace(self, self.add(1))) }
    }
}

/// A block is a lane wide and a vector high. The last in each direction is pulled back over its
/// neighbour, so there are no edge cases.
///
/// # Safety
///
/// As for `TransposeFn`, and `columns` are the matrix' own.
#[inline(always)]
unsafe fn strips<V: Vector, const W: usize>(
    dst: *mut u8,
    src: *const u8,
    &Matrix { rows, columns: Starts { len: width, .. } }: &Matrix,
    columns: impl Columns,
    mut background: Option<&mut Background>,
) {
    let (side, height) = (LANE / W, V::BYTES / W);
    let stretch = (REPORT / V::BYTES).max(side);
    let mut band = 0;
    while band < width {
        let band_end = if width - band < BAND + BAND / 2 { width } else { band + BAND };
        let mut top = 0;
        while top < rows.len {
            top = top.min(rows.len - height);
            let mut row = [src; 64];
            if rows.table.is_empty() {
                for (index, row) in row[..height].iter_mut().enumerate() {
                    *row = src.wrapping_offset((top + index) as isize * rows.stride);
                }
            } else {
                let period = rows.table.len();
                let (turns, mut index) =
                    if top < period { (0, top) } else { (top / period, top % period) };
                let mut base = src.wrapping_offset(turns as isize * rows.stride);
                for row in &mut row[..height] {
                    if index == period {
                        (base, index) = (base.wrapping_offset(rows.stride), 0);
                    }
                    *row = base.wrapping_offset(rows.table[index]);
                    index += 1;
                }
            }
            let mut left = band;
            while left < band_end {
                let fresh = background::report(&mut background, band_end - left, V::BYTES, stretch);
                left = left.min(band_end - side);
                let end = left + (fresh / side).max(1) * side;
                let (mut columns, mut base) = columns.seek(dst.wrapping_add(top * W), left);
                while left < end {
                    // SAFETY: the block lies within the matrix, which is at least `side` wide.
                    unsafe { block::<V, W>(&row, left, || columns.next(&mut base)) };
                    left += side;
                }
            }
            top += height;
        }
        band = band_end;
    }
}

/// Each lane transposes its own square, so that no shuffle crosses lanes.
///
/// # Safety
///
/// The processor has `V`. A lane can be read from `left` on in as many rows as a vector has
/// words, and a vector written at each column.
#[inline(always)]
unsafe fn block<V: Vector, const W: usize>(
    row: &[*const u8; 64],
    left: usize,
    mut next_column: impl FnMut() -> *mut u8,
) {
    let side = LANE / W;
    // SAFETY: the caller promises that the block's words are valid and that the processor has `V`.
    // A vector is plain bytes, so zero is a value.
    unsafe {
        let mut words: [V; LANE] = std::mem::zeroed();
        for (index, word) in words[..side].iter_mut().enumerate() {
            *word = V::load_lanes(|lane| row[lane * side + index].add(left * W));
        }
        // A perfect shuffle, done log2(side) times, transposes.
        for _ in 0..side.ilog2() {
            let before = words;
            for pair in 0..side / 2 {
                (words[2 * pair], words[2 * pair + 1]) =
                    before[pair].zip::<W>(before[pair + side / 2]);
            }
        }
        for word in &words[..side] {
            word.store(next_column());
        }
    }
}
