//! Plans launches of the row kernel, `kernels/copy/rows.cuh`, which can do any copy.
//!
//! The kernel sees the copy as *rows*: stretches that are contiguous in the destination, and evenly
//! spaced words in the source. Each thread stores one slot of one row. Take 1000 aligned rows of 64
//! floats, from every second column of a wider array. A row has 256 bytes, and its words lie 8
//! bytes apart in the source. Each of 16,000 threads loads four words, and stores them as one
//! vector.

use bytemuck::Zeroable;

use super::{
    job::{CopyJob, CopyLaunch, stride_bits},
    kernels::{CopyKernel, Family, Slot},
    params::{Divisor, FEW_DIGITS, RowsPlan, SECTOR, VECTOR},
};
use crate::{
    copy::plan::{Axis, Side},
    runtime::cuda::Geometry,
};

/// Rows of this many bytes are stored as vectors even if they are not aligned. In a shorter row,
/// the partial vectors at its ends, which go word by word, would outweigh the gain.
const LONG_ROW: usize = 128;

/// Whether this kernel would store narrow words one by one, though the rows together make a long
/// contiguous run of the destination. RGB to BGR is such a copy, with rows of 3 bytes. The tile
/// kernel does better there, since it can join words of several rows into a vector.
pub(super) fn are_short_but_adjoin(job: CopyJob) -> bool {
    let (row_bytes, ..) = row(job);
    job.word() <= 4
        && row_bytes < LONG_ROW
        && !row_bytes.is_multiple_of(VECTOR)
        && job.plan.run(Side::Dst, 0).span >= LONG_ROW
}

/// Returns a row's bytes, the source's stride between its words, and the remaining axes. A row is
/// the plan's block. But if that is a single word, and the first axis is contiguous in the
/// destination, the row is that whole axis.
fn row(job: CopyJob<'_>) -> (usize, isize, &[Axis]) {
    let (plan, word) = (job.plan, job.word());
    match plan.axes.split_first() {
        Some((first, outer)) if plan.block_on(Side::Dst) == word && first.dst == word as isize => {
            (first.extent * word, first.src, outer)
        }
        _ => (plan.block_on(Side::Dst), word as isize, &plan.axes[..]),
    }
}

pub(super) fn launch(job: CopyJob) -> CopyLaunch<RowsPlan> {
    let (word, (row_bytes, src_step, outer)) = (job.word(), row(job));
    let phase = |unit| job.max_phase(Side::Dst, 0, stride_bits(outer, Side::Dst), unit);
    let whole_vectors = row_bytes % VECTOR == 0 && phase(VECTOR) == 0;
    // If a row's words are a sector or more apart in the source, each thread takes only one.
    let near = src_step.unsigned_abs() < SECTOR;
    let slot = Slot {
        word,
        bytes: if near && (row_bytes >= LONG_ROW || whole_vectors) { VECTOR } else { word },
    };
    // The slots of a long row are counted from the sector boundary before it, so that a warp's
    // stores fill whole sectors. Every row gets as many slots as the worst aligned one needs.
    let unit = if row_bytes >= LONG_ROW { SECTOR } else { slot.bytes };
    let slots_per_row = (row_bytes + phase(unit)).next_multiple_of(unit) / slot.bytes;
    let slots = outer.iter().fold(slots_per_row, |slots, axis| slots * axis.extent);

    let mut params = RowsPlan {
        src: job.src as u64,
        dst: job.dst as u64,
        src_step: src_step as i64,
        row_bytes: row_bytes as u32,
        align_mask: unit as u32 - 1,
        slots_per_row: Divisor::new(slots_per_row),
        slots: slots as u32,
        digit_count: outer.len() as u32,
        ..Zeroable::zeroed()
    };
    for (digit, axis) in params.digits.iter_mut().zip(outer) {
        *digit = axis.into();
    }
    // Smaller thread blocks spread a small copy over all the GPU's multiprocessors.
    let threads = (slots / (2 * job.limits.processors)).next_power_of_two().clamp(128, 256);
    let geometry = Geometry {
        grid: [slots.div_ceil(threads) as u32, 1, 1],
        block: [threads as u32, 1, 1],
        shared_bytes: 0,
    };
    let family = if outer.len() <= FEW_DIGITS { Family::Rows } else { Family::DeepRows };
    CopyLaunch { kernel: CopyKernel { family, slot }, geometry, params }
}
