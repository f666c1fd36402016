//! Times many tilings of many random shapes, for the cost model to be fitted to.

use std::{fmt::Write, time::Instant};

use rand::{RngExt, seq::IndexedRandom};

use super::{
    job::Job,
    kernels::Kernels,
    model, rows, run,
    tiling::{Cut, Tiling},
};
use crate::{
    Device,
    engine::plan::Plan,
    support::{self, Case, Flat, GpuTimer},
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Sizes from 100 KB to 400 MB. Half have round extents and no offsets or padding, as the arrays
/// of many programs do.
fn shape(seed: u64) -> Case {
    let mut rng = support::seeded(seed);
    let megabytes: f64 = if rng.random_ratio(1, 4) { rng.random_range(0.1f64.ln()..30f64.ln()).exp() } else { rng.random_range(50.0..200.0) };
    let mut case = support::realistic_case(&mut rng, format!("s{seed}"), (megabytes * 1e6) as usize);
    if rng.random() {
        let unit = *[1, 2, 4, 10, 16, 64].choose(&mut rng).unwrap();
        let short = rng.random_ratio(1, 3).then(|| rng.random_range(0..case.shape.len()));
        let len = case.len();
        for (axis, extent) in case.shape.iter_mut().enumerate() {
            *extent = if short == Some(axis) { rng.random_range(2..8) } else if *extent >= unit { *extent / unit * unit } else { *extent };
        }
        let longest = (0..case.shape.len()).max_by_key(|&axis| case.shape[axis]).unwrap();
        case.shape[longest] *= (len / case.len()).max(1);
        for strides in [&mut case.src_strides, &mut case.dst_strides] {
            let mut order: Vec<usize> = (0..strides.len()).collect();
            order.sort_by_key(|&axis| strides[axis]);
            order.into_iter().fold(1, |stride, axis| {
                strides[axis] = stride;
                stride * case.shape[axis] as isize
            });
        }
        (case.src_offset, case.dst_offset) = (0, 0);
    }
    case
}

/// Writes the record to `SWEEP_FILE`. benches/tile_model/README.md has the format and the settings.
#[test]
#[ignore = "needs a CUDA GPU, and measures rather than tests"]
fn record() {
    let gpu = support::gpu();
    let (queue, timer) = (&gpu.queue, GpuTimer::new(&gpu, 3));
    let kernels = Kernels::of(&queue.gpu).unwrap();
    let [dst, src] = [0, 1].map(|_| Flat::<u8, Device>::zeros_in([3 << 30], &gpu).unwrap());
    let listed = std::env::var("SWEEP_CASES").map(|path| support::read_cases(std::fs::File::open(path).unwrap()).unwrap());
    let cases = listed.unwrap_or_default().into_iter().chain((setting("SWEEP_SEED", 0)..).map(shape));
    let (start, mut record, mut rng) = (Instant::now(), String::new(), support::seeded(0));
    for case in cases.take_while(|_| start.elapsed().as_secs() < setting("SWEEP_SECONDS", 60)) {
        let plan = Plan::of_case(&case);
        if plan.axes.is_empty() || plan.bytes() > super::MAX_JOB_BYTES || case.dst_len().max(case.src_len()) * case.element_size > dst.len() {
            continue;
        }
        let job = job_at(&case, &plan, dst.as_ptr() as usize, src.as_ptr() as usize, &queue.gpu.limits);
        let nanoseconds = |seconds: f64| (seconds * 1e9).round();
        // SAFETY: the case lies within the two views, which outlive the stream's work.
        let by_rows = timer.time(|| unsafe { run(kernels, &queue.stream, &rows::launch(job)) }.unwrap());
        let flat = timer.time_memcpy(plan.bytes());
        writeln!(record, "case {} {} {}", nanoseconds(flat), nanoseconds(by_rows), case.to_row()).unwrap();

        let mut candidates = Vec::new();
        model::for_each_candidate(job, |frame, cut, _| {
            for _ in 0..4 {
                let align = *[32, 32, 64, 128].choose(&mut rng).unwrap();
                let cut = Cut { align, threads: *[128, 256, 256, 512].choose(&mut rng).unwrap(), y_first: rng.random(), ..cut };
                if let Some(tiling) = Tiling::new(job, frame, cut) {
                    // Mostly what the model likes, with enough noise to find what it misjudges.
                    let score = model::cost(job, frame, &tiling) * rng.random_range(1.0..2.5);
                    candidates.push((score, frame.clone(), cut, tiling));
                }
            }
        });
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, frame, cut, tiling) in candidates.iter().take(setting("SWEEP_TILINGS", 80) as usize) {
            let launch = tiling.launch(job, frame);
            // SAFETY: as above.
            let time = nanoseconds(timer.time(|| unsafe { run(kernels, &queue.stream, &launch) }.unwrap()));
            let Cut { window, row, align, threads, y_first } = cut;
            let (line_depth, row_depth) = frame.depths;
            writeln!(record, "{time} {line_depth} {row_depth} {window} {row} {align} {threads} {}", *y_first as u8).unwrap();
        }
    }
    assert!(!record.is_empty());
    std::fs::write(std::env::var("SWEEP_FILE").expect("SWEEP_FILE"), record).unwrap();
}

fn job_at<'a>(case: &Case, plan: &'a Plan, dst: usize, src: usize, limits: &'a crate::cuda::Limits) -> Job<'a> {
    let (to, from) = case.first_bytes();
    Job { plan, dst: (dst + to).wrapping_add_signed(plan.origin.dst), src: (src + from).wrapping_add_signed(plan.origin.src), limits }
}
