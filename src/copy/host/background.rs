//! Memory traffic spread evenly over the work on a tile: prefetching the next tile, and streaming
//! out the last.
//!
//! A core can have only some twenty lines in flight. Asking for a whole tile at once would stall it,
//! and memory would then sit idle while it computes.

use super::{
    simd::{LINE, prefetch},
    stream::Drain,
};

/// Work between two turns of the background: enough to pay for one, and too little for a burst.
pub(super) const REPORT: usize = 1024;

/// One line, in the fixed-point unit of a `Pace`.
const ONE_LINE: usize = 1 << 16;

/// Stretches of `span` bytes at `base + starts[i]`. A span of 0 stands for the line that an address
/// falls inside, and for nothing if the address starts a line.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub base: *const u8,
    pub starts: &'a [isize],
    pub span: usize,
}

impl Region<'_> {
    pub const NONE: Self = Region { base: std::ptr::null(), starts: &[], span: 0 };
}

/// Turns bytes of work into lines that are due.
struct Pace {
    rate: usize,
    credit: usize,
}

impl Pace {
    fn new(bytes: usize, work: usize) -> Pace {
        Pace { rate: (bytes * (ONE_LINE / LINE)).div_ceil(work), credit: 0 }
    }

    fn lines(&mut self, work: usize) -> usize {
        let due = self.credit + work * self.rate;
        self.credit = due % ONE_LINE;
        due / ONE_LINE
    }
}

struct Prefetcher<'a> {
    next: *const u8,
    end: *const u8,
    current: Region<'a>,
    later: &'a [Region<'a>],
}

impl Prefetcher<'_> {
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

pub(super) struct Background<'a> {
    /// Work reported since the last turn.
    reported: usize,
    prefetcher: (Prefetcher<'a>, Pace),
    drain: Option<(Pace, Drain<'a>)>,
}

impl<'a> Background<'a> {
    /// Is through `regions` and `drain` by the time that `work` bytes have been reported.
    pub fn new(regions: &'a [Region<'a>], drain: Option<Drain<'a>>, work: usize) -> Self {
        let bytes: usize = regions.iter().map(|r| r.starts.len() * (r.span + LINE)).sum();
        let null = std::ptr::null();
        let prefetcher =
            Prefetcher { next: null, end: null, current: Region::NONE, later: regions };
        let drain = drain.map(|drain| (Pace::new(drain.bytes(), work), drain));
        Background { reported: 0, prefetcher: (prefetcher, Pace::new(bytes, work)), drain }
    }

    /// Reports `bytes` of work: at most `REPORT` at a time, if the kernel can.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.reported += bytes;
        if self.reported >= REPORT {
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

    /// Streams out what is left.
    pub fn finish(self) {
        if let Some((_, mut drain)) = self.drain {
            drain.write(usize::MAX);
        }
    }
}

/// How many of `left` items of `size` bytes a kernel does next: all of them if there is no
/// background, or else at most `most`, which this reports.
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
