//! Which tile is fastest, predicted without running any.

use super::{
    frame::{Frame, frames},
    job::Job,
    tiling::{Cut, Tiling},
};

const LENGTHS: [usize; 10] = [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];

/// Calls `visit` with each tiling worth weighing.
pub(super) fn for_each_candidate(job: Job, mut visit: impl FnMut(&Frame, Cut, &Tiling)) {
    let smallest = (job.plan.bytes() / 1024).clamp(1, 4096);
    for frame in frames(job) {
        let mut last_window = 0;
        for window in LENGTHS[1..].iter().copied() {
            let (mut last_y, mut this_window) = (0, last_window);
            for row in LENGTHS {
                let cut = Cut { window, row, align: 32, threads: 256, group: usize::MAX };
                let Some(tiling) = Tiling::new(job, &frame, cut) else { break };
                this_window = tiling.window_bytes;
                if this_window == last_window || tiling.y_tile == last_y {
                    continue;
                }
                last_y = tiling.y_tile;
                if job.plan.bytes() / tiling.blocks >= smallest && tiling.shared_bytes <= 110 << 10 {
                    visit(&frame, cut, &tiling);
                }
            }
            last_window = this_window;
        }
    }
}

pub(super) fn cost(job: Job, frame: &Frame, t: &Tiling) -> f32 {
    let payload = (job.plan.bytes() / t.blocks) as f32;
    let ideal = (job.plan.bytes() as f32 / 400.0).clamp(4096.0, 32768.0);
    t.shared_bytes as f32 / payload * 0.3
        + 60.0 / t.window_bytes as f32
        + 40.0 / t.row_bytes as f32
        + if t.halo > 0 { 200.0 / frame.line_bytes as f32 } else { 0.0 }
        + 0.05 * (payload / ideal).log2().powi(2)
}

/// The tiling that should be fastest, if any should beat the row kernel.
pub(super) fn choose(job: Job) -> Option<(Frame, Tiling)> {
    let mut best: Option<(f32, Frame, Tiling)> = None;
    for_each_candidate(job, |frame, _, tiling| {
        let cost = cost(job, frame, tiling);
        if best.as_ref().is_none_or(|best| cost < best.0) {
            best = Some((cost, frame.clone(), *tiling));
        }
    });
    best.map(|(_, frame, tiling)| (frame, tiling))
}
