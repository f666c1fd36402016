//! Large copies, tile by tile: which tiles, in what order, and on which thread.
//!
//! [`Tiles::new`] shapes a tile that has long runs on both sides, and has `stages` choose the
//! kernels for it. [`Tiles::copy`] numbers the tiles and shares them out by `threads::share`. Each
//! thread then loops in [`Tiles::work`].
//!
//! If the caches hold the copy, tiles are large, and serve only to give each thread work. If not,
//! they are small enough for L2, and a thread's background prefetches the next while it copies
//! one. If the [`Way`] streams, the thread works on three at once: it transposes one into scratch
//! memory, and its background also streams out the previous one.
//!
//! # The order of the tiles
//!
//! Reading is fastest in the source's order, so tiles follow that, a *band* of them at a time. A
//! transpose of 4800 x 4800 doubles, with 1 MiB of L2, has tiles of 128 rows by 64 columns and
//! bands of 75:
//!
//! ```text
//!            the source's runs -->
//! band 0   |  0 |  1 |  2 | .. |  74 |    |
//! band 1   | 75 | 76 | 77 | .. | 149 |    | the destination's runs
//!   ..                                    v
//! ```
//!
//! Tile 75 continues the 64 destination runs of tile 0, which may have ended in the middle of a
//! cache line. Those last bytes wait in *carries* (see `stream`), one for each run of each tile of
//! a band. The room that carries take is what limits the length of a band.

use std::{
    cell::Cell,
    collections::TryReserveError,
    sync::atomic::{AtomicBool, Ordering},
};

use arrayvec::ArrayVec;

use super::{
    Way,
    background::{Background, PrefetchRegion},
    machine::Machine,
    simd::LINE,
    stages::Stages,
    stream::{self, Carry, Drain},
};
use crate::{
    copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Tile},
    runtime::threads::{self, Shared},
    space::CacheLine,
};

/// The fewest bytes in the plan's destination runs for which streaming pays. Shorter runs are
/// mostly partial lines at their ends, which streaming stores cannot write.
const SHORTEST_STREAMED: usize = 16 * LINE;

/// A tile's destination runs grow to this many bytes before its source runs grow. Each run costs a
/// carry, which a shorter one repays less well.
const LONG_RUN: usize = 16 * LINE;

/// One of the nested loops that put the tiles in order. An axis that is longer than a band has two:
/// one within the band, and one from band to band.
#[derive(Clone, Copy)]
struct GridLoop {
    /// An index into the grid.
    axis: usize,
    count: usize,
    /// How many tiles along the axis each of the `count` iterations moves.
    step: usize,
}

/// A plan cut into tiles, with the kernels for them.
pub(super) struct Tiles {
    origin: Offsets,
    /// The axes along which tiles repeat. Their extents count tiles.
    grid: PerAxis<Axis>,
    /// Innermost first. The loops within a band follow the source's order, and the others follow
    /// the destination's.
    loops: Vec<GridLoop>,
    /// The tiles in a band. Each has its own carries, which the same tile of the next band takes
    /// up.
    band: usize,
    /// The axes along which successive bands continue one another's destination runs.
    continuing: PerAxis<usize>,
    /// The axes whose last tile is short. There are at most two, since growing a tile cuts one axis
    /// for each side.
    ragged: ArrayVec<usize, 2>,
    /// The kernels for each shape of tile. Bit `i` of the index is set for a tile that is short
    /// along `ragged[i]`, so the first is for full tiles.
    shapes: Vec<Stages>,
    way: Way,
}

/// One tile: where it lies, and how to copy it.
#[derive(Clone, Copy)]
struct PlacedTile<'a> {
    at: Offsets,
    stages: &'a Stages,
    /// Its position in its band.
    slot: usize,
    /// Whether no earlier band leads up to its destination runs.
    starts_runs: bool,
    /// Whether no later band continues them.
    ends_runs: bool,
}

/// A tile of about `bytes`, for a copy that overflows the caches or has a cast.
///
/// Its source runs can be short, because the next tile continues them. Its destination runs grow
/// first, because each one costs a carry.
fn choose_scratch_tile(plan: &Plan, bytes: usize) -> Tile<'_> {
    let least = (bytes / 128).max(4);
    // Source runs that end inside a line fetch that line twice. Narrow words cannot afford longer
    // runs, since their tiles are large already.
    let ends_mid_line = plan
        .axes
        .iter()
        .any(|axis| axis.src.unsigned_abs() > least && axis.src % LINE as isize != 0);
    let (mut src_run, mut dst_run) =
        (if ends_mid_line && plan.block > 2 { 2 * least } else { least }, least);
    loop {
        let mut tile = Tile::new(plan);
        tile.grow(Side::Src, src_run, LINE);
        tile.grow(Side::Dst, dst_run, LINE);
        // While the destination's runs are still short, a tile may overshoot to lengthen them.
        let lengthens_dst = dst_run < src_run.max(LONG_RUN);
        let enough = if lengthens_dst { bytes * 3 / 2 } else { bytes * 3 / 4 };
        if tile.bytes() >= enough.min(plan.bytes()) {
            return tile;
        }
        *if lengthens_dst { &mut dst_run } else { &mut src_run } *= 2;
    }
}

/// A tile of about `bytes`, for a copy that the caches hold. The kernels choose their own order
/// within it, and do best on long runs of the destination.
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

/// The axes along which one tile's destination runs go on in another tile, fastest first.
///
/// The first is the axis at which the tile cuts the plan's run. A slower axis of that run counts
/// too if tiles are one index thick along it, since the run then goes on in the next of those.
fn continuing_axes(plan: &Plan, tile: &Tile, grid: &[Axis]) -> PerAxis<usize> {
    let mut continuing: PerAxis<usize> = PerAxis::new();
    for axis in plan.run(Side::Dst, 0).axes {
        match (grid[axis].extent, tile.extents[axis]) {
            (1, _) if continuing.is_empty() => {}
            (_, taken) if taken == 1 || continuing.is_empty() => continuing.push(axis),
            _ => break,
        }
    }
    continuing
}

/// The loops over the grid, and the number of tiles in a band, which is at most `longest_band`.
///
/// A band takes the source's fastest axes, and stops before the first of `continuing`. If it takes
/// a later one, that and the slower ones are dropped from `continuing`, since they no longer lead
/// from one band to the next.
fn order_tiles(
    plan: &Plan,
    grid: &[Axis],
    longest_band: usize,
    continuing: &mut PerAxis<usize>,
) -> (Vec<GridLoop>, usize) {
    let mut room = longest_band;
    let mut steps: PerAxis<usize> = grid.iter().map(|_| 1).collect();
    let mut loops = Vec::new();
    for axis in plan.order(Side::Src).into_iter().filter(|&axis| grid[axis].extent > 1) {
        if room < 2 || continuing.first() == Some(&axis) {
            break;
        }
        // Cut the axis into equal pieces that fit the room left in the band.
        let count = grid[axis].extent.div_ceil(grid[axis].extent.div_ceil(room));
        loops.push(GridLoop { axis, count, step: 1 });
        steps[axis] = count;
        room = if count < grid[axis].extent { 1 } else { room / count };
        continuing.truncate(continuing.iter().position(|&a| a == axis).unwrap_or(usize::MAX));
    }
    let band = loops.iter().map(|each| each.count).product();
    for (axis, &step) in steps.iter().enumerate().filter(|&(axis, &step)| step < grid[axis].extent)
    {
        loops.push(GridLoop { axis, count: grid[axis].extent.div_ceil(step), step });
    }
    (loops, band)
}

impl Tiles {
    /// Shapes the tile, chooses the kernels for each of its shapes, and puts the tiles in order.
    pub fn new(plan: &Plan, machine: &Machine, way: Way) -> Tiles {
        let caches = (machine.caches)();
        let tile = if way.prefetches || plan.cast.is_some() {
            let bytes = (caches.core / 16).clamp(machine.tile_bytes, 2 * machine.tile_bytes);
            choose_scratch_tile(plan, bytes)
        } else {
            // Make several tiles for each thread, so that one that wakes late still finds work.
            let even =
                if way.threads() > 1 { plan.bytes() / (4 * way.threads()) } else { usize::MAX };
            choose_cached_tile(plan, even.min(2 * caches.core).max(2 * machine.tile_bytes))
        };
        let grid = tile.grid();
        let whole = tile.plan(|_| false);
        let run = whole.run(Side::Dst, 0).span;
        let prefetches = way.prefetches;
        let streams = way.streams
            && run >= LINE
            && plan.run(Side::Dst, 0).span >= SHORTEST_STREAMED.min(machine.tile_bytes / 8);
        let stream = machine.level.stream.filter(|_| streams);

        let is_ragged = |&axis: &usize| !plan.axes[axis].extent.is_multiple_of(tile.extents[axis]);
        let ragged: ArrayVec<usize, 2> = (0..grid.len()).filter(is_ragged).collect();
        let tiles: usize = grid.iter().map(|axis| axis.extent).product();
        // `uses` is roughly how many tiles have the shape, which tells what its tables may cost.
        let shape = |bits: usize| {
            let short =
                |axis| ragged.iter().position(|&r| r == axis).is_some_and(|i| bits >> i & 1 == 1);
            let along_edge = (0..grid.len()).filter(|&axis| short(axis));
            let uses = along_edge.fold(tiles, |uses, axis| uses / grid[axis].extent);
            Stages::new(&tile.plan(short), machine.level, stream, prefetches, uses)
        };
        let shapes: Vec<Stages> = (0..1 << ragged.len()).map(shape).collect();

        let mut continuing = continuing_axes(plan, &tile, &grid);
        // The carries of a band may take half of L2.
        let longest_band =
            (caches.core / 2 / size_of::<Carry>() / shapes[0].carries().max(1)).max(1);
        let (loops, band) = order_tiles(plan, &grid, longest_band, &mut continuing);
        Tiles { origin: plan.origin, grid, loops, band, continuing, ragged, shapes, way }
    }

    /// The tile with this number. The loops count as if all bands were full, so this is `None` for
    /// the numbers that a short band lacks.
    fn place(&self, number: usize) -> Option<PlacedTile<'_>> {
        let mut index: PerAxis<usize> = self.grid.iter().map(|_| 0).collect();
        let (mut rest, mut at) = (number, self.origin);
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
        Some(PlacedTile {
            at,
            stages: &self.shapes[shape],
            slot: number % self.band,
            starts_runs: self.continuing.iter().all(|&axis| index[axis] == 0),
            ends_runs: self.continuing.iter().all(is_last),
        })
    }

    /// Does the copy, on as many threads as it is worth. Returns false, with nothing written, if no
    /// thread could allocate its scratch memory. One thread that can is enough, since it steals the
    /// others' tiles.
    ///
    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[must_use]
    pub unsafe fn copy(&self, dst: *mut u8, src: *const u8) -> bool {
        let (dst, src, is_done) = (Shared(dst), Shared(src), AtomicBool::new(false));
        let tiles: usize = self.loops.iter().map(|each| each.count).product();
        // Claiming an item takes a lock, which waits for the thread's streaming stores to finish.
        // So an item is a group of up to 16 tiles, as long as each thread still gets some 16 items.
        let threads = self.way.threads();
        let group = (tiles / (16 * threads)).clamp(1, 16);
        threads::share(tiles.div_ceil(group), threads, &|claims| {
            let numbers = claims.flat_map(|item| item * group..tiles.min((item + 1) * group));
            // SAFETY: the caller's promise, and each tile goes to one thread.
            if unsafe { self.work(numbers, dst.get(), src.get()) }.is_ok() {
                is_done.store(true, Ordering::Relaxed);
            }
        });
        is_done.into_inner()
    }

    /// One thread's part of the copy: the tiles with these numbers. If it cannot allocate scratch
    /// memory, it fails before it takes any number.
    ///
    /// # Safety
    ///
    /// The plan is valid at these pointers, and no other thread is given these numbers.
    unsafe fn work(
        &self,
        numbers: impl Iterator<Item = usize>,
        dst: *mut u8,
        src: *const u8,
    ) -> Result<(), TryReserveError> {
        let most = |need: fn(&Stages) -> usize| self.shapes.iter().map(need).max().unwrap_or(0);
        let (mut scratch, mut carries) = SCRATCH.try_with(Cell::take).unwrap_or_default();
        let per_tile = most(Stages::carries);
        let packed = most(|shape| shape.scratch().packed);
        let permuted = most(|shape| shape.scratch().permuted);
        // If tiles are streamed, each is permuted into one buffer while the previous one drains
        // from the other.
        let buffers = if per_tile > 0 { 2 } else { 1 };
        scratch.try_reserve_exact((packed + buffers * permuted) / LINE)?;
        carries.try_reserve_exact((per_tile * self.band).saturating_sub(carries.len()))?;
        carries.resize(per_tile * self.band, Carry::EMPTY);
        let scratch_start = scratch.as_mut_ptr().cast::<u8>();
        // `waiting` is the previous tile, if it has yet to be streamed out. `which` is the index of
        // the free buffer.
        let (mut waiting, mut which) = (None, 0);
        let mut places = numbers.filter_map(|number| self.place(number)).peekable();
        loop {
            let drain = waiting.take().map(|((kernel, runs), slot): (_, usize)| {
                // SAFETY: the runs are this thread's, and their buffer is left alone during this
                // tile.
                unsafe { Drain::new(kernel, runs, &mut carries[slot * per_tile..]) }
            });
            // After the last tile there is no work to overlap with, so it is streamed out at once.
            let Some(place) = places.next() else { break Background::new(&[], drain, 1).finish() };
            let regions = match places.peek() {
                Some(next) if self.way.prefetches => next.stages.regions(
                    dst.wrapping_offset(next.at.dst),
                    src.wrapping_offset(next.at.src),
                    next.starts_runs,
                    next.ends_runs,
                ),
                _ => [PrefetchRegion::NONE; 3],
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
    /// Each thread's scratch memory and carries. They are kept from copy to copy, because fresh
    /// memory would cost page faults.
    static SCRATCH: Cell<(Vec<CacheLine>, Vec<Carry>)> = Cell::default();
}
