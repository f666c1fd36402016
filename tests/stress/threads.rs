//! Many threads at once, on shared and separate handles, dropping views whose work is in flight.

use rand::RngExt;
use rayon::prelude::*;
use stridekit::{
    Device, Host, LayoutLeft, LayoutRight, MemSpace, View,
    algorithm::{inclusive_scan, reduce, update},
    body, deep_copy,
};

use crate::{
    alone,
    support::{self, scaled, seeded},
};

const THREADS: u64 = 16;
const SIDE: usize = 900;

fn value([i, j]: [usize; 2]) -> u32 {
    (1000 * i + j) as u32
}

/// Takes a part of `common` through both spaces and back. Each view is dropped right after its use.
fn relay<M: MemSpace>(seed: u64, common: &View<u32, 2, LayoutRight, M>, own: &M) {
    let choices = &mut seeded(seed);
    let most = if choices.random() { SIDE } else { 60 };
    let [rows, columns] = [0; 2].map(|_| choices.random_range(1..most));
    let mark = choices.random::<u32>();

    let mut part = common.subview((..rows, ..columns)).copy_as::<LayoutLeft, M>(own).unwrap();
    update(&mut part, (), body!(|x, ()| x ^ mark)).unwrap();
    let mut turned =
        View::<u32, 2, LayoutRight, M>::zeros_in([rows, columns], common.space()).unwrap();
    deep_copy(&mut turned, &part).unwrap();
    part.fill(0).unwrap();
    drop(part);
    let on_host = turned.copy_as::<LayoutLeft, _>(&Host).unwrap();
    drop(turned);
    let again = on_host.copy_as::<LayoutRight, M>(own).unwrap();
    let flat = again.into_reshaped([rows * columns]).unwrap();
    let mut totals = flat.mirror(common.space()).unwrap();
    inclusive_scan(&mut totals, &flat, 0, body!(|p, q| p.wrapping_add(q))).unwrap();

    assert!(on_host.indexed_iter().all(|(index, &found)| found == value(index) ^ mark), "{seed}");
    let total = on_host.iter().fold(0u32, |total, &x| total.wrapping_add(x));
    assert_eq!(reduce(&flat, 0, body!(|p, q| p.wrapping_add(q))).unwrap(), total, "{seed}");
    drop(flat);
    assert_eq!(totals.subview(rows * columns - 1).to_vec().unwrap(), [total], "{seed}");
}

fn crowd<M: MemSpace>(rounds: usize, shared: &M, separate: impl Fn() -> M + Sync) {
    let _alone = alone();
    let common = View::<u32, 2>::from_fn([SIDE; 2], value).unwrap().copy_to(shared).unwrap();
    let work = |thread: u64, round: usize| {
        let own = if thread.is_multiple_of(2) { shared.clone() } else { separate() };
        relay(THREADS * round as u64 + thread, &common, &own);
    };
    let (work, rounds) = (&work, scaled(rounds));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS as usize).build().unwrap();
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || (0..rounds).for_each(|round| work(thread, round)));
        }
        let tasks =
            |thread| (rounds..2 * rounds).into_par_iter().for_each(|round| work(thread, round));
        pool.install(|| (0..THREADS).into_par_iter().for_each(tasks));
    });
}

#[test]
fn sixteen_threads_and_rayon_tasks() {
    crowd(10, &Host, || Host);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn sixteen_threads_and_rayon_tasks_gpu() {
    crowd(200, &support::gpu(), || Device::new(0).unwrap());
}
