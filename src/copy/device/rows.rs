//! Launches of the row kernel, which can do any copy.

use bytemuck::Zeroable;

use super::{
    job::{Job, Launch, stride_bits},
    kernels::{Kernel, Kind, Slot},
    params::{Divisor, FEW_DIGITS, RowsPlan, SECTOR, VECTOR},
};
use crate::{
    copy::plan::{Axis, Side},
    runtime::cuda::Geometry,
};

/// Rows from this length on are stored as vectors: in shorter ones the ends outweigh the gain.
const LONG_ROW: usize = 128;

/// Whether the kernel would store narrow words one by one, though its rows adjoin in the
/// destination, as when it swaps the channels of pixels.
pub(super) fn are_short_but_adjoin(job: Job) -> bool {
    let (row_bytes, ..) = row(job);
    job.word() <= 4
        && row_bytes < LONG_ROW
        && !row_bytes.is_multiple_of(VECTOR)
        && job.plan.run(Side::Dst, 0).span >= LONG_ROW
}

/// A row's bytes, the step between its words in the source, and the axes outside it. A row is a block
/// or, where blocks are single words that adjoin in the destination, an axis.
fn row(job: Job<'_>) -> (usize, isize, &[Axis]) {
    let (plan, word) = (job.plan, job.word());
    match plan.axes.split_first() {
        Some((first, outer)) if plan.block_on(Side::Dst) == word && first.dst == word as isize => {
            (first.extent * word, first.src, outer)
        }
        _ => (plan.block_on(Side::Dst), word as isize, &plan.axes[..]),
    }
}

pub(super) fn launch(job: Job) -> Launch<RowsPlan> {
    let (word, (row_bytes, src_step, outer)) = (job.word(), row(job));
    let phase = |unit| job.phase(Side::Dst, 0, stride_bits(outer, Side::Dst), unit);
    let whole_vectors = row_bytes % VECTOR == 0 && phase(VECTOR) == 0;
    let near = src_step.unsigned_abs() < SECTOR;
    let slot = Slot {
        word,
        bytes: if near && (row_bytes >= LONG_ROW || whole_vectors) { VECTOR } else { word },
    };
    // Each warp's stores should start a sector, and so each row's slots.
    let unit = if row_bytes >= LONG_ROW { SECTOR } else { slot.bytes };
    let slots_per_row = (row_bytes + phase(unit)).next_multiple_of(unit) / slot.bytes;
    let slots = outer.iter().fold(slots_per_row, |slots, axis| slots * axis.extent);

    let mut kernel_plan = RowsPlan {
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
    for (digit, axis) in kernel_plan.digits.iter_mut().zip(outer) {
        *digit = axis.into();
    }
    // Small blocks spread a small copy over the whole chip.
    let threads = (slots / (2 * job.limits.processors)).next_power_of_two().clamp(128, 256);
    let geometry = Geometry {
        grid: [slots.div_ceil(threads) as u32, 1, 1],
        block: [threads as u32, 1, 1],
        shared_bytes: 0,
    };
    let kind = if outer.len() <= FEW_DIGITS { Kind::Rows } else { Kind::DeepRows };
    Launch { kernel: Kernel { kind, slot }, geometry, plan: kernel_plan }
}
