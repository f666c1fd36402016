//! Views that a body only adds to, with and without private copies.

use super::*;

on_host_emulator_and_gpu!(copies_follow_strides_and_spare_gaps, a_result_that_is_used_is_atomic);

fn with_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(work)
}

fn scatter<M: MemSpace>(space: &M, len: usize, columns: usize) {
    let start: Vec<i64> = (0..7 * columns as i64).map(|k| 1000 - k).collect();
    let (mut memory, mut weights, mut bytes) =
        (flat(&start, space), flat(&[0.5f32; 3], space), flat(&[250u8; 5], space));
    let mut grid = memory.as_strided_mut([3, columns], [-2, 7], 5).unwrap();
    let body = body!(|[p]| {
        grid.atomic_add([p % 3, p * p % columns], p as i64 - 9);
        _ = weights.atomic_add([p % 2], 0.25);
        bytes.atomic_add([1 + p % 3], 1);
        p
    });
    assert_eq!(parallel_sum([0..len], body).unwrap(), len * (len - 1) / 2);
    parallel_for([0..len], body!(|[p]| grid.atomic_add([1, p % columns], 2))).unwrap();

    let (mut expected, mut sums, mut counts) = (start, [0.5; 3], [250u8; 5]);
    for p in 0..len {
        expected[5 - 2 * (p % 3) + 7 * (p * p % columns)] += p as i64 - 9;
        expected[3 + 7 * (p % columns)] += 2;
        sums[p % 2] += 0.25;
        counts[1 + p % 3] = counts[1 + p % 3].wrapping_add(1);
    }
    assert!(elements(&memory) == expected, "{len} into {columns}");
    assert_eq!((elements(&weights), elements(&bytes)), (sums.into(), counts.into()));
}

fn copies_follow_strides_and_spare_gaps<M: MemSpace>(space: &M) {
    for (len, columns) in [(1, 4), (5000, 11), (200_003, 11), (100_000, 90_001)] {
        scatter(space, len, columns);
    }
}

#[test]
fn several_threads_have_copies() {
    with_threads(|| copies_follow_strides_and_spare_gaps(&stridekit::Host));
}

fn a_result_that_is_used_is_atomic<M: MemSpace>(space: &M) {
    let (mut next, len) = (flat(&[5usize], space), 200_000);
    let tickets = parallel_sum([0..len], body!(|[_]| next.atomic_add([0], 1))).unwrap();
    assert_eq!((tickets, elements(&next)), ((5..5 + len).sum(), vec![5 + len]));
}

#[test]
fn loops_may_share_an_atomic_handle() {
    let mut counts = flat(&[0u32; 2], &stridekit::Host);
    let bins = counts.atomic();
    let count = || parallel_for([0..400_000], body!(|[i]| bins.atomic_add([i % 2], 1))).unwrap();
    std::thread::scope(|scope| [scope.spawn(count), scope.spawn(count)].map(drop));
    assert_eq!(elements(&counts), [400_000; 2]);
}
