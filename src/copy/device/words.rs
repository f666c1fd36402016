//! Plans launches of the word kernel, `kernels/copy/words.cuh`. It serves a destination with a gap
//! every few bytes, where no vector can be stored.
//!
//! Each thread works out the addresses of one word, and then moves 8 words at equal steps along one
//! *long axis*. From RGB to RGBA with 80,000 pixels, the long axis is that of the pixels. The step
//! is an eighth of it, rounded up to 10,016 pixels. So there are 3 x 10,016 threads, each with one
//! channel of the pixels p, p + 10,016, p + 20,032 and so on.

use bytemuck::Zeroable;

use super::{
    job::{CopyJob, CopyLaunch, index_count},
    kernels::{CopyKernel, Family, Slot},
    params::{CACHE_LINE, SECTOR, WORDS_PER_THREAD, WordsPlan},
};
use crate::{
    copy::plan::{Axis, Side, Strategy},
    runtime::cuda::Geometry,
};

/// Threads in a thread block.
const THREADS: usize = 256;

/// Whether the word kernel should beat the others, which work out the address of every narrow word.
/// That takes a large copy with no transpose, whose destination is contiguous for less than a
/// sector, but goes on for several sectors with only small gaps.
pub(super) fn suits(job: CopyJob) -> bool {
    let plan = job.plan;
    if job.word() > 4 || job.is_one_wave() || plan.strategy() != Strategy::Rows {
        return false;
    }
    let (gapless, with_small_gaps) = (plan.run(Side::Dst, 0), plan.run(Side::Dst, SECTOR));
    gapless.span < SECTOR && with_small_gaps.span >= 4 * SECTOR
}

/// `None` if the job has a cast, words of over 4 bytes or no long axis, or if a step overflows 32
/// bits.
pub(super) fn launch(job: CopyJob) -> Option<CopyLaunch<WordsPlan>> {
    let (word, mut axes) = (job.word(), job.plan.axes.clone());
    if job.plan.cast.is_some() || word > 4 {
        return None;
    }
    // The words within a block become the fastest axis.
    if job.plan.block > word {
        let stride = word as isize;
        axes.insert(0, Axis { extent: job.plan.block / word, src: stride, dst: stride });
    }
    // The slowest axis that is long enough. A thread whose steps pass the axis' end moves its last
    // word again, and along a short axis too much of the work would be such repeats.
    let long_digit = axes.iter().rposition(|axis| axis.extent >= 4 * WORDS_PER_THREAD)?;
    let long = axes[long_digit];
    // `unit` positions make a whole number of cache lines in the destination. If the step is a
    // multiple of that, a warp's words fall into sectors in the same way at each step.
    let unit = CACHE_LINE >> long.dst.trailing_zeros().min(CACHE_LINE.ilog2());
    let even = long.extent.div_ceil(WORDS_PER_THREAD);
    let step = if even >= 4 * unit { even.next_multiple_of(unit) } else { even };
    axes[long_digit].extent = step;

    let mut params = WordsPlan {
        src: job.src as u64,
        dst: job.dst as u64,
        src_step: long.at(step).src.try_into().ok()?,
        dst_step: long.at(step).dst.try_into().ok()?,
        threads: index_count(&axes) as u32,
        digit_count: axes.len() as u32,
        long_digit: long_digit as u32,
        long_extent: long.extent as u32,
        ..Zeroable::zeroed()
    };
    for (digit, axis) in params.digits.iter_mut().zip(&axes) {
        *digit = axis.into();
    }
    let geometry = Geometry {
        grid: [index_count(&axes).div_ceil(THREADS) as u32, 1, 1],
        block: [THREADS as u32, 1, 1],
        shared_bytes: 0,
    };
    Some(CopyLaunch {
        kernel: CopyKernel { family: Family::Words, slot: Slot { word, bytes: word } },
        geometry,
        params,
    })
}
