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
                let align = *[32, 32, 32, 64].choose(&mut rng).unwrap();
                let cut = Cut { align, threads: *[128, 256, 256, 512].choose(&mut rng).unwrap(), group: *[1, 8, 1 << 20].choose(&mut rng).unwrap(), ..cut };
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
            let Cut { window, row, align, threads, group } = cut;
            let (line_depth, row_depth) = frame.depths;
            writeln!(record, "{time} {line_depth} {row_depth} {window} {row} {align} {threads} {group}").unwrap();
        }
    }
    assert!(!record.is_empty());
    std::fs::write(std::env::var("SWEEP_FILE").expect("SWEEP_FILE"), record).unwrap();
}

fn job_at<'a>(case: &Case, plan: &'a Plan, dst: usize, src: usize, limits: &'a crate::cuda::Limits) -> Job<'a> {
    let (to, from) = case.first_bytes();
    Job { plan, dst: (dst + to).wrapping_add_signed(plan.origin.dst), src: (src + from).wrapping_add_signed(plan.origin.src), limits }
}

#[test]
#[ignore = "dump"]
fn dump() {
    let text = std::fs::read_to_string(std::env::var("SWEEP_FILE").unwrap()).unwrap();
    let mut out = String::from("name,e,bytes,flat,rowsk,time,rows_strategy,run_src,run_dst,ld,rd,word,slot,align,yf,halo,wb,windows,xt,yt,ycuts,rows,lines,rb,rphase,rvec,cols,period,smem,tx,ty,tz,blocks,lb,holes,xalong,ninner,cost\n");
    for block in text.split("case ").skip(1) {
        let mut lines = block.lines();
        let head: Vec<&str> = lines.next().unwrap().splitn(3, ' ').collect();
        let case = support::read_cases(format!("name,type,shape,src_strides,dst_strides,src_offset,dst_offset\n{}", head[2]).as_bytes()).unwrap().remove(0);
        let plan = Plan::of_case(&case);
        let job = job_at(&case, &plan, 1 << 40, 1 << 41, &super::emulation::H100);
        for line in lines {
            let n: Vec<usize> = line.split(' ').map(|w| w.parse().unwrap()).collect();
            let Some(f) = super::frame::frames(job).find(|f| f.depths == (n[1], n[2])) else { continue };
            let Some(t) = Tiling::new(job, &f, Cut { window: n[3], row: n[4], align: n[5], threads: n[6], group: if n[7] == 0 { 1 << 20 } else { n[7] } }) else { continue };
            let v = [n[0], (plan.strategy() == crate::Strategy::Rows) as usize, plan.run(crate::engine::plan::Side::Src, 0).span, plan.run(crate::engine::plan::Side::Dst, 0).span, n[1], n[2], t.slot.word, t.slot.bytes, t.align, n[7], t.halo, t.window_bytes, t.windows, t.x_tile, t.y_tile, t.y_cuts, t.rows, t.lines, t.row_bytes, t.row_phase, t.row_vectors, t.columns, t.column_period, t.shared_bytes, t.threads[0], t.threads[1], t.threads[2], t.blocks, f.line_bytes, f.has_holes as usize, f.x_axes.is_empty() as usize, f.inner.len()];
            writeln!(out, "{},{},{},{},{},{},{}", case.name, plan.block, plan.bytes(), head[0], head[1], v.map(|x| x.to_string()).join(","), model::cost(job, &f, &t)).unwrap();
        }
    }
    std::fs::write("/tmp/dump.csv", out).unwrap();
}

#[test]
#[ignore = "probe"]
fn probe() {
    use super::{job::KernelPlan, kernels::SOURCE};
    let gpu = support::gpu();
    let (queue, timer) = (&gpu.queue, GpuTimer::new(&gpu, setting("RUNS", 9) as usize));
    let variants = std::env::var("VARIANTS").unwrap();
    let modules: Vec<_> = std::thread::scope(|s| {
        let t: Vec<_> = variants.split(';').map(|v| s.spawn(move || {
            let options: Vec<&str> = v.split_whitespace().collect();
            (v, queue.gpu.modules.load(crate::cuda::Source { options: &options, ..SOURCE }).unwrap())
        })).collect();
        t.into_iter().map(|t| t.join().unwrap()).collect()
    });
    let [dst, src] = [0, 1].map(|_| Flat::<u8, Device>::zeros_in([3 << 30], &gpu).unwrap());
    let text = std::fs::read_to_string(std::env::var("SWEEP_FILE").unwrap()).unwrap();
    for block in text.split("case ").skip(1) {
        let mut lines = block.lines();
        let head: Vec<&str> = lines.next().unwrap().splitn(3, ' ').collect();
        let case = support::read_cases(format!("name,type,shape,src_strides,dst_strides,src_offset,dst_offset\n{}", head[2]).as_bytes()).unwrap().remove(0);
        let plan = Plan::of_case(&case);
        let job = job_at(&case, &plan, dst.as_ptr() as usize, src.as_ptr() as usize, &queue.gpu.limits);
        let n: Vec<usize> = lines.next().unwrap().split(' ').map(|w| w.parse().unwrap()).collect();
        let flat = timer.time_memcpy(plan.bytes());
        print!("{:22} {:6.1}", case.name, flat * 1e6);
        for (v, module) in &modules {
            let time = |l: &dyn Fn() -> (super::kernels::Kernel, crate::cuda::Geometry, *const std::ffi::c_void)| {
                let (k, g, a) = l();
                let f = module.function(&k.name()).unwrap();
                flat / timer.time(|| unsafe { queue.stream.launch(&f, g, &[a]) }.unwrap())
            };
            if v.contains("DIGITS") && plan.axes.len() > 4 { print!("    - "); continue; }
            let share = if n[0] == 0 {
                let l = rows::launch(job);
                time(&|| (l.kernel, l.geometry, l.plan.as_argument()))
            } else {
                let f = super::frame::frames(job).find(|f| f.depths == (n[1], n[2])).unwrap();
                let group = v.split("GROUP=").nth(1).map_or(if n[7] == 0 { 1 << 20 } else { n[7] }, |t| t.parse().unwrap());
                let l = Tiling::new(job, &f, Cut { window: n[3], row: n[4], align: n[5], threads: n[6], group }).unwrap().launch(job, &f);
                time(&|| (l.kernel, l.geometry, l.plan.as_argument()))
            };
            print!(" {share:5.3}");
        }
        println!(" | {:.2}", head[0].parse::<f64>().unwrap() / if n[0] == 0 { head[1].parse().unwrap() } else { n[0] as f64 });
    }
}
