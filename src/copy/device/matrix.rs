//! Plans launches of the matrix kernel, `kernels/copy/matrix.cuh`. It does small transposes, which
//! are over before the tile kernel would have built its tables.
//!
//! The kernel sees a stack of matrices. It calls the destination's fastest axis `rows`, the
//! source's fastest `columns`, and a third axis, if there is one, `layers`. Each thread block
//! transposes one square. For 500 x 500 floats, that is a grid of 16 x 16 thread blocks, each with
//! 32 x 32 words.

use super::{
    job::{CopyJob, CopyLaunch},
    kernels::{CopyKernel, Family, Slot},
    params::MatrixPlan,
};
use crate::{
    copy::plan::{Axis, Side, Strategy},
    runtime::cuda::Geometry,
};

/// Beyond this many words or bytes, the tile kernel wins, because it moves whole vectors and
/// sectors. Both were measured on an H100.
const MOST_WORDS: usize = 4_400_000;
const MOST_BYTES: usize = 20 << 20;
/// The most words by which the squares may overhang the matrix' edges. Threads there do no useful
/// work, so a very thin matrix is left to the tile kernel.
const MOST_WASTED: usize = 1 << 20;
/// The words from which large squares are used. They read whole sectors even of narrow words, but a
/// smaller copy would have too few of them to fill the GPU.
const LARGE_SQUARES_FROM: usize = 100_000;
/// CUDA's limit on the thread blocks along a grid's second and third axes.
const MOST_BLOCKS: usize = 65_535;
/// How many rows of its square a thread block moves at once: `STEP` in the kernel.
const ROWS_AT_ONCE: usize = 8;

/// `None` unless the job is a small transpose of two or three axes, whose blocks are single words.
pub(super) fn launch(job: CopyJob) -> Option<CopyLaunch<MatrixPlan>> {
    let (plan, word) = (job.plan, job.plan.block);
    let axes = match plan.axes[..] {
        [rows, columns] => [rows, columns, Axis::UNIT],
        [rows, a, b] if plan.order(Side::Src)[0] == 2 => [rows, b, a],
        [rows, a, b] => [rows, a, b],
        _ => return None,
    };
    let is_transpose = plan.strategy() == Strategy::Tiles && plan.order(Side::Src)[0] != 0;
    if plan.cast.is_some() || word != job.word() || plan.bytes() > MOST_BYTES || !is_transpose {
        return None;
    }
    let words = plan.bytes() / word;
    let (family, side) = match word <= 4 && words >= LARGE_SQUARES_FROM {
        true => (Family::LargeSquares, 32),
        false => (Family::SmallSquares, 16),
    };
    let [rows, columns, layers] = axes.map(|axis| axis.extent);
    let grid = [rows.div_ceil(side), columns.div_ceil(side), layers];
    let covered = grid.iter().product::<usize>() * side * side;
    // The kernel's offsets have 32 bits.
    let fits_32_bits = |side| plan.run(side, isize::MAX as usize).span <= i32::MAX as usize;
    let fits = covered <= MOST_WORDS.min(words + MOST_WASTED)
        && grid[1].max(grid[2]) <= MOST_BLOCKS
        && fits_32_bits(Side::Src)
        && fits_32_bits(Side::Dst);
    fits.then(|| CopyLaunch {
        kernel: CopyKernel { family, slot: Slot { word, bytes: word } },
        geometry: Geometry {
            grid: grid.map(|blocks| blocks as u32),
            block: [(ROWS_AT_ONCE * side) as u32, 1, 1],
            // Each row of the square is padded by a word, and by at least 4 bytes.
            shared_bytes: (side * (side * word + word.max(4))) as u32,
        },
        params: MatrixPlan {
            src: job.src as u64,
            dst: job.dst as u64,
            rows: rows as u32,
            columns: columns as u32,
            from: axes.map(|axis| axis.src as i32),
            to: axes.map(|axis| axis.dst as i32),
        },
    })
}
