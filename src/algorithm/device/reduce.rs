//! The launches of a reduction. They follow from the operands alone, and not from the GPU.

use std::ptr;

use super::{
    in_order, launch,
    params::{Params, Walk},
    program::{Family, Functions, Program, THREADS},
};
use crate::{
    Result,
    algorithm::nest::{Nest, Role},
    runtime::cuda::DeviceMemory,
};

/// Blocks enough to fill a large GPU several times.
const WANTED_BLOCKS: usize = 4096;
/// The most steps that one accumulator takes in a row, which bounds the rounding error, as
/// `reduce.cuh` has it. Along an axis, a second accumulator takes as many totals of the first.
const MAX_STEPS: usize = 256;
/// The fewest steps that make it worth splitting an axis further.
const MIN_STEPS: usize = 32;
/// The numbers of the kernels that follow the walks'.
const ALONG: usize = 3;
const AGAIN: usize = 4;

/// `Pass` in `reduce.cuh`, on the 64-bit hosts that CUDA supports.
#[repr(C)]
struct Pass {
    from: *const u8,
    to: *mut u8,
    extent: usize,
    group: usize,
    lanes: usize,
    spacing: usize,
    blocks: usize,
}

impl Pass {
    /// Reduces `extent` items for each of `kept` outputs. `run` is how many outputs' items lie side
    /// by side in memory: 1 if it runs along the reduced axis.
    fn along(extent: usize, kept: usize, run: usize) -> Pass {
        let lanes = match run {
            1 => (extent / MIN_STEPS).max(extent.min(32) / 4),
            _ => (THREADS / kept.next_power_of_two().min(64)).min(extent / MIN_STEPS),
        };
        let lanes = lanes.clamp(1, THREADS).next_power_of_two();
        let blocks = kept.div_ceil(THREADS / lanes);
        let steps = extent.div_ceil(lanes * WANTED_BLOCKS.div_ceil(blocks));
        let group = lanes * steps.next_multiple_of(8).clamp(MIN_STEPS, MAX_STEPS * MAX_STEPS);
        let spacing = if run == 1 { 1 } else { THREADS / lanes };
        Pass { from: ptr::null(), to: ptr::null_mut(), extent, group, lanes, spacing, blocks }
    }

    fn groups(&self) -> usize {
        self.extent.div_ceil(self.group)
    }
}

/// The nest has at most one reduced axis, or no other.
pub fn reduce(mut nest: Nest, functions: Functions) -> Result<()> {
    let rank = nest.extents.len();
    nest.simplify(Role::Read);
    // One more axis, for a reduced one of extent 1, which simplifying drops.
    let program = Program::new(Family::Reduce, &nest, rank + 1, functions)?;
    let axes = nest.extents.len();
    let (mut kernel, mut pass, params, kept);
    if (0..axes).all(|axis| nest.is_reduced(axis)) {
        let (walk, tiles);
        (walk, tiles, params) = Walk::choose(&mut nest, &program);
        let group = tiles.div_ceil(WANTED_BLOCKS).min(MAX_STEPS);
        (kernel, kept) = (walk as usize, 1);
        pass = Pass { group, ..Pass::along(tiles, 1, 1) };
    } else {
        let reduced = (0..axes).find(|&axis| nest.is_reduced(axis));
        let extent = reduced.map_or(1, |axis| nest.extents.remove(axis));
        for operand in &mut nest.operands {
            let stride = reduced.map_or(0, |axis| operand.strides.remove(axis));
            operand.strides.extend((nest.extents.len()..program.rank - 1).map(|_| 0));
            operand.strides.push(stride);
        }
        (kernel, kept) = (ALONG, nest.len());
        pass = Pass::along(extent, kept, if reduced == Some(0) { 1 } else { nest.extents[0] });
        params = Params::new(&nest, &program, &nest.extents);
    }
    let digits = if kernel == ALONG { &nest.extents[..] } else { &[] };
    let again_params = Params::new(&nest, &program, digits);
    in_order(&nest.homes, || {
        let queue = nest.homes[0];
        let unit = program.load(queue)?;
        let mut params = &params;
        let mut _earlier: Option<DeviceMemory> = None;
        loop {
            let groups = pass.groups();
            let scratch = || queue.gpu.scratch(&queue.stream, groups * kept * result_bytes(&nest));
            let partials = (groups > 1).then(scratch).transpose()?;
            pass.to = partials.as_ref().map_or(ptr::null_mut(), DeviceMemory::as_ptr);
            let arguments = [(&raw const pass).cast()];
            // SAFETY: the kernel was made for this nest, `to` has room for each group's results, and
            // scratch memory is freed in the stream's order.
            unsafe {
                launch(queue, &unit.functions[kernel], groups * pass.blocks, params, &arguments)
            }?;
            if groups == 1 {
                return Ok(());
            }
            pass = Pass { from: pass.to, ..Pass::along(groups, kept, kept) };
            (kernel, params, _earlier) = (AGAIN, &again_params, partials);
        }
    })
}

/// The size of `Out`, a C struct of the outputs' types.
fn result_bytes(nest: &Nest) -> usize {
    let sizes = || nest.outputs().iter().map(|output| output.kind.size);
    let end = sizes().fold(0usize, |end, size| end.next_multiple_of(size) + size);
    end.next_multiple_of(sizes().max().unwrap_or(1))
}
