//! Copies within host memory.
//!
//! A plan is *valid* at two pointers when each of its source bytes can be read, each of its
//! destination bytes can be written, the two sets are disjoint, and nothing else touches the
//! destination or writes the source meanwhile. No other byte is read or written. With a cast,
//! each element is also aligned.

mod background;
mod convert;
mod kernel;
mod machine;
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

use std::{mem::MaybeUninit, ptr};

use self::{convert::Convert, machine::Machine, moves::Moves, tiles::Tiles};
use super::{
    cast::Cast,
    plan::{Plan, Side},
};
use crate::runtime::threads;

/// How a large copy uses the machine.
#[derive(Clone, Copy)]
pub(crate) struct Way {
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
            threads: threads::worth_using(touched / 2, machine.per_thread),
            streams: touched > cache && plan.footprint(Side::Dst) > cache / 8,
            prefetches: touched > cache * 3 / 4,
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
    let bytes = plan.bytes();
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(cast) = plan.cast {
            convert(machine, plan, cast, dst, src);
        } else if bytes > machine.small {
            copy_large(machine, plan, way.unwrap_or_else(|| Way::for_plan(plan)), dst, src);
        } else if plan.axes.is_empty() {
            ptr::copy_nonoverlapping(
                src.offset(plan.origin.src),
                dst.offset(plan.origin.dst),
                bytes,
            );
        } else {
            kernel::run_once(plan, machine.levels, dst, src);
        }
    }
}

/// # Safety
///
/// The plan is valid at these pointers.
#[inline(never)]
unsafe fn copy_large(machine: &Machine, plan: &Plan, way: Way, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if plan.axes.is_empty() || plan.block >= rows::LONG_BLOCK {
            rows::copy(plan, machine, way, dst, src);
        } else if !Tiles::new(plan, machine, way).copy(dst, src) {
            Moves::prepare(plan).run(dst, src, None);
        }
    }
}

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
    const ON_STACK: usize = 64 << 10;
    let is_quick = |kernel: &Convert| kernel.cycles() <= FEW_CYCLES + plan.bytes() / plan.block;
    // SAFETY: the caller promises that the plan is valid at these pointers. The buffer holds its
    // source, is aligned for any number, and is written before it is read.
    unsafe {
        let direct = Convert::prepare(plan, cast);
        if plan.bytes() <= machine.small && Convert::row(plan).is_some() && is_quick(&direct) {
            return direct.run(dst, src, None);
        }
        if plan.bytes() <= ON_STACK.min(machine.small) {
            let (gather, rest) = plan.through_buffer(Side::Src, Side::Dst);
            let (kernel, mut buffer) =
                (Convert::prepare(&rest, cast), MaybeUninit::<[u128; ON_STACK / 16]>::uninit());
            if is_quick(&kernel) {
                copy_on(machine, &gather, None, buffer.as_mut_ptr().cast(), src);
                return kernel.run(dst, buffer.as_ptr().cast(), None);
            }
        }
        if !Tiles::new(plan, machine, Way::for_plan(plan)).copy(dst, src) {
            direct.run(dst, src, None);
        }
    }
}
