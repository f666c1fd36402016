//! A frame cut into tiles, and its launch. kernels/copy/tiles.cuh has the terms.

use bytemuck::Zeroable;

use super::{
    frame::Frame,
    job::{Job, Launch, count, stride_bits},
    kernels::{Kernel, Kind, Slot},
    params::{Divisor, LineAxis, SECTOR, SharedSectors, TilesPlan, VECTOR},
};
use crate::{
    copy::plan::{Axis, PerAxis, Side},
    runtime::cuda::Geometry,
};

/// Bytes that eight threads store, and the size of a line of the GPU's caches.
const SEGMENT: usize = 128;

/// The choices that a frame leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    /// The bytes to aim for in a window.
    pub window: usize,
    /// The bytes to aim for in a row.
    pub row: usize,
    pub threads: usize,
    /// Whether successive blocks are neighbours in the source, rather than in the destination.
    pub follows_source: bool,
}

/// The sizes that follow from a frame and a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tiling {
    pub slot: Slot,
    pub align: usize,
    pub follows_source: bool,
    pub halo: usize,
    pub shared_sectors: SharedSectors,
    /// The most by which a line's start is past a segment's.
    pub line_phase: usize,
    /// Whether a thread's lines all have one phase, so that it seldom looks up its columns.
    pub keeps_phase: bool,
    pub window_bytes: usize,
    pub windows: usize,
    pub x_tile: usize,
    pub y_tile: usize,
    pub y_cuts: usize,
    pub rows: usize,
    pub lines: usize,
    pub row_bytes: usize,
    pub row_start: isize,
    /// The most by which a row's start is past a segment's.
    pub row_phase: usize,
    pub row_vectors: usize,
    pub row_pitch: usize,
    pub row_skew: u32,
    pub column_period: usize,
    pub columns: usize,
    pub tables: usize,
    pub shared_bytes: usize,
    pub threads: [usize; 3],
    pub blocks: usize,
}

/// Pieces of about `wanted` that cut `total` evenly, in multiples of `unit` unless there is one.
fn even_piece(total: usize, wanted: usize, unit: usize) -> usize {
    match (total + wanted / 3) / wanted {
        0 | 1 => total,
        pieces if wanted >= unit => total.div_ceil(pieces).next_multiple_of(unit).min(total),
        pieces => total.div_ceil(pieces),
    }
}

impl Tiling {
    /// `None` if the tile does not fit the GPU's shared memory.
    pub fn new(job: Job, frame: &Frame, cut: Cut) -> Option<Tiling> {
        let (block, word, x, y) = (job.plan.block_on(Side::Dst), job.word(), frame.x, frame.y);
        let period = x.dst as usize;
        let picks_lines = frame.across.iter().chain(&frame.y_axes).chain(&frame.outer);
        let line_strides = stride_bits(picks_lines, Side::Dst);
        let phase = |unit| job.phase(Side::Dst, 0, line_strides, unit);
        let whole_vectors = frame.line_bytes.is_multiple_of(VECTOR) && phase(VECTOR) == 0;
        let joined = !frame.has_holes && (frame.line_bytes >= 2 * SECTOR || whole_vectors);
        let slot = Slot { word, bytes: if joined { VECTOR } else { word } };
        // Where there are holes, sectors are shared whatever the cut.
        let align =
            if frame.line_bytes >= 2 * SECTOR && !frame.has_holes { SECTOR } else { slot.bytes };

        let halo = phase(align);
        let covered = (frame.line_bytes + halo).next_multiple_of(align);
        let window_bytes =
            if frame.x_can_be_cut { even_piece(covered, cut.window, SEGMENT) } else { covered };
        let windows = covered.div_ceil(window_bytes);
        let x_tile = match window_bytes % period {
            _ if windows == 1 => x.extent,
            0 => window_bytes / period + halo.div_ceil(period),
            _ => (window_bytes + halo - 1).div_ceil(period) + 1,
        }
        .min(x.extent);

        let (mut row_start, mut row_bytes) = (0, job.plan.block_on(Side::Src));
        let mut extend_row = |stride: isize, extent: usize| {
            row_start += stride.min(0) * (extent as isize - 1);
            row_bytes += stride.unsigned_abs() * (extent - 1);
            row_bytes
        };
        let along_rows = frame.inner.iter().filter(|inner| inner.1).map(|inner| &inner.0);
        for axis in along_rows.chain(&frame.across) {
            extend_row(axis.src, axis.extent);
        }
        let below_y = extend_row(x.src, x_tile);
        let y_step = if y.src == 0 { below_y } else { y.src.unsigned_abs() };
        let y_unit = SEGMENT >> y_step.trailing_zeros().min(SEGMENT.ilog2());
        let y_tile = even_piece(y.extent, (cut.row / y_step).max(1), y_unit);
        extend_row(y.src, y_tile);
        let y_cuts = y.extent.div_ceil(y_tile);

        let picks_rows = || frame.inner.iter().filter(|inner| !inner.1).map(|inner| &inner.0);
        let x_rows = if frame.x_axes.is_empty() { 1 } else { x_tile };
        let rows = picks_rows().fold(x_rows, |rows, axis| rows * axis.extent);
        let lines = count(&frame.across) * y_tile;
        let x_starts = match windows {
            1 => 0,
            _ if halo == 0 && window_bytes % period == 0 => x_tile | x.extent,
            _ => 1,
        };
        let y_starts = if y_cuts > 1 { y_tile | y.extent } else { 0 };
        let lowest = |bits: usize| (bits & bits.wrapping_neg()) as isize;
        let row_strides =
            stride_bits(picks_rows().chain(&frame.x_axes).chain(&frame.outer), Side::Src)
                | (x.src * lowest(x_starts))
                | (y.src * lowest(y_starts));
        let row_phase = |unit| job.phase(Side::Src, row_start, row_strides, unit);
        let row_vectors = (row_bytes + row_phase(VECTOR)).div_ceil(VECTOR);

        // Neighbouring threads read rows `apart` from each other, which must be an odd number of
        // vectors to fall in different banks.
        let apart = (slot.bytes / block).max(1).next_power_of_two();
        let (row_pitch, row_skew) = match apart {
            1 => ((row_vectors | 1) * VECTOR, 31),
            _ => (row_vectors * VECTOR, apart.ilog2()),
        };
        let tables = rows.checked_mul(row_pitch)? + ((rows - 1) >> row_skew) * VECTOR;
        let (column_period, overhang) = match frame.x_axes.is_empty() {
            true => (period, slot.bytes - word),
            false => (period * x_tile, 0),
        };
        let columns = (column_period + overhang) / word;
        let shared_bytes = tables
            + 8 * rows
            + 12 * lines
            + 4 * (columns.div_ceil(slot.words()) * (2 * slot.words() - 1));
        let blocks = windows * y_cuts * count(&frame.outer);
        if shared_bytes > job.limits.shared_per_block {
            return None;
        }

        let slots = window_bytes / slot.bytes;
        let along = slots.min((SEGMENT / slot.bytes).min(32));
        // A thread that steps by whole cycles of the lines' phases keeps its columns, and keeps them
        // for longer the fewer threads share the lines.
        let first_line_axis = frame.across.iter().chain(&frame.y_axes).next();
        let line_step = first_line_axis.map_or(0, |axis| axis.dst);
        let one_phase =
            stride_bits(frame.across.iter().chain(&frame.y_axes), Side::Dst) % align as isize == 0;
        let cycle = align >> line_step.trailing_zeros().min(align.ilog2());
        let needed =
            (cut.threads / slots.next_multiple_of(along)).max(32 / along).next_power_of_two();
        let most_across = (cut.threads / along).min(needed.max(cycle));
        let across = if lines < 2 * most_across {
            lines.div_ceil(lines.div_ceil(most_across))
        } else {
            most_across
        };
        let mut groups = (cut.threads / (along * across)).min(slots.div_ceil(along));
        // A thread that steps by whole periods keeps its columns.
        let repeat = column_period
            >> column_period.trailing_zeros().min((along * slot.bytes).trailing_zeros());
        if frame.x_axes.is_empty() && groups >= repeat {
            groups -= groups % repeat;
        }
        Some(Tiling {
            slot,
            align,
            follows_source: cut.follows_source,
            halo,
            shared_sectors: match phase(SECTOR) + frame.line_bytes % SECTOR {
                _ if frame.has_holes => SharedSectors::Any,
                0 => SharedSectors::None,
                _ => SharedSectors::Ends,
            },
            line_phase: phase(SEGMENT),
            keeps_phase: one_phase
                || (across % cycle == 0
                    && first_line_axis.is_some_and(|axis| axis.extent >= lines)),
            window_bytes,
            windows,
            x_tile,
            y_tile,
            y_cuts,
            rows,
            lines,
            row_bytes,
            row_start,
            row_phase: row_phase(SEGMENT),
            row_vectors,
            row_pitch,
            row_skew,
            column_period,
            columns,
            tables,
            shared_bytes,
            threads: [along, across, groups],
            blocks,
        })
    }

    /// The axes that tiles do not extend along, in the order that the grid walks them.
    pub fn outer_axes(&self, frame: &Frame) -> PerAxis<Axis> {
        let mut outer = frame.outer.clone();
        if self.follows_source {
            outer.sort_unstable_by_key(|axis| axis.src.unsigned_abs());
        }
        outer
    }

    pub fn launch(&self, job: Job, frame: &Frame) -> Launch<TilesPlan> {
        let mut plan = TilesPlan::zeroed();
        let outer = self.outer_axes(frame);
        let early_windows = if self.follows_source { 1 } else { self.windows };

        let mut picks_rows: PerAxis<Axis> = PerAxis::new();
        let line_axes = plan.line_axes[..frame.inner.len()].iter_mut().rev();
        for (line_axis, &(axis, along_row)) in line_axes.zip(&frame.inner) {
            *line_axis = LineAxis {
                stride: Divisor::new(axis.dst as usize),
                extent: axis.extent as u32,
                along_row: if along_row { axis.src as i32 } else { 0 },
                rows: if along_row { 0 } else { count(&picks_rows) as u32 },
            };
            if !along_row {
                picks_rows.push(axis);
            }
        }
        let groups = [&outer, &picks_rows, &frame.x_axes, &frame.across, &frame.y_axes];
        for (digit, axis) in plan.digits.iter_mut().zip(groups.into_iter().flatten()) {
            *digit = axis.into();
        }
        let digits_before =
            |group: usize| groups[..group].iter().map(|axes| axes.len() as u32).sum();

        let plan = TilesPlan {
            src: job.src as u64,
            dst: job.dst as u64,
            early_windows: Divisor::new(early_windows),
            y_cuts: Divisor::new(self.y_cuts),
            late_windows: Divisor::new(self.windows / early_windows),
            block: job.plan.block_on(Side::Dst) as u32,
            line_bytes: frame.line_bytes as u32,
            window_bytes: self.window_bytes as u32,
            align_mask: self.align as u32 - 1,
            halo: self.halo as u32,
            x_stride: Divisor::new(frame.x.dst as usize),
            x_last: (frame.x.extent - self.x_tile) as u32,
            x_along_row: frame.x.src as i32,
            x_rows: if frame.x_axes.is_empty() { 0 } else { count(&picks_rows) as u32 },
            y_tile: self.y_tile as u32,
            y_last: (frame.y.extent - self.y_tile) as u32,
            y_along_row: frame.y.src as i32,
            y_lines: count(&frame.across) as u32,
            rows: self.rows as u32,
            lines: self.lines as u32,
            row_bytes: self.row_bytes as u32,
            row_start: self.row_start as i32,
            row_vectors: Divisor::new(self.row_vectors),
            row_pitch: self.row_pitch as u32,
            row_skew: self.row_skew,
            column_period: Divisor::new(self.column_period),
            columns: self.columns as u32,
            tables: self.tables as u32,
            line_axis_count: frame.inner.len() as u32,
            row_digits: digits_before(1),
            line_digits: digits_before(3),
            digit_count: digits_before(5),
            shared_sectors: self.shared_sectors as u32,
            ..plan
        };
        let geometry = Geometry {
            grid: [self.blocks as u32, 1, 1],
            block: self.threads.map(|threads| threads as u32),
            shared_bytes: self.shared_bytes as u32,
        };
        Launch { kernel: Kernel { kind: Kind::Tiles, slot: self.slot }, geometry, plan }
    }
}
