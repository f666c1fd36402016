//! Times `deep_copy` beside other Rust libraries and memcpy, in one interleaved run.
//!
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- applications
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- cliffs --seed 7
//!
//! Prints CSV: microseconds for each library, empty where it cannot do the case. A peer gets the
//! better of its serial and its threaded form. `RAYON_NUM_THREADS` sets the threads for all. The
//! means and the worst cases go to standard error, the latter as rows of a case file.

mod draw;
mod peers;

use std::{cell::RefCell, fs::File, hint::black_box};

use bytemuck::Pod;
use clap::Parser;
use stridekit::Host;
use support::{BUILT_IN, Buffers, Case, Memcpy, POISON, Visit, geometric_mean, race, timed};

/// Times deep_copy beside other Rust libraries and memcpy.
#[derive(Parser)]
struct Options {
    /// Case files, built-in sets, or the seeded draws: random (50 to 200 MB), small-transposes
    /// (143 bytes to 8 MB) and cliffs (any view, 100 bytes to 200 MB)
    #[arg(default_value = "applications")]
    sets: Vec<String>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The cases in each draw
    #[arg(long, default_value_t = 40)]
    count: usize,
    /// Draw no small transpose or cliff below about this many bytes
    #[arg(long, default_value_t = 100)]
    least: usize,
    /// Nor any above about this many
    #[arg(long, default_value_t = 200_000_000)]
    most: usize,
    /// How many of the worst cases to list
    #[arg(long, default_value_t = 5)]
    worst: usize,
}

impl Options {
    fn cases(&self, set: &str) -> Vec<Case> {
        let &Options { seed, count, least, most, .. } = self;
        match set {
            "random" => support::benchmark_cases(seed, count),
            "small-transposes" => {
                draw::transposes(seed, count, least.max(143)..=most.min(8_000_000))
            }
            "cliffs" => draw::cliffs(seed, count, least..=most),
            name if BUILT_IN.iter().any(|set| set.0 == name) => support::built_in(name),
            path => support::read_cases(File::open(path).expect(path)).expect(path),
        }
    }
}

struct Compare<'a>(&'a Case, &'a threadteam::Pool);

impl Visit for Compare<'_> {
    /// Seconds for memcpy, stridekit and then each of `peers::NAMES`.
    type Output = Vec<f64>;

    fn visit<T: Pod + Send + Sync>(self) -> Vec<f64> {
        let Compare(case, team) = self;
        let (expected, buffers) =
            (case.expected(), RefCell::new(Buffers::<T, _, _>::new(case, &Host, &Host).unwrap()));
        let mut memcpy = Memcpy::new(case.bytes());
        type Boxed<'a> = Box<dyn FnMut(usize) -> f64 + 'a>;
        let mut runners: Vec<(usize, Boxed)> = Vec::new();
        runners
            .push((1, Box::new(|times| timed(|| _ = buffers.borrow_mut().copy(times).unwrap()))));
        for (peer, copy) in peers::able::<T>(case, team) {
            let buffers = &buffers;
            let run = move |times| {
                let Buffers { dst, src, .. } = &mut *buffers.borrow_mut();
                timed(|| {
                    copy(
                        black_box(dst.as_mut_slice().unwrap()),
                        black_box(src.as_slice().unwrap()),
                        times,
                    )
                })
            };
            runners.push((2 + peer, Box::new(run)));
        }
        for (column, run) in &mut runners {
            bytemuck::cast_slice_mut::<T, u8>(buffers.borrow_mut().dst.as_mut_slice().unwrap())
                .fill(POISON);
            run(1);
            buffers
                .borrow()
                .verify(&expected)
                .unwrap_or_else(|problem| panic!("column {column}: {problem}"));
        }
        runners.push((0, Box::new(|times| memcpy.run(times))));
        let mut best = vec![f64::INFINITY; 2 + peers::NAMES.len()];
        // Whoever runs after memcpy finds the caches cold, so the second race is in reverse.
        for _ in 0..2 {
            let (columns, mut runs): (Vec<_>, Vec<_>) =
                runners.iter_mut().map(|(column, run)| (*column, &mut **run as _)).unzip();
            for (column, seconds) in columns.into_iter().zip(race(2, &mut runs)) {
                best[column] = best[column].min(seconds);
            }
            runners.reverse();
        }
        best
    }
}

fn main() {
    let team = threadteam::Pool::builder()
        .threads(rayon::current_num_threads())
        .acquire_timeout(std::time::Duration::from_secs(10))
        .build()
        .unwrap();
    let options = Options::parse();
    println!("set,name,memcpy,stridekit,{}", peers::NAMES.join(","));
    for set in &options.sets {
        let (cases, mut outcomes) = (options.cases(set), Vec::new());
        for case in &cases {
            let times = support::for_element(case.element_size, Compare(case, &team));
            let cell = |seconds: &f64| {
                if seconds.is_finite() { format!("{:.4}", seconds * 1e6) } else { String::new() }
            };
            println!(
                "{set},{},{}",
                case.name,
                times.iter().map(cell).collect::<Vec<_>>().join(",")
            );
            let peers = times[2..].iter().copied().zip(peers::NAMES);
            let (theirs, peer) = peers.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are peers");
            let (ours, memcpy) = (times[1], times[0]);
            outcomes.push(Outcome { case, ours, share: memcpy / ours, lead: theirs / ours, peer });
        }
        summarise(set, &mut outcomes, options.worst);
    }
}

struct Outcome<'a> {
    case: &'a Case,
    /// In seconds.
    ours: f64,
    /// Our speed over memcpy's.
    share: f64,
    /// Our speed over the best peer's.
    lead: f64,
    peer: &'static str,
}

fn summarise(set: &str, outcomes: &mut [Outcome], worst: usize) {
    let share = geometric_mean(outcomes.iter().map(|outcome| outcome.share));
    let lead = geometric_mean(outcomes.iter().map(|outcome| outcome.lead));
    let behind = outcomes.iter().filter(|outcome| outcome.lead < 1.0).count();
    eprintln!(
        "{set}: {share:.2} of memcpy, {lead:.2} times the best peer, behind on {behind} of {}",
        outcomes.len()
    );
    outcomes.sort_by(|a, b| a.lead.total_cmp(&b.lead));
    for Outcome { case, ours, share, lead, peer } in outcomes.iter().take(worst) {
        let (ours, row) = (support::duration(*ours), case.to_row());
        eprintln!("  {lead:.2} of {peer:<14} {share:.2} of memcpy {ours:>9}  {row}");
    }
}
