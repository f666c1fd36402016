//! The kernel for short axes and odd sizes: channels, reversed rows, 3-byte pixels.
//!
//! A *cell* is a small box that is at least a lane long on both sides. Each lane of its destination
//! is put together from a few lane-sized windows of its source, by byte shuffles whose masks are
//! worked out once and serve every cell.
//!
//! To turn RGB into BGR, a cell is 16 pixels, or three lanes. The second lane of the destination
//! needs the source's bytes 15 to 32, which takes two windows.

use arrayvec::ArrayVec;

use super::{
    background::{self, Background, REPORT},
    simd::{ByteShuffle, LANE, Level},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Strategy, Tile, Walk};

const MAX_LANES: usize = 96;
const MAX_WINDOWS: usize = 512;
/// The destination bytes that one pass over the lanes covers, so that the cells stay in L1.
const BATCH: usize = 8 << 10;
/// Cycles to work out the masks for one lane.
const SETUP_PER_LANE: usize = 400;

/// Copies a line of cells.
///
/// # Safety
///
/// The processor has the level's instruction set, and every cell is valid on both sides.
pub(super) type ShuffleFn = unsafe fn(*mut u8, *const u8, &Cells, Option<&mut Background>);

/// Cells at equal steps along `line`.
pub(super) struct Cells<'a> {
    line: Axis,
    lanes: &'a [Lane],
    windows: &'a [Window],
}

#[derive(Clone, Copy)]
struct Lane {
    dst: isize,
    /// How many of the next windows feed this lane: 1 to 16.
    windows: usize,
}

#[derive(Clone, Copy)]
struct Window {
    src: isize,
    mask: [u8; LANE],
}

/// The cells along one axis. The last is pulled back if `cell` does not divide the extent.
#[derive(Clone, Copy)]
struct Repeat {
    axis: Axis,
    cell: usize,
}

impl Repeat {
    fn count(&self) -> usize {
        self.axis.extent.div_ceil(self.cell)
    }

    fn at(&self, index: usize) -> Offsets {
        self.axis.at((index * self.cell).min(self.axis.extent - self.cell))
    }
}

/// A plan made ready for the kernel.
pub(super) struct Shuffle {
    kernel: ShuffleFn,
    origin: Offsets,
    /// The first is the line that the kernel walks.
    repeats: PerAxis<Repeat>,
    lanes: ArrayVec<Lane, MAX_LANES>,
    windows: ArrayVec<Window, MAX_WINDOWS>,
}

impl Shuffle {
    /// The level's kernel, unless a quick test shows that `prepare` would give `None`.
    #[inline]
    pub fn kernel_for(plan: &Plan, level: &Level, rival: usize, uses: usize) -> Option<ShuffleFn> {
        let might_win =
            plan.block < LANE && plan.bytes() / LANE * 2 + 4 * SETUP_PER_LANE / uses < rival;
        // A window may hold no gap, so there is none if the words of either side all lie apart.
        let adjoins =
            |side| plan.axes.iter().any(|axis| axis.stride(side).unsigned_abs() == plan.block);
        level.shuffle.filter(|_| might_win && adjoins(Side::Src) && adjoins(Side::Dst))
    }

    /// A kernel with nothing to do, for `prepare` to fill in where it lies. Out of line, or else a
    /// debug build would keep several copies of it in the caller's stack frame.
    #[inline(never)]
    pub fn new(kernel: ShuffleFn) -> Shuffle {
        let repeats = PerAxis::new();
        Shuffle {
            kernel,
            origin: Offsets::ZERO,
            repeats,
            lanes: ArrayVec::new(),
            windows: ArrayVec::new(),
        }
    }

    /// `None` unless the plan has a cell, and `uses` runs of it save on `rival` cycles each.
    pub fn prepare(&mut self, plan: &Plan, rival: usize, uses: usize) -> Option<()> {
        let worthwhile = |cycles: usize, setup: usize| cycles + setup / uses < rival;
        let tile = cell(plan);
        // A lane of a transpose draws on several windows.
        let windows = if plan.strategy() == Strategy::Tiles { 3 } else { 1 };
        let setup = tile.bytes() / LANE * windows * SETUP_PER_LANE;
        if tile.bytes() > MAX_LANES * LANE || !worthwhile(plan.bytes() / LANE * 2, setup) {
            return None;
        }
        let repeats =
            plan.axes.iter().zip(&tile.extents).map(|(&axis, &cell)| Repeat { axis, cell });
        self.origin = plan.origin;
        self.repeats.extend(repeats.filter(|repeat| repeat.count() > 1));
        // A line that is long, and among those one that stays close in the source.
        let merit = |Repeat { axis, cell }: &Repeat| ((axis.extent / cell).min(8), -axis.src.abs());
        let line = (0..self.repeats.len()).max_by_key(|&index| merit(&self.repeats[index]))?;
        self.repeats[..=line].rotate_right(1);
        self.find_windows(&tile.plan(|_| false))?;
        worthwhile(self.cycles(), 0).then_some(())
    }

    pub fn cycles(&self) -> usize {
        let cells: usize = self.repeats.iter().map(Repeat::count).product();
        let lines = cells / self.repeats[0].count();
        let (lanes, windows) = (self.lanes.len(), self.windows.len());
        cells * (2 * lanes + 3 * windows) / 4 + lines * (20 + 10 * lanes + 2 * windows)
    }

    fn find_windows(&mut self, cell: &Plan) -> Option<()> {
        let (src_run, dst_run) = (cell.run(Side::Src, 0), cell.run(Side::Dst, 0));
        if src_run.span < LANE || dst_run.span < LANE {
            return None;
        }
        // A window must not reach past its source run, so each byte's *depth* in that run is
        // counted too. It takes the place of the destination's offset in these axes.
        let with_depth = |index: usize| {
            let axis = cell.axes[index];
            Axis { dst: if src_run.axes.contains(&index) { axis.src } else { 0 }, ..axis }
        };
        let mut along_run = PerAxis::new();
        along_run.push(Axis { extent: cell.block, src: 1, dst: 1 });
        along_run.extend(dst_run.axes.iter().map(|&index| with_depth(index)));
        let outside = (0..cell.axes.len()).filter(|index| !dst_run.axes.contains(index));
        let (runs, run_depths): (_, PerAxis<_>) =
            (cell.outside(&dst_run), outside.map(with_depth).collect());
        // The last lane's worth of a destination run's bytes, as a ring.
        let mut recent = [Offsets::ZERO; LANE];
        for (index, byte) in
            Walk::new(&along_run, Offsets { src: 0, dst: -src_run.start }).enumerate()
        {
            recent[index % LANE] = byte;
            let end = index + 1;
            if end % LANE != 0 && end != dst_run.span {
                continue;
            }
            recent.rotate_left(end % LANE);
            for (run, depth) in
                Walk::new(&runs, Offsets::ZERO).zip(Walk::new(&run_depths, Offsets::ZERO))
            {
                let deepest = (src_run.span - LANE) as isize - depth.dst;
                let windows = self.add_windows(&recent, run.src, deepest)?;
                self.lanes.try_push(Lane { dst: run.dst + (end - LANE) as isize, windows }).ok()?;
            }
        }
        Some(())
    }

    /// Adds the windows that give a lane the `wanted` bytes, and counts them. None starts at a depth
    /// of more than `deepest`.
    fn add_windows(
        &mut self,
        wanted: &[Offsets; LANE],
        base: isize,
        deepest: isize,
    ) -> Option<usize> {
        let (mut missing, before) = (u16::MAX, self.windows.len());
        while let Some(lowest) = (0..LANE)
            .filter(|byte| missing >> byte & 1 == 1)
            .map(|byte| wanted[byte])
            .min_by_key(|byte| (byte.src, byte.dst))
        {
            let from = lowest.src - (lowest.dst - deepest).max(0);
            let mut mask = [0x80; LANE];
            for (byte, &Offsets { src, .. }) in wanted.iter().enumerate() {
                if (from..from + LANE as isize).contains(&src) {
                    mask[byte] = (src - from) as u8;
                    missing &= !(1 << byte);
                }
            }
            self.windows.try_push(Window { src: base + from, mask }).ok()?;
        }
        Some(self.windows.len() - before)
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    pub unsafe fn run(
        &self,
        dst: *mut u8,
        src: *const u8,
        mut background: Option<&mut Background>,
    ) {
        let (line, outer) = (self.repeats[0], &self.repeats[1..]);
        let Offsets { src: src_step, dst: dst_step } = line.axis.at(line.cell);
        let whole = line.axis.extent / line.cell;
        let batch = BATCH / (self.lanes.len() * LANE).min(BATCH / 16);
        let mut copy = |at: Offsets, extent: usize| {
            let line = Axis { extent, src: src_step, dst: dst_step };
            let cells = Cells { line, lanes: &self.lanes, windows: &self.windows };
            // SAFETY: the cells lie within the plan, and their windows and lanes within them.
            unsafe {
                (self.kernel)(
                    dst.offset(at.dst),
                    src.offset(at.src),
                    &cells,
                    background.as_deref_mut(),
                )
            }
        };
        let mut index: PerAxis<usize> = outer.iter().map(|_| 0).collect();
        loop {
            let start = outer.iter().zip(&index).fold(self.origin, |at, (r, &i)| at + r.at(i));
            for first in (0..whole).step_by(batch) {
                copy(start + line.at(first), batch.min(whole - first));
            }
            if whole * line.cell < line.axis.extent {
                copy(start + line.at(whole), 1);
            }
            let has_more = |(r, &i): (&Repeat, &usize)| (i + 1) * r.cell < r.axis.extent;
            let Some(axis) = outer.iter().zip(&index).position(has_more) else { return };
            index[axis] += 1;
            index[..axis].fill(0);
        }
    }
}

/// The smallest box that is a lane long on both sides and, where it can be, whole lanes long in
/// the destination.
fn cell(plan: &Plan) -> Tile<'_> {
    let mut tile = Tile::new(plan);
    for side in [Side::Src, Side::Dst] {
        let mut run = plan.block;
        for index in plan.order(side) {
            let (extent, least) = (plan.axes[index].extent, LANE.div_ceil(run));
            if least == 1 {
                break;
            }
            let whole_lanes = LANE >> run.trailing_zeros();
            let wanted = match side {
                _ if run * extent <= 2 * LANE => extent,
                Side::Src => least,
                Side::Dst => tile.extents[index].next_multiple_of(whole_lanes),
            };
            tile.extents[index] = tile.extents[index].max(wanted.min(extent));
            run *= tile.extents[index];
        }
    }
    tile
}

/// # Safety
///
/// As for [`ShuffleFn`].
#[inline(always)]
pub(super) unsafe fn kernel<V: ByteShuffle>(
    dst: *mut u8,
    src: *const u8,
    &Cells { line, lanes, mut windows }: &Cells,
    mut background: Option<&mut Background>,
) {
    for lane in lanes {
        let own;
        (own, windows) = windows.split_at(lane.windows);
        macro_rules! by_count {
            ($($count:literal)*) => {
                match own.len() {
                    // SAFETY: the caller's promise.
                    $($count => unsafe {
                        one_lane::<V, $count>(dst.offset(lane.dst), src, own, line, background.as_deref_mut())
                    },)*
                    _ => unreachable!("each window gives a lane at least one byte"),
                }
            };
        }
        by_count!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    }
}

/// The same lane of each cell in turn, so that the masks stay in registers.
///
/// # Safety
///
/// As for `ShuffleFn`, for this lane of the cells.
#[inline(always)]
unsafe fn one_lane<V: ByteShuffle, const N: usize>(
    mut dst: *mut u8,
    src: *const u8,
    windows: &[Window],
    line: Axis,
    mut background: Option<&mut Background>,
) {
    // SAFETY: the caller promises that each cell's lane and windows are valid and that the
    // processor has `V`. A vector is plain bytes, so zero is a value.
    unsafe {
        let mut masks: [V; N] = std::mem::zeroed();
        let mut from = [src; N];
        for (index, window) in windows[..N].iter().enumerate() {
            masks[index] = V::load(window.mask.as_ptr());
            from[index] = src.offset(window.src);
        }
        let (mut left, mut at) = (line.extent, 0);
        while left > 0 {
            let cells = background::report(&mut background, left, LANE, REPORT / LANE);
            for _ in 0..cells {
                let mut lane = V::load(from[0].offset(at)).pick(masks[0]);
                for index in 1..N {
                    lane = lane.or(V::load(from[index].offset(at)).pick(masks[index]));
                }
                lane.store(dst);
                dst = dst.wrapping_offset(line.dst);
                at = at.wrapping_add(line.src);
            }
            left -= cells;
        }
    }
}
