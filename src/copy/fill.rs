//! Fills, done as copies from a short *pattern*: a buffer that holds the element many times over.
//!
//! To fill 10,000 doubles, 512 of them make a pattern of 4096 bytes. One plan copies that 19 times,
//! with a source stride of 0, and a second copies the first 2176 bytes of it to what is left. Both
//! go through [`copy`], so a fill gets its threads and vector code. A small fill on a GPU takes the
//! single launch of `batch/fill.rs` instead.

use std::mem::MaybeUninit;

use super::{
    Memory, copy,
    plan::{Axis, Offsets, Plan},
};
use crate::{Result, space::Place};

/// The most bytes in a pattern on the host. A shorter one would make many short copies, and a much
/// longer one would take long to build and would not stay in L1.
const HOST_PATTERN: usize = 4096;
/// The most bytes in a pattern for a GPU, which receives it as a kernel's argument.
pub(super) const DEVICE_PATTERN: usize = 2048;

/// Whether a copy is really a fill: it writes one short source block again and again with no gap,
/// often enough to pay for building a pattern.
///
/// This is false for the plans that [`fill`] makes, so the two cannot call each other forever:
/// their blocks either have gaps between them or hold at least half of `HOST_PATTERN`.
#[inline]
pub(super) fn is_broadcast(plan: &Plan) -> bool {
    plan.axes.first().is_some_and(|first| {
        (first.src, first.dst) == (0, plan.block as isize)
            && plan.block < HOST_PATTERN / 2
            && plan.cast.is_none()
            && plan.bytes() > HOST_PATTERN
            && plan.axes.iter().all(|axis| axis.src == 0)
    })
}

/// Executes a plan for which [`is_broadcast`] holds, as a fill.
///
/// # Safety
///
/// The plan is valid at these pointers, as [`copy`] requires, and its source is on the host.
#[inline(never)]
pub(super) unsafe fn broadcast(plan: &Plan, dst: Memory, src: *const u8) -> Result<()> {
    let axes = plan.axes.iter().map(|&axis| Axis { src: axis.dst, ..axis });
    // SAFETY: the caller's promise. The plan's whole source is this one block.
    unsafe {
        let element = std::slice::from_raw_parts(src.offset(plan.origin.src), plan.block);
        fill(&plan.over(plan.origin, axes), dst, element)
    }
}

/// Writes `element` over the destination of `plan`, which must have equal strides on both sides.
///
/// # Safety
///
/// The plan's destination is valid at `dst`, and made of elements of this size.
pub(crate) unsafe fn fill(plan: &Plan, dst: Memory, element: &[u8]) -> Result<()> {
    if plan.block == 0 {
        return Ok(());
    }
    #[cfg(feature = "cuda")]
    if let Place::Device(home) = dst.place
        && plan.is_flat()
        && element.iter().all(|&byte| byte == element[0])
    {
        let start = dst.start.wrapping_offset(plan.origin.dst);
        // SAFETY: the caller's promise.
        return unsafe { home.stream.set_bytes(start, element[0], plan.block) };
    }
    #[cfg(feature = "cuda")]
    if let Place::Device(home) = dst.place
        // SAFETY: the caller's promise.
        && let Some(enqueued) = unsafe { super::batch::fill::in_one_launch(home, plan, dst.start, element) }
    {
        return enqueued;
    }
    let mut buffer = [MaybeUninit::<u8>::uninit(); HOST_PATTERN];
    let room = if let Place::Device(_) = dst.place { DEVICE_PATTERN } else { HOST_PATTERN };
    // The pattern is a multiple of `unit`: whole elements and, if there is room, whole cache lines.
    // `lines` is the least common multiple of the element's size and 64.
    let lines = element.len() << 6u32.saturating_sub(element.len().trailing_zeros());
    let unit = if lines <= room { lines } else { element.len() };
    let len = plan.block.min((room / unit).max(1) * unit);
    // An element that is larger than the buffer serves as its own pattern.
    let mut pattern = element;
    if len <= room {
        for (slot, &byte) in buffer.iter_mut().zip(element) {
            slot.write(byte);
        }
        let mut done = element.len();
        while done < len {
            buffer.copy_within(..done.min(len - done), done);
            done *= 2;
        }
        // SAFETY: the first `len` bytes have just been written.
        pattern = unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast(), len) };
    }

    // Each block of the plan takes `whole` patterns, and then the first `rest` bytes of one more.
    let repeating = plan.axes.iter().map(|&axis| Axis { src: 0, ..axis });
    let (whole, rest) = (plan.block / len, plan.block % len);
    let along = Axis { extent: whole, src: 0, dst: len as isize };
    let start = |skipped: usize| Offsets { src: 0, dst: plan.origin.dst + skipped as isize };
    let parts = [
        Plan::new(len, start(0), repeating.clone().chain([along])),
        Plan::new(rest, start(whole * len), repeating),
    ];
    // SAFETY: the parts write the plan's destination, and read only the pattern.
    let copy_from = |src: Memory| parts.iter().try_for_each(|part| unsafe { copy(part, dst, src) });
    match dst.place {
        Place::Host | Place::Pinned => {
            copy_from(Memory { start: pattern.as_ptr().cast_mut(), place: Place::Host })
        }
        #[cfg(feature = "cuda")]
        Place::Device(queue) => {
            let on_device = super::device::upload_pattern(queue, pattern)?;
            copy_from(Memory { start: on_device.as_ptr(), place: dst.place })
        }
        #[cfg(not(feature = "cuda"))]
        Place::Device(queue) => match *queue {},
    }
}
