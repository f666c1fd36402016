//! Launches of the word kernel, for a destination with a gap every few bytes.
//!
//! From RGB to RGBA, 800 pixels take 300 threads. Each moves one channel of 8 pixels that lie 100
//! apart.

use bytemuck::Zeroable;

use super::{
    job::{Job, Launch, count},
    kernels::{Kernel, Kind, Slot},
    params::{SECTOR, WORDS_PER_THREAD, WordsPlan},
};
use crate::{
    copy::plan::{Axis, Side, Strategy},
    runtime::cuda::Geometry,
};

const THREADS: usize = 256;

/// Whether the word kernel should beat the others, which find each narrow word on its own.
pub(super) fn suits(job: Job) -> bool {
    let plan = job.plan;
    if job.word() > 4 || job.is_one_wave() || plan.strategy() != Strategy::Rows {
        return false;
    }
    let (gapless, with_small_gaps) = (plan.run(Side::Dst, 0), plan.run(Side::Dst, SECTOR));
    gapless.span < SECTOR && with_small_gaps.span >= 4 * SECTOR
}

/// `None` for a job that the kernel cannot do.
pub(super) fn launch(job: Job) -> Option<Launch<WordsPlan>> {
    let (word, mut axes) = (job.word(), job.plan.axes.clone());
    if job.plan.cast.is_some() || word > 4 {
        return None;
    }
    if job.plan.block > word {
        let stride = word as isize;
        axes.insert(0, Axis { extent: job.plan.block / word, src: stride, dst: stride });
    }
    // Along a short axis, the threads' last words would be moved again too often.
    let long_digit = axes.iter().rposition(|axis| axis.extent >= 4 * WORDS_PER_THREAD)?;
    let long = axes[long_digit];
    // With steps of whole cache lines, a warp meets the sectors alike at each step.
    let unit = 128 >> long.dst.trailing_zeros().min(7);
    let even = long.extent.div_ceil(WORDS_PER_THREAD);
    let step = if even >= 4 * unit { even.next_multiple_of(unit) } else { even };
    axes[long_digit].extent = step;

    let mut plan = WordsPlan {
        src: job.src as u64,
        dst: job.dst as u64,
        src_step: long.at(step).src.try_into().ok()?,
        dst_step: long.at(step).dst.try_into().ok()?,
        threads: count(&axes) as u32,
        digit_count: axes.len() as u32,
        long_digit: long_digit as u32,
        long_extent: long.extent as u32,
        ..Zeroable::zeroed()
    };
    for (digit, axis) in plan.digits.iter_mut().zip(&axes) {
        *digit = axis.into();
    }
    let geometry = Geometry {
        grid: [count(&axes).div_ceil(THREADS) as u32, 1, 1],
        block: [THREADS as u32, 1, 1],
        shared_bytes: 0,
    };
    Some(Launch {
        kernel: Kernel { kind: Kind::Words, slot: Slot { word, bytes: word } },
        geometry,
        plan,
    })
}
