//! Large copies made of long blocks, a flat memcpy among them.
//!
//! They need no tiles: 100 rows of a megabyte are cut into pieces, which the threads share.

use std::ptr;

use super::{
    background::{Background, REPORT, Region},
    machine::Machine,
    stream::{self, Carry, Drain, Runs},
};
use crate::{
    copy::plan::{Offsets, Plan},
    runtime::threads::{self, Shared},
};

/// Blocks from this size on need no tile.
const LONG_BLOCK: usize = 2048;

/// The hardware prefetcher picks up a block after about this many bytes.
const PREFETCHED_HEAD: usize = 4096;

pub(super) fn suits(plan: &Plan) -> bool {
    plan.axes.is_empty() || plan.block >= LONG_BLOCK
}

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
    // An item is some whole blocks, or one piece of a very long block.
    let (threads, longest) = (way.threads(), machine.tile * if way.streams { 32 } else { 2 });
    let item_bytes = (plan.bytes() / (4 * threads)).clamp(2 * machine.tile, longest);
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
                let edges: &[isize] = if adjoining { &[] } else { &[0, len as isize] };
                let regions = [
                    Region { base: next.1, starts: &[0], span: len.min(PREFETCHED_HEAD) },
                    Region { base: next.0, starts: edges, span: 0 },
                ];
                let continued = adjoining || piece + 1 < pieces;
                let runs = Runs { dst, starts: &[0], src, pitch: 0, len, continued };
                // SAFETY: this piece of the plan is this thread's alone, until `finish` below.
                let drain = unsafe { Drain::new(stream, runs, &mut carry) };
                let mut background = Background::new(&regions, Some(drain), len);
                if pieces == 1 {
                    (0..len / REPORT).for_each(|_| background.advance(REPORT));
                }
                background.finish();
            }
        }
        // SAFETY: the carry holds bytes of this thread's pieces.
        unsafe { stream::finish(&mut carry) };
    });
}
