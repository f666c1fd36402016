//! What a block's threads share in a loop over a range: iterations, scratch and private copies.
//!
//! A *team* is the threads that run one iteration together, and share out the loops inside its body
//! (`kernels/body/teams.cuh`). `walk.rs` asks here how wide it should be. Unless the user says, or
//! scratch is short:
//!
//! | Iterations | Inner loop | Width |
//! | --- | --- | --- |
//! | Any number | None | 1 |
//! | A million | 100 long | 32, a warp |
//! | A million | Of unknown length | 8 |
//! | A thousand | Of unknown length | 256, to keep the GPU busy |

use crate::{body::Needs, runtime::cuda::VECTOR};

/// The threads that a loop should have in all. A GPU hides the latency of memory by switching
/// between warps, so it needs far more threads than it has cores. This is about half of what an
/// H100 holds at once: 2,048 on each of its 132 multiprocessors. A loop with fewer iterations gets
/// wider teams to make up the number. Asking for more would widen teams further, which then spend
/// more of their time on barriers and shuffles.
const WANTED_THREADS: usize = 128 << 10;
/// The width for inner loops whose length is not known, such as the rows of a sparse matrix.
const USUAL_WIDTH: usize = 8;
/// The iterations of an inner loop that one thread has in flight: `NESTED_BATCH` in `nested.cuh`.
const BATCH: usize = 2;
pub(super) const WARP: usize = 32;
/// The threads in a block, unless something calls for another number.
pub(super) const BLOCK: usize = 256;
/// The bytes of scratch that a block should keep to. With more, a multiprocessor holds fewer
/// blocks, and so fewer threads.
const SHARED_PER_BLOCK: usize = 32 << 10;
/// The most blocks in a loop with private copies. Each block must clear and merge its own, so there
/// are only about as many as a large GPU holds at once.
pub(super) const BLOCKS_WITH_COPIES: usize = 1024;
/// The most bytes of private copies in one block's shared memory.
const ROOM_FOR_COPIES: usize = SHARED_PER_BLOCK + SHARED_PER_BLOCK / 2;

/// How many threads share each of a loop's `len` iterations. It is a power of two.
pub(super) fn width(needs: &Needs, len: usize) -> usize {
    // The width that would bring the loop to `WANTED_THREADS`.
    let filling = WANTED_THREADS.div_ceil(len).next_power_of_two();
    // The longest inner loop of known length, rounded up. The limit only keeps that from
    // overflowing.
    let known = (needs.longest_nested.min(1 << 20) as usize).next_power_of_two();
    // Each thread should get a batch of that loop. A team grows past a warp, whose barriers are
    // cheap, only to fill the GPU.
    let mut width = (known / BATCH).clamp(1, WARP).max(filling.min(known));
    if needs.has_unknown_nested {
        width = width.max(USUAL_WIDTH).max(filling);
    }
    // If the scratch of only a few teams fits a block, they are widened to fill it with threads.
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

/// A bit for each view of which every block gets a private copy, in a loop of `len` iterations and
/// so many `blocks`. A copy must fit shared memory, and all the blocks' copies together may have at
/// most one element for every two iterations. Otherwise merging them would cost about as much as it
/// saves.
pub(super) fn copied(needs: &Needs, len: usize, blocks: usize) -> u32 {
    let (mut mask, mut room) = (0, ROOM_FOR_COPIES);
    for view in &needs.added {
        let bytes = view.bytes().next_multiple_of(VECTOR);
        if bytes <= room && 2 * view.span * blocks.min(BLOCKS_WITH_COPIES) <= len {
            (mask, room) = (mask | 1 << view.copy, room - bytes);
        }
    }
    mask
}
