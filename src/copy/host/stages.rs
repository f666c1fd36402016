//! The way of one tile: from the source, perhaps through scratch buffers, to the destination.
//!
//! There are up to three stages. *Packing* copies the source to scratch as it lies, *permuting*
//! puts it in the destination's order, and the *exit* takes it from scratch to the destination. A
//! tile of a large transpose of doubles, for example, is not packed, is permuted into scratch, and
//! is streamed out from there.

use super::{
    background::{Background, Region},
    kernel::Kernel,
    simd::{L1_PERIOD, LINE, Level},
    stream::{Runs, StreamFn},
};
use crate::copy::plan::{Axis, Offsets, PerAxis, Plan, Side, Walk};

/// How a permuted tile leaves the scratch buffer, if it goes there.
enum Exit {
    Direct,
    Unpack(Kernel),
    Stream { kernel: StreamFn, pitch: usize },
}

/// Stretches of memory on one side of a tile.
struct Stretches {
    starts: Vec<isize>,
    span: usize,
}

impl Stretches {
    fn of(tile: &Plan, side: Side, max_gap: usize) -> Self {
        let run = tile.run(side, max_gap);
        let mut outer = tile.outside(&run);
        outer.sort_unstable_by_key(|axis| axis.stride(side).unsigned_abs());
        let start = |at: Offsets| run.start + if side == Side::Src { at.src } else { at.dst };
        Stretches { starts: Walk::new(&outer, Offsets::ZERO).map(start).collect(), span: run.span }
    }

    const NONE: Self = Stretches { starts: Vec::new(), span: 0 };

    fn at(&self, base: *const u8, span: usize) -> Region<'_> {
        Region { base, starts: &self.starts, span }
    }
}

/// A scratch buffer that holds a tile in the order of one side.
struct Buffer {
    strides: PerAxis<isize>,
    /// From one of that side's runs to the next.
    pitch: usize,
    bytes: usize,
}

impl Buffer {
    /// The axes are in the order of `side`. With a cast, the elements have the type of `typed`.
    ///
    /// Short runs adjoin. Long ones take an odd number of lines, to spread over the cache's sets.
    fn new(tile: &Plan, side: Side, typed: Side) -> Buffer {
        let mut strides: PerAxis<isize> = tile.axes.iter().map(|_| 0).collect();
        let (mut bytes, mut run, mut pitch) = (tile.block_on(typed), tile.block_on(side), None);
        for index in tile.order(side) {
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
        Buffer { strides, pitch: pitch.unwrap_or(bytes), bytes: bytes.next_multiple_of(LINE) }
    }
}

/// Whether runs on `side` are too short for a vector, but would be long enough without their gaps.
fn has_short_runs(tile: &Plan, side: Side) -> bool {
    let run = tile.run(side, 0);
    run.span < LINE && run.span > tile.block_on(side) && run.axes.len() < tile.axes.len()
}

/// Whether the runs that a transpose works on together evict one another from L1, as they do when
/// strides are multiples of a large power of two.
fn runs_collide(tile: &Plan, side: Side) -> bool {
    let other = if side == Side::Src { Side::Dst } else { Side::Src };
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
    // A second read from L2 costs less than a second write.
    runs / sets >= if side == Side::Src { 32 } else { 16 }
}

/// The kernels for tiles of one shape.
pub(super) struct Stages {
    /// Copies the source to scratch, where `permute` can work faster.
    pack: Option<Kernel>,
    permute: Kernel,
    exit: Exit,
    src: Stretches,
    dst: Stretches,
    bytes: usize,
    scratch: (usize, usize),
}

impl Stages {
    /// `stream` is the kernel that writes past the caches, if that is wanted.
    pub fn new(
        tile: &Plan,
        level: &'static Level,
        stream: Option<StreamFn>,
        prefetches: bool,
        uses: usize,
    ) -> Self {
        // With a cast, it is packing that transposes, and the middle stage converts row by row.
        let converts = tile.cast.is_some();
        let packed = Buffer::new(tile, if converts { Side::Dst } else { Side::Src }, Side::Src);
        let permuted = Buffer::new(tile, Side::Dst, Side::Dst);
        let copy = |from: Option<&Buffer>, to: Option<&Buffer>, plain: Option<Side>| {
            let axes = tile.axes.iter().enumerate().map(|(index, axis)| Axis {
                extent: axis.extent,
                src: from.map_or(axis.src, |buffer| buffer.strides[index]),
                dst: to.map_or(axis.dst, |buffer| buffer.strides[index]),
            });
            let plan = match plain {
                Some(side) => Plan::new(tile.block_on(side), Offsets::ZERO, axes),
                None => tile.over(Offsets::ZERO, axes),
            };
            Kernel::choose(&plan, level, uses, prefetches)
        };
        let options = |side, buffer, forced: bool| match forced
            || !converts && prefetches && runs_collide(tile, side)
        {
            true => [Some(Some(buffer)), None],
            false => [Some(None), (converts || has_short_runs(tile, side)).then_some(Some(buffer))],
        };
        let mut best = None;
        for from in options(Side::Src, &packed, false).into_iter().flatten() {
            for to in options(Side::Dst, &permuted, stream.is_some()).into_iter().flatten() {
                let pack = from.map(|_| copy(None, from, Some(Side::Src)));
                let unpack =
                    to.filter(|_| stream.is_none()).map(|_| copy(to, None, Some(Side::Dst)));
                let permute = copy(from, to, None);
                let cycles: usize =
                    pack.iter().chain(&unpack).chain([&permute]).map(|stage| stage.1).sum();
                if best.as_ref().is_none_or(|&(least, _)| cycles < least) {
                    let scratch = (
                        from.map_or(0, |buffer| buffer.bytes),
                        to.map_or(0, |buffer| buffer.bytes),
                    );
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
            |side| if prefetches { Stretches::of(tile, side, LINE) } else { Stretches::NONE };
        Stages {
            pack: pack.map(|(pack, _)| pack),
            permute: permute.0,
            exit,
            src: prefetched(Side::Src),
            dst: if stream.is_some() {
                Stretches::of(tile, Side::Dst, 0)
            } else {
                prefetched(Side::Dst)
            },
            bytes: tile.bytes(),
            scratch,
        }
    }

    /// Bytes of scratch that `run` needs for the packed source, and for the permuted tile.
    pub fn scratch(&self) -> (usize, usize) {
        self.scratch
    }

    /// Carries that the tile's runs need.
    pub fn carries(&self) -> usize {
        if let Exit::Stream { .. } = self.exit { self.dst.starts.len() } else { 0 }
    }

    /// Bytes that `run` reports to its background.
    pub fn work(&self) -> usize {
        self.bytes
            * (1 + self.pack.is_some() as usize + matches!(self.exit, Exit::Unpack(_)) as usize)
    }

    /// The lines that a tile at these pointers will miss on.
    pub fn regions(
        &self,
        dst: *const u8,
        src: *const u8,
        starts_runs: bool,
        ends_runs: bool,
    ) -> [Region<'_>; 3] {
        let source = self.src.at(src, self.src.span);
        let Exit::Stream { .. } = self.exit else {
            return [source, self.dst.at(dst, self.dst.span), Region::NONE];
        };
        let edge = |wanted, base| if wanted { self.dst.at(base, 0) } else { Region::NONE };
        [source, edge(starts_runs, dst), edge(ends_runs, dst.wrapping_add(self.dst.span))]
    }

    /// Copies the tile or, if it is to be streamed, leaves it in `permuted` and returns its runs.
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
    ) -> Option<(StreamFn, Runs<'_>)> {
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
        Some((kernel, Runs { dst, starts, src: permuted, pitch, len, continued }))
    }
}
