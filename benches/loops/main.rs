//! Times loops that scientific codes run, each written once for both spaces.
//!
//!     cargo bench --bench loops -- host|gpu [NAME..] [N]
//!
//! It prints `name,n,us,check` for each. benches/cases/README.md describes the loops, and
//! benches/cases/loops.csv has their sizes, the check values that Kokkos computed and the targets. On
//! the host each loop takes turns with a hand-written rayon loop. That comparison goes to stderr.

mod by_hand;
mod ghosts;
mod grids;
mod input;
mod particles;
mod solver;
mod sorting;
mod sparse;

use stridekit::{Host, MemSpace, Result};
use support::{race, repeated};

/// The part of a loop that is timed.
type Step<'a> = &'a mut dyn FnMut() -> Result<()>;
/// A loop sets up its input, hands its step to this, and then returns its check value.
type Timer<'a> = &'a mut dyn FnMut(Step);

struct Case {
    name: String,
    n: usize,
    /// These two hold for the size in the file.
    check: Option<f64>,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU has targets"))]
    target_us: Option<f64>,
}

impl Case {
    /// The time to report for a step that took so many seconds. A solver's is for one iteration.
    fn microseconds(&self, seconds: f64) -> f64 {
        seconds * 1e6 / if self.name == "cg" { solver::ITERATIONS as f64 } else { 1.0 }
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|a| a != "--bench").collect();
    let (space, wanted) = arguments.split_first().map_or(("host", &[][..]), |(a, b)| (a, b));
    println!("name,n,us,check");
    match space {
        "host" => cases(space, wanted).iter().try_for_each(on_host),
        #[cfg(feature = "cuda")]
        "gpu" => {
            let gpu = stridekit::Device::new(0)?;
            eprintln!("{}", gpu.name());
            cases(space, wanted).iter().try_for_each(|case| on_gpu(case, &gpu))
        }
        other => panic!("the first argument is `host` or `gpu`, not `{other}`"),
    }
}

fn cases(space: &str, wanted: &[String]) -> Vec<Case> {
    let size = wanted.iter().find_map(|word| word.parse().ok());
    let names: Vec<_> = wanted.iter().filter(|word| word.parse::<usize>().is_err()).collect();
    let mut file = csv::Reader::from_reader(&include_bytes!("../cases/loops.csv")[..]);
    let rows = file.records().map(|row| row.unwrap()).filter(|row| &row[0] == space);
    rows.filter(|row| names.is_empty() || names.iter().any(|&name| name == &row[1]))
        .map(|row| Case {
            name: row[1].into(),
            n: size.unwrap_or(row[2].parse().unwrap()),
            check: row[3].parse().ok().filter(|_| size.is_none()),
            target_us: row[5].parse().ok().filter(|_| size.is_none()),
        })
        .collect()
}

fn run<M: MemSpace>(case: &Case, space: &M, timer: Timer) -> Result<f64> {
    let run = match &*case.name {
        "lj" => particles::lj,
        "deposit" => particles::deposit,
        "kepler" => particles::kepler,
        "histogram" => particles::histogram,
        "compact" => particles::compact,
        "sort" => sorting::sort,
        "ghosts" => ghosts::ghosts,
        "ghosts_many" => ghosts::ghosts_many,
        "cg" => solver::cg,
        "slopes" => grids::slopes,
        "lbm" => grids::lbm,
        "thomas" => grids::thomas,
        "spmv" => sparse::spmv,
        other => panic!("there is no loop named `{other}`"),
    };
    run(space, case.n, timer)
}

fn on_host(case: &Case) -> Result<()> {
    let (mut seconds, mut peer_check) = (Vec::new(), 0.0);
    let check = run(case, &Host, &mut |ours| {
        peer_check = by_hand::run(&case.name, case.n, &mut |peer| {
            let (mut ours, mut peer) = (repeated(|| ours().unwrap()), repeated(peer));
            seconds = race(14, &mut [&mut ours, &mut peer]);
        });
    })?;
    report(case, seconds[0], check);
    assert!(agrees(check, peer_check), "the hand-written loop's check is {peer_check:e}");
    eprintln!("    {:.2} times as fast as rayon by hand", seconds[1] / seconds[0]);
    Ok(())
}

/// Wall-clock time over back-to-back steps: the median of 7 batches.
#[cfg(feature = "cuda")]
fn on_gpu(case: &Case, gpu: &stridekit::Device) -> Result<()> {
    let mut seconds = [0.0; 7];
    let check = run(case, gpu, &mut |step| {
        let mut batch = |times: usize| {
            let all = support::timed(|| {
                (0..times).for_each(|_| step().unwrap());
                gpu.fence().unwrap();
            });
            all / times as f64
        };
        eprintln!("    the first step takes {:.2} s, with compiling", batch(1));
        let times = (0.02 / batch(3)).ceil() as usize;
        seconds.fill_with(|| batch(times));
    })?;
    seconds.sort_by(f64::total_cmp);
    report(case, seconds[3], check);
    if let Some(target) = case.target_us {
        eprintln!("    {:.2} of the target's time", case.microseconds(seconds[3]) / target);
    }
    Ok(())
}

fn report(case: &Case, seconds: f64, check: f64) {
    println!("{},{},{:.1},{check:.10e}", case.name, case.n, case.microseconds(seconds));
    if let Some(expected) = case.check {
        assert!(agrees(check, expected), "Kokkos' check is {expected:e}");
    }
}

fn agrees(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-9 * expected.abs()
}
