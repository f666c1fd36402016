//! Gives a tile its sizes, and writes the tile kernel's argument. `kernels/copy/tiles.cuh` explains
//! rows, lines, windows and the halo, and `roles.rs` explains X and Y.
//!
//! `model.rs` calls [`Tiling::new`] for many [`TileChoices`], and `recent.rs` calls
//! [`Tiling::launch`] on the best. Take a transpose of 5000 x 5000 floats, and the choice of 256
//! bytes for both windows and rows, with 512 threads:
//!
//! | Size | Value | Because |
//! | --- | --- | --- |
//! | `slot` | 4 words of 4 bytes | Lines have no gaps, so words can be joined into vectors |
//! | `halo` | 0 | Every line starts on a sector |
//! | `windows` | 79 | A line has 20,000 bytes |
//! | `x_tile`, `rows` | 64 | Each float of a window comes from another row |
//! | `y_tile`, `lines` | 64 | Each float of a row goes to another line |
//! | `tile_count` | 6241 | 79 windows, times 79 cuts of Y |
//! | `threads` | `[8, 32, 2]` | 8 x 2 threads cover a window, on 32 lines at once |

use bytemuck::Zeroable;

use super::{
    job::{CopyJob, CopyLaunch, index_count, stride_bits},
    kernels::{CopyKernel, Family, Slot},
    params::{CACHE_LINE, Divisor, LineAxis, SECTOR, SharedSectors, TilesPlan, VECTOR},
    roles::AxisRoles,
};
use crate::{
    copy::plan::{Axis, PerAxis, Side},
    runtime::cuda::Geometry,
};

/// Threads in a warp.
pub(super) const WARP: usize = 32;
/// A `row_skew` so large that no row is shifted.
const NO_SKEW: u32 = 31;

/// What is left to choose once the axes have their roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TileChoices {
    /// The bytes to aim for in a window.
    pub window: usize,
    /// The bytes to aim for in a row.
    pub row: usize,
    /// The most threads in a thread block.
    pub threads: usize,
    /// Whether successive tiles are neighbours in the source, rather than in the destination.
    pub follows_source: bool,
}

/// All the sizes that follow from an `AxisRoles` and a `TileChoices`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tiling {
    pub slot: Slot,
    /// Windows start at addresses that are multiples of this: a sector, or else a slot.
    pub align: usize,
    /// As in `TileChoices`.
    pub follows_source: bool,
    /// The most bytes by which a line starts past a multiple of `align`.
    pub halo: usize,
    pub shared_sectors: SharedSectors,
    /// The most bytes by which a line starts past a cache line's start. Only the model uses it.
    pub line_phase: usize,
    /// Whether all of a thread's lines have one phase, so that it seldom reads the column table
    /// again. Only the model uses it.
    pub keeps_phase: bool,
    pub window_bytes: usize,
    /// How many windows cover a line.
    pub windows: usize,
    /// How many positions of X a tile loads, the halo included.
    pub x_tile: usize,
    /// How many positions of Y a tile loads.
    pub y_tile: usize,
    /// How many tiles cover Y.
    pub y_cuts: usize,
    /// How many rows a tile loads.
    pub rows: usize,
    /// How many lines a tile writes to.
    pub lines: usize,
    /// From a row's lowest byte to its highest.
    pub row_bytes: usize,
    /// The offset of a row's lowest byte from its first element: negative if an axis is reversed.
    pub row_start: isize,
    /// The most bytes by which a row starts past a cache line's start. Only the model uses it.
    pub row_phase: usize,
    /// How many aligned vectors cover the worst aligned row.
    pub row_vectors: usize,
    /// The bytes from one row to the next in shared memory, before the skew.
    pub row_pitch: usize,
    /// In shared memory, each group of `2^row_skew` rows is shifted by one more vector.
    pub row_skew: u32,
    /// The bytes of a line after which the column table repeats.
    pub column_period: usize,
    /// The entries of the column table.
    pub columns: usize,
    /// The offset of the tables in shared memory. The rows come before them.
    pub tables: usize,
    pub shared_bytes: usize,
    /// The shape of a thread block, from [`arrange_threads`].
    pub threads: [usize; 3],
    /// How many tiles, and so thread blocks, the copy has.
    pub tile_count: usize,
}

/// The length of a piece, such that pieces of about `wanted` cut `total` nearly evenly. It is a
/// multiple of `unit`, unless there is only one piece or `wanted` is less than that.
///
/// For a total of 1000, 300 wanted and a unit of 32, it gives 352: three pieces, and no short
/// fourth.
fn even_piece(total: usize, wanted: usize, unit: usize) -> usize {
    match (total + wanted / 3) / wanted {
        0 | 1 => total,
        pieces if wanted >= unit => total.div_ceil(pieces).next_multiple_of(unit).min(total),
        pieces => total.div_ceil(pieces),
    }
}

/// The fewest steps of `stride` bytes that make a multiple of `unit`, a power of two.
fn steps_to_multiple(stride: usize, unit: usize) -> usize {
    unit >> stride.trailing_zeros().min(unit.ilog2())
}

/// Arranges up to `threads` threads for a tile's stores. Returns the shape of the thread block, and
/// whether each thread meets only lines of one phase.
///
/// The shape is `[along, across, groups]`. A group of `along` threads stores neighbouring slots of
/// one line. `groups` of those lie side by side in the window, and that on `across` lines at once.
/// A thread need not read the column table again while its slot holds the same columns, so the
/// counts are chosen to keep that so.
fn arrange_threads(roles: &AxisRoles, tile: &Tiling, threads: usize) -> ([usize; 3], bool) {
    let &Tiling { slot, align, window_bytes, lines, column_period, .. } = tile;
    let slots = window_bytes / slot.bytes;
    let along = slots.min((CACHE_LINE / slot.bytes).min(WARP));

    // The lines' phases repeat every `cycle` lines. A thread steps by `across` lines, so it keeps
    // its phase if that is a multiple of `cycle`. Beyond that `across` is kept small, just enough
    // to use the threads and fill a warp, so that each thread has many lines.
    let first_line_axis = roles.line_pickers().next();
    let cycle = steps_to_multiple(first_line_axis.map_or(0, |axis| axis.dst as usize), align);
    let needed = (threads / slots.next_multiple_of(along)).max(WARP / along).next_power_of_two();
    let most_across = (threads / along).min(needed.max(cycle));
    // With few lines, it matters more that all threads get about as many.
    let across = if lines < 2 * most_across {
        lines.div_ceil(lines.div_ceil(most_across))
    } else {
        most_across
    };

    // If X runs along the row, the columns repeat every `repeat` groups. A thread steps along the
    // window by `groups`, so it keeps its columns if that is a multiple of `repeat`.
    let mut groups = (threads / (along * across)).min(slots.div_ceil(along));
    let repeat =
        column_period >> column_period.trailing_zeros().min((along * slot.bytes).trailing_zeros());
    if !roles.x_picks_rows() && groups >= repeat {
        groups -= groups % repeat;
    }

    let all_have_one_phase = stride_bits(roles.line_pickers(), Side::Dst) % align as isize == 0;
    let steps_by_cycles =
        across % cycle == 0 && first_line_axis.is_some_and(|axis| axis.extent >= lines);
    ([along, across, groups], all_have_one_phase || steps_by_cycles)
}

impl Tiling {
    /// `None` if the tile does not fit the GPU's shared memory.
    pub fn new(job: CopyJob, roles: &AxisRoles, choices: TileChoices) -> Option<Tiling> {
        let (block, word, x, y) = (job.plan.block_on(Side::Dst), job.word(), roles.x, roles.y);
        let x_stride = x.dst as usize;

        // The slot: a vector, unless lines have holes, or are both short and not whole vectors.
        let line_strides = stride_bits(roles.line_pickers().chain(&roles.outer), Side::Dst);
        let line_phase = |unit| job.max_phase(Side::Dst, 0, line_strides, unit);
        let whole_vectors = roles.line_bytes.is_multiple_of(VECTOR) && line_phase(VECTOR) == 0;
        let joined = !roles.has_holes && (roles.line_bytes >= 2 * SECTOR || whole_vectors);
        let slot = Slot { word, bytes: if joined { VECTOR } else { word } };

        // The windows. They are cut at sectors so that no two tiles write to one sector. That gains
        // nothing on a line that is short or has holes, whose sectors are partly written anyway.
        let align =
            if roles.line_bytes >= 2 * SECTOR && !roles.has_holes { SECTOR } else { slot.bytes };
        let halo = line_phase(align);
        let covered = (roles.line_bytes + halo).next_multiple_of(align);
        let window_bytes = match roles.x_can_be_cut {
            true => even_piece(covered, choices.window, CACHE_LINE),
            false => covered,
        };
        let windows = covered.div_ceil(window_bytes);
        // A tile holds each position of X that its window touches on any line. If the window is no
        // whole number of positions, it can begin inside one, and so touch one more.
        let x_tile = match window_bytes % x_stride {
            _ if windows == 1 => x.extent,
            0 => window_bytes / x_stride + halo.div_ceil(x_stride),
            _ => (window_bytes + halo - 1).div_ceil(x_stride) + 1,
        }
        .min(x.extent);

        // The rows. One grows from a block by each axis that runs along it, and Y comes last, with
        // as many positions as bring it near the length that was asked for.
        let (mut row_start, mut row_bytes) = (0, job.plan.block_on(Side::Src));
        let mut extend_row = |stride: isize, extent: usize| {
            row_start += stride.min(0) * (extent as isize - 1);
            row_bytes += stride.unsigned_abs() * (extent - 1);
            row_bytes
        };
        let along_both = roles.below_x.iter().filter(|(_, along_row)| *along_row);
        for axis in along_both.map(|(axis, _)| axis).chain(&roles.below_y) {
            extend_row(axis.src, axis.extent);
        }
        let bytes_below_y = extend_row(x.src, x_tile);
        let y_step = if y.src == 0 { bytes_below_y } else { y.src.unsigned_abs() };
        let y_unit = steps_to_multiple(y_step, CACHE_LINE);
        let y_tile = even_piece(y.extent, (choices.row / y_step).max(1), y_unit);
        extend_row(y.src, y_tile);
        let y_cuts = y.extent.div_ceil(y_tile);
        let x_rows = if roles.x_picks_rows() { x_tile } else { 1 };
        let rows = roles.row_pickers_below_x().fold(x_rows, |rows, axis| rows * axis.extent);
        let lines = index_count(&roles.below_y) * y_tile;

        // The rows' alignment, which also depends on where tiles start along X and Y. They start at
        // multiples of their size, except that the last is pulled back to end with the axis. So the
        // lowest set bit of `x_starts` divides every start along X, and likewise for Y.
        let x_starts = match windows {
            1 => 0,
            _ if halo == 0 && window_bytes % x_stride == 0 => x_tile | x.extent,
            _ => 1,
        };
        let y_starts = if y_cuts > 1 { y_tile | y.extent } else { 0 };
        let lowest_bit = |bits: usize| (bits & bits.wrapping_neg()) as isize;
        let row_pickers = roles.row_pickers_below_x().chain(&roles.x_axes).chain(&roles.outer);
        let row_strides = stride_bits(row_pickers, Side::Src)
            | (x.src * lowest_bit(x_starts))
            | (y.src * lowest_bit(y_starts));
        let row_phase = |unit| job.max_phase(Side::Src, row_start, row_strides, unit);
        let row_vectors = (row_bytes + row_phase(VECTOR)).div_ceil(VECTOR);

        // The rows in shared memory. Each block of a slot comes from another row, so neighbouring
        // threads read rows that are `apart` from each other. To avoid bank conflicts, those should
        // be an odd number of vectors apart: by an odd pitch, or by one vector of skew.
        let apart = (slot.bytes / block).max(1).next_power_of_two();
        let (row_pitch, row_skew) = match apart {
            1 => ((row_vectors | 1) * VECTOR, NO_SKEW),
            _ => (row_vectors * VECTOR, apart.ilog2()),
        };
        let tables = rows.checked_mul(row_pitch)? + ((rows - 1) >> row_skew) * VECTOR;

        // The tables. If X picks rows, the column table covers the whole tile. Otherwise it repeats
        // with each position of X, and needs only an overhang for a slot that crosses into the
        // next.
        let (column_period, overhang) = match roles.x_picks_rows() {
            true => (x_stride * x_tile, 0),
            false => (x_stride, slot.bytes - word),
        };
        let columns = (column_period + overhang) / word;
        // `column_slot` in the kernel tells why some entries are stored twice.
        let stored_columns = columns.div_ceil(slot.words()) * (2 * slot.words() - 1);
        let shared_bytes = tables
            + size_of::<u64>() * rows
            + (size_of::<u64>() + size_of::<i32>()) * lines
            + size_of::<i32>() * stored_columns;
        if shared_bytes > job.limits.shared_per_block {
            return None;
        }

        let mut tiling = Tiling {
            slot,
            align,
            follows_source: choices.follows_source,
            halo,
            shared_sectors: match line_phase(SECTOR) + roles.line_bytes % SECTOR {
                _ if roles.has_holes => SharedSectors::Any,
                0 => SharedSectors::None,
                _ => SharedSectors::Ends,
            },
            line_phase: line_phase(CACHE_LINE),
            window_bytes,
            windows,
            x_tile,
            y_tile,
            y_cuts,
            rows,
            lines,
            row_bytes,
            row_start,
            row_phase: row_phase(CACHE_LINE),
            row_vectors,
            row_pitch,
            row_skew,
            column_period,
            columns,
            tables,
            shared_bytes,
            tile_count: windows * y_cuts * index_count(&roles.outer),
            // These two follow from the rest.
            threads: [0; 3],
            keeps_phase: false,
        };
        (tiling.threads, tiling.keeps_phase) = arrange_threads(roles, &tiling, choices.threads);
        Some(tiling)
    }

    /// The outer axes, in the order that the grid walks them, fastest first.
    pub fn outer_axes(&self, roles: &AxisRoles) -> PerAxis<Axis> {
        let mut outer = roles.outer.clone();
        if self.follows_source {
            outer.sort_unstable_by_key(|axis| axis.src.unsigned_abs());
        }
        outer
    }

    /// Writes the kernel's argument, for the job and the roles that this tiling was made from.
    pub fn launch(&self, job: CopyJob, roles: &AxisRoles) -> CopyLaunch<TilesPlan> {
        let mut params = TilesPlan::zeroed();
        let outer = self.outer_axes(roles);
        let early_windows = if self.follows_source { 1 } else { self.windows };

        // The kernel wants the axes below X slowest first. Rows are numbered with the fastest axis
        // that picks them first, so each such axis steps by the count of those before it.
        let mut picks_rows: PerAxis<Axis> = PerAxis::new();
        let line_axes = params.line_axes[..roles.below_x.len()].iter_mut().rev();
        for (line_axis, &(axis, along_row)) in line_axes.zip(&roles.below_x) {
            *line_axis = LineAxis {
                stride: Divisor::new(axis.dst as usize),
                extent: axis.extent as u32,
                along_row: if along_row { axis.src as i32 } else { 0 },
                rows: if along_row { 0 } else { index_count(&picks_rows) as u32 },
            };
            if !along_row {
                picks_rows.push(axis);
            }
        }
        // The digits come in three groups: those that find a tile, a row, and a line.
        let groups = [&outer, &picks_rows, &roles.x_axes, &roles.below_y, &roles.y_axes];
        for (digit, axis) in params.digits.iter_mut().zip(groups.into_iter().flatten()) {
            *digit = axis.into();
        }
        let digits_before =
            |group: usize| groups[..group].iter().map(|axes| axes.len() as u32).sum();

        let params = TilesPlan {
            src: job.src as u64,
            dst: job.dst as u64,
            early_windows: Divisor::new(early_windows),
            y_cuts: Divisor::new(self.y_cuts),
            late_windows: Divisor::new(self.windows / early_windows),
            block: job.plan.block_on(Side::Dst) as u32,
            line_bytes: roles.line_bytes as u32,
            window_bytes: self.window_bytes as u32,
            align_mask: self.align as u32 - 1,
            halo: self.halo as u32,
            x_stride: Divisor::new(roles.x.dst as usize),
            x_last: (roles.x.extent - self.x_tile) as u32,
            x_along_row: roles.x.src as i32,
            x_rows: if roles.x_picks_rows() { index_count(&picks_rows) as u32 } else { 0 },
            y_tile: self.y_tile as u32,
            y_last: (roles.y.extent - self.y_tile) as u32,
            y_along_row: roles.y.src as i32,
            y_lines: index_count(&roles.below_y) as u32,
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
            line_axis_count: roles.below_x.len() as u32,
            row_digits: digits_before(1),
            line_digits: digits_before(3),
            digit_count: digits_before(5),
            shared_sectors: self.shared_sectors as u32,
            ..params
        };
        let geometry = Geometry {
            grid: [self.tile_count as u32, 1, 1],
            block: self.threads.map(|threads| threads as u32),
            shared_bytes: self.shared_bytes as u32,
        };
        CopyLaunch {
            kernel: CopyKernel { family: Family::Tiles, slot: self.slot },
            geometry,
            params,
        }
    }
}
