//! Prefetching the next tile, spread evenly over the work on the current one.
//!
//! A core can have only some twenty misses in flight. Asking for a whole tile at once would stall
//! it, and memory would then sit idle while it computes.

use super::simd::{LINE, prefetch};

/// One line, in the fixed-point unit of `Lookahead::credit`.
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

pub(super) struct Lookahead<'a> {
    next: *const u8,
    end: *const u8,
    credit: usize,
    /// Credit for each byte of work.
    rate: usize,
    current: Region<'a>,
    later: &'a [Region<'a>],
}

impl<'a> Lookahead<'a> {
    /// Prefetches nothing.
    #[inline]
    pub fn idle() -> Self {
        let null = std::ptr::null();
        Lookahead { next: null, end: null, credit: 0, rate: 0, current: Region::NONE, later: &[] }
    }

    /// Covers `regions` by the time that `work` bytes have been reported to `advance`.
    pub fn new(regions: &'a [Region<'a>], work: usize) -> Self {
        let bytes: usize = regions.iter().map(|r| r.starts.len() * (r.span + LINE)).sum();
        Lookahead { rate: bytes * (ONE_LINE / LINE) / work, later: regions, ..Self::idle() }
    }

    /// Reports `bytes` of work.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.credit += bytes * self.rate;
        while self.credit >= ONE_LINE {
            self.credit -= ONE_LINE;
            if self.next < self.end {
                prefetch(self.next);
                self.next = self.next.wrapping_add(LINE);
            }
            if self.next >= self.end {
                self.next_stretch();
            }
        }
    }

    #[inline(always)]
    fn next_stretch(&mut self) {
        if let Some(&start) = self.current.starts.split_off_first() {
            let first = self.current.base.wrapping_offset(start);
            self.next = first.map_addr(|address| address & !(LINE - 1));
            self.end = first.wrapping_add(self.current.span);
        } else if let Some(&region) = self.later.split_off_first() {
            self.current = region;
        } else {
            (self.credit, self.rate) = (0, 0);
        }
    }
}
