use std::sync::LazyLock;

use rand::{RngExt, seq::IndexedRandom};

use super::{machine::Caches, *};
use crate::{
    copy::cast::Cast,
    element::NumberType,
    runtime::threads::Shared,
    support::{Case, Choices, Guarded, POISON, explore, wild_case},
};

/// As `as` does between unsigned integers.
unsafe fn resize<const TO: usize, const FROM: usize>(dst: *mut u8, src: *const u8, len: usize) {
    for index in 0..len {
        // SAFETY: the terms of `Cast::on_host`.
        unsafe {
            let from = src.cast::<[u8; FROM]>().add(index).read();
            let to = std::array::from_fn(|byte| *from.get(byte).unwrap_or(&0));
            dst.cast::<[u8; TO]>().add(index).write(to);
        }
    }
}

const fn cast<const TO: usize, const FROM: usize>() -> Cast {
    let (from, to) = (NumberType::ALL[FROM.ilog2() as usize], NumberType::ALL[TO.ilog2() as usize]);
    assert!(from.size() == FROM && to.size() == TO);
    Cast { from, to, on_host: resize::<TO, FROM> }
}

static CASTS: [Cast; 6] = [
    cast::<4, 1>(),
    cast::<1, 2>(),
    cast::<8, 4>(),
    cast::<2, 4>(),
    cast::<4, 8>(),
    cast::<2, 16>(),
];

/// Half of the time, a machine so small that small cases take the ways of large ones.
fn any_machine(choices: &mut Choices) -> (Machine, Option<Way>) {
    let real = *Machine::get();
    let level = machine::usable_levels().choose(choices).unwrap();
    if choices.random() {
        return (Machine { level, ..real }, None);
    }
    let tile_bytes = *[256, 2048, 4096, 16384].choose(choices).unwrap();
    let caches = || Caches { core: 8 << 10, shared: 0 };
    let streams = choices.random();
    let (threads, prefetches) = (choices.random_range(1..=3), streams || choices.random());
    let way = Way { threads, streams, prefetches };
    (Machine { level, small_bytes: 0, bytes_per_thread: 1, tile_bytes, caches }, Some(way))
}

fn check(choices: &mut Choices, case: &Case) {
    static POOL: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    let (machine, way) = any_machine(choices);
    if case.is_empty() {
        return;
    }
    let suits = |cast: &&Cast| cast.size(Side::Src) == case.element_size;
    let cast = CASTS.choose(choices).filter(suits);
    let plan = match cast {
        Some(cast) => Plan::converting(cast, &case.shape, &case.dst_strides, &case.src_strides),
        None => Plan::of_case(case),
    };
    let (to, from) = (cast.map_or(case.element_size, |c| c.size(Side::Dst)), case.element_size);

    let mut src = Guarded::new(case.src_len() * from, choices.random_ratio(3, 4));
    let mut dst = Guarded::new(case.dst_len() * to, choices.random_ratio(3, 4));
    case.fill_source(src.elements());
    dst.elements().fill(POISON);
    let expected = case.expected_as(to);
    let dst_start = Shared(dst.allow_only(case.pairs().map(|at| at.0 * to..(at.0 + 1) * to)));
    let src_start = Shared(src.allow_only(case.pairs().map(|at| at.1 * from..(at.1 + 1) * from)));
    let is_prepared = choices.random();
    // SAFETY: the buffers hold the case.
    let run = || unsafe {
        let dst = dst_start.get().add(case.dst_offset * to);
        let src = src_start.get().add(case.src_offset * from);
        match is_prepared {
            true => Prepared::on(&machine, &plan, way).run_on(&machine, &plan, dst, src),
            false => copy_on(&machine, &plan, way, dst, src),
        }
    };
    if way.is_some_and(|way| way.threads > 1) {
        POOL.install(run)
    } else {
        run()
    }
    let level = machine.level.name;
    assert!(*dst.elements::<u8>() == expected, "{level}, tile {}: {case:?}", machine.tile_bytes);
}

#[test]
fn executors_match_the_oracle() {
    explore(20_000, |choices| {
        let max_bytes = *[3000, 60_000, 400_000].choose(choices).unwrap();
        let case = wild_case(choices, max_bytes);
        check(choices, &case);
    });
}

/// Each route of a transpose needs its own kind of strides, which wild cases seldom have.
#[test]
fn transposes_with_strides_near_powers_of_two_match_the_oracle() {
    explore(1500, |choices| {
        let element_size = 1 << choices.random_range(0..5);
        // The last two axes make the rows, so with more than one layer there are tables.
        let layers = *[1, 1, 2, 3].choose(choices).unwrap();
        let [columns, rows] = [(); 2].map(|()| choices.random_range(1..600 / element_size + 40));
        let mut pitch = |len: usize| {
            let period = *[64, 256, 1024, 4096].choose(choices).unwrap() / element_size;
            (len.next_multiple_of(period) + choices.random_range(0..4) / 3) as isize
        };
        let (src_pitch, dst_pitch) = (pitch(columns), pitch(rows * layers));
        let case = Case {
            name: "crowded".into(),
            element_size,
            shape: vec![columns, layers, rows],
            src_strides: vec![1, src_pitch, src_pitch * layers as isize],
            dst_strides: vec![dst_pitch, rows as isize, 1],
            src_offset: choices.random_range(0..70),
            dst_offset: choices.random_range(0..70),
        };
        check(choices, &case);
    });
}
