//! Loops on a GPU. A body's trace joins fixed kernels in one translation unit, which serves every
//! extent and stride of its rank.

mod params;
mod program;
mod reduce;
#[cfg(test)]
mod tests;

use std::ffi::c_void;

use self::{
    params::{Params, Walk},
    program::{Family, Program, THREADS},
};
pub(super) use self::{program::Functions, reduce::reduce};
use super::{
    nest::{MAX_OPERANDS, Nest, Role},
    value::trace::Term,
};
use crate::{
    Error, Result,
    runtime::cuda::{Function, Geometry, MAILBOX, Queue},
};

/// What `Post` in `scan.cuh` takes for each scalar.
const POST_BYTES: usize = 16;

pub(super) fn transform(mut nest: Nest, body: &dyn Fn() -> Vec<Term>) -> Result<()> {
    if nest.len() == 0 || !nest.has_extents() {
        return check_one_gpu(&nest.homes);
    }
    let rank = nest.extents.len();
    nest.simplify(Role::Write);
    let program = Program::new(Family::Transform, &nest, rank, Functions::element_wise(body)?)?;
    let (walk, tiles, params) = Walk::choose(&mut nest, &program);
    in_order(&nest.homes, || {
        let queue = nest.homes[0];
        let unit = program.load(queue)?;
        // SAFETY: the kernel was made for this nest, and its tiles cover it once.
        unsafe { launch(queue, &unit.functions[walk as usize], tiles, &params, &[]) }
    })
}

pub(super) fn scan(nest: Nest, functions: Functions, is_inclusive: bool) -> Result<()> {
    let program = Program::new(Family::Scan, &nest, 1, functions)?;
    let tile = THREADS * program.rounds * program.vector;
    let tiles = nest.len().div_ceil(tile);
    let dense_tiles = if params::is_dense(&nest, &program) { nest.len() / tile } else { 0 } as u64;
    let (params, is_inclusive) = (Params::new(&nest, &program, &nest.extents), is_inclusive as u64);
    in_order(&nest.homes, || {
        let queue = nest.homes[0];
        let unit = program.load(queue)?;
        // All the levels above the tiles hold fewer nodes than a sixteenth of them.
        let bytes = (tiles + tiles / 16) * nest.outputs().len() * POST_BYTES;
        let (posts, _memory) = queue.device_memory(bytes, true)?;
        let arguments = [
            (&raw const posts).cast(),
            (&raw const dense_tiles).cast(),
            (&raw const is_inclusive).cast(),
        ];
        // SAFETY: these are the kernel's parameters, and the posts are freed in the stream's order.
        unsafe { launch(queue, &unit.functions[0], tiles, &params, &arguments) }
    })
}

/// Fills `words` with what the kernels that `produce` enqueues on `queue` write.
pub(super) fn fetch(
    queue: &Queue,
    words: &mut [u64],
    produce: impl FnOnce(*mut u64) -> Result<()>,
) -> Result<()> {
    queue.gpu.with_mailbox(|mailbox| {
        let enqueued = produce(mailbox.cast());
        queue.fence().and(enqueued)?;
        const { assert!(MAX_OPERANDS * size_of::<u64>() <= MAILBOX) };
        // SAFETY: the GPU is done with the mailbox, and a pass that has run has no more results.
        unsafe { mailbox.cast::<u64>().copy_to_nonoverlapping(words.as_mut_ptr(), words.len()) };
        Ok(())
    })
}

/// Runs `enqueue`, which uses the first home's stream, in order with all the others'.
pub(super) fn in_order(homes: &[&Queue], enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
    check_one_gpu(homes)?;
    homes[0].stream.visiting(homes[1..].iter().map(|home| &*home.stream), enqueue)
}

fn check_one_gpu(homes: &[&Queue]) -> Result<()> {
    match homes.iter().find(|home| !home.shares_memory_with(homes[0])) {
        None => Ok(()),
        Some(other) => Err(Error::InvalidArgument(format!(
            "the operands are on different GPUs or contexts, of ordinals {} and {}: \
             `deep_copy` them to one",
            homes[0].ordinal(),
            other.ordinal()
        ))),
    }
}

/// # Safety
///
/// As for `Stream::launch`.
unsafe fn launch(
    queue: &Queue,
    kernel: &Function,
    blocks: usize,
    params: &Params,
    others: &[*const c_void],
) -> Result<()> {
    let too_many = |_| Error::InvalidArgument(format!("{blocks} blocks are too many for a GPU"));
    let blocks = i32::try_from(blocks).map_err(too_many)? as u32;
    let shared_bytes = params.shared_bytes as u32;
    let arguments = [&[params.as_argument()], others].concat();
    let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes };
    // SAFETY: the caller's promise.
    unsafe { queue.stream.launch(kernel, geometry, &arguments) }
}
