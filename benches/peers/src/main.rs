//! Times `deep_copy` beside other Rust libraries and memcpy, in one interleaved run.
//!
//!     cargo run --release --manifest-path benches/peers/Cargo.toml -- [SET | FILE | random]...
//!
//! Prints CSV: microseconds for each library, empty where it cannot do the case. A peer gets the
//! better of its serial and its threaded form. `RAYON_NUM_THREADS` sets the threads for all.

mod peers;

use std::{cell::RefCell, fs::File, hint::black_box};

use bytemuck::Pod;
use stridekit::Host;
use support::{BUILT_IN, Buffers, Case, Memcpy, POISON, Visit, geometric_mean, race, timed};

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
        let (columns, mut runs): (Vec<_>, Vec<_>) =
            runners.iter_mut().map(|(column, run)| (*column, &mut **run as _)).unzip();
        let mut best = vec![f64::INFINITY; 2 + peers::NAMES.len()];
        for (column, seconds) in columns.into_iter().zip(race(3, &mut runs)) {
            best[column] = best[column].min(seconds);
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
    let mut sets: Vec<String> = std::env::args().skip(1).collect();
    if sets.is_empty() {
        sets = vec!["applications".into()];
    }
    println!("set,name,memcpy,stridekit,{}", peers::NAMES.join(","));
    for set in sets {
        let cases = match &*set {
            "random" => support::benchmark_cases(1, 40),
            name if BUILT_IN.iter().any(|set| set.0 == name) => support::built_in(name),
            path => support::read_cases(File::open(path).expect(path)).expect(path),
        };
        let mut shares = Vec::new();
        for case in &cases {
            let times = support::for_element(case.element_size, Compare(case, &team));
            let cell = |seconds: &f64| {
                if seconds.is_finite() { format!("{:.3}", seconds * 1e6) } else { String::new() }
            };
            println!(
                "{set},{},{}",
                case.name,
                times.iter().map(cell).collect::<Vec<_>>().join(",")
            );
            shares.push([
                times[0] / times[1],
                times[0] / times[2..].iter().copied().fold(f64::INFINITY, f64::min),
            ]);
        }
        let [ours, theirs] =
            [0, 1].map(|side| geometric_mean(shares.iter().map(|share| share[side])));
        eprintln!("{set}: stridekit {ours:.2} of memcpy, best peer of each case {theirs:.2}");
    }
}
