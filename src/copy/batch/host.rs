//! A batch on the host. Its copies are cut into pieces of similar size, and the threads are woken
//! once to share them all.
//!
//! The size of a piece is its *footprint*: the bytes of the cache lines that it touches on both
//! sides. Take a batch of 100 copies with a footprint of 8 KiB each, and one with 512 KiB. Each
//! small copy is one piece, and the large one is cut along its slowest axis into 4.

use std::ops::Range;

use super::Copies;
use crate::{
    Result,
    copy::{Memory, host, plan::Side},
    runtime::threads::{self, Shared},
};

/// A copy of more bytes goes alone. From this size on, an ordinary copy can use threads itself.
const MAX_BYTES: usize = (512 << 10) - 1;
/// The footprint above which a copy is cut. With larger pieces, one thread could be left working
/// long after the others. With smaller ones, the set-up of each piece would count for more.
const PIECE_BYTES: usize = 128 << 10;
/// The footprint that makes it worth waking one more thread.
const PER_THREAD: usize = 512 << 10;

/// What one thread copies at a time.
struct Piece {
    /// An index into `Copies::entries`.
    entry: usize,
    /// The positions that it covers along the entry's slowest axis, or `None` for the whole copy.
    layers: Option<Range<usize>>,
}

/// How a batch is divided on the host. It depends on no address, so it serves every run.
pub(super) struct HostPass {
    pieces: Vec<Piece>,
    /// The entries that are too large to be pieces.
    alone: Vec<usize>,
    /// The footprint of all the pieces together.
    touched: usize,
}

impl HostPass {
    pub fn new(copies: &Copies) -> HostPass {
        let pieces = Vec::with_capacity(copies.entries.len());
        let mut pass = HostPass { pieces, alone: Vec::new(), touched: 0 };
        for (number, entry) in copies.entries.iter().enumerate() {
            let plan = copies.plan(entry);
            if plan.bytes() > MAX_BYTES {
                pass.alone.push(number);
                continue;
            }
            let touched = plan.footprint(Side::Src) + plan.footprint(Side::Dst);
            pass.touched += touched;
            // The last axis is the destination's slowest. It is cut only if it is the source's
            // slowest too, or the pieces would all read the same cache lines.
            let slowest = plan.axes.last().filter(|last| {
                touched > PIECE_BYTES
                    && plan.axes.iter().all(|axis| axis.src.abs() <= last.src.abs())
            });
            let Some(&slowest) = slowest else {
                pass.pieces.push(Piece { entry: number, layers: None });
                continue;
            };
            // Each piece gets two layers or more, because a plan must not have an axis of extent 1.
            let count = touched.div_ceil(PIECE_BYTES).min(slowest.extent / 2);
            let edge = |piece: usize| slowest.extent * piece / count;
            let piece = |piece| Piece { entry: number, layers: Some(edge(piece)..edge(piece + 1)) };
            pass.pieces.extend((0..count).map(piece));
        }
        pass
    }

    /// # Safety
    ///
    /// As for `Batch::run`. This was made for these copies, and all the memories are on the host.
    pub unsafe fn run(&self, copies: &Copies, memories: &[Memory]) -> Result<()> {
        let list = Shared(memories.as_ptr());
        let threads = threads::worth_using(self.touched, PER_THREAD);
        threads::share(self.pieces.len(), threads, &|claims| {
            for Piece { entry, layers } in claims.map(|number| &self.pieces[number]) {
                let entry = &copies.entries[*entry];
                let mut plan = copies.plan(entry);
                if let (Some(layers), Some(slowest)) = (layers, plan.axes.last_mut()) {
                    plan.origin += slowest.at(layers.start);
                    slowest.extent = layers.len();
                }
                // SAFETY: the caller's promise, so the list has both memories. Threads only read
                // it, and each piece is one thread's.
                unsafe {
                    let [dst, src] = [entry.dst, entry.src].map(|at| (*list.get().add(at)).start);
                    host::copy(&plan, dst, src);
                }
            }
        });
        // SAFETY: the caller's promise.
        unsafe { copies.run_alone(self.alone.iter().copied(), memories) }
    }
}
