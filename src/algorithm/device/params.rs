//! The part of a kernel's argument that tells it the nest: the end of `Params` in `operands.cuh`.

use super::walk::{AREA, BlockWalk, KernelShape};
use crate::{
    Error, Result,
    algorithm::nest::{Nest, Operand, Role},
    body::{MAX_COPIED, Needs, needs_wide_offsets},
    copy::Divisor,
    runtime::cuda::VECTOR,
};

/// The most shared memory for the tiles of one block, and what the kernels may declare of it themselves.
const MAX_SHARED: usize = 104 << 10;
const STATIC_SHARED: usize = 4 << 10;

/// Whether an index, a count or an offset of the nest may not fit 32 bits.
pub(super) fn is_wide(nest: &Nest) -> bool {
    let is_far = |operand: &Operand| {
        let first = if operand.role == Role::Count { operand.start.addr() } else { 0 };
        needs_wide_offsets(&nest.extents, &operand.strides, first)
    };
    needs_wide_offsets(&[nest.len()], &[1], 0) || nest.operands.iter().any(is_far)
}

/// Appends the fields from `scratch` on, and returns the bytes of shared memory that they refer to.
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

/// Appends the fields from `start` to `square`. Returns the bytes of shared memory that they refer to,
/// of the `shared_per_block` that the GPU has.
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
    // The reduced axis of `Along` is the nest's last. The kernel finds it at the last of all.
    let in_use = nest.extents.len() - (shape.walk == BlockWalk::Along) as usize;
    let source = |axis: usize| match axis {
        _ if axis < in_use => Some(axis),
        _ => (shape.walk == BlockWalk::Along && axis == shape.rank - 1).then_some(in_use),
    };
    // Each array over the operands has one to spare, since C++ has no empty ones.
    nest.operands
        .iter()
        .map(|operand| operand.start.expose_provenance() as u64)
        .chain([0])
        .for_each(&mut put);
    for Operand { strides, .. } in &nest.operands {
        (0..shape.rank).for_each(|axis| put(source(axis).map_or(0, |axis| strides[axis] as u64)));
    }
    (0..shape.rank).for_each(|_| put(0));
    (0..shape.rank)
        .for_each(|axis| put(divisor(if axis < in_use { nest.extents[axis] } else { 1 })));
    put(in_use as u64);
    put(nest.extents[..in_use].iter().product::<usize>() as u64);

    let BlockWalk::Squares { width, axes: [x_axes, y_axes] } = shape.walk else {
        let window = shape.window.clone().unwrap_or(0..usize::MAX);
        [window.start, window.len()].into_iter().for_each(|word| put(word as u64));
        (0..2 + nest.operands.len() + 1).for_each(|_| put(0));
        return 0;
    };
    let height = AREA / width;
    let sides = [0..x_axes, x_axes..x_axes + y_axes]
        .map(|axes| nest.extents[axes].iter().product::<usize>());
    sides.iter().for_each(|&side| put(side as u64));
    sides.iter().zip([width, height]).for_each(|(side, tile)| put(divisor(side.div_ceil(tile))));
    let (room, mut taken) = (shared_per_block.min(MAX_SHARED) - STATIC_SHARED, 0);
    for operand in &nest.operands {
        let bytes =
            (width * (height + (32 / width).max(1)) * operand.size()).next_multiple_of(VECTOR);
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
