//! The roles that a copy's axes can take in the tile kernel. kernels/copy/tiles.cuh has the terms.

use super::{
    job::Job,
    params::{MAX_LINE_AXES, SECTOR},
};
use crate::copy::plan::{Axis, PerAxis, Side};

/// No tile holds more, so nothing that a tile must hold whole may be larger.
const MAX_WHOLE: usize = 96 << 10;
/// Lines and rows of this many bytes gain nothing from a further axis.
const LONG_ENOUGH: usize = 256 << 10;

/// One assignment of roles. It leaves open only where X and Y are cut.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    /// How many axes make a line, and how many a row: together they name the frame.
    pub depths: (usize, usize),
    pub line_bytes: usize,
    pub has_holes: bool,
    /// The line's axes below X, fastest first, and whether each also runs along the rows.
    pub inner: PerAxis<(Axis, bool)>,
    /// X as one axis. Its source stride is 0 unless it runs along the rows.
    pub x: Axis,
    /// The axes that make X, if it picks rows.
    pub x_axes: PerAxis<Axis>,
    pub x_can_be_cut: bool,
    /// The axes below Y that run along the rows and pick lines.
    pub across: PerAxis<Axis>,
    /// Y as one axis, linear in the source only.
    pub y: Axis,
    pub y_axes: PerAxis<Axis>,
    /// The axes that tiles do not extend along.
    pub outer: PerAxis<Axis>,
}

/// Every frame whose lines and rows follow the fast end of their side.
pub(super) fn frames<'a>(job: Job<'a>) -> impl Iterator<Item = Frame> + 'a {
    let plan = job.plan;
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
    // Gaps of less than a sector are read and written through anyway.
    let along_rows = plan.run(Side::Src, SECTOR).axes;
    let line_depths = 0..=depth(Side::Dst, &plan.run(Side::Dst, SECTOR).axes);
    let row_depths = 0..=depth(Side::Src, &along_rows);
    let depths = line_depths.flat_map(move |line| row_depths.clone().map(move |row| (line, row)));
    depths.filter_map(move |(line, row)| Frame::new(job, line, &along_rows[..row]))
}

impl Frame {
    /// The frame that `frames` gave with these depths.
    pub fn at(job: Job, (line, row): (usize, usize)) -> Option<Frame> {
        Frame::new(job, line, &job.plan.run(Side::Src, SECTOR).axes[..row])
    }

    fn new(job: Job, line_depth: usize, along_rows: &[usize]) -> Option<Frame> {
        let (block, axes) = (job.plan.block_on(Side::Dst), &job.plan.axes);
        let line = &axes[..line_depth];
        let joins = |inner: &Axis, outer: &Axis, side| {
            inner.stride(side).checked_mul(inner.extent as isize) == Some(outer.stride(side))
        };

        // X is the line's last axis if that runs along the rows, or else as many as adjoin.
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

        // Y is as many of the row's last axes as adjoin and are not in the line.
        let mut y_start = along_rows.len();
        while y_start > 0
            && along_rows[y_start - 1] >= line_depth
            && along_rows
                .get(y_start)
                .is_none_or(|&outer| joins(&axes[along_rows[y_start - 1]], &axes[outer], Side::Src))
        {
            y_start -= 1;
        }
        let (below_y, in_y) = along_rows.split_at(y_start);
        let across: PerAxis<Axis> =
            below_y.iter().filter(|&&a| a >= line_depth).map(|&a| axes[a]).collect();
        let y = Axis {
            extent: in_y.iter().map(|&axis| axes[axis].extent).product(),
            src: in_y.first().map_or(0, |&axis| axes[axis].src),
            dst: 0,
        };

        let x_can_be_cut = !x_along_rows || along_rows.last() == Some(&x_start);
        let whole = across.iter().chain(&line[..x_start]).fold(block, |n, axis| n * axis.extent);
        let whole = whole * if x_can_be_cut { 1 } else { x.extent };
        let line_bytes =
            line.iter().fold(block, |n, axis| n + axis.dst as usize * (axis.extent - 1));
        let fits = whole <= MAX_WHOLE
            && x_start <= MAX_LINE_AXES
            && line_bytes < (1 << 31) - (1 << 24)
            && x.src.unsigned_abs().max(y.src.unsigned_abs()).max(x.dst as usize) <= 2 * MAX_WHOLE;
        fits.then(|| Frame {
            depths: (line_depth, along_rows.len()),
            line_bytes,
            has_holes: line.iter().fold(block, |n, axis| n * axis.extent) < line_bytes,
            inner: (0..x_start).map(|axis| (axes[axis], along_rows.contains(&axis))).collect(),
            x,
            x_axes: line[if x_along_rows { line_depth } else { x_start }..]
                .iter()
                .copied()
                .collect(),
            x_can_be_cut,
            across,
            y,
            y_axes: in_y.iter().map(|&axis| axes[axis]).collect(),
            outer: (line_depth..axes.len())
                .filter(|a| !along_rows.contains(a))
                .map(|a| axes[a])
                .collect(),
        })
    }
}
