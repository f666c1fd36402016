//! A batch on the host: its copies, cut into pieces of like size, are shared between threads once.

use std::ops::Range;

use super::Copies;
use crate::{
    Result,
    copy::{Memory, host, plan::Side},
    runtime::threads::{self, Shared},
};

/// A longer copy goes alone, and shares itself between threads.
const MAX_BYTES: usize = (512 << 10) - 1;
/// About the most bytes of cache lines that a piece touches, so that threads end together.
const PIECE: usize = 128 << 10;
/// The bytes of cache lines that make it worth waking one more thread.
const PER_THREAD: usize = 512 << 10;

struct Piece {
    entry: usize,
    /// Its part of the entry's slowest axis, or `None` for the whole copy.
    layers: Option<Range<usize>>,
}

pub(super) struct Pass {
    pieces: Vec<Piece>,
    alone: Vec<usize>,
    touched: usize,
}

impl Pass {
    pub fn new(copies: &Copies) -> Pass {
        let pieces = Vec::with_capacity(copies.entries.len());
        let mut pass = Pass { pieces, alone: Vec::new(), touched: 0 };
        for (number, entry) in copies.entries.iter().enumerate() {
            let plan = copies.plan(entry);
            if plan.bytes() > MAX_BYTES {
                pass.alone.push(number);
                continue;
            }
            let touched = plan.footprint(Side::Src) + plan.footprint(Side::Dst);
            pass.touched += touched;
            // A cut across the source's faster axes would make each piece read the same lines.
            let slowest = plan.axes.last().filter(|last| {
                touched > PIECE && plan.axes.iter().all(|axis| axis.src.abs() <= last.src.abs())
            });
            let Some(&slowest) = slowest else {
                pass.pieces.push(Piece { entry: number, layers: None });
                continue;
            };
            // With two layers or more in each piece, its plan keeps the axis.
            let count = touched.div_ceil(PIECE).min(slowest.extent / 2);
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
