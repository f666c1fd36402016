//! Small copies that change the number type. `copy_on` sends them here.
//!
//! The `convert` kernel is fast only on rows that are contiguous on both sides. So there are three
//! paths, of which the first that is quick enough is taken:
//!
//! 1. If the plan has such rows, they are converted directly.
//! 2. If it fits a buffer on the stack, as a transpose of 50 x 50 `f64` to `f32` does, an ordinary
//!    copy puts the source there in the destination's order, and the buffer is converted.
//! 3. Otherwise it goes through `tiles`, which does the same a tile at a time.

use std::mem::MaybeUninit;

use super::{Way, convert::Convert, copy_on, machine::Machine, tiles::Tiles, transpose};
use crate::copy::{
    cast::Cast,
    plan::{Plan, Side},
};

/// The bytes in the buffer. A transpose of this size needs no buffer of its own, so the two are
/// never on the stack together. That matters because stacks may be small.
const ON_STACK: usize = transpose::FITS_L1;

/// Lends `ON_STACK` unwritten bytes. Out of line, so that other paths do without its stack frame.
#[inline(never)]
fn with_stack_buffer(then: impl FnOnce(*mut u8)) {
    let mut buffer = MaybeUninit::<[u128; ON_STACK / 16]>::uninit();
    then(buffer.as_mut_ptr().cast())
}

/// Does a small plan whose cast is `cast`.
///
/// # Safety
///
/// The plan is valid at these pointers.
#[inline(never)]
pub(super) unsafe fn copy(
    machine: &Machine,
    plan: &Plan,
    cast: &'static Cast,
    dst: *mut u8,
    src: *const u8,
) {
    /// About what preparing tiles costs. A kernel is quick enough if it takes no more than this and
    /// a cycle for each element.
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
