//! The kernel for short axes and odd sizes: channels, reversed rows, 3-byte pixels.
//!
//! A *cell* is a small tile whose runs are at least a lane long on both sides. Each lane of its
//! destination is put together from a few *windows*, which are 16-byte loads from its source. A
//! byte shuffle moves each window's bytes into place and zeroes the rest, and the results are ORed.
//! The masks for that are worked out once, and serve every cell.
//!
//! To turn RGB into BGR, a cell is 16 pixels, or three lanes. The second lane takes two windows:
//!
//! ```text
//! destination byte   16 17 18 19 20 .. 27 28 29 30 31
//! source byte        16 15 20 19 18 .. 29 28 27 32 31
//! window              A  A  A  A  A ..  A  A  A  B  B     A starts at byte 15, and B at 31
//! ```
//!
//! A window never reaches outside a run of the source, since the gaps may be another thread's.
//!
//! `kernel.rs` asks [`Shuffle::kernel_for`] whether this kernel is worth trying, and
//! [`Shuffle::prepare`] then works out the masks.

use arrayvec::ArrayVec;

use super::{
    background::{self, BYTES_PER_TURN, Background},
    simd::{ByteShuffle, LANE, SimdLevel},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Strategy, Tile, Walk};

/// The byte of a mask that makes a shuffle give zero.
const PICK_ZERO: u8 = 0x80;
/// The most destination lanes in a cell. This and `MAX_WINDOWS` bound the tables, which may be on
/// the stack. A plan that needs more is left to another kernel.
const MAX_LANES: usize = 96;
/// The most windows in a cell, for all of its lanes together.
const MAX_WINDOWS: usize = 512;
/// About how many destination bytes one call covers. The kernel goes over its cells once for each
/// lane, so they should stay in L1 meanwhile.
const BATCH: usize = 8 << 10;
/// About how many cycles it takes to work out the masks for one lane.
const SETUP_PER_LANE: usize = 400;

/// Copies a row of cells.
///
/// # Safety
///
/// The processor has the level's instruction set, and every cell is valid on both sides.
pub(super) type ShuffleFn = unsafe fn(*mut u8, *const u8, &Cells, Option<&mut Background>);

/// A row of cells, at equal steps along `inner`, and how to copy each.
pub(super) struct Cells<'a> {
    inner: Axis,
    lanes: &'a [OutputLane],
    windows: &'a [Window],
}

/// One lane of a cell's destination.
#[derive(Clone, Copy)]
struct OutputLane {
    /// Its offset from the cell's first element.
    dst: isize,
    /// How many windows feed it: 1 to 16. They follow those of the lane before in the list.
    windows: usize,
}

/// One load from a cell's source.
#[derive(Clone, Copy)]
struct Window {
    /// Its offset from the cell's first element.
    src: isize,
    /// For each byte of the lane, the byte of the window that goes there, or `PICK_ZERO`.
    mask: [u8; LANE],
}

/// An axis along which cells repeat, each `cell` indices long. If that does not divide the extent,
/// the last cell is moved back to overlap its neighbour.
#[derive(Clone, Copy)]
struct CellAxis {
    axis: Axis,
    cell: usize,
}

impl CellAxis {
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
    /// The first is the one that the kernel loops over.
    cell_axes: PerAxis<CellAxis>,
    lanes: ArrayVec<OutputLane, MAX_LANES>,
    windows: ArrayVec<Window, MAX_WINDOWS>,
}

impl Shuffle {
    /// The level's kernel, unless a quick test shows that `prepare` would give `None`.
    #[inline]
    pub fn kernel_for(
        plan: &Plan,
        level: &SimdLevel,
        to_beat: usize,
        uses: usize,
    ) -> Option<ShuffleFn> {
        let might_win =
            plan.block < LANE && plan.bytes() / LANE * 2 + 4 * SETUP_PER_LANE / uses < to_beat;
        // A window may hold no gap, so there is none if the words of either side all lie apart.
        let adjoins =
            |side| plan.axes.iter().any(|axis| axis.stride(side).unsigned_abs() == plan.block);
        level.shuffle.filter(|_| might_win && adjoins(Side::Src) && adjoins(Side::Dst))
    }

    /// An empty value, which `prepare` must fill in before it is run.
    ///
    /// The tables are large, so they are filled in place and never moved. This is out of line, or
    /// else a debug build would keep several copies of them in the caller's stack frame.
    #[inline(never)]
    pub fn new(kernel: ShuffleFn) -> Shuffle {
        let cell_axes = PerAxis::new();
        Shuffle {
            kernel,
            origin: Offsets::ZERO,
            cell_axes,
            lanes: ArrayVec::new(),
            windows: ArrayVec::new(),
        }
    }

    /// Works out the cell and its masks. Returns `None`, and must then not be run, if the plan has
    /// no cell or would not take fewer cycles than `to_beat` with the setup spread over `uses`.
    pub fn prepare(&mut self, plan: &Plan, to_beat: usize, uses: usize) -> Option<()> {
        let worthwhile = |cycles: usize, setup: usize| cycles + setup / uses < to_beat;
        let tile = cell(plan);
        // A lane of a transpose draws on several windows.
        let windows = if plan.strategy() == Strategy::Tiles { 3 } else { 1 };
        let setup = tile.bytes() / LANE * windows * SETUP_PER_LANE;
        if tile.bytes() > MAX_LANES * LANE || !worthwhile(plan.bytes() / LANE * 2, setup) {
            return None;
        }
        let cell_axes =
            plan.axes.iter().zip(&tile.extents).map(|(&axis, &cell)| CellAxis { axis, cell });
        self.origin = plan.origin;
        self.cell_axes.extend(cell_axes.filter(|along| along.count() > 1));
        // The kernel's loop should be long. Among axes that are, take the smallest source stride.
        let merit =
            |CellAxis { axis, cell }: &CellAxis| ((axis.extent / cell).min(8), -axis.src.abs());
        let inner = (0..self.cell_axes.len()).max_by_key(|&index| merit(&self.cell_axes[index]))?;
        self.cell_axes[..=inner].rotate_right(1);
        self.find_windows(&tile.plan(|_| false))?;
        worthwhile(self.cycles(), 0).then_some(())
    }

    /// A rough count of the cycles for the whole plan, once it is prepared.
    pub fn cycles(&self) -> usize {
        let cells: usize = self.cell_axes.iter().map(CellAxis::count).product();
        let calls = cells / self.cell_axes[0].count();
        let (lanes, windows) = (self.lanes.len(), self.windows.len());
        cells * (2 * lanes + 3 * windows) / 4 + calls * (20 + 10 * lanes + 2 * windows)
    }

    /// Lists the lanes and the windows of a cell, from its plan. `None` if its runs are shorter
    /// than a lane, or the tables overflow.
    fn find_windows(&mut self, cell: &Plan) -> Option<()> {
        let (src_run, dst_run) = (cell.run(Side::Src, 0), cell.run(Side::Dst, 0));
        if src_run.span < LANE || dst_run.span < LANE {
            return None;
        }
        // A window must not reach past its source run, so each byte's *depth* is needed too: its
        // offset from the lowest byte of that run. To get it from a `Walk`, these axes hold the
        // step in depth in their `dst` field. So below, the `dst` of an `Offsets` is a depth,
        // except in `run`.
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
        // Walk the bytes of one destination run, and keep the last 16 in a ring. At the end of each
        // lane, and at the end of the run, add that lane for every run of the cell.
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
                self.lanes
                    .try_push(OutputLane { dst: run.dst + (end - LANE) as isize, windows })
                    .ok()?;
            }
        }
        Some(())
    }

    /// Adds the windows that give a lane its bytes, and returns how many that took.
    ///
    /// `wanted` has each byte's source offset from `base`, and its depth. Each window starts at the
    /// lowest byte that is still missing, or earlier if that lies deeper than `deepest`, from where
    /// a window would overrun the run.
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
            let mut mask = [PICK_ZERO; LANE];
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
        let (inner, outer) = (self.cell_axes[0], &self.cell_axes[1..]);
        let Offsets { src: src_step, dst: dst_step } = inner.axis.at(inner.cell);
        let whole = inner.axis.extent / inner.cell;
        let batch = BATCH / (self.lanes.len() * LANE).min(BATCH / 16);
        let mut copy = |at: Offsets, extent: usize| {
            let inner = Axis { extent, src: src_step, dst: dst_step };
            let cells = Cells { inner, lanes: &self.lanes, windows: &self.windows };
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
        // An odometer over the outer axes. `Walk` will not do, since the last step of each may be
        // short.
        let mut index: PerAxis<usize> = outer.iter().map(|_| 0).collect();
        loop {
            let start = outer.iter().zip(&index).fold(self.origin, |at, (r, &i)| at + r.at(i));
            for first in (0..whole).step_by(batch) {
                copy(start + inner.at(first), batch.min(whole - first));
            }
            if whole * inner.cell < inner.axis.extent {
                copy(start + inner.at(whole), 1);
            }
            let has_more = |(r, &i): (&CellAxis, &usize)| (i + 1) * r.cell < r.axis.extent;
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

/// The body of every [`ShuffleFn`]. It picks a loop that is compiled for each lane's number of
/// windows.
///
/// # Safety
///
/// As for [`ShuffleFn`].
#[inline(always)]
pub(super) unsafe fn kernel<V: ByteShuffle>(
    dst: *mut u8,
    src: *const u8,
    &Cells { inner, lanes, mut windows }: &Cells,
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
                        one_lane::<V, $count>(dst.offset(lane.dst), src, own, inner, background.as_deref_mut())
                    },)*
                    _ => unreachable!("each window gives a lane at least one byte"),
                }
            };
        }
        by_count!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    }
}

/// Writes the same lane of each cell in turn, from `N` windows, so that the masks stay in
/// registers.
///
/// # Safety
///
/// As for `ShuffleFn`, for this lane of the cells.
#[inline(always)]
unsafe fn one_lane<V: ByteShuffle, const N: usize>(
    mut dst: *mut u8,
    src: *const u8,
    windows: &[Window],
    inner: Axis,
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
        let (mut left, mut at) = (inner.extent, 0);
        while left > 0 {
            let cells = background::report(&mut background, left, LANE, BYTES_PER_TURN / LANE);
            for _ in 0..cells {
                let mut lane = V::load(from[0].offset(at)).pick(masks[0]);
                for index in 1..N {
                    lane = lane.or(V::load(from[index].offset(at)).pick(masks[index]));
                }
                lane.store(dst);
                dst = dst.wrapping_offset(inner.dst);
                at = at.wrapping_add(inner.src);
            }
            left -= cells;
        }
    }
}
