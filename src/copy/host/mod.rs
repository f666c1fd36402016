//! Copies within host memory.
//!
//! A plan is *valid* at two pointers when each of its source bytes can be read, each of its
//! destination bytes can be written, the two sets are disjoint, and nothing else touches the
//! destination or writes the source meanwhile. No other byte is read or written. With a cast,
//! each element is also aligned.
//!
//! A transpose of doubles takes these ways, as it grows:
//!
//! | Extents | Way |
//! | --- | --- |
//! | 20 x 20 | `unplanned` hands the two axes straight to a kernel |
//! | 200 x 200 | `kernel` picks the cheapest for the plan, and runs it once |
//! | 1000 x 1000 | `tiles` shares large tiles between threads |
//! | 5000 x 5000 | Smaller tiles, with `background` prefetching and `stream` writing past the caches |

mod background;
mod convert;
mod kernel;
mod machine;
mod masked;
mod moves;
mod rows;
mod shuffle;
mod simd;
mod stages;
mod stream;
#[cfg(test)]
mod tests;
mod tiles;
mod transpose;
pub(crate) mod unplanned;

use std::{mem::MaybeUninit, ptr};

use self::{convert::Convert, kernel::Kernel, machine::Machine, moves::Moves, tiles::Tiles};
use super::{
    cast::Cast,
    plan::{Plan, Side},
};
use crate::runtime::threads;

/// How a large copy uses the machine.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    /// As many as the work is worth, whether or not the pool has them.
    pub threads: usize,
    /// Whether to write past the caches.
    pub streams: bool,
    pub prefetches: bool,
}

impl Way {
    pub fn for_plan(plan: &Plan) -> Way {
        let machine = Machine::get();
        let touched = plan.footprint(Side::Src).saturating_add(plan.footprint(Side::Dst));
        let cache = (machine.caches)().shared;
        Way {
            threads: (touched / 2 / machine.per_thread).max(1),
            streams: touched > cache && plan.footprint(Side::Dst) > cache / 8,
            prefetches: touched > cache * 3 / 4,
        }
    }

    /// How many threads to use in the current pool.
    fn threads(self) -> usize {
        threads::worth_using(self.threads, 1)
    }
}

/// All that can be decided about a plan before its pointers are known, kept for many runs.
pub(crate) struct Prepared(Method);

enum Method {
    /// Nothing is worth keeping.
    Afresh,
    Kernel(Kernel),
    Rows(Way),
    Tiles(Box<Tiles>),
}

impl Prepared {
    /// Whether the plan is one that `copy` would pass to this module.
    #[inline]
    pub fn suits(plan: &Plan) -> bool {
        plan.block > 0 && !super::fill::is_broadcast(plan)
    }

    pub fn new(plan: &Plan) -> Prepared {
        Self::on(Machine::get(), plan, None)
    }

    fn on(machine: &Machine, plan: &Plan, way: Option<Way>) -> Prepared {
        /// Enough runs to pay for any kernel's tables.
        const MANY: usize = 1000;
        Prepared(match Self::large_way(machine, plan, way) {
            Some(way) if plan.cast.is_none() && rows::suits(plan) => Method::Rows(way),
            Some(way) => Method::Tiles(Box::new(Tiles::new(plan, machine, way))),
            None if plan.axes.is_empty() || plan.cast.is_some() => Method::Afresh,
            None => Method::Kernel(Kernel::choose(plan, machine.level, MANY, false).0),
        })
    }

    /// `None` if the copy is best left to one call of a kernel, on the calling thread.
    #[inline]
    fn large_way(machine: &Machine, plan: &Plan, way: Option<Way>) -> Option<Way> {
        if plan.bytes() <= machine.small && !way.is_some_and(|way| way.streams) {
            return None;
        }
        let way = way.unwrap_or_else(|| Way::for_plan(plan));
        let is_one_tile = plan.bytes() <= 2 * (machine.caches)().core && way.threads() == 1;
        (way.prefetches || plan.cast.is_some() || !is_one_tile).then_some(way)
    }

    /// # Safety
    ///
    /// This was made for the plan, which is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, plan: &Plan, dst: *mut u8, src: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { self.run_on(Machine::get(), plan, dst, src) }
    }

    /// # Safety
    ///
    /// As for `run`.
    unsafe fn run_on(&self, machine: &Machine, plan: &Plan, dst: *mut u8, src: *const u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Method::Afresh => copy_on(machine, plan, None, dst, src),
                Method::Kernel(kernel) => kernel.run(dst, src, None),
                Method::Rows(way) => rows::copy(plan, machine, *way, dst, src),
                Method::Tiles(tiles) if tiles.copy(dst, src) => {}
                // With no memory for scratch, the kernels that need none are slow but sure.
                Method::Tiles(_) => match plan.cast {
                    Some(cast) => Convert::prepare(plan, cast).run(dst, src, None),
                    None => Moves::new(plan, machine.level).run(dst, src, None),
                },
            }
        }
    }
}

/// # Safety
///
/// The plan is valid at these pointers.
#[inline]
pub(crate) unsafe fn copy(plan: &Plan, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { copy_on(Machine::get(), plan, None, dst, src) }
}

/// Copies one part of a larger job, in the way that suits the job.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[cfg(feature = "cuda")]
pub(crate) unsafe fn copy_part(plan: &Plan, way: Way, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { copy_on(Machine::get(), plan, Some(way), dst, src) }
}

/// # Safety
///
/// The plan is valid at these pointers.
unsafe fn copy_on(machine: &Machine, plan: &Plan, way: Option<Way>, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if let way @ Some(_) = Prepared::large_way(machine, plan, way) {
            copy_large(machine, plan, way, dst, src);
        } else if let Some(cast) = plan.cast {
            convert(machine, plan, cast, dst, src);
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

/// So little that a transpose into it needs no buffer of its own: stacks may be small.
const ON_STACK: usize = transpose::FITS_L1;

/// Lends `ON_STACK` unwritten bytes. Out of line, so that other ways do without its stack frame.
#[inline(never)]
fn with_stack_buffer(then: impl FnOnce(*mut u8)) {
    let mut buffer = MaybeUninit::<[u128; ON_STACK / 16]>::uninit();
    then(buffer.as_mut_ptr().cast())
}

/// A small copy with a cast.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[inline(never)]
unsafe fn convert(
    machine: &Machine,
    plan: &Plan,
    cast: &'static Cast,
    dst: *mut u8,
    src: *const u8,
) {
    /// About what preparing the tiles costs.
    const FEW_CYCLES: usize = 5000;
    let is_quick = |kernel: &Convert| kernel.cycles() <= FEW_CYCLES + plan.bytes() / plan.block;
    // SAFETY: the caller promises that the plan is valid at these pointers. The buffer holds its
    // source, is aligned for any number, and is written before it is read.
    unsafe {
        let direct = Convert::prepare(plan, cast);
        if Convert::row(plan).is_some() && is_quick(&direct) {
            return direct.run(dst, src, None);
        }
        if plan.bytes() <= ON_STACK {
            let (gather, rest) = plan.through_buffer(Side::Src, Side::Dst);
            let kernel = Convert::prepare(&rest, cast);
            if is_quick(&kernel) {
                return with_stack_buffer(|buffer| {
                    copy_on(machine, &gather, None, buffer, src);
                    kernel.run(dst, buffer, None);
                });
            }
        }
        if !Tiles::new(plan, machine, Way::for_plan(plan)).copy(dst, src) {
            direct.run(dst, src, None);
        }
    }
}
