//! A small fill on a GPU in one launch: a batch of one copy, whose source is in the argument.

use super::table::{Kernel, Placed, Table};
use crate::{
    Result,
    copy::plan::{Axis, PerAxis, Plan},
    runtime::cuda::Queue,
};

/// The sizes of the kernel's two parameters.
const PATTERN: usize = 256;
const TABLE: usize = 256;
/// With more words, the copy kernels' wider stores are worth their further launches.
const MAX_WORDS: usize = 1 << 23;

/// Enqueues the fill, or returns `None` if it is too large or has too many axes.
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
    let word = Placed { dst, src: 0, block: plan.block, axes: &axes }.word();
    // The shortest stretch that is both whole elements and whole words. It divides the block.
    let period = element.len() << word.ilog2().saturating_sub(element.len().trailing_zeros());
    if period > PATTERN || plan.bytes() / word > MAX_WORDS {
        return None;
    }
    axes.try_insert(0, Axis { extent: plan.block / period, src: 0, dst: period as isize }).ok()?;
    let table = Table::new(&[Placed { dst, src: 0, block: period, axes: &axes }], TABLE);
    if table.bytes() > TABLE {
        return None;
    }
    let mut pattern = [0u8; PATTERN];
    pattern[..period].chunks_mut(element.len()).for_each(|slot| slot.copy_from_slice(element));
    let arguments = [pattern.as_ptr().cast(), table.words.as_ptr().cast()];
    // SAFETY: the caller's promise. These are the kernel's parameters, and it reads only `period`
    // bytes of the pattern.
    let launch = |kernel| unsafe { home.stream.launch(kernel, table.geometry, &arguments) };
    Some(Kernel::Fill.on(&home.gpu).and_then(launch))
}
