//! Which tile is fastest, predicted without running any.
//!
//! A rough formula draws up a short list. A small network, fitted to timings of many tilings of
//! many random shapes, then ranks it. tools/tile_model/ has the record and the way to refit.

use super::{
    frame::{Frame, frames},
    job::Job,
    params::{SharedSectors, VECTOR},
    rows,
    tiling::{Cut, Tiling},
    weights::{BIAS, HIDDEN, INPUT, OUTPUT},
};
use crate::copy::plan::{Axis, PerAxis, Side, Strategy};

/// The lengths to try for windows and rows.
const LENGTHS: [usize; 10] = [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
/// Beyond this, a processor holds only one tile and cannot load while it stores.
const MOST_SHARED: usize = 110 << 10;
/// The cuts that the network gets to see.
const SHORT_LIST: usize = 32;
/// Cuts whose rough cost is further from the best are not worth the network's possible mistakes.
const ROUGH_MARGIN: f32 = 0.4;
const GPU_PAGE: usize = 2 << 20;

pub(super) const FEATURES: usize = 30;

/// Whether the tile kernel should beat the row kernel.
#[inline]
pub(super) fn wants_tiles(job: Job) -> bool {
    let (block, word) = (job.plan.block_on(Side::Dst), job.word());
    let long_blocks = block >= if word == VECTOR { 8 * VECTOR } else { 32 * VECTOR };
    // Short blocks and rows that are no whole vectors gain from a tile even without a transpose.
    !job.is_one_wave()
        && !long_blocks
        && (job.plan.strategy() == Strategy::Tiles
            || (word < block && word < VECTOR)
            || rows::are_short_but_adjoin(job))
}

/// Calls `visit` with each distinct way to cut each frame.
pub(super) fn for_each_cut(job: Job, mut visit: impl FnMut(&Frame, Cut, &Tiling)) {
    let smallest = (job.plan.bytes() / 1024).clamp(1, 4096);
    for frame in frames(job) {
        let mut last_window = 0;
        for window in LENGTHS[1..].iter().copied() {
            let (mut last_y, window_before) = (0, last_window);
            for row in LENGTHS {
                let cut = Cut { window, row, threads: 256, follows_source: false };
                let fitting =
                    Tiling::new(job, &frame, cut).filter(|t| t.shared_bytes <= MOST_SHARED);
                let Some(tiling) = fitting.filter(|t| t.window_bytes != window_before) else {
                    break;
                };
                last_window = tiling.window_bytes;
                if std::mem::replace(&mut last_y, tiling.y_tile) != tiling.y_tile
                    && job.plan.bytes() / tiling.blocks >= smallest
                {
                    visit(&frame, cut, &tiling);
                }
                if tiling.y_cuts == 1 {
                    break;
                }
            }
            if last_window >= frame.line_bytes {
                break;
            }
        }
    }
}

/// Penalises wasted shared memory, short runs, shared sectors, and tiles that do not suit the
/// size of the copy.
fn rough_cost(job: Job, frame: &Frame, tiling: &Tiling) -> f32 {
    let payload = (job.plan.bytes() / tiling.blocks) as f32;
    let ideal = (job.plan.bytes() as f32 / 400.0).clamp(4096.0, 24000.0);
    let ends = if tiling.shared_sectors == SharedSectors::None { 0.0 } else { 200.0 };
    0.3 * tiling.shared_bytes as f32 / payload
        + 25.0 / tiling.window_bytes as f32
        + 25.0 / tiling.row_bytes as f32
        + ends / frame.line_bytes as f32
        + 0.03 * (payload / ideal).log2().powi(2)
}

/// Calls `visit` with each tiling on the short list.
pub(super) fn for_each_candidate(job: Job, mut visit: impl FnMut(&Frame, Cut, &Tiling)) {
    let mut cuts = Vec::new();
    for_each_cut(job, |frame, cut, tiling| {
        cuts.push((rough_cost(job, frame, tiling), frame.depths, cut))
    });
    cuts.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let worst = cuts.first().map_or(0.0, |best| best.0 + ROUGH_MARGIN);
    cuts.truncate(cuts.partition_point(|cut| cut.0 <= worst).min(SHORT_LIST));
    cuts.sort_by_key(|cut| cut.1);
    for same_frame in cuts.chunk_by(|a, b| a.1 == b.1) {
        let frame = Frame::at(job, same_frame[0].1).expect("it has been cut before");
        for (threads, &(_, _, cut)) in
            same_frame.iter().flat_map(|cut| [128, 256, 512].map(|threads| (threads, cut)))
        {
            let tiling =
                Tiling::new(job, &frame, Cut { threads, ..cut }).expect("threads take no memory");
            for follows_source in [false, true] {
                visit(
                    &frame,
                    Cut { threads, follows_source, ..cut },
                    &Tiling { follows_source, ..tiling },
                );
            }
        }
    }
}

/// The tiling that should be fastest. `None` if no tile fits.
pub(super) fn choose(job: Job) -> Option<(Frame, Tiling)> {
    let mut best: Option<(f32, (usize, usize), Tiling)> = None;
    for_each_candidate(job, |frame, _, tiling| {
        let cost = cost(job, frame, tiling);
        if best.is_none_or(|best| cost < best.0) {
            best = Some((cost, frame.depths, *tiling));
        }
    });
    best.and_then(|(_, depths, tiling)| Some((Frame::at(job, depths)?, tiling)))
}

/// The logarithm of the time, up to a constant for the job.
pub(super) fn cost(job: Job, frame: &Frame, tiling: &Tiling) -> f32 {
    let mut hidden = BIAS;
    for (feature, weights) in features(job, frame, tiling).into_iter().zip(&INPUT) {
        (0..HIDDEN).for_each(|unit| hidden[unit] += feature * weights[unit]);
    }
    hidden.into_iter().zip(OUTPUT).map(|(sum, weight)| sum.max(0.0) * weight).sum()
}

/// A base-2 logarithm, linear between powers of two.
fn log(number: f32) -> f32 {
    number.to_bits() as f32 / (1 << 23) as f32 - 127.0
}

pub(super) fn features(job: Job, frame: &Frame, t: &Tiling) -> [f32; FEATURES] {
    let [along, across, groups] = t.threads;
    let threads = (along * across * groups).next_multiple_of(32);
    let limits = job.limits;
    // The driver sets a kilobyte aside for each block.
    let resident = (limits.shared_per_processor / (t.shared_bytes + 1024))
        .min(limits.threads_per_processor / threads)
        .max(1);
    let payload = job.plan.bytes() as f32 / t.blocks as f32;
    let share = |bytes: usize| log(bytes as f32 / payload);
    let size = |count: usize| log(count as f32);
    let lines_per_thread = t.lines.div_ceil(across);
    let slots_per_thread =
        (t.window_bytes / t.slot.bytes).div_ceil(along * groups) * lines_per_thread;
    let reach = Reach::of(frame, t);
    let delay =
        |side| log((1.0 + reach.blocks_to_continuation(side) as f32 * payload / 1e6).min(100.0));
    [
        size(job.plan.bytes().min(100 << 20)),
        log(payload),
        size(t.slot.word),
        size(t.slot.words()),
        size(job.plan.block.min(256) / t.slot.word),
        size(t.window_bytes),
        size(frame.line_bytes.min(1 << 16)),
        size(t.row_bytes),
        share(t.rows * t.row_bytes),
        share(t.rows * t.row_vectors * VECTOR),
        share(t.rows),
        share(t.lines),
        share(t.columns * (1 + frame.inner.len())),
        share(slots_per_thread * threads * t.slot.bytes),
        size(slots_per_thread),
        size(if t.keeps_phase { lines_per_thread.min(16) } else { 1 }),
        size(threads),
        size(resident),
        log((t.blocks as f32 / (limits.processors * resident) as f32).min(16.0)),
        size(128 - t.row_phase),
        size(128 - t.line_phase),
        (t.shared_sectors != SharedSectors::None) as u8 as f32,
        frame.has_holes as u8 as f32,
        frame.x_axes.is_empty() as u8 as f32,
        size((frame.x_axes.len() + frame.inner.len()).max(1)),
        size((frame.y_axes.len() + frame.across.len()).max(1)),
        delay(Side::Src),
        delay(Side::Dst),
        log(reach.pages(Side::Src)),
        log(reach.pages(Side::Dst)),
    ]
}

/// Each axis as one tile sees it.
struct Reach(PerAxis<AxisReach>);

struct AxisReach {
    axis: Axis,
    /// Positions within a tile.
    taken: usize,
    /// Blocks in the grid's order from a tile to the next along the axis.
    blocks_apart: usize,
}

impl Reach {
    fn of(frame: &Frame, t: &Tiling) -> Reach {
        let mut reach = PerAxis::new();
        let whole = frame.inner.iter().map(|inner| &inner.0).chain(&frame.across);
        reach.extend(whole.map(|&axis| AxisReach { axis, taken: axis.extent, blocks_apart: 0 }));
        let (x_apart, y_apart) = if t.follows_source { (t.y_cuts, 1) } else { (1, t.windows) };
        let x_axes =
            if frame.x_axes.is_empty() { std::slice::from_ref(&frame.x) } else { &frame.x_axes };
        for (axes, tile, apart) in
            [(x_axes, t.x_tile, x_apart), (&frame.y_axes[..], t.y_tile, y_apart)]
        {
            let mut inner = 1;
            for &axis in axes {
                let taken = tile.div_ceil(inner).min(axis.extent);
                reach.push(AxisReach { axis, taken, blocks_apart: apart * (inner / tile).max(1) });
                inner *= axis.extent;
            }
        }
        let mut blocks_apart = t.windows * t.y_cuts;
        for axis in t.outer_axes(frame) {
            reach.push(AxisReach { axis, taken: 1, blocks_apart });
            blocks_apart *= axis.extent;
        }
        Reach(reach)
    }

    /// How long after a tile the memory next to its runs is wanted. L2 and DRAM rows reward soon.
    fn blocks_to_continuation(&self, side: Side) -> usize {
        let cut = self.0.iter().filter(|each| each.taken < each.axis.extent);
        cut.min_by_key(|each| each.axis.stride(side).unsigned_abs())
            .map_or(0, |each| each.blocks_apart)
    }

    /// The pages that a tile touches, each of which needs an address translation.
    fn pages(&self, side: Side) -> f32 {
        let (mut far, mut near) = (1.0, 0);
        for AxisReach { axis, taken, .. } in &self.0 {
            match axis.stride(side).unsigned_abs() {
                GPU_PAGE.. => far *= *taken as f32,
                stride => near += stride * (taken - 1),
            }
        }
        far * (1.0 + near as f32 / GPU_PAGE as f32)
    }
}
