//! Chooses which of a copy's axes the tile kernel's rows and lines are made of. `model.rs` tries
//! each choice, and `tiling.rs` then gives it sizes.
//!
//! As `kernels/copy/tiles.cuh` shows, a *row* is a stretch of the source that a tile loads, and a
//! *line* is a stretch of the destination that it writes a part of. A line is made of the
//! destination's few fastest axes, and a row of the source's few fastest. Those two counts, the
//! *depths*, give every axis its role:
//!
//! | In the line | In the row | The axis |
//! | --- | --- | --- |
//! | Yes | No | *picks rows*: each of its positions is loaded as another row |
//! | No | Yes | *picks lines*: each of its positions is stored to another line |
//! | Yes | Yes | runs along both |
//! | No | No | is *outer*: each of its positions has tiles of its own |
//!
//! A tile takes only a part of the line's slowest axis, called X, and of the row's slowest, called
//! Y. It holds the axes below those whole.
//!
//! Take 8 images of 10,000 pixels with 3 channels of floats, from interleaved channels to one plane
//! for each channel. The destination's order is pixel, channel, image, and the source's is channel,
//! pixel, image. Two of the choices are:
//!
//! | Depths | A line | A row | X | Y | Outer |
//! | --- | --- | --- | --- | --- | --- |
//! | (1, 1) | pixels | the 3 channels of a pixel | pixel, which picks rows | channel | image |
//! | (1, 2) | pixels | many whole pixels | pixel, along the row | none | image |
//!
//! With the first, a tile loads many rows of 12 bytes. With the second, it loads one long row.

use super::{
    job::CopyJob,
    params::{MAX_LINE_AXES, SECTOR},
};
use crate::copy::plan::{Axis, PerAxis, Side};

/// The most bytes in the axes that a tile must hold whole. More would not fit in shared memory.
const MAX_WHOLE: usize = 96 << 10;
/// Lines and rows of this many bytes gain nothing from a further axis.
const LONG_ENOUGH: usize = 256 << 10;
/// The kernel keeps positions within a line in an `int`. This leaves room for a last window that
/// reaches past the line's end.
const MAX_LINE_BYTES: usize = (1 << 31) - (1 << 24);

/// The role of each axis of a copy. It leaves open only how much of X and Y a tile takes.
#[derive(Clone, Debug)]
pub(super) struct AxisRoles {
    /// How many axes make a line, and how many a row. With the job, they decide all the rest.
    pub depths: (usize, usize),
    /// From a line's first byte to its last, gaps included.
    pub line_bytes: usize,
    /// Whether a line has gaps, which are bytes that the copy must not write.
    pub has_holes: bool,
    /// The line's axes below X, fastest first. Each comes with true if it also runs along the row,
    /// and with false if it picks rows.
    pub below_x: PerAxis<(Axis, bool)>,
    /// X as one axis. Its source stride is 0 unless it runs along the row.
    pub x: Axis,
    /// If X picks rows, the axes that it is made of, which are contiguous in the destination.
    /// Otherwise none.
    pub x_axes: PerAxis<Axis>,
    /// False if X runs along the row but is not its slowest axis. Taking only a part of X would
    /// then leave gaps in the row.
    pub x_can_be_cut: bool,
    /// The row's axes below Y that pick lines, fastest first.
    pub below_y: PerAxis<Axis>,
    /// Y as one axis, with its stride in the source only. Its extent is 1 if there is no Y, as when
    /// the row's slowest axis is in the line too.
    pub y: Axis,
    /// The axes that Y is made of, which are contiguous in the source. They pick lines.
    pub y_axes: PerAxis<Axis>,
    /// The axes that are in neither the line nor the row.
    pub outer: PerAxis<Axis>,
}

/// Whether `outer` carries on where `inner` ends, so that on this side the two act as one axis.
fn joins(inner: &Axis, outer: &Axis, side: Side) -> bool {
    inner.stride(side).checked_mul(inner.extent as isize) == Some(outer.stride(side))
}

/// The roles for every pair of depths that the kernel can do.
pub(super) fn all_roles<'a>(job: CopyJob<'a>) -> impl Iterator<Item = AxisRoles> + 'a {
    let plan = job.plan;
    // How many of these axes it takes to span `LONG_ENOUGH` bytes, or all of them.
    let depth = |side: Side, axes: &[usize]| {
        let mut span = plan.block_on(side);
        let short = |&&axis: &&usize| {
            let Axis { extent, .. } = plan.axes[axis];
            let before = span;
            span += plan.axes[axis].stride(side).unsigned_abs() * (extent - 1);
            before < LONG_ENOUGH
        };
        axes.iter().take_while(short).count()
    };
    // Lines and rows may have gaps of up to a sector, since memory moves in whole sectors anyway.
    let along_rows = plan.run(Side::Src, SECTOR).axes;
    let line_depths = 0..=depth(Side::Dst, &plan.run(Side::Dst, SECTOR).axes);
    let row_depths = 0..=depth(Side::Src, &along_rows);
    let depths = line_depths.flat_map(move |line| row_depths.clone().map(move |row| (line, row)));
    depths.filter_map(move |(line, row)| AxisRoles::new(job, line, &along_rows[..row]))
}

impl AxisRoles {
    /// Whether each position of X is another row. If not, X runs along the row, or the line has no
    /// axes at all.
    pub fn x_picks_rows(&self) -> bool {
        !self.x_axes.is_empty()
    }

    /// The axes below X that pick rows, fastest first.
    pub fn row_pickers_below_x(&self) -> impl Iterator<Item = &Axis> {
        self.below_x.iter().filter(|(_, along_row)| !along_row).map(|(axis, _)| axis)
    }

    /// The axes that pick a tile's lines, fastest first.
    pub fn line_pickers(&self) -> impl Iterator<Item = &Axis> {
        self.below_y.iter().chain(&self.y_axes)
    }
    /// The roles that [`all_roles`] gave for these depths.
    pub fn at(job: CopyJob, (line, row): (usize, usize)) -> Option<AxisRoles> {
        AxisRoles::new(job, line, &job.plan.run(Side::Src, SECTOR).axes[..row])
    }

    /// The line is the plan's first `line_depth` axes, and `along_rows` has the indices of the
    /// row's axes, fastest first. `None` if that exceeds a limit of the kernel.
    fn new(job: CopyJob, line_depth: usize, along_rows: &[usize]) -> Option<AxisRoles> {
        let (block, axes) = (job.plan.block_on(Side::Dst), &job.plan.axes);
        let line = &axes[..line_depth];

        // X is the line's slowest axis. If that picks rows, X also takes in the axes below it, for
        // as long as they pick rows too and join it in the destination.
        let x_along_rows = line_depth > 0 && along_rows.contains(&(line_depth - 1));
        let mut x_start = line_depth.saturating_sub(1);
        while !x_along_rows
            && x_start > 0
            && !along_rows.contains(&(x_start - 1))
            && joins(&line[x_start - 1], &line[x_start], Side::Dst)
        {
            x_start -= 1;
        }
        let x = Axis {
            extent: line[x_start..].iter().map(|axis| axis.extent).product(),
            src: if x_along_rows { line[x_start].src } else { 0 },
            dst: line.get(x_start).map_or(block as isize, |axis| axis.dst),
        };

        // Y is the row's slowest axes, for as long as they pick lines and join in the source.
        let mut y_start = along_rows.len();
        while y_start > 0
            && along_rows[y_start - 1] >= line_depth
            && along_rows
                .get(y_start)
                .is_none_or(|&outer| joins(&axes[along_rows[y_start - 1]], &axes[outer], Side::Src))
        {
            y_start -= 1;
        }
        let (before_y, in_y) = along_rows.split_at(y_start);
        let below_y: PerAxis<Axis> =
            before_y.iter().filter(|&&a| a >= line_depth).map(|&a| axes[a]).collect();
        let y = Axis {
            extent: in_y.iter().map(|&axis| axes[axis].extent).product(),
            src: in_y.first().map_or(0, |&axis| axes[axis].src),
            dst: 0,
        };

        let x_can_be_cut = !x_along_rows || along_rows.last() == Some(&x_start);
        // The bytes of the smallest possible tile.
        let whole = below_y.iter().chain(&line[..x_start]).fold(block, |n, axis| n * axis.extent);
        let whole = whole * if x_can_be_cut { 1 } else { x.extent };
        let line_bytes =
            line.iter().fold(block, |n, axis| n + axis.dst as usize * (axis.extent - 1));
        let fits = whole <= MAX_WHOLE
            && x_start <= MAX_LINE_AXES
            && line_bytes < MAX_LINE_BYTES
            && x.src.unsigned_abs().max(y.src.unsigned_abs()).max(x.dst as usize) <= 2 * MAX_WHOLE;
        fits.then(|| AxisRoles {
            depths: (line_depth, along_rows.len()),
            line_bytes,
            has_holes: line.iter().fold(block, |n, axis| n * axis.extent) < line_bytes,
            below_x: (0..x_start).map(|axis| (axes[axis], along_rows.contains(&axis))).collect(),
            x,
            x_axes: line[if x_along_rows { line_depth } else { x_start }..]
                .iter()
                .copied()
                .collect(),
            x_can_be_cut,
            below_y,
            y,
            y_axes: in_y.iter().map(|&axis| axes[axis]).collect(),
            outer: (line_depth..axes.len())
                .filter(|a| !along_rows.contains(a))
                .map(|a| axes[a])
                .collect(),
        })
    }
}
