//! Case files and random cases against the oracle, in every pair of spaces.

use stridekit::Host;

use crate::support::{self, BUILT_IN, Case, built_in, check, scaled, seeded, wild_case};

fn all_built_in() -> impl Iterator<Item = Case> {
    BUILT_IN.iter().flat_map(|set| built_in(set.0))
}

#[test]
fn built_in_cases_up_to_40_mb() {
    for case in all_built_in().filter(|case| case.bytes() <= 40_000_000) {
        check(&case, &case.expected(), &Host, &Host);
    }
}

#[test]
#[ignore = "needs 4 GB and a few minutes"]
fn built_in_cases_over_40_mb() {
    for case in all_built_in().filter(|case| case.bytes() > 40_000_000) {
        check(&case, &case.expected(), &Host, &Host);
    }
}

#[test]
fn random_cases() {
    let mut rng = seeded(11);
    for (cases, max_bytes) in [(3000, 300), (3000, 50_000), (150, 4 << 20), (6, 60 << 20)] {
        for case in (0..scaled(cases)).map(|_| wild_case(&mut rng, max_bytes)) {
            check(&case, &case.expected(), &Host, &Host);
        }
    }
}

/// Shares the cases among up to eight threads, each with a stream of its own.
fn check_with_gpu(cases: impl Iterator<Item = Case> + Send) {
    let cases = std::sync::Mutex::new(cases);
    let work = || {
        let gpu = support::gpu();
        while let Some(case) = { cases.lock().unwrap().next() } {
            let expected = case.expected();
            check(&case, &expected, &gpu, &gpu);
            check(&case, &expected, &gpu, &Host);
            check(&case, &expected, &Host, &gpu);
            // Pinning is slow, and its paths do not change with size.
            if case.bytes() < 40_000_000 && case.len() % 4 == 0 {
                check(&case, &expected, &gpu, &gpu.pinned());
                check(&case, &expected, &gpu.pinned(), &gpu);
            }
        }
    };
    let threads = rayon::current_num_threads().min(8);
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn built_in_cases_gpu() {
    check_with_gpu(all_built_in());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn random_cases_gpu() {
    let mut rng = seeded(12);
    for (cases, max_bytes) in [(500, 20_000), (1500, 1 << 20), (100, 30 << 20)] {
        check_with_gpu((0..scaled(cases)).map(|_| wild_case(&mut rng, max_bytes)));
    }
}
