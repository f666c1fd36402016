//! A small fill on a GPU, in one launch. `copy/fill.rs` tries this before its general way, which
//! needs one launch to send a pattern and at least one more to copy it.
//!
//! The fill becomes a batch of one copy. Its source is a short pattern in the kernel's argument,
//! and all its source strides are 0. To fill aligned rows of 64 RGB pixels, 192 bytes each, the
//! kernel moves words of 16 bytes. The pattern is then 48 bytes, the shortest that is both whole
//! pixels and whole words, and each row takes it 4 times.

use super::table::{BatchKernel, PlacedCopy, Table};
use crate::{
    Result,
    copy::plan::{Axis, PerAxis, Plan},
    runtime::cuda::Queue,
};

/// The sizes of the two parameters of the kernel `fill`, in `kernels/batch/copies.cu`.
const PATTERN_BYTES: usize = 256;
const TABLE_BYTES: usize = 256;
/// A fill of more words takes the general way, whose wider stores are then worth its extra
/// launches.
const MAX_WORDS: usize = 1 << 23;

/// Enqueues the fill. Returns `None`, with nothing done, if the fill has too many words, or if its
/// pattern or its table does not fit the kernel's argument.
///
/// # Safety
///
/// The plan's destination is valid at `dst`, in the order of `home`, and made of elements of this
/// size. It is not empty.
pub(in crate::copy) unsafe fn in_one_launch(
    home: &Queue,
    plan: &Plan,
    dst: *mut u8,
    element: &[u8],
) -> Option<Result<()>> {
    let mut axes: PerAxis<Axis> = plan.axes.iter().map(|&axis| Axis { src: 0, ..axis }).collect();
    let dst = dst.wrapping_offset(plan.origin.dst).expose_provenance();
    let word = PlacedCopy { dst, src: 0, block: plan.block, axes: &axes }.word();
    // The least common multiple of the element's size and the word's. It divides the block.
    let period = element.len() << word.ilog2().saturating_sub(element.len().trailing_zeros());
    if period > PATTERN_BYTES || plan.bytes() / word > MAX_WORDS {
        return None;
    }
    axes.try_insert(0, Axis { extent: plan.block / period, src: 0, dst: period as isize }).ok()?;
    let table = Table::new(&[PlacedCopy { dst, src: 0, block: period, axes: &axes }], TABLE_BYTES);
    if table.bytes() > TABLE_BYTES {
        return None;
    }
    let mut pattern = [0u8; PATTERN_BYTES];
    pattern[..period].chunks_mut(element.len()).for_each(|slot| slot.copy_from_slice(element));
    let arguments = [pattern.as_ptr().cast(), table.data.as_ptr().cast()];
    // SAFETY: the caller's promise. These are the kernel's parameters, and it reads only `period`
    // bytes of the pattern.
    let launch = |kernel| unsafe { home.stream.launch(kernel, table.geometry, &arguments) };
    Some(BatchKernel::Fill.on(&home.gpu).and_then(launch))
}
