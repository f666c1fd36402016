//! Large copies, tile by tile: which tiles, in what order, and on which thread.
//!
//! A *tile* is a box of the plan that is long on both sides, such as 64 x 128 doubles of a matrix.
//! Tiles go through memory in the source's order, a *band* of them at a time. The next band then
//! continues the destination's runs where this one left them, in the middle of a cache line perhaps.

use std::{
    cell::Cell,
    collections::TryReserveError,
    sync::atomic::{AtomicBool, Ordering},
};

use arrayvec::ArrayVec;

use super::{
    Way,
    background::{Background, Region},
    machine::Machine,
    simd::LINE,
    stages::Stages,
    stream::{self, Carry, Drain},
};
use crate::space::CacheLine;
use crate::{
    copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Tile},
    runtime::threads::{self, Shared},
};

/// Shorter destination runs are mostly edges, which streaming stores cannot write.
const SHORTEST_STREAMED: usize = 16 * LINE;

/// A destination run of this length pays for its carry.
const LONG_RUN: usize = 16 * LINE;

/// One loop of the walk over the tiles.
#[derive(Clone, Copy)]
struct Loop {
    axis: usize,
    count: usize,
    /// Tiles along the axis for each turn.
    step: usize,
}

/// A plan cut into tiles.
pub(super) struct Tiles {
    origin: Offsets,
    grid: PerAxis<Axis>,
    /// Fastest first. The band's loops follow the source; the others follow the destination.
    loops: Vec<Loop>,
    /// Tiles in a band. Each has its own carries, which the same tile of the next band takes up.
    band: usize,
    /// The axes along which successive bands continue one another's destination runs.
    continuing: PerAxis<usize>,
    /// The axes whose last tile is short. Bit `i` of an index into `shapes` stands for the `i`-th.
    ragged: ArrayVec<usize, 2>,
    shapes: Vec<Stages>,
    way: Way,
}

/// Where one tile lies.
#[derive(Clone, Copy)]
struct Place<'a> {
    at: Offsets,
    stages: &'a Stages,
    /// Its position in its band.
    slot: usize,
    starts_runs: bool,
    ends_runs: bool,
}

/// A tile of about `bytes`. Its source runs can be short, because the next tile continues them. Its
/// destination runs grow first, because each one costs a carry.
fn choose_tile(plan: &Plan, bytes: usize) -> Tile<'_> {
    let least = (bytes / 128).max(4);
    // Source runs that end inside a line fetch that line twice. Narrow words cannot afford longer
    // runs, since their tiles are large already.
    let ends_in_lines = plan
        .axes
        .iter()
        .any(|axis| axis.src.unsigned_abs() > least && axis.src % LINE as isize != 0);
    let (mut src_run, mut dst_run) =
        (if ends_in_lines && plan.block > 2 { 2 * least } else { least }, least);
    loop {
        let mut tile = Tile::new(plan);
        tile.grow(Side::Src, src_run, LINE);
        tile.grow(Side::Dst, dst_run, LINE);
        let lengthens_dst = dst_run < src_run.max(LONG_RUN);
        let enough = if lengthens_dst { bytes * 3 / 2 } else { bytes * 3 / 4 };
        if tile.bytes() >= enough.min(plan.bytes()) {
            return tile;
        }
        *if lengthens_dst { &mut dst_run } else { &mut src_run } *= 2;
    }
}

/// A tile of about `bytes`, for a copy that the caches hold. The kernels find their own way through
/// it, and do best on long runs of the destination.
fn choose_cached_tile(plan: &Plan, bytes: usize) -> Tile<'_> {
    let (mut src_run, mut dst_run) = ((bytes / 256).max(4), 4);
    loop {
        let mut tile = Tile::new(plan);
        tile.grow(Side::Src, src_run, LINE);
        tile.grow(Side::Dst, dst_run, LINE);
        if tile.bytes() >= (bytes * 3 / 4).min(plan.bytes()) {
            return tile;
        }
        let more = (bytes / tile.bytes()).max(2);
        if dst_run < bytes { dst_run *= more.min(16) } else { src_run *= 2 }
    }
}

impl Tiles {
    pub fn new(plan: &Plan, machine: &Machine, way: Way) -> Tiles {
        let caches = (machine.caches)();
        let tile = if way.prefetches || plan.cast.is_some() {
            choose_tile(plan, (caches.core / 16).clamp(machine.tile, 2 * machine.tile))
        } else {
            // Several for each thread, so that one that wakes late still finds work.
            let even =
                if way.threads() > 1 { plan.bytes() / (4 * way.threads()) } else { usize::MAX };
            choose_cached_tile(plan, even.min(2 * caches.core).max(2 * machine.tile))
        };
        let grid = tile.grid();
        let whole = tile.plan(|_| false);
        let run = whole.run(Side::Dst, 0).span;
        let prefetches = way.prefetches;
        let streams = way.streams
            && run >= LINE
            && plan.run(Side::Dst, 0).span >= SHORTEST_STREAMED.min(machine.tile / 8);
        let stream = machine.level.stream.filter(|_| streams);

        let is_ragged = |&axis: &usize| !plan.axes[axis].extent.is_multiple_of(tile.extents[axis]);
        let ragged: ArrayVec<usize, 2> = (0..grid.len()).filter(is_ragged).collect();
        let tiles: usize = grid.iter().map(|axis| axis.extent).product();
        let shape = |bits: usize| {
            let short =
                |axis| ragged.iter().position(|&r| r == axis).is_some_and(|i| bits >> i & 1 == 1);
            let along_edge = (0..grid.len()).filter(|&axis| short(axis));
            let uses = along_edge.fold(tiles, |uses, axis| uses / grid[axis].extent);
            Stages::new(&tile.plan(short), machine.level, stream, prefetches, uses)
        };
        let shapes: Vec<Stages> = (0..1 << ragged.len()).map(shape).collect();

        // Reading in source order is fastest, but each tile of a band needs carries of its own.
        let mut continuing: PerAxis<usize> = PerAxis::new();
        for axis in plan.run(Side::Dst, 0).axes {
            match (grid[axis].extent, tile.extents[axis]) {
                (1, _) if continuing.is_empty() => {}
                (_, taken) if taken == 1 || continuing.is_empty() => continuing.push(axis),
                _ => break,
            }
        }
        let mut room = (caches.core / 2 / size_of::<Carry>() / shapes[0].carries().max(1)).max(1);
        let mut steps: PerAxis<usize> = grid.iter().map(|_| 1).collect();
        let mut loops = Vec::new();
        for axis in plan.order(Side::Src).into_iter().filter(|&axis| grid[axis].extent > 1) {
            if room < 2 || continuing.first() == Some(&axis) {
                break;
            }
            let count = grid[axis].extent.div_ceil(grid[axis].extent.div_ceil(room));
            loops.push(Loop { axis, count, step: 1 });
            steps[axis] = count;
            room = if count < grid[axis].extent { 1 } else { room / count };
            continuing.truncate(continuing.iter().position(|&a| a == axis).unwrap_or(usize::MAX));
        }
        let band = loops.iter().map(|each| each.count).product();
        for (axis, &step) in
            steps.iter().enumerate().filter(|&(axis, &step)| step < grid[axis].extent)
        {
            loops.push(Loop { axis, count: grid[axis].extent.div_ceil(step), step });
        }
        Tiles { origin: plan.origin, grid, loops, band, continuing, ragged, shapes, way }
    }

    /// `None` for the items that a short last band lacks.
    fn place(&self, item: usize) -> Option<Place<'_>> {
        let mut index: PerAxis<usize> = self.grid.iter().map(|_| 0).collect();
        let (mut rest, mut at) = (item, self.origin);
        for each in &self.loops {
            let tiles = rest % each.count * each.step;
            rest /= each.count;
            index[each.axis] += tiles;
            if index[each.axis] >= self.grid[each.axis].extent {
                return None;
            }
            at += self.grid[each.axis].at(tiles);
        }
        let is_last = |&axis: &usize| index[axis] + 1 == self.grid[axis].extent;
        let shape =
            self.ragged.iter().rev().fold(0, |bits, axis| 2 * bits + is_last(axis) as usize);
        Some(Place {
            at,
            stages: &self.shapes[shape],
            slot: item % self.band,
            starts_runs: self.continuing.iter().all(|&axis| index[axis] == 0),
            ends_runs: self.continuing.iter().all(is_last),
        })
    }

    /// Returns false, with nothing written, if no thread could get its scratch memory.
    ///
    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[must_use]
    pub unsafe fn copy(&self, dst: *mut u8, src: *const u8) -> bool {
        let (dst, src, is_done) = (Shared(dst), Shared(src), AtomicBool::new(false));
        let tiles: usize = self.loops.iter().map(|each| each.count).product();
        // A claim waits for the thread's streaming stores to drain, so it takes several tiles.
        let threads = self.way.threads();
        let group = (tiles / (16 * threads)).clamp(1, 16);
        threads::share(tiles.div_ceil(group), threads, &|claims| {
            let items = claims.flat_map(|claim| claim * group..tiles.min((claim + 1) * group));
            // SAFETY: the caller's promise, and each tile goes to one thread.
            if unsafe { self.work(items, dst.get(), src.get()) }.is_ok() {
                is_done.store(true, Ordering::Relaxed);
            }
        });
        is_done.into_inner()
    }

    /// Takes all the items, or fails before it takes any.
    ///
    /// # Safety
    ///
    /// The plan is valid at these pointers, and no other thread has these items.
    unsafe fn work(
        &self,
        items: impl Iterator<Item = usize>,
        dst: *mut u8,
        src: *const u8,
    ) -> Result<(), TryReserveError> {
        let most = |need: fn(&Stages) -> usize| self.shapes.iter().map(need).max().unwrap_or(0);
        let (mut scratch, mut carries) = SCRATCH.try_with(Cell::take).unwrap_or_default();
        let per_tile = most(Stages::carries);
        let packed = most(|shape| shape.scratch().0);
        let permuted = most(|shape| shape.scratch().1);
        // One tile is permuted into one buffer while the tile before drains from the other.
        scratch.try_reserve_exact((packed + if per_tile > 0 { 2 } else { 1 } * permuted) / LINE)?;
        carries.try_reserve_exact((per_tile * self.band).saturating_sub(carries.len()))?;
        carries.resize(per_tile * self.band, Carry::EMPTY);
        let scratch_start = scratch.as_mut_ptr().cast::<u8>();
        let (mut waiting, mut which) = (None, 0);
        let mut places = items.filter_map(|item| self.place(item)).peekable();
        loop {
            let drain = waiting.take().map(|((kernel, runs), slot): (_, usize)| {
                // SAFETY: the runs are this thread's, and their buffer is left alone for this turn.
                unsafe { Drain::new(kernel, runs, &mut carries[slot * per_tile..]) }
            });
            let Some(place) = places.next() else { break Background::new(&[], drain, 1).finish() };
            let regions = match places.peek() {
                Some(next) if self.way.prefetches => next.stages.regions(
                    dst.wrapping_offset(next.at.dst),
                    src.wrapping_offset(next.at.src),
                    next.starts_runs,
                    next.ends_runs,
                ),
                _ => [Region::NONE; 3],
            };
            let mut background = Background::new(&regions, drain, place.stages.work());
            // SAFETY: the tile lies within the plan and is this thread's, and the buffers are as
            // large as any shape needs.
            let runs = unsafe {
                place.stages.run(
                    dst.offset(place.at.dst),
                    src.offset(place.at.src),
                    (scratch_start, scratch_start.add(packed + which * permuted)),
                    !place.ends_runs,
                    self.way.prefetches.then_some(&mut background),
                )
            };
            background.finish();
            which ^= runs.is_some() as usize;
            waiting = runs.map(|runs| (runs, place.slot));
        }
        // SAFETY: the carries hold bytes of this thread's tiles.
        unsafe { stream::finish(&mut carries) };
        _ = SCRATCH.try_with(|kept| kept.set((scratch, carries)));
        Ok(())
    }
}

thread_local! {
    /// Kept from copy to copy, because fresh memory would cost page faults.
    static SCRATCH: Cell<(Vec<CacheLine>, Vec<Carry>)> = Cell::default();
}
