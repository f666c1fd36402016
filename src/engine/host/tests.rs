use super::{machine::Caches, *};
use crate::support::{POISON, seeded, wild_case};

/// Runs random cases on each instruction set that the processor has, and on none.
fn on_each_level(seed: u64, cases: usize, max_bytes: usize, machine: Machine, way: Option<Way>) {
    let mut rng = seeded(seed);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for _ in 0..cases {
        let case = wild_case(&mut rng, max_bytes);
        let (plan, expected) = (Plan::of_case(&case), case.expected());
        let mut src = vec![0; case.src_len() * case.element_size];
        case.fill_source(&mut src);
        for levels in (0..=machine.levels.len()).map(|count| &machine.levels[..count]) {
            let mut dst = vec![POISON; expected.len()];
            let (to, from) = case.first_bytes();
            // SAFETY: the buffers hold the case.
            pool.install(|| unsafe {
                copy_on(
                    &Machine { levels, ..machine },
                    &plan,
                    way,
                    dst.as_mut_ptr().add(to),
                    src.as_ptr().add(from),
                );
            });
            let level = levels.last().map_or("scalar", |level| level.name);
            case.compare(&dst, &expected).unwrap_or_else(|problem| panic!("{level}: {problem}"));
        }
    }
}

/// A machine so small that small cases take the ways of large ones.
fn miniature(tile: usize) -> Machine {
    Machine {
        small: 0,
        per_thread: 1,
        tile,
        caches: || Caches { core: 8 << 10, shared: 0 },
        ..*Machine::get()
    }
}

#[test]
fn single_kernels_match_the_oracle() {
    on_each_level(1, 3000, 100_000, *Machine::get(), None);
}

#[test]
fn cached_tiles_match_the_oracle() {
    for (seed, tile) in [(2, 256), (3, 4096)] {
        on_each_level(
            seed,
            800,
            200_000,
            miniature(tile),
            Some(Way { threads: 3, streams: false, prefetches: tile > 256 }),
        );
    }
}

#[test]
fn streamed_tiles_match_the_oracle() {
    for (seed, tile, threads) in [(4, 256, 3), (5, 2048, 1), (6, 16384, 3)] {
        on_each_level(
            seed,
            800,
            400_000,
            miniature(tile),
            Some(Way { threads, streams: true, prefetches: true }),
        );
    }
}
