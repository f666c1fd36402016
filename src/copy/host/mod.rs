//! Copies within host memory.
//!
//! `copy::copy` calls [`copy`] with a plan, and a `CopyPlan` keeps a [`Prepared`]. This file
//! decides whether the copy is *small*, which means one call of a kernel on the calling thread, or
//! *large*, which means tiles or pieces of rows that threads share.
//!
//! # Following a transpose
//!
//! Here is a square matrix of doubles as it grows, with 1 MiB of L2 and 32 MiB of L3. Every path
//! ends in `transpose/micro_tiles.rs`, whose vector instructions are in `simd/`.
//!
//! ```text
//! 20 x 20: no plan
//!     unplanned::two_axes -> transpose::try_unplanned -> micro_tiles::plain
//!
//! 200 x 200: small
//!     copy_on -> kernel::run_once -> Transpose::run -> CacheRoute::follow -> micro_tiles::plain
//!
//! 1000 x 1000: large, but the caches hold it
//!     copy_on -> Way::for_plan, which finds that it needs only threads
//!     copy_large -> Tiles::new -> Tiles::copy -> threads::share, and then for each tile:
//!     Stages::run -> Transpose::run -> CacheRoute::follow -> micro_tiles::plain
//!
//! 1350 x 1350: it nearly fills the caches, so its `Way` asks for prefetching
//!     the same as far as the tiles, which are smaller:
//!     Stages::run -> Transpose::run -> route::with_background -> micro_tiles::paced
//!     Meanwhile `Background` prefetches the next tile.
//!
//! 4800 x 4800: larger than the caches, so its `Way` also asks for streaming stores
//!     the same, but each tile is transposed into scratch memory, and `Background` also streams
//!     the previous tile from there to the destination.
//! ```
//!
//! # Terms
//!
//! `plan/mod.rs` defines *side*, *block*, *run* and *tile*. Besides those:
//!
//! - A plan is *valid* at two pointers when each of its source bytes can be read, each of its
//!   destination bytes can be written, the two sets are disjoint, and nothing else touches the
//!   destination or writes the source meanwhile. With a cast, each element is also aligned. No code
//!   here reads or writes any other byte of either side.
//! - A *kernel* is an inner loop that copies a whole plan, or one tile, on one thread.
//! - A *word* is a block of 1, 2, 4, 8 or 16 bytes, which one instruction can move.
//! - A *line* is a cache line of 64 bytes, and a *lane* is 16 bytes of a vector register.
//! - A *streaming* store is a non-temporal one: it writes to memory past the caches.
//! - The *background* is the prefetching and streaming that a kernel does in short turns between
//!   its own steps. No other thread is involved. A kernel that has a background is *paced*.
//!
//! # Files
//!
//! | Module | Job |
//! | --- | --- |
//! | `unplanned` | Does the smallest copies with no plan |
//! | `small_cast` | Picks the steps of a small copy that changes the number type |
//! | `kernel` | Picks the cheapest kernel for a plan |
//! | `transpose`, `masked`, `shuffle`, `moves`, `convert` | The kernels |
//! | `rows` | Shares a large copy of long blocks between threads |
//! | `tiles` | Cuts any other large copy into tiles, and shares those |
//! | `stages` | Takes one tile through scratch memory to the destination |
//! | `background`, `stream` | Prefetching and streaming stores |
//! | `machine`, `simd` | The processor's cache sizes and instruction sets |

mod background;
mod convert;
mod kernel;
mod machine;
mod masked;
mod moves;
mod rows;
mod shuffle;
mod simd;
mod small_cast;
mod stages;
mod stream;
#[cfg(test)]
mod tests;
mod tiles;
mod transpose;
pub(crate) mod unplanned;

use std::ptr;

use self::{convert::Convert, kernel::CopyKernel, machine::Machine, moves::Moves, tiles::Tiles};
use super::plan::{Plan, Side};
use crate::runtime::threads;

/// How a large copy uses the machine: on how many threads, and with what help for the caches.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    /// As many threads as the work is worth, whether or not the pool has them.
    pub threads: usize,
    /// Whether to write with streaming stores, which spare reading each line before it is
    /// overwritten, but leave the result out of the caches.
    pub streams: bool,
    /// Whether to prefetch each tile while the one before it is copied.
    pub prefetches: bool,
}

impl Way {
    /// Decides by how the memory that the plan touches compares with the last-level cache.
    pub fn for_plan(plan: &Plan) -> Way {
        let machine = Machine::get();
        let touched = plan.footprint(Side::Src).saturating_add(plan.footprint(Side::Dst));
        let cache = (machine.caches)().shared;
        Way {
            threads: (touched / 2 / machine.bytes_per_thread).max(1),
            // A destination that is small beside the cache is better left in it.
            streams: touched > cache && plan.footprint(Side::Dst) > cache / 8,
            prefetches: touched > cache * 3 / 4,
        }
    }

    /// How many threads to use in the current pool.
    fn threads(self) -> usize {
        threads::worth_using(self.threads, 1)
    }
}

/// All that can be decided about a plan before its pointers are known, kept for many copies.
pub(crate) struct Prepared(Method);

enum Method {
    /// The plan is a small memcpy or a small cast, which is decided anew each time.
    Afresh,
    /// The plan is small, and this kernel does all of it.
    CopyKernel(CopyKernel),
    /// The plan is large, and its blocks are long.
    Rows(Way),
    /// The plan is large, and needs tiles.
    Tiles(Box<Tiles>),
}

impl Prepared {
    /// Whether `copy::copy` would pass this plan to the host executor. It deals with empty plans
    /// and fills itself, and those must not be prepared.
    #[inline]
    pub fn suits(plan: &Plan) -> bool {
        plan.block > 0 && !super::fill::is_broadcast(plan)
    }

    pub fn new(plan: &Plan) -> Prepared {
        Self::on(Machine::get(), plan, None)
    }

    /// [`Self::new`] for a given machine, which tests make up. A `way` overrides [`Way::for_plan`].
    fn on(machine: &Machine, plan: &Plan, way: Option<Way>) -> Prepared {
        /// How often a prepared plan is assumed to run: enough to pay for any kernel's tables.
        const MANY: usize = 1000;
        Prepared(match Self::way_if_large(machine, plan, way) {
            Some(way) if plan.cast.is_none() && rows::suits(plan) => Method::Rows(way),
            Some(way) => Method::Tiles(Box::new(Tiles::new(plan, machine, way))),
            None if plan.axes.is_empty() || plan.cast.is_some() => Method::Afresh,
            None => Method::CopyKernel(CopyKernel::choose(plan, machine.level, MANY, false).0),
        })
    }

    /// The way to do a large copy, or `None` if the copy is best left to one call of a kernel on
    /// the calling thread. A given `way` that streams makes any copy large, as only those can
    /// stream.
    #[inline]
    fn way_if_large(machine: &Machine, plan: &Plan, way: Option<Way>) -> Option<Way> {
        if plan.bytes() <= machine.small_bytes && !way.is_some_and(|way| way.streams) {
            return None;
        }
        let way = way.unwrap_or_else(|| Way::for_plan(plan));
        // With one thread and a copy of about L2's size, cutting it into tiles would gain nothing.
        let is_one_tile = plan.bytes() <= 2 * (machine.caches)().core && way.threads() == 1;
        (way.prefetches || plan.cast.is_some() || !is_one_tile).then_some(way)
    }

    /// Does the copy.
    ///
    /// # Safety
    ///
    /// `self` was made for this plan, and the plan is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, plan: &Plan, dst: *mut u8, src: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { self.run_on(Machine::get(), plan, dst, src) }
    }

    /// [`Self::run`] for a given machine.
    ///
    /// # Safety
    ///
    /// `self` was made for this plan and machine, and the plan is valid at these pointers.
    unsafe fn run_on(&self, machine: &Machine, plan: &Plan, dst: *mut u8, src: *const u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Method::Afresh => copy_on(machine, plan, None, dst, src),
                Method::CopyKernel(kernel) => kernel.run(dst, src, None),
                Method::Rows(way) => rows::copy(plan, machine, *way, dst, src),
                Method::Tiles(tiles) if tiles.copy(dst, src) => {}
                // No thread could allocate scratch memory. These kernels are slow, but need none.
                Method::Tiles(_) => match plan.cast {
                    Some(cast) => Convert::prepare(plan, cast).run(dst, src, None),
                    None => Moves::new(plan, machine.level).run(dst, src, None),
                },
            }
        }
    }
}

/// Does a copy within host memory, and keeps nothing for the next time.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[inline]
pub(crate) unsafe fn copy(plan: &Plan, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { copy_on(Machine::get(), plan, None, dst, src) }
}

/// Copies one chunk of a transfer to or from a GPU. The caller gives the `way`, since that depends
/// on the whole transfer and not on the chunk.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[cfg(feature = "cuda")]
pub(crate) unsafe fn copy_part(plan: &Plan, way: Way, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { copy_on(Machine::get(), plan, Some(way), dst, src) }
}

/// Sends a plan to the code for its size. A `way` overrides [`Way::for_plan`].
///
/// # Safety
///
/// The plan is valid at these pointers.
unsafe fn copy_on(machine: &Machine, plan: &Plan, way: Option<Way>, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if let way @ Some(_) = Prepared::way_if_large(machine, plan, way) {
            copy_large(machine, plan, way, dst, src);
        } else if let Some(cast) = plan.cast {
            small_cast::copy(machine, plan, cast, dst, src);
        } else if plan.axes.is_empty() {
            ptr::copy_nonoverlapping(
                src.offset(plan.origin.src),
                dst.offset(plan.origin.dst),
                plan.block,
            );
        } else {
            kernel::run_once(plan, machine.level, dst, src);
        }
    }
}

/// Prepares a large copy and runs it once. Out of line, so that small copies do without its stack
/// frame.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[inline(never)]
unsafe fn copy_large(
    machine: &Machine,
    plan: &Plan,
    way: Option<Way>,
    dst: *mut u8,
    src: *const u8,
) {
    // SAFETY: the caller's promise.
    unsafe { Prepared::on(machine, plan, way).run_on(machine, plan, dst, src) }
}
