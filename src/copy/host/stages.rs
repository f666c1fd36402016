//! Copying one tile: from the source, perhaps through scratch memory, to the destination.
//!
//! `tiles` makes a [`Stages`] for each shape of tile, and runs it for each tile of that shape.
//! There are up to three stages, of which only the middle one is always there:
//!
//! ```text
//!         pack             permute               unpack or stream
//! source ------> packed -----------> permuted --------------------> destination
//!                (source's order)    (destination's order)
//! ```
//!
//! *Packing* and *unpacking* keep the order of the elements. They help where the runs of a side are
//! too short for vectors, or evict one another from L1. *Permuting* is the copy proper, by
//! whichever kernel suits it. With a cast the roles shift: packing puts the elements in the
//! destination's order, and the middle stage converts them.
//!
//! A tile of a transpose of 1000 x 1000 doubles that the caches hold is permuted straight from the
//! source to the destination. One of 4800 x 4800 is permuted into scratch memory, and streamed out
//! from there during the next tile.

use super::{
    background::{Background, PrefetchRegion},
    kernel::CopyKernel,
    simd::{L1_PERIOD, LINE, SimdLevel},
    stream::{StreamFn, StreamedRuns},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Walk};

/// How a tile gets from the middle stage to the destination.
enum Exit {
    /// The middle stage writes the destination itself.
    Direct,
    /// This kernel copies it out of scratch memory.
    Unpack(CopyKernel),
    /// It is streamed out of scratch memory, where its runs are `pitch` bytes apart.
    Stream { kernel: StreamFn, pitch: usize },
}

/// The runs on one side of a tile, listed for prefetching or streaming.
struct TileRuns {
    /// The offset of each run's lowest byte from the tile's first element.
    starts: Vec<isize>,
    /// The bytes in each run.
    span: usize,
}

impl TileRuns {
    /// The runs on `side`, in the order of their strides. Gaps of up to `max_gap` bytes count as
    /// part of a run.
    fn of(tile: &Plan, side: Side, max_gap: usize) -> Self {
        let run = tile.run(side, max_gap);
        let mut outer = tile.outside(&run);
        outer.sort_unstable_by_key(|axis| axis.stride(side).unsigned_abs());
        let start = |at: Offsets| run.start + if side == Side::Src { at.src } else { at.dst };
        TileRuns { starts: Walk::new(&outer, Offsets::ZERO).map(start).collect(), span: run.span }
    }

    const NONE: Self = TileRuns { starts: Vec::new(), span: 0 };

    /// The first `span` bytes of each run, for a tile at `base`.
    fn at(&self, base: *const u8, span: usize) -> PrefetchRegion<'_> {
        PrefetchRegion { base, starts: &self.starts, span }
    }
}

/// How a tile lies in a scratch buffer.
struct ScratchLayout {
    /// In bytes, for each axis of the tile.
    strides: PerAxis<isize>,
    /// The bytes from one run to the next.
    pitch: usize,
    bytes: usize,
}

impl ScratchLayout {
    /// Lays out the axes in the order of `side`. With a cast, the elements have the type that they
    /// have on the side `typed`.
    ///
    /// Runs that are shorter than a line follow one another with no gap. Longer ones are padded to
    /// an odd number of lines, which spreads them over the cache's sets: runs of 1024 bytes lie
    /// 1088 apart.
    fn new(tile: &Plan, side: Side, typed: Side) -> ScratchLayout {
        let mut strides: PerAxis<isize> = tile.axes.iter().map(|_| 0).collect();
        let (mut bytes, mut run, mut pitch) = (tile.block_on(typed), tile.block_on(side), None);
        for index in tile.order(side) {
            // The first axis that does not continue the run on `side` is the one that gets the
            // padding.
            if pitch.is_none() && tile.axes[index].stride(side).unsigned_abs() != run {
                bytes = *pitch.insert(if bytes < LINE {
                    bytes
                } else {
                    (bytes.div_ceil(LINE) | 1) * LINE
                });
            }
            strides[index] = bytes as isize;
            bytes *= tile.axes[index].extent;
            run *= tile.axes[index].extent;
        }
        ScratchLayout {
            strides,
            pitch: pitch.unwrap_or(bytes),
            bytes: bytes.next_multiple_of(LINE),
        }
    }
}

/// Whether the tile has several runs on `side`, each of several blocks but less than a line. A
/// buffer that closes their gaps may let a vector kernel work on them.
fn has_short_runs(tile: &Plan, side: Side) -> bool {
    let run = tile.run(side, 0);
    run.span < LINE && run.span > tile.block_on(side) && run.axes.len() < tile.axes.len()
}

/// Whether the runs on `side` that one micro-tile touches evict one another from L1, as they do
/// when strides are multiples of a large power of two.
fn runs_collide(tile: &Plan, side: Side) -> bool {
    let other = if side == Side::Src { Side::Dst } else { Side::Src };
    // Count the runs that a line's worth of the other side crosses, and the sets that they fall in.
    let (mut runs, mut sets) = (1, 1);
    for axis in tile.order(other).into_iter().map(|index| tile.axes[index]) {
        let together = axis.extent.min(LINE / tile.block / runs);
        if together <= 1 {
            break;
        }
        let stride = axis.stride(side).unsigned_abs();
        runs *= together;
        sets *= together.min(L1_PERIOD >> stride.trailing_zeros().min(L1_PERIOD.ilog2()));
    }
    // The source tolerates more, since reading a line again from L2 costs less than writing it
    // again.
    runs / sets >= if side == Side::Src { 32 } else { 16 }
}

/// The bytes of scratch memory that a tile needs for each buffer, or 0 if it does without.
#[derive(Clone, Copy)]
pub(super) struct ScratchBytes {
    pub packed: usize,
    pub permuted: usize,
}

/// The kernels that copy tiles of one shape.
pub(super) struct Stages {
    /// Copies the source to scratch, where `permute` can work faster.
    pack: Option<CopyKernel>,
    permute: CopyKernel,
    exit: Exit,
    /// The runs to prefetch, if any.
    src: TileRuns,
    /// The runs to stream, or else those to prefetch, if any.
    dst: TileRuns,
    bytes: usize,
    scratch: ScratchBytes,
}

impl Stages {
    /// Tries each sensible set of stages, and keeps the one with the fewest estimated cycles.
    ///
    /// `tile` is the plan of one tile, from offset 0, and about `uses` tiles have its shape.
    /// `stream` is the function that writes past the caches, if that is wanted. `prefetches` says
    /// that the kernels will be paced.
    pub fn new(
        tile: &Plan,
        level: &'static SimdLevel,
        stream: Option<StreamFn>,
        prefetches: bool,
        uses: usize,
    ) -> Self {
        // With a cast, it is packing that transposes, and the middle stage converts row by row.
        let converts = tile.cast.is_some();
        let packed =
            ScratchLayout::new(tile, if converts { Side::Dst } else { Side::Src }, Side::Src);
        let permuted = ScratchLayout::new(tile, Side::Dst, Side::Dst);
        // The kernel and the cycles for one stage. `from` and `to` are buffers, or `None` for the
        // tile's own source and destination. A stage with `uncast` moves elements of that side's
        // type as they are.
        let kernel_for =
            |from: Option<&ScratchLayout>, to: Option<&ScratchLayout>, uncast: Option<Side>| {
                let axes = tile.axes.iter().enumerate().map(|(index, axis)| Axis {
                    extent: axis.extent,
                    src: from.map_or(axis.src, |buffer| buffer.strides[index]),
                    dst: to.map_or(axis.dst, |buffer| buffer.strides[index]),
                });
                let plan = match uncast {
                    Some(side) => Plan::new(tile.block_on(side), Offsets::ZERO, axes),
                    None => tile.over(Offsets::ZERO, axes),
                };
                CopyKernel::choose(&plan, level, uses, prefetches)
            };
        // What to try for one side: `None` to use it directly, and `Some` to go through its buffer.
        let options = |side, buffer, is_required: bool| {
            let must = is_required || !converts && prefetches && runs_collide(tile, side);
            let may = must || converts || has_short_runs(tile, side);
            (!must).then_some(None).into_iter().chain(may.then_some(Some(buffer)))
        };
        let mut best = None;
        for from in options(Side::Src, &packed, false) {
            for to in options(Side::Dst, &permuted, stream.is_some()) {
                let pack = from.map(|_| kernel_for(None, from, Some(Side::Src)));
                let unpack =
                    to.filter(|_| stream.is_none()).map(|_| kernel_for(to, None, Some(Side::Dst)));
                let permute = kernel_for(from, to, None);
                let cycles: usize =
                    pack.iter().chain(&unpack).chain([&permute]).map(|stage| stage.1).sum();
                if best.as_ref().is_none_or(|&(least, _)| cycles < least) {
                    let scratch = ScratchBytes {
                        packed: from.map_or(0, |buffer| buffer.bytes),
                        permuted: to.map_or(0, |buffer| buffer.bytes),
                    };
                    best = Some((cycles, (pack, permute, unpack, scratch)));
                }
            }
        }
        let (_, (pack, permute, unpack, scratch)) = best.expect("each side has an option");
        let exit = match (stream, unpack) {
            (Some(kernel), _) => Exit::Stream { kernel, pitch: permuted.pitch },
            (None, Some((unpack, _))) => Exit::Unpack(unpack),
            (None, None) => Exit::Direct,
        };
        let prefetched =
            |side| if prefetches { TileRuns::of(tile, side, LINE) } else { TileRuns::NONE };
        Stages {
            pack: pack.map(|(pack, _)| pack),
            permute: permute.0,
            exit,
            src: prefetched(Side::Src),
            dst: if stream.is_some() {
                TileRuns::of(tile, Side::Dst, 0)
            } else {
                prefetched(Side::Dst)
            },
            bytes: tile.bytes(),
            scratch,
        }
    }

    /// The scratch memory that `run` needs.
    pub fn scratch(&self) -> ScratchBytes {
        self.scratch
    }

    /// How many carries a tile needs: one for each run that is streamed.
    pub fn carries(&self) -> usize {
        if let Exit::Stream { .. } = self.exit { self.dst.starts.len() } else { 0 }
    }

    /// The bytes of progress that `run` reports to its background: the tile's, once for each
    /// kernel.
    pub fn work(&self) -> usize {
        self.bytes
            * (1 + self.pack.is_some() as usize + matches!(self.exit, Exit::Unpack(_)) as usize)
    }

    /// What to prefetch for a tile at these pointers: its source, and what ordinary stores will
    /// write.
    ///
    /// If it is streamed, those stores write only partial lines: at the start of its runs if
    /// `starts_runs`, and at their end if `ends_runs`.
    pub fn regions(
        &self,
        dst: *const u8,
        src: *const u8,
        starts_runs: bool,
        ends_runs: bool,
    ) -> [PrefetchRegion<'_>; 3] {
        let source = self.src.at(src, self.src.span);
        let Exit::Stream { .. } = self.exit else {
            return [source, self.dst.at(dst, self.dst.span), PrefetchRegion::NONE];
        };
        let edge = |wanted, base| if wanted { self.dst.at(base, 0) } else { PrefetchRegion::NONE };
        [source, edge(starts_runs, dst), edge(ends_runs, dst.wrapping_add(self.dst.span))]
    }

    /// Copies the tile. If it is to be streamed, this leaves it in `permuted`, and returns what the
    /// caller needs to make a `Drain`. `continued` says that a later tile may continue its runs.
    ///
    /// # Safety
    ///
    /// The tile is valid at these pointers, and the two buffers start on a line and are as long as
    /// `scratch` says.
    pub unsafe fn run(
        &self,
        dst: *mut u8,
        mut src: *const u8,
        (packed, permuted): (*mut u8, *mut u8),
        continued: bool,
        mut background: Option<&mut Background>,
    ) -> Option<(StreamFn, StreamedRuns<'_>)> {
        // SAFETY: each stage was planned between the tile and these buffers, and reads only what
        // the stage before it wrote.
        unsafe {
            if let Some(pack) = &self.pack {
                pack.run(packed, src, background.as_deref_mut());
                src = packed;
            }
            let target = if let Exit::Direct = self.exit { dst } else { permuted };
            self.permute.run(target, src, background.as_deref_mut());
            if let Exit::Unpack(unpack) = &self.exit {
                unpack.run(dst, permuted, background);
            }
        }
        let Exit::Stream { kernel, pitch } = self.exit else { return None };
        let (starts, len) = (&self.dst.starts, self.dst.span);
        Some((kernel, StreamedRuns { dst, starts, src: permuted, pitch, len, continued }))
    }
}
