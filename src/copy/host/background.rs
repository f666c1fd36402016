//! Memory traffic spread evenly over the work on a tile: prefetching the next tile, and streaming
//! out the previous one.
//!
//! A core can have only some twenty lines in flight. Asking for a whole tile at once would stall
//! it, and memory would then sit idle while it computes. So the kernel reports its progress to a
//! [`Background`], which takes a *turn* after each kilobyte, and moves a matching share of the
//! lines. No other thread is involved.
//!
//! With tiles of 64 KiB there are 64 turns. Each prefetches some 16 lines of the next tile, and
//! streams out 16 of the previous one.

use super::{
    simd::{LINE, prefetch},
    stream::Drain,
};

/// The bytes that a kernel copies between two turns of its background. With fewer, the turns' own
/// overhead would show. With more, each would ask for more lines than can be in flight.
pub(super) const BYTES_PER_TURN: usize = 1024;

/// One line, in the fixed-point unit of a `Pace`.
const ONE_LINE: usize = 1 << 16;

/// Runs to prefetch: `span` bytes at each `base + starts[i]`.
///
/// With a span of 0, it is just the line that each address falls inside, or nothing if the address
/// starts a line. Those are the partial lines at the ends of streamed runs.
#[derive(Clone, Copy)]
pub(super) struct PrefetchRegion<'a> {
    pub base: *const u8,
    pub starts: &'a [isize],
    pub span: usize,
}

impl PrefetchRegion<'_> {
    pub const NONE: Self = PrefetchRegion { base: std::ptr::null(), starts: &[], span: 0 };
}

/// Converts a kernel's progress, in bytes, into the number of lines that are due.
struct Pace {
    /// Lines for each byte of progress, in units of `1 / ONE_LINE`.
    rate: usize,
    /// The fraction of a line left over from earlier turns, in the same unit.
    credit: usize,
}

impl Pace {
    /// A pace that gets through `bytes` of traffic during `work` bytes of progress.
    fn new(bytes: usize, work: usize) -> Pace {
        Pace { rate: (bytes * (ONE_LINE / LINE)).div_ceil(work), credit: 0 }
    }

    /// The lines that are due after `work` more bytes of progress.
    fn lines(&mut self, work: usize) -> usize {
        let due = self.credit + work * self.rate;
        self.credit = due % ONE_LINE;
        due / ONE_LINE
    }
}

/// A position in a list of regions.
struct Prefetcher<'a> {
    /// What is left of the current run.
    next: *const u8,
    end: *const u8,
    /// The runs that are left in the current region.
    current: PrefetchRegion<'a>,
    later: &'a [PrefetchRegion<'a>],
}

impl Prefetcher<'_> {
    /// Prefetches the next `lines` lines, or as many as are left.
    #[inline(always)]
    fn fetch(&mut self, mut lines: usize) {
        let (mut next, mut end) = (self.next, self.end);
        while lines > 0 {
            if next < end {
                prefetch(next);
                next = next.wrapping_add(LINE);
                lines -= 1;
            } else if let Some(&start) = self.current.starts.split_off_first() {
                let first = self.current.base.wrapping_offset(start);
                next = first.map_addr(|address| address & !(LINE - 1));
                end = first.wrapping_add(self.current.span);
            } else if let Some(&region) = self.later.split_off_first() {
                self.current = region;
            } else {
                break;
            }
        }
        (self.next, self.end) = (next, end);
    }
}

/// The prefetching and streaming to do during one tile.
pub(super) struct Background<'a> {
    /// The bytes of progress since the last turn.
    reported: usize,
    prefetcher: (Prefetcher<'a>, Pace),
    drain: Option<(Pace, Drain<'a>)>,
}

impl<'a> Background<'a> {
    /// Paces `regions` and `drain` to be done by the time that `work` bytes have been reported.
    pub fn new(regions: &'a [PrefetchRegion<'a>], drain: Option<Drain<'a>>, work: usize) -> Self {
        let bytes: usize = regions.iter().map(|r| r.starts.len() * (r.span + LINE)).sum();
        let null = std::ptr::null();
        let prefetcher =
            Prefetcher { next: null, end: null, current: PrefetchRegion::NONE, later: regions };
        let drain = drain.map(|drain| (Pace::new(drain.bytes(), work), drain));
        Background { reported: 0, prefetcher: (prefetcher, Pace::new(bytes, work)), drain }
    }

    /// Reports `bytes` of progress, and takes a turn if one is due. Kernels should report no more
    /// than [`BYTES_PER_TURN`] at a time.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.reported += bytes;
        if self.reported >= BYTES_PER_TURN {
            self.take_turn();
        }
    }

    #[inline(never)]
    fn take_turn(&mut self) {
        let work = std::mem::take(&mut self.reported);
        let (prefetcher, pace) = &mut self.prefetcher;
        prefetcher.fetch(pace.lines(work));
        if let Some((pace, drain)) = &mut self.drain {
            drain.write(pace.lines(work));
        }
    }

    /// Streams out what is left. Prefetches that are left are dropped, being only hints.
    pub fn finish(self) {
        if let Some((_, mut drain)) = self.drain {
            drain.write(usize::MAX);
        }
    }
}

/// Tells a kernel how many of its `left` pieces of `size` bytes to do next. With no background that
/// is all of them. With one it is at most `most`, which this reports as progress.
#[inline(always)]
pub(super) fn report(
    background: &mut Option<&mut Background>,
    left: usize,
    size: usize,
    most: usize,
) -> usize {
    let Some(background) = background else { return left };
    background.advance(left.min(most) * size);
    left.min(most)
}
