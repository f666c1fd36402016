//! Launches of the matrix kernel, for transposes that are over before the tile kernel would have
//! built its tables.
//!
//! A transpose of 500 x 500 floats is a grid of 16 x 16 blocks, each with a square of 32 x 32 words.

use super::{
    job::{Job, Launch},
    kernels::{Kernel, Kind, Slot},
    params::MatrixPlan,
};
use crate::{
    copy::plan::{Axis, Side, Strategy},
    runtime::cuda::Geometry,
};

/// Beyond either of these, the tile kernel's whole vectors and sectors win. Measured on an H100.
const MOST_WORDS: usize = 4_400_000;
const MOST_BYTES: usize = 20 << 20;
/// The words that squares may hold past the matrix' edges.
const MOST_WASTED: usize = 1 << 20;
/// Large squares read whole sectors of narrow words, but need this many words to fill the GPU.
const LARGE_SQUARES_FROM: usize = 100_000;
/// Of a grid's second and third axes.
const MOST_BLOCKS: usize = 65_535;

/// `None` unless the job is a small transpose of single words, along two or three axes.
pub(super) fn launch(job: Job) -> Option<Launch<MatrixPlan>> {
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
    let (kind, side) = match word <= 4 && words >= LARGE_SQUARES_FROM {
        true => (Kind::LargeSquares, 32),
        false => (Kind::SmallSquares, 16),
    };
    let [rows, columns, layers] = axes.map(|axis| axis.extent);
    let grid = [rows.div_ceil(side), columns.div_ceil(side), layers];
    let covered = grid.iter().product::<usize>() * side * side;
    // The kernel's offsets have 32 bits.
    let is_near = |side| plan.run(side, isize::MAX as usize).span <= i32::MAX as usize;
    let fits = covered <= MOST_WORDS.min(words + MOST_WASTED)
        && grid[1].max(grid[2]) <= MOST_BLOCKS
        && is_near(Side::Src)
        && is_near(Side::Dst);
    fits.then(|| Launch {
        kernel: Kernel { kind, slot: Slot { word, bytes: word } },
        geometry: Geometry {
            grid: grid.map(|blocks| blocks as u32),
            block: [8 * side as u32, 1, 1],
            shared_bytes: (side * (side * word + word.max(4))) as u32,
        },
        plan: MatrixPlan {
            src: job.src as u64,
            dst: job.dst as u64,
            rows: rows as u32,
            columns: columns as u32,
            from: axes.map(|axis| axis.src as i32),
            to: axes.map(|axis| axis.dst as i32),
        },
    })
}
