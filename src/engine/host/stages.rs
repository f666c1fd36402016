//! The way of one tile: from the source, perhaps through scratch buffers, to the destination.

use super::{
    kernel::Kernel,
    lookahead::{Lookahead, Region},
    simd::{LINE, Level},
    stream::{Carry, Runs, StreamFn},
};
use crate::engine::plan::{Offsets, PerAxis, Plan, Side, Walk};

/// How the destination is written.
#[derive(Clone, Copy)]
pub(super) enum Writing {
    Cached,
    Streamed(StreamFn),
}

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

/// The kernels for tiles of one shape.
pub(super) struct Stages {
    /// Closes the gaps between short source runs, so that `permute` can use whole vectors.
    pack: Option<Kernel>,
    permute: Kernel,
    exit: Exit,
    src: Stretches,
    dst: Stretches,
    bytes: usize,
}

impl Stages {
    pub fn new(tile: &Plan, levels: &[Level], writing: Writing, prefetches: bool, uses: usize) -> Self {
        let choose = |plan: &Plan| Kernel::choose(plan, levels, uses);
        let dst_order = tile.order(Side::Dst);
        let has_short_runs = |side| {
            let run = tile.run(side, 0);
            run.span < LINE && run.span > tile.block && run.axes.len() < tile.axes.len()
        };
        // The cheaper of permuting straight from the source and packing it first.
        let reach = |target: &Plan| {
            let (direct, cycles) = choose(target);
            let mut best = (None, direct, cycles);
            if has_short_runs(Side::Src) {
                let order = target.order(Side::Src);
                let (pack, packing) = choose(&target.with_packed(Side::Dst, &order));
                let (permute, permuting) = choose(&target.with_packed(Side::Src, &order));
                if packing + permuting < cycles {
                    best = (Some(pack), permute, packing + permuting);
                }
            }
            best
        };

        let mut dst = Stretches::NONE;
        let (pack, permute, exit);
        if let Writing::Streamed(kernel) = writing {
            dst = Stretches::of(tile, Side::Dst, 0);
            // An odd number of lines spreads the runs over the sets of the cache.
            let pitch = if dst.span < LINE { dst.span } else { (dst.span.div_ceil(LINE) | 1) * LINE };
            (pack, permute, _) = reach(&tile.with_strides(Side::Dst, &pitched(tile, pitch)));
            exit = Exit::Stream { kernel, pitch };
        } else {
            if prefetches {
                dst = Stretches::of(tile, Side::Dst, LINE);
            }
            let mut best = (reach(tile), Exit::Direct);
            if has_short_runs(Side::Dst) {
                let buffered = reach(&tile.with_packed(Side::Dst, &dst_order));
                let (unpack, unpacking) = choose(&tile.with_packed(Side::Src, &dst_order));
                if buffered.2 + unpacking < best.0.2 {
                    best = (buffered, Exit::Unpack(unpack));
                }
            }
            ((pack, permute, _), exit) = best;
        }
        let src = if prefetches { Stretches::of(tile, Side::Src, LINE) } else { Stretches::NONE };
        Stages { pack, permute, exit, src, dst, bytes: tile.bytes() }
    }

    fn packed_bytes(&self) -> usize {
        if self.pack.is_some() { self.bytes.next_multiple_of(LINE) } else { 0 }
    }

    /// Bytes of scratch that `run` needs.
    pub fn scratch(&self) -> usize {
        self.packed_bytes()
            + match self.exit {
                Exit::Direct => 0,
                Exit::Unpack(_) => self.bytes,
                Exit::Stream { pitch, .. } => pitch * self.dst.starts.len(),
            }
    }

    /// Carries that `run` needs.
    pub fn carries(&self) -> usize {
        if let Exit::Stream { .. } = self.exit { self.dst.starts.len() } else { 0 }
    }

    /// Bytes that `run` reports to its lookahead.
    pub fn work(&self) -> usize {
        self.bytes * (1 + self.pack.is_some() as usize + !matches!(self.exit, Exit::Direct) as usize)
    }

    /// The lines that a tile at these pointers will miss on.
    pub fn regions(&self, dst: *const u8, src: *const u8, starts_runs: bool, ends_runs: bool) -> [Region<'_>; 3] {
        let source = self.src.at(src, self.src.span);
        let Exit::Stream { .. } = self.exit else {
            return [source, self.dst.at(dst, self.dst.span), Region::NONE];
        };
        let edge = |wanted, base| if wanted { self.dst.at(base, 0) } else { Region::NONE };
        [source, edge(starts_runs, dst), edge(ends_runs, dst.wrapping_add(self.dst.span))]
    }

    /// # Safety
    ///
    /// The tile is valid at these pointers, and its destination is this thread's until the carries
    /// are finished. `scratch` is valid for `self.scratch()` bytes.
    pub unsafe fn run(
        &self,
        dst: *mut u8,
        mut src: *const u8,
        scratch: *mut u8,
        carries: &mut [Carry],
        continued: bool,
        mut ahead: Option<&mut Lookahead>,
    ) {
        // SAFETY: each stage was planned between the tile and these two parts of the scratch, and
        // reads only what the stage before it wrote.
        unsafe {
            let permuted = scratch.add(self.packed_bytes());
            if let Some(pack) = &self.pack {
                pack.run(scratch, src, ahead.as_deref_mut());
                src = scratch;
            }
            let target = if let Exit::Direct = self.exit { dst } else { permuted };
            self.permute.run(target, src, ahead.as_deref_mut());
            match &self.exit {
                Exit::Direct => {}
                Exit::Unpack(unpack) => unpack.run(dst, permuted, ahead),
                &Exit::Stream { kernel, pitch } => {
                    let (starts, len) = (&self.dst.starts, self.dst.span);
                    let runs = Runs { dst, starts, src: permuted, pitch, len, continued };
                    kernel(&runs, carries, ahead.unwrap_or(&mut Lookahead::idle()));
                }
            }
        }
    }
}

/// Strides for a buffer that holds the tile's destination runs in order, `pitch` bytes apart.
fn pitched(tile: &Plan, pitch: usize) -> PerAxis<isize> {
    let in_run = tile.run(Side::Dst, 0).axes.len();
    let mut strides: PerAxis<isize> = tile.axes[..in_run].iter().map(|axis| axis.dst).collect();
    let mut stride = pitch;
    for axis in &tile.axes[in_run..] {
        strides.push(stride as isize);
        stride *= axis.extent;
    }
    strides
}
