//! The end of a kernel's argument, which tells it the nest and how its shared memory is divided.
//!
//! `launcher.rs` calls [`write()`] and then [`write_sharing`], which append the fields of `Params`
//! in `operands.cuh` as 64-bit words, in order. The two files must change together. For a loop over
//! `[1..n]`:
//!
//! ```text
//! start    1, 0        the counter's first value, and a spare entry
//! stride   [1], [0]    the same two entries
//! axis     n - 1       as a `Divisor`, which lets the kernel divide by multiplying
//! rank     1
//! len      n - 1
//! ```

use super::{
    teams::WARP,
    walk::{AREA, BlockWalk, KernelShape},
};
use crate::{
    Error, Result,
    algorithm::nest::{Nest, Operand, Role},
    body::{MAX_COPIED, Needs, needs_wide_offsets},
    copy::Divisor,
    runtime::cuda::VECTOR,
};

/// The most bytes of shared memory for a block of the `Squares` walk. Two such blocks fit one
/// multiprocessor of an H100.
const MAX_SHARED: usize = 104 << 10;
/// The bytes of shared memory that are left for the variables that the kernels declare themselves.
const STATIC_SHARED: usize = 4 << 10;

/// Whether an index, a count or an offset of the nest may not fit 32 bits.
pub(super) fn is_wide(nest: &Nest) -> bool {
    let is_far = |operand: &Operand| {
        let first = if operand.role == Role::Count { operand.start.addr() } else { 0 };
        needs_wide_offsets(&nest.extents, &operand.strides, first)
    };
    needs_wide_offsets(&[nest.len()], &[1], 0) || nest.operands.iter().any(is_far)
}

/// Appends the fields from `scratch` on: where the teams' scratch and the private copies lie in
/// shared memory. Returns the bytes that those take, or an error if the GPU's `shared_per_block` is
/// too little.
pub(super) fn write_sharing(
    bytes: &mut Vec<u8>,
    needs: Option<&Needs>,
    shape: &KernelShape,
    shared_per_block: usize,
) -> Result<usize> {
    let (scratch, added) = needs.map_or((0, &[][..]), |needs| (needs.scratch_bytes, &needs.added));
    let (teams, mut copies) = (shape.threads / shape.team, [[0; 4]; MAX_COPIED]);
    let mut taken = scratch * teams;
    for view in added.iter().filter(|view| shape.copied >> view.copy & 1 == 1) {
        copies[view.copy] =
            [view.lowest.expose_provenance(), view.span, view.first, taken / VECTOR];
        taken += view.bytes().next_multiple_of(VECTOR);
    }
    let copies = copies[..if shape.copied == 0 { 1 } else { MAX_COPIED }].as_flattened();
    [scratch / VECTOR]
        .iter()
        .chain(copies)
        .for_each(|&word| bytes.extend((word as u64).to_ne_bytes()));
    let room = shared_per_block - STATIC_SHARED;
    if taken <= room {
        return Ok(taken);
    }
    Err(Error::InvalidArgument(format!(
        "the body asks for {scratch} bytes of scratch, and with teams of {} this GPU has room for {}",
        shape.team,
        room.saturating_sub(taken - scratch * teams) / teams
    )))
}

/// Appends the fields from `start` to `square`. Returns the bytes of shared memory that the
/// `Squares` walk takes, of the `shared_per_block` that the GPU has, or 0 for any other walk.
pub(super) fn write(
    bytes: &mut Vec<u8>,
    nest: &Nest,
    shape: &KernelShape,
    is_wide: bool,
    shared_per_block: usize,
) -> usize {
    let mut put = |word: u64| bytes.extend_from_slice(&word.to_ne_bytes());
    let divisor =
        |value: usize| if is_wide { value as u64 } else { bytemuck::cast(Divisor::new(value)) };
    // The kernel has `shape.rank` axes, and the nest fills the first `in_use` of them. With
    // `Along`, the nest's last axis is the reduced or scanned one, and becomes the kernel's last.
    // `source` gives the nest's axis for each of the kernel's.
    let in_use = nest.extents.len() - (shape.walk == BlockWalk::Along) as usize;
    let source = |axis: usize| match axis {
        _ if axis < in_use => Some(axis),
        _ => (shape.walk == BlockWalk::Along && axis == shape.rank - 1).then_some(in_use),
    };
    // `start` and `stride`. Each array over the operands has a spare entry, since C++ has no empty
    // arrays.
    nest.operands
        .iter()
        .map(|operand| operand.start.expose_provenance() as u64)
        .chain([0])
        .for_each(&mut put);
    for Operand { strides, .. } in &nest.operands {
        (0..shape.rank).for_each(|axis| put(source(axis).map_or(0, |axis| strides[axis] as u64)));
    }
    (0..shape.rank).for_each(|_| put(0));
    // `axis`, `rank` and `len`.
    (0..shape.rank)
        .for_each(|axis| put(divisor(if axis < in_use { nest.extents[axis] } else { 1 })));
    put(in_use as u64);
    put(nest.extents[..in_use].iter().product::<usize>() as u64);

    let BlockWalk::Squares { width, axes: [x_axes, y_axes] } = shape.walk else {
        // `side` holds the window, and `tiles` and `square` are not used.
        let window = shape.window.clone().unwrap_or(0..usize::MAX);
        [window.start, window.len()].into_iter().for_each(|word| put(word as u64));
        (0..2 + nest.operands.len() + 1).for_each(|_| put(0));
        return 0;
    };
    // `side`, `tiles` and `square`.
    let height = AREA / width;
    let sides = [0..x_axes, x_axes..x_axes + y_axes]
        .map(|axes| nest.extents[axes].iter().product::<usize>());
    sides.iter().for_each(|&side| put(side as u64));
    sides.iter().zip([width, height]).for_each(|(side, tile)| put(divisor(side.div_ceil(tile))));
    let (room, mut taken) = (shared_per_block.min(MAX_SHARED) - STATIC_SHARED, 0);
    for operand in &nest.operands {
        // Each column is padded against bank conflicts, as `PITCH` in `walks.cuh` is.
        let bytes =
            (width * (height + (WARP / width).max(1)) * operand.size()).next_multiple_of(VECTOR);
        // An input passes through shared memory if it runs along the tile's second side, and fits.
        let is_staged = taken + bytes <= room
            && operand.size() <= VECTOR
            && operand.role == Role::Read
            && operand.is_crosswise()
            && operand.order()[0] == x_axes;
        put(if is_staged { (taken / VECTOR) as u64 } else { u64::MAX });
        taken += if is_staged { bytes } else { 0 };
    }
    put(0);
    taken
}
