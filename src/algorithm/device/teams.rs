//! What a kernel's threads share for a loop over a range: iterations, scratch and private copies.

use crate::{body::Needs, runtime::cuda::VECTOR};

/// The threads that a loop should have in all. A GPU hides the latency of memory by switching
/// between warps, so it needs far more threads than it has cores. This is about half of what an
/// H100 holds at once: 2,048 on each of its 132 multiprocessors. A loop with fewer iterations gets
/// wider teams to make up the number. Asking for more would widen teams further, which then spend
/// more of their time on barriers and shuffles.
const WANTED_THREADS: usize = 128 << 10;
/// The width for inner loops whose length is not known, such as the rows of a sparse matrix.
const USUAL_WIDTH: usize = 8;
/// The iterations that a thread of a team has in flight: `NESTED_BATCH` in `nested.cuh`.
const BATCH: usize = 2;
const WARP: usize = 32;
const BLOCK: usize = 256;
/// With more shared memory than this for each block, a GPU holds fewer threads.
const SHARED_PER_BLOCK: usize = 32 << 10;
/// Each block merges its copies, so there are only as many as fill a large GPU.
pub(super) const BLOCKS_WITH_COPIES: usize = 1024;

/// How many threads share each of a loop's `len` iterations.
pub(super) fn width(needs: &Needs, len: usize) -> usize {
    let filling = WANTED_THREADS.div_ceil(len).next_power_of_two();
    let known = (needs.longest_nested.min(1 << 20) as usize).next_power_of_two();
    let mut width = (known / BATCH).clamp(1, WARP).max(filling.min(known));
    if needs.has_unknown_nested {
        width = width.max(USUAL_WIDTH).max(filling);
    }
    needs.team.unwrap_or(width.max(BLOCK / teams_that_fit(needs)).min(BLOCK))
}

/// How many teams' scratch fits one block, rounded down to a power of two, and at least 1.
fn teams_that_fit(needs: &Needs) -> usize {
    1 << (SHARED_PER_BLOCK / needs.scratch_bytes.max(1)).max(1).ilog2()
}

/// The threads in a block. A team that is wider than a warp is a whole block.
pub(super) fn threads(needs: &Needs, width: usize) -> usize {
    if width > WARP { width } else { (teams_that_fit(needs) * width).clamp(WARP, BLOCK) }
}

/// A bit for each view of which each of so many `blocks` gets a private copy.
pub(super) fn copied(needs: &Needs, len: usize, blocks: usize) -> u32 {
    let (mut mask, mut room) = (0, SHARED_PER_BLOCK + SHARED_PER_BLOCK / 2);
    for view in &needs.added {
        let bytes = view.bytes().next_multiple_of(VECTOR);
        if bytes <= room && 2 * view.span * blocks.min(BLOCKS_WITH_COPIES) <= len {
            (mask, room) = (mask | 1 << view.copy, room - bytes);
        }
    }
    mask
}
