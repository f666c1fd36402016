//! The launches of a reduction. They follow from the operands alone, and not from the GPU.

use std::alloc::Layout;

use bytemuck::{Pod, Zeroable};

use super::{
    Request, describe_folding,
    launcher::{ErasedBodies, Fetch, Launcher, check_one_gpu, room_for_result},
    pack_folding, size_on_gpu, split, split_into,
    teams::BLOCKS_WITH_COPIES,
    unit::{KernelFamily, MAX_STEPS},
    walk::{BlockWalk, KernelShape},
};
use crate::{
    Result,
    algorithm::{
        destination::Slots,
        nest::{Nest, Operand, Role},
        source::Items,
    },
    body::{Function, Program, Unpacker, Value},
};

/// In a block of a reduction along an axis.
const THREADS: usize = 256;
/// Blocks enough to fill a large GPU several times.
const WANTED_BLOCKS: usize = 4096;
/// The fewest steps that make it worth splitting an axis further.
const MIN_STEPS: usize = 32;

/// `Pass` in `reduce.cuh`, on the 64-bit hosts that CUDA supports.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pass {
    from: usize,
    to: usize,
    kept: usize,
    extent: usize,
    group: usize,
    lanes: usize,
    spacing: usize,
    blocks: usize,
    done: usize,
    result: usize,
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
        Pass { kept, extent, group, lanes, spacing, blocks, ..Pass::zeroed() }
    }

    fn groups(&self) -> usize {
        self.extent.div_ceil(self.group)
    }
}

/// Reduces all of a nest that has no outputs, and waits for the result.
pub fn reduce<'a, T: Value, const R: usize>(
    request: Request,
    mut nest: Nest<'a>,
    src: &'a impl Items<R>,
    initial: &'a T,
    op: &'a impl Function<(T, T)>,
) -> Result<T> {
    let mut result = room_for_result(size_on_gpu(initial))?;
    if nest.len() == 0 {
        return check_one_gpu(&nest.homes).map(|()| *initial);
    }
    // An output that is never written stands for the result, which goes by another way.
    let element = Layout::from_size_align(result.len(), T::ALIGN).expect("it is a type's");
    let output = Operand {
        role: Role::Write,
        element,
        start: std::ptr::null_mut(),
        strides: [0; R].into_iter().collect(),
    };
    nest.push(output)?;
    nest.operands.rotate_right(1);
    let describe = |program: &mut Program| {
        describe_folding(program, 1, src, op) + &split_into(&["item".into()])
    };
    let (pack, bytes) = (|to: &mut _| pack_folding(to, src, op, initial), result.len());
    run(
        request,
        nest,
        R,
        bytes,
        ErasedBodies::new(&describe, &pack),
        Some(Fetch { bytes: &mut result, is_last: true }),
    )?;
    Ok(T::unpack(&mut Unpacker::new(&result)))
}

/// The nest has at most one reduced axis, or no other.
pub fn reduce_into<'a, T: Value, D: Slots<K>, const K: usize, const R: usize>(
    request: Request,
    nest: Nest<'a>,
    _: &D,
    src: &'a impl Items<R>,
    initial: &'a T,
    op: &'a impl Function<(T, T)>,
) -> Result<()> {
    let bytes = room_for_result(size_on_gpu(initial))?.len();
    let describe =
        |program: &mut Program| describe_folding(program, D::OPERANDS, src, op) + &split::<D, K>();
    run(
        request,
        nest,
        R,
        bytes,
        ErasedBodies::new(&describe, &|to| pack_folding(to, src, op, initial)),
        None,
    )
}

fn run<'a>(
    request: Request,
    mut nest: Nest<'a>,
    rank: usize,
    item_bytes: usize,
    bodies: ErasedBodies<'a, '_>,
    fetch: Option<Fetch>,
) -> Result<()> {
    let is_whole = nest.operands[0]
        .strides
        .iter()
        .zip(&nest.extents)
        .all(|(&stride, &extent)| stride == 0 || extent == 1);
    nest.simplify(Role::Read);
    let is_heavy = request.facts.is_heavy;
    if is_whole {
        let outputs = nest.outputs().len();
        nest.operands[..outputs].iter_mut().for_each(|output| output.strides.fill(0));
        let mut shape = KernelShape::new(KernelFamily::Reduce, &nest, rank, is_heavy);
        let tiles = shape.choose_walk(&mut nest, request.needs);
        let wanted = if shape.copied == 0 { WANTED_BLOCKS } else { BLOCKS_WITH_COPIES };
        let blocks = tiles.div_ceil(tiles.div_ceil(wanted).min(MAX_STEPS));
        return Launcher::fetching(request, nest, shape, bodies, fetch, &mut |launcher| {
            let [done, to] =
                launcher.counter_and_room(blocks * item_bytes)?.map(<*mut u8>::expose_provenance);
            let result = launcher.result.expose_provenance();
            let pass = Pass { done, to, result, extent: tiles, ..Pass::zeroed() };
            // SAFETY: `to` has room for each block's result.
            unsafe { launcher.launch(0, blocks, bytemuck::bytes_of(&pass)) }
        });
    }
    let reduced = nest.reduced_axis();
    let (extent, run) = (nest.extents[reduced], if reduced == 0 { 1 } else { nest.extents[0] });
    nest.move_last(reduced);
    // One more axis, so that the last of the kept ones is never taken for the reduced one.
    let mut shape = KernelShape::new(KernelFamily::Reduce, &nest, rank + 1, is_heavy);
    shape.walk = BlockWalk::Along;
    let first = Pass::along(extent, nest.len() / extent, run);
    Launcher::fetching(request, nest, shape, bodies, fetch, &mut |launcher| {
        let (mut kernel, mut pass) = (0, first);
        loop {
            let groups = pass.groups();
            if groups > 1 {
                pass.to =
                    launcher.scratch(groups * pass.kept * item_bytes, false)?.expose_provenance();
            }
            // SAFETY: `to` has room for each group's results.
            unsafe { launcher.launch(kernel, groups * pass.blocks, bytemuck::bytes_of(&pass)) }?;
            if groups == 1 {
                return Ok(());
            }
            (kernel, pass) =
                (1, Pass { from: pass.to, ..Pass::along(groups, pass.kept, pass.kept) });
        }
    })
}
