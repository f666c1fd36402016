//! Picks the tile for a copy, by predicting which is fastest. No tile is ever tried on the GPU.
//!
//! The predictor is a small neural network, fitted beforehand to timings from an H100:
//!
//! ```text
//! 30 features of one tiling  ->  96 hidden units (ReLU)  ->  1 number, its cost
//! ```
//!
//! What goes in is [`features`]: numbers such as the tile's size, the lengths of its rows and
//! windows, their alignment and the thread count, most of them as logarithms. What comes out is
//! [`cost`]: the logarithm of the predicted time, plus an unknown constant for each copy. So a cost
//! means nothing by itself, but of two tilings of one copy, the one that costs 0.1 less should be
//! about 10% faster.
//!
//! The network's 3,072 weights are constants in `weights.rs`, which `tools/tile_model/fit.py`
//! generates. Nothing is learned at run time. The README there tells how to refit, which any change
//! to the features or to the tile kernel calls for. Every tiling copies correctly, so a bad
//! prediction costs only speed.
//!
//! [`choose`], which `recent.rs` calls, works in three stages:
//!
//! 1. [`for_each_tiling`] lists the tilings: each choice of axis roles, with each length of window
//!    and of row.
//! 2. [`rough_cost`], a plain formula, keeps up to 32 of those. [`for_each_candidate`] gives each 3
//!    thread counts and 2 orders of the grid, which makes up to 192 candidates.
//! 3. The network rates each candidate, and the cheapest wins.

use super::{
    job::CopyJob,
    params::{CACHE_LINE, SharedSectors, VECTOR},
    roles::{AxisRoles, all_roles},
    rows,
    tiling::{TileChoices, Tiling, WARP},
    weights::{BIAS, HIDDEN, INPUT, OUTPUT},
};
use crate::copy::plan::{Axis, PerAxis, Side, Strategy};

/// The bytes to try for rows and, from the second on, for windows.
const LENGTHS: [usize; 10] = [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
/// The most bytes of shared memory for a tile. With more, a multiprocessor of an H100 would hold
/// only one tile, and could not load one while it stores another.
const MOST_SHARED: usize = 110 << 10;
/// The most tilings that pass from the rough formula to the network. Each costs planning time.
const SHORT_LIST: usize = 32;
/// A tiling whose rough cost is further than this from the best is dropped. It is less likely to be
/// the fastest than to be overrated by the network.
const ROUGH_MARGIN: f32 = 0.4;
/// The bytes in a page of the GPU's virtual memory.
const GPU_PAGE: usize = 2 << 20;
/// The bytes of shared memory that the driver sets aside for each thread block.
const RESERVED_SHARED: usize = 1024;

/// How many inputs the network has.
pub(super) const FEATURES: usize = 30;

/// Whether the tile kernel should beat the row kernel. It does not for a tiny copy, or for blocks
/// so long that the row kernel already moves whole sectors on both sides.
#[inline]
pub(super) fn wants_tiles(job: CopyJob) -> bool {
    let (block, word) = (job.plan.block_on(Side::Dst), job.word());
    let long_blocks = block >= if word == VECTOR { 8 * VECTOR } else { 32 * VECTOR };
    // Besides transposes, two kinds of copy gain from a tile, which stores vectors where the row
    // kernel would store narrow words: blocks of several such words, and short rows that adjoin.
    !job.is_one_wave()
        && !long_blocks
        && (job.plan.strategy() == Strategy::Tiles
            || (word < block && word < VECTOR)
            || rows::are_short_but_adjoin(job))
}

/// Calls `visit` with each distinct tiling that fits in shared memory, at one thread count.
pub(super) fn for_each_tiling(
    job: CopyJob,
    mut visit: impl FnMut(&AxisRoles, TileChoices, &Tiling),
) {
    // Tiles that move fewer bytes than this are not worth rating.
    let least_payload = (job.plan.bytes() / 1024).clamp(1, 4096);
    for roles in all_roles(job) {
        // Two lengths can round to the same tile, so each size is compared with the one before.
        let mut last_window = 0;
        for window in LENGTHS[1..].iter().copied() {
            let (mut last_y, window_before) = (0, last_window);
            for row in LENGTHS {
                let choices = TileChoices { window, row, threads: 256, follows_source: false };
                let fitting =
                    Tiling::new(job, &roles, choices).filter(|t| t.shared_bytes <= MOST_SHARED);
                let Some(tiling) = fitting.filter(|t| t.window_bytes != window_before) else {
                    break;
                };
                last_window = tiling.window_bytes;
                if std::mem::replace(&mut last_y, tiling.y_tile) != tiling.y_tile
                    && job.plan.bytes() / tiling.tile_count >= least_payload
                {
                    visit(&roles, choices, &tiling);
                }
                if tiling.y_cuts == 1 {
                    break;
                }
            }
            if last_window >= roles.line_bytes {
                break;
            }
        }
    }
}

/// A quick estimate with no unit, which only has to keep the good tilings on the short list.
///
/// Its terms penalise, in this order: shared memory beyond the tile's *payload*, which is its share
/// of the copy's bytes; short windows; short rows; short lines that share sectors; and a payload
/// far from the ideal, which is a 400th of the copy, but from 4 to 24 KB.
fn rough_cost(job: CopyJob, roles: &AxisRoles, tiling: &Tiling) -> f32 {
    let payload = (job.plan.bytes() / tiling.tile_count) as f32;
    let ideal = (job.plan.bytes() as f32 / 400.0).clamp(4096.0, 24000.0);
    let ends = if tiling.shared_sectors == SharedSectors::None { 0.0 } else { 200.0 };
    0.3 * tiling.shared_bytes as f32 / payload
        + 25.0 / tiling.window_bytes as f32
        + 25.0 / tiling.row_bytes as f32
        + ends / roles.line_bytes as f32
        + 0.03 * (payload / ideal).log2().powi(2)
}

/// A tiling on the short list. It holds only what is needed to make it again, since roles are
/// large.
struct Listed {
    rough_cost: f32,
    depths: (usize, usize),
    choices: TileChoices,
}

/// Calls `visit` with each tiling on the short list, for each thread count and order of the grid.
pub(super) fn for_each_candidate(
    job: CopyJob,
    mut visit: impl FnMut(&AxisRoles, TileChoices, &Tiling),
) {
    let mut list = Vec::new();
    for_each_tiling(job, |roles, choices, tiling| {
        let rough_cost = rough_cost(job, roles, tiling);
        list.push(Listed { rough_cost, depths: roles.depths, choices })
    });
    list.sort_unstable_by(|a, b| a.rough_cost.total_cmp(&b.rough_cost));
    let worst = list.first().map_or(0.0, |best| best.rough_cost + ROUGH_MARGIN);
    list.truncate(list.partition_point(|listed| listed.rough_cost <= worst).min(SHORT_LIST));
    list.sort_by_key(|listed| listed.depths);
    for same_roles in list.chunk_by(|a, b| a.depths == b.depths) {
        let roles = AxisRoles::at(job, same_roles[0].depths).expect("they were made before");
        for listed in same_roles {
            for threads in [128, 256, 512] {
                let choices = TileChoices { threads, ..listed.choices };
                let tiling = Tiling::new(job, &roles, choices).expect("threads take no memory");
                for follows_source in [false, true] {
                    let choices = TileChoices { follows_source, ..choices };
                    visit(&roles, choices, &Tiling { follows_source, ..tiling });
                }
            }
        }
    }
}

/// The tiling that should be fastest. `None` if no tile fits.
pub(super) fn choose(job: CopyJob) -> Option<(AxisRoles, Tiling)> {
    let mut best: Option<(f32, (usize, usize), Tiling)> = None;
    for_each_candidate(job, |roles, _, tiling| {
        let cost = cost(job, roles, tiling);
        if best.is_none_or(|best| cost < best.0) {
            best = Some((cost, roles.depths, *tiling));
        }
    });
    best.and_then(|(_, depths, tiling)| Some((AxisRoles::at(job, depths)?, tiling)))
}

/// Runs the network. The result is the natural logarithm of the predicted time, plus a constant
/// that is the same for all tilings of this job.
pub(super) fn cost(job: CopyJob, roles: &AxisRoles, tiling: &Tiling) -> f32 {
    let mut hidden = BIAS;
    for (feature, weights) in features(job, roles, tiling).into_iter().zip(&INPUT) {
        (0..HIDDEN).for_each(|unit| hidden[unit] += feature * weights[unit]);
    }
    hidden.into_iter().zip(OUTPUT).map(|(sum, weight)| sum.max(0.0) * weight).sum()
}

/// A quick base-2 logarithm, read off the float's bits. It is exact at powers of two, and linear
/// between them.
fn log(number: f32) -> f32 {
    number.to_bits() as f32 / (1 << 23) as f32 - 127.0
}

/// The network's inputs. The weights are fitted to exactly these, in this order.
pub(super) fn features(job: CopyJob, roles: &AxisRoles, t: &Tiling) -> [f32; FEATURES] {
    let [along, across, groups] = t.threads;
    let threads = (along * across * groups).next_multiple_of(WARP);
    let limits = job.limits;
    // How many thread blocks a multiprocessor holds at once.
    let resident = (limits.shared_per_processor / (t.shared_bytes + RESERVED_SHARED))
        .min(limits.threads_per_processor / threads)
        .max(1);
    // The bytes of the copy for each tile.
    let payload = job.plan.bytes() as f32 / t.tile_count as f32;
    let per_payload = |amount: usize| log(amount as f32 / payload);
    let size = |count: usize| log(count as f32);
    let lines_per_thread = t.lines.div_ceil(across);
    let slots_per_thread =
        (t.window_bytes / t.slot.bytes).div_ceil(along * groups) * lines_per_thread;
    let spans = TileSpans::of(roles, t);
    let delay =
        |side| log((1.0 + spans.tiles_to_continuation(side) as f32 * payload / 1e6).min(100.0));
    [
        // The sizes of the copy, of a tile, of a word, and in words of a slot and of a block.
        size(job.plan.bytes().min(100 << 20)),
        log(payload),
        size(t.slot.word),
        size(t.slot.words()),
        size(job.plan.block.min(256) / t.slot.word),
        // The lengths of the runs on both sides.
        size(t.window_bytes),
        size(roles.line_bytes.min(1 << 16)),
        size(t.row_bytes),
        // Overheads: the bytes in the rows, the bytes loaded, the entries of the three tables, and
        // the bytes that the threads could have stored.
        per_payload(t.rows * t.row_bytes),
        per_payload(t.rows * t.row_vectors * VECTOR),
        per_payload(t.rows),
        per_payload(t.lines),
        per_payload(t.columns * (1 + roles.below_x.len())),
        per_payload(slots_per_thread * threads * t.slot.bytes),
        // A thread's stores, and how many of them one read of the column table serves.
        size(slots_per_thread),
        size(if t.keeps_phase { lines_per_thread.min(16) } else { 1 }),
        // Occupancy, and how many waves of thread blocks the copy takes.
        size(threads),
        size(resident),
        log((t.tile_count as f32 / (limits.processors * resident) as f32).min(16.0)),
        // How well rows and lines are aligned, and whether sectors are written only in part.
        size(CACHE_LINE - t.row_phase),
        size(CACHE_LINE - t.line_phase),
        (t.shared_sectors != SharedSectors::None) as u8 as f32,
        roles.has_holes as u8 as f32,
        // The index arithmetic that the tables need.
        !roles.x_picks_rows() as u8 as f32,
        size((roles.x_axes.len() + roles.below_x.len()).max(1)),
        size((roles.y_axes.len() + roles.below_y.len()).max(1)),
        // Locality: the megabytes that are copied before the memory beside a tile's runs is
        // touched, and the pages that a tile touches.
        delay(Side::Src),
        delay(Side::Dst),
        log(spans.pages(Side::Src)),
        log(spans.pages(Side::Dst)),
    ]
}

/// How far a tile extends along each axis of the copy, for the features about locality.
struct TileSpans(PerAxis<AxisSpan>);

struct AxisSpan {
    axis: Axis,
    /// How many of its positions one tile holds.
    taken: usize,
    /// How many tiles later, in the grid's order, the next tile along this axis comes.
    tiles_apart: usize,
}

impl TileSpans {
    fn of(roles: &AxisRoles, t: &Tiling) -> TileSpans {
        let mut spans = PerAxis::new();
        let whole = roles.below_x.iter().map(|inner| &inner.0).chain(&roles.below_y);
        spans.extend(whole.map(|&axis| AxisSpan { axis, taken: axis.extent, tiles_apart: 0 }));
        let (x_apart, y_apart) = if t.follows_source { (t.y_cuts, 1) } else { (1, t.windows) };
        let x_axes =
            if roles.x_picks_rows() { &roles.x_axes } else { std::slice::from_ref(&roles.x) };
        for (axes, tile, apart) in
            [(x_axes, t.x_tile, x_apart), (&roles.y_axes[..], t.y_tile, y_apart)]
        {
            let mut inner = 1;
            for &axis in axes {
                let taken = tile.div_ceil(inner).min(axis.extent);
                spans.push(AxisSpan { axis, taken, tiles_apart: apart * (inner / tile).max(1) });
                inner *= axis.extent;
            }
        }
        let mut tiles_apart = t.windows * t.y_cuts;
        for axis in t.outer_axes(roles) {
            spans.push(AxisSpan { axis, taken: 1, tiles_apart });
            tiles_apart *= axis.extent;
        }
        TileSpans(spans)
    }

    /// How many tiles later the grid reaches the memory that continues a tile's runs on `side`.
    /// Soon is better, while the L2 cache still holds it or its DRAM page is still open.
    fn tiles_to_continuation(&self, side: Side) -> usize {
        let cut = self.0.iter().filter(|each| each.taken < each.axis.extent);
        cut.min_by_key(|each| each.axis.stride(side).unsigned_abs())
            .map_or(0, |each| each.tiles_apart)
    }

    /// About how many pages a tile touches on `side`. Each needs an address translation.
    fn pages(&self, side: Side) -> f32 {
        let (mut far, mut near) = (1.0, 0);
        for AxisSpan { axis, taken, .. } in &self.0 {
            match axis.stride(side).unsigned_abs() {
                GPU_PAGE.. => far *= *taken as f32,
                stride => near += stride * (taken - 1),
            }
        }
        far * (1.0 + near as f32 / GPU_PAGE as f32)
    }
}
