//! The launches of a reduction, whose kernels are in `reduce.cuh`.
//!
//! A *whole* reduction is one launch. For the `sum` of a million contiguous `f64`s, each of 489
//! blocks reduces a tile of 2,048 items, and stores its total in scratch memory. The last block to
//! finish combines those totals, and posts the result to the host or stores it in the destination.
//!
//! A reduction *along an axis* cuts that axis into *groups*, so that there are blocks enough even
//! with few outputs. Summing the columns of a row-major matrix of 1,000 by 4,096 takes two
//! launches:
//!
//! ```text
//! pass   items for each output   groups     blocks   writes
//! 1      1,000                   8 of 128   8 * 64   8 * 4,096 partial totals
//! 2      8                       1          16       the 4,096 outputs
//! ```
//!
//! The launches follow from the operands alone, and not from the size of the GPU. So a float sum is
//! added up in the same order on every GPU.

use std::alloc::Layout;

use bytemuck::{Pod, Zeroable};

use super::{
    Request, describe_folding,
    launcher::{ErasedBodies, Fetch, Launcher, check_one_gpu, room_for_result},
    pack_folding, size_on_gpu, split, split_into,
    teams::{BLOCK, BLOCKS_WITH_COPIES},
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

/// The threads in a block of a reduction along an axis.
const THREADS: usize = BLOCK;
/// The blocks that a launch aims for, which fill a large GPU several times. Fewer would leave it
/// partly idle, and more would leave more partial totals to combine.
const WANTED_BLOCKS: usize = 4096;
/// The fewest items that a thread should take. With fewer, combining the threads' totals would
/// outweigh reading the items.
const MIN_STEPS: usize = 32;

/// The second argument of one launch. It matches `Pass` in `reduce.cuh`, which explains the fields.
/// Pointers and `u64`s are both `usize`s on the 64-bit hosts that CUDA supports.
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
    /// The pass that reduces `extent` items for each of `kept` outputs, with its addresses still
    /// null. `side_by_side` is how many outputs have their items next to each other in memory. It
    /// is 1 if memory runs along the reduced axis.
    fn along(extent: usize, kept: usize, side_by_side: usize) -> Pass {
        // The *lanes* are the threads that share one output. Neighbouring threads should read
        // neighbouring items. So where memory runs along the axis, an output gets up to 8 lanes
        // even if it is short. Otherwise up to 64 outputs lie across a block, and only the threads
        // left over become lanes.
        let lanes = match side_by_side {
            1 => (extent / MIN_STEPS).max(extent.min(32) / 4),
            _ => (THREADS / kept.next_power_of_two().min(64)).min(extent / MIN_STEPS),
        };
        let lanes = lanes.clamp(1, THREADS).next_power_of_two();
        let blocks = kept.div_ceil(THREADS / lanes);
        // The items for each lane, such that all groups together have about `WANTED_BLOCKS` blocks.
        // The kernel adds them on two levels, each of at most `MAX_STEPS`.
        let steps = extent.div_ceil(lanes * WANTED_BLOCKS.div_ceil(blocks));
        let group = lanes * steps.next_multiple_of(8).clamp(MIN_STEPS, MAX_STEPS * MAX_STEPS);
        let spacing = if side_by_side == 1 { 1 } else { THREADS / lanes };
        Pass { kept, extent, group, lanes, spacing, blocks, ..Pass::zeroed() }
    }

    /// How many partial totals this pass leaves for each output.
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
    // The kernel expects an output, but the result goes to the mailbox. So the nest gets one that
    // is never written.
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

/// Enqueues a reduction into the outputs of a `D`. The nest comes from `spread.rs`, and reduces
/// either one axis or all of them.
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

/// The rest of [`reduce`] and [`reduce_into`], which is compiled only once. `rank` is that of the
/// source's type.
fn run<'a>(
    request: Request,
    mut nest: Nest<'a>,
    rank: usize,
    item_bytes: usize,
    bodies: ErasedBodies<'a, '_>,
    fetch: Option<Fetch>,
) -> Result<()> {
    // The reduction is whole if the output has just one element.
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
        // Blocks take equal numbers of tiles, and no more than `MAX_STEPS`.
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
    let (extent, side_by_side) =
        (nest.extents[reduced], if reduced == 0 { 1 } else { nest.extents[0] });
    nest.move_last(reduced);
    // One more axis, so that the last of the kept ones is never taken for the reduced one.
    let mut shape = KernelShape::new(KernelFamily::Reduce, &nest, rank + 1, is_heavy);
    shape.walk = BlockWalk::Along;
    let first = Pass::along(extent, nest.len() / extent, side_by_side);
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
