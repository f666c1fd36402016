//! The Rust side of fitting the tile model. `tools/tile_model/README.md` has the commands.
//!
//! The first two are tools, written as ignored tests because they need the crate's private parts:
//!
//! 1. [`record`] times many tilings of many random shapes on a GPU, and writes the *record*.
//! 2. [`export_features`] turns the record into the table that `fit.py` fits the weights to.
//! 3. The last test checks the weights on the recorded shapes that were left out of the fit.

use std::{fmt::Write, time::Instant};

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};

use super::{
    job::CopyJob,
    kernels::LoadedKernels,
    model,
    roles::AxisRoles,
    rows, run,
    tiling::{TileChoices, Tiling},
};
use crate::{
    Device,
    copy::plan::Plan,
    support::{self, Case, Flat, GpuTimer},
};

/// The number in an environment variable.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// A random copy of 300 KB to 1 GB. Two in three have round extents and no offsets or padding, as
/// the arrays of many programs do.
fn shape(seed: u64) -> Case {
    let mut rng = support::seeded(seed);
    let sizes = [0.3..30.0, 50.0..200.0, 50.0..200.0, 200.0..1000.0f64].choose(&mut rng).unwrap();
    let megabytes = rng.random_range(sizes.start.ln()..sizes.end.ln()).exp();
    let mut case =
        support::realistic_case(&mut rng, format!("s{seed}"), (megabytes * 1e6) as usize);
    if rng.random_ratio(2, 3) {
        let unit = *[1, 2, 4, 5, 10, 10, 16, 64].choose(&mut rng).unwrap();
        let short = rng.random_ratio(1, 3).then(|| rng.random_range(0..case.shape.len()));
        let len = case.len();
        for (axis, extent) in case.shape.iter_mut().enumerate() {
            *extent = if short == Some(axis) {
                rng.random_range(2..8)
            } else if *extent >= unit {
                *extent / unit * unit
            } else {
                *extent
            };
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

/// Writes the record to `SWEEP_FILE`. tools/tile_model/README.md has the format and the settings.
#[test]
#[ignore = "needs a CUDA GPU, and measures rather than tests"]
fn record() {
    let gpu = support::gpu();
    let (queue, large_timer, small_timer) =
        (&gpu.queue, GpuTimer::new(&gpu, 2), GpuTimer::new(&gpu, 9));
    let kernels = LoadedKernels::of(&queue.gpu, None).unwrap();
    let [dst, src] = [0, 1].map(|_| Flat::<u8, Device>::zeros_in([3 << 30], &gpu).unwrap());
    let listed = std::env::var("SWEEP_CASES")
        .map(|path| support::read_cases(std::fs::File::open(path).unwrap()).unwrap());
    let cases =
        listed.unwrap_or_default().into_iter().chain((setting("SWEEP_SEED", 0)..).map(shape));
    let (start, mut record, mut rng) = (Instant::now(), String::new(), support::seeded(0));
    for case in cases.take_while(|_| start.elapsed().as_secs() < setting("SWEEP_SECONDS", 60)) {
        let plan = Plan::of_case(&case);
        if plan.axes.is_empty()
            || plan.bytes() > super::MAX_JOB_BYTES
            || case.dst_len().max(case.src_len()) * case.element_size > dst.len()
        {
            continue;
        }
        let job =
            job_at(&case, &plan, dst.as_ptr() as usize, src.as_ptr() as usize, &queue.gpu.limits);
        let timer = if plan.bytes() < 20 << 20 { &small_timer } else { &large_timer };
        if !model::wants_tiles(job) {
            continue;
        }
        let nanoseconds = |seconds: f64| (seconds * 1e9).round();
        // SAFETY: the case lies within the two views, which outlive the stream's work.
        let by_rows =
            timer.time(|| unsafe { run(kernels, &queue.stream, &rows::launch(job)) }.unwrap());
        let flat = timer.time_memcpy(plan.bytes());
        writeln!(record, "case {} {} {}", nanoseconds(flat), nanoseconds(by_rows), case.to_row())
            .unwrap();

        let mut candidates = Vec::new();
        model::for_each_candidate(job, |roles, choices, tiling| {
            candidates.push((
                model::cost(job, roles, tiling),
                roles.depths,
                choices,
                tiling.launch(job, roles),
            ));
        });
        // Half are the model's favourites, and half are there to find what it misjudges.
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let wanted = candidates.len().min(setting("SWEEP_TILINGS", 60) as usize);
        candidates[wanted / 2..].shuffle(&mut rng);
        for (
            _,
            (line_depth, row_depth),
            TileChoices { window, row, threads, follows_source },
            launch,
        ) in &candidates[..wanted]
        {
            // SAFETY: as above.
            let time =
                nanoseconds(timer.time(|| unsafe { run(kernels, &queue.stream, launch) }.unwrap()));
            writeln!(
                record,
                "{time} {line_depth} {row_depth} {window} {row} {threads} {}",
                *follows_source as u8
            )
            .unwrap();
        }
    }
    assert!(!record.is_empty());
    std::fs::write(std::env::var("SWEEP_FILE").expect("SWEEP_FILE"), record).unwrap();
}

/// The job for a case whose two buffers start at these addresses.
fn job_at<'a>(
    case: &Case,
    plan: &'a Plan,
    dst: usize,
    src: usize,
    limits: &'a crate::runtime::cuda::Limits,
) -> CopyJob<'a> {
    let (to, from) = case.first_bytes();
    CopyJob {
        plan,
        dst: (dst + to).wrapping_add_signed(plan.origin.dst),
        src: (src + from).wrapping_add_signed(plan.origin.src),
        limits,
    }
}

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/tile_model/h100.txt");

/// Calls `visit` with each case of a record, and with the nanoseconds of each of its tilings.
fn replay(path: &str, mut visit: impl FnMut(&Case, CopyJob, &[(f32, AxisRoles, Tiling)])) {
    for block in std::fs::read_to_string(path).unwrap().split("case ").skip(1) {
        let mut lines = block.lines();
        let row = lines.next().unwrap().splitn(3, ' ').last().unwrap();
        let file = format!("{}\n{row}", support::COLUMNS.join(","));
        let case = support::read_cases(file.as_bytes()).unwrap().remove(0);
        let plan = Plan::of_case(&case);
        let job = job_at(&case, &plan, 1 << 40, 1 << 41, &super::emulation::H100);
        let timed = |line: &str| {
            let numbers: Vec<usize> = line.split(' ').map(|word| word.parse().unwrap()).collect();
            let [time, line_depth, row_depth, window, row, threads, follows] = numbers[..] else {
                panic!("{line}")
            };
            let roles = AxisRoles::at(job, (line_depth, row_depth)).unwrap();
            let tiling = Tiling::new(
                job,
                &roles,
                TileChoices { window, row, threads, follows_source: follows == 1 },
            )
            .unwrap();
            (time as f32, roles, tiling)
        };
        visit(&case, job, &lines.map(timed).collect::<Vec<_>>());
    }
}

/// Whether the fit leaves this case out, to check the model on: every fifth random shape, and all
/// named cases.
fn is_held_out(case: &Case) -> bool {
    case.name
        .strip_prefix('s')
        .and_then(|seed| seed.parse::<u64>().ok())
        .is_none_or(|seed| seed % 5 == 0)
}

/// Writes what fit.py reads to `FEATURES_FILE`.
#[test]
#[ignore = "a step of refitting the tile model"]
fn export_features() {
    let mut table = String::new();
    replay(&std::env::var("SWEEP_FILE").unwrap_or(RECORD.into()), |case, job, tilings| {
        for (time, roles, tiling) in tilings {
            let features =
                model::features(job, roles, tiling).map(|feature| feature.to_string()).join(" ");
            writeln!(table, "{} {} {time} {features}", case.name, is_held_out(case) as u8).unwrap();
        }
    });
    assert!(!table.is_empty());
    std::fs::write(std::env::var("FEATURES_FILE").expect("FEATURES_FILE"), table).unwrap();
}

#[test]
#[ignore = "needs the record, which the published package leaves out"]
fn offline_the_model_picks_nearly_the_best_recorded_tiling_of_shapes_it_was_not_fitted_to() {
    let mut losses = Vec::new();
    replay(RECORD, |case, job, tilings| {
        let costs =
            tilings.iter().map(|(time, roles, tiling)| (model::cost(job, roles, tiling), *time));
        let picked = costs.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| is_held_out(case));
        let best = tilings.iter().map(|timed| timed.0).fold(f32::INFINITY, f32::min);
        losses.extend(picked.map(|(_, time)| f64::from(time / best)));
    });
    let mean = support::geometric_mean(losses.iter().copied());
    assert!(
        losses.len() > 100 && mean < 1.04,
        "{mean} times the best, over {} shapes",
        losses.len()
    );
}
