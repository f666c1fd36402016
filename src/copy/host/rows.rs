//! Large copies whose blocks are long, a flat memcpy among them.
//!
//! They need no tiles and no scratch memory. The blocks are cut or grouped into items of like size,
//! which threads share: 100 rows of 1 MiB make 1600 items of 64 KiB, or 100 of 1 MiB if they are
//! streamed. Each piece is one memcpy, or else is streamed straight from the source while the start
//! of the next block is prefetched.

use std::ptr;

use super::{
    background::{BYTES_PER_TURN, Background, PrefetchRegion},
    machine::Machine,
    stream::{self, Carry, Drain, StreamedRuns},
};
use crate::{
    copy::plan::{Offsets, Plan},
    runtime::threads::{self, Shared},
};

/// Blocks of at least this many bytes are copied here. Shorter ones go to `tiles`, which keeps the
/// accesses on both sides close together.
const LONG_BLOCK: usize = 2048;

/// How many bytes at the start of the next block to prefetch. The processor's own prefetcher has
/// picked up the block by then.
const PREFETCHED_HEAD: usize = 4096;

/// Whether a large plan with no cast belongs here and not in `tiles`.
pub(super) fn suits(plan: &Plan) -> bool {
    plan.axes.is_empty() || plan.block >= LONG_BLOCK
}

/// Does the copy, on as many threads as it is worth.
///
/// # Safety
///
/// The plan is valid at these pointers.
pub(super) unsafe fn copy(
    plan: &Plan,
    machine: &Machine,
    way: super::Way,
    dst: *mut u8,
    src: *const u8,
) {
    let blocks = plan.bytes() / plan.block;
    // An item is a `group` of whole blocks, or one of the `pieces` of a very long block. Within the
    // bounds on its size, there are four for each thread.
    let (threads, longest) = (way.threads(), machine.tile_bytes * if way.streams { 32 } else { 2 });
    let item_bytes = (plan.bytes() / (4 * threads)).clamp(2 * machine.tile_bytes, longest);
    let (group, pieces) = ((item_bytes / plan.block).max(1), (plan.block / item_bytes).max(1));
    let edge = |piece: usize| if piece == pieces { plan.block } else { piece * item_bytes };
    let adjoining = plan.axes.first().is_some_and(|axis| axis.dst == plan.block as isize);
    let stream = machine.level.stream.filter(|_| way.streams);
    let (dst, src) = (Shared(dst), Shared(src));

    threads::share(blocks.div_ceil(group) * pieces, threads, &|claims| {
        let mut carry = [Carry::EMPTY];
        for item in claims {
            let (first, piece) = (item / pieces * group, item % pieces);
            let (start, len) = (edge(piece) as isize, edge(piece + 1) - edge(piece));
            let locate = |block: usize| {
                let at = plan.origin + Offsets::of(&plan.axes, block);
                (
                    dst.get().wrapping_offset(at.dst + start),
                    src.get().wrapping_offset(at.src + start),
                )
            };
            let mut next = locate(first);
            for block in first..blocks.min(first + group) {
                let (dst, src) = std::mem::replace(&mut next, locate(block + 1));
                let Some(stream) = stream else {
                    // SAFETY: this piece of the plan is this thread's alone.
                    unsafe { ptr::copy_nonoverlapping(src, dst, len) };
                    continue;
                };
                // Unless the blocks adjoin, their partial first and last lines get ordinary stores,
                // so those lines are prefetched too.
                let edges: &[isize] = if adjoining { &[] } else { &[0, len as isize] };
                let regions = [
                    PrefetchRegion { base: next.1, starts: &[0], span: len.min(PREFETCHED_HEAD) },
                    PrefetchRegion { base: next.0, starts: edges, span: 0 },
                ];
                let continued = adjoining || piece + 1 < pieces;
                let runs = StreamedRuns { dst, starts: &[0], src, pitch: 0, len, continued };
                // SAFETY: this piece of the plan is this thread's alone, until `finish` below.
                let drain = unsafe { Drain::new(stream, runs, &mut carry) };
                let mut background = Background::new(&regions, Some(drain), len);
                // No kernel runs here, so report progress only to interleave prefetches with
                // stores.
                if pieces == 1 {
                    (0..len / BYTES_PER_TURN).for_each(|_| background.advance(BYTES_PER_TURN));
                }
                background.finish();
            }
        }
        // SAFETY: the carry holds bytes of this thread's pieces.
        unsafe { stream::finish(&mut carry) };
    });
}
