use stridekit::algorithm::{
    compact, exclusive_scan, exclusive_scan_axis, inclusive_scan, inclusive_scan_axis, zip,
};

use super::*;

on_host_emulator_and_gpu!(
    order_is_kept,
    narrow_items_and_wide_totals,
    the_initial_value_counts_once,
    along_each_axis,
    compaction_keeps_the_order,
);
on_host_and_gpu!(floats_are_accurate_and_repeat);

/// Composing the maps `x -> a x + b` does not commute.
fn order_is_kept<M: MemSpace>(space: &M) {
    let rng = &mut seeded(9);
    for len in [0, 1, 33, 2048, 8193, 70_001, 2_500_003] {
        for round in [0, 2, 4] {
            let [mut a, mut a_out] = [(); 2]
                .map(|()| Scattered::new(rng, [len], round, space, |r| r.random::<u64>() | 1));
            let [mut b, mut b_out] =
                [(); 2].map(|()| Scattered::new(rng, [len], round, space, |r| r.random::<u16>()));
            let (dst, src) = ((a_out.view_mut(), b_out.view_mut()), (a.view(), b.view()));
            let compose = body!(|(a, b): (u64, u16), (c, d): (u64, u16)| (
                a.wrapping_mul(c),
                b.wrapping_mul(c as u16).wrapping_add(d)
            ));
            inclusive_scan(dst, src, (3, 5), compose).unwrap();
            let mut total = (3u64, 5u16);
            for i in all_indices([len]) {
                let (a, b) = (*a.at(i), *b.at(i));
                total = (total.0.wrapping_mul(a), total.1.wrapping_mul(a as u16).wrapping_add(b));
                (*a_out.at(i), *b_out.at(i)) = total;
            }
            a_out.check();
            b_out.check();
        }
    }
}

fn narrow_items_and_wide_totals<M: MemSpace>(space: &M) {
    let mut out = flat(&[7i64; 3], space);
    exclusive_scan(&mut out, &flat(&[i64::MAX - 1, 1, 0], space), 0, body!(|p, q| p + q)).unwrap();
    assert_eq!(elements(&out), [0, i64::MAX - 1, i64::MAX]);

    let counts: Vec<u8> = seeded(10).random_iter().take(300_007).collect();
    let (src, mut starts) = (flat(&counts, space), flat(&vec![9u32; counts.len()], space));
    exclusive_scan(&mut starts, zip(&src).map(body!(|n| n as u32)), 0, body!(|p, q| p + q))
        .unwrap();
    let next = |total: &mut u32, &n: &u8| Some(std::mem::replace(total, *total + n as u32));
    assert!(counts.iter().scan(0, next).eq(elements(&starts)));
    assert!(exclusive_scan(&mut out, &flat(&[1; 4], space), 0, body!(|p, q| p + q)).is_err());
}

fn the_initial_value_counts_once<M: MemSpace>(space: &M) {
    let (ones, mut totals) =
        (flat(&vec![1u32; 1_000_000], space), flat(&vec![0; 1_000_000], space));
    exclusive_scan(&mut totals, &ones, 1, body!(|p, q| p + q)).unwrap();
    assert!(elements(&totals).into_iter().eq(1..=1_000_000));
}

fn along_each_axis<M: MemSpace>(space: &M) {
    let rng = &mut seeded(12);
    for (number, shape) in SHAPES.into_iter().enumerate() {
        for axis in 0..3 {
            let round = (number + axis) % 4;
            let [mut src, mut dst] = [round, 3 - round].map(|round| {
                Scattered::new(rng, shape, round, space, |r| r.random::<[u16; 2]>().map(|n| n | 1))
            });
            let compose = body!(|[a, b]: [u16; 2], [c, d]: [u16; 2]| [
                a.wrapping_mul(c),
                b.wrapping_mul(c).wrapping_add(d)
            ]);
            let is_inclusive = number % 2 == 0;
            match is_inclusive {
                true => inclusive_scan_axis(dst.view_mut(), src.view(), axis, [3, 5], compose),
                false => exclusive_scan_axis(dst.view_mut(), src.view(), axis, [3, 5], compose),
            }
            .unwrap();
            for mut index in all_indices(shape).filter(|index| index[axis] == 0) {
                let mut total = [3u16, 5];
                for at in 0..shape[axis] {
                    index[axis] = at;
                    let (before, [c, d]) = (total, *src.at(index));
                    total = [total[0].wrapping_mul(c), total[1].wrapping_mul(c).wrapping_add(d)];
                    *dst.at(index) = if is_inclusive { total } else { before };
                }
            }
            dst.check();
        }
    }
    let (src, mut dst) = (flat(&[1, 2], space), flat(&[7, 7], space));
    let error = inclusive_scan_axis(&mut dst, &src, 1, 0, body!(|p, q| p + q)).unwrap_err();
    assert!(error.to_string().contains("no axis 1") && elements(&dst) == [7, 7]);
}

fn compaction_keeps_the_order<M: MemSpace>(space: &M) {
    let rng = &mut seeded(13);
    for (len, round) in [(0, 0), (1, 0), (6144, 0), (12_289, 2), (300_007, 0), (70_001, 4)] {
        for limit in [0.0, 0.3, 1.0] {
            let [mut src, mut dst] = [len, len + 2]
                .map(|len| Scattered::new(rng, [len], round, space, |r| r.random::<f32>()));
            let count = compact(&mut dst.view_mut(), src.view(), body!(|x| x < limit)).unwrap();
            let kept: Vec<f32> =
                all_indices([len]).map(|i| *src.at(i)).filter(|&x| x < limit).collect();
            kept.iter().enumerate().for_each(|(place, &x)| *dst.at([place]) = x);
            assert_eq!(count, kept.len());
            dst.check();
        }
    }
    let mut short = flat(&[7], space);
    let error = compact(&mut short, &flat(&[1, 2], space), body!(|x| x > 1)).unwrap_err();
    assert!(error.to_string().contains("2 are too many") && elements(&short) == [7]);
}

fn floats_are_accurate_and_repeat<M: MemSpace>(space: &M) {
    let values: Vec<f32> = seeded(11).random_iter().take(9_000_000).collect();
    let src = flat(&values, space);
    let scan = || {
        let mut out = Flat::zeros_in([values.len()], space).unwrap();
        inclusive_scan(&mut out, &src, 0.0, body!(|p, q| p + q)).unwrap();
        elements(&out)
    };
    let (first, mut exact) = (with_threads(1, scan), 0.0);
    for (&value, &found) in values.iter().zip(&first) {
        exact += value as f64;
        assert!((found as f64 - exact).abs() <= 1e-5 * exact);
    }
    assert!([2, 5].into_iter().all(|threads| with_threads(threads, scan) == first));
}

#[test]
fn a_panic_in_one_block_reaches_the_caller() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    let scan = || {
        let (src, calls) = (Flat::<u8, _>::zeros([500_000]).unwrap(), AtomicUsize::new(0));
        inclusive_scan(&mut Flat::zeros([500_000]).unwrap(), &src, 0, |p, q| {
            assert_ne!(calls.fetch_add(1, Relaxed), 200_000);
            p + q
        })
    };
    assert!(std::panic::catch_unwind(|| with_threads(3, scan)).is_err());
}

/// With the pool's other thread busy, a body that yields is handed the scan's own invitation.
#[test]
fn a_body_may_call_into_rayon() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (_release, held) = std::sync::mpsc::channel::<()>();
    let (started, has_started) = std::sync::mpsc::channel();
    pool.spawn(move || _ = (started.send(()), held.recv()));
    has_started.recv().unwrap();
    let ones = Flat::<u32, _>::from_fn([1 << 16], |_| 1).unwrap();
    let mut totals = ones.clone();
    pool.install(|| inclusive_scan(&mut totals, &ones, 0, |p, q| (rayon::yield_now(), p + q).1))
        .unwrap();
    assert!(totals.iter().copied().eq(1..=1 << 16));
}

/// The first block stalls until the others are done, and its destination has gaps.
#[test]
fn blocks_do_not_wait_for_a_late_one() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    let (ones, calls) = (Flat::<u32, _>::from_fn([200_000], |_| 1).unwrap(), AtomicUsize::new(0));
    let mut out = Flat::<u32, _>::zeros([400_000]).unwrap();
    let stalling = zip(&ones).map(|one| {
        if calls.fetch_add(1, Relaxed) == 0 {
            while calls.load(Relaxed) < 190_000 {
                std::thread::yield_now();
            }
        }
        one
    });
    let dst = out.subview_mut(stridekit::step(.., 2));
    with_threads(2, || inclusive_scan(dst, stalling, 0, |p, q| p + q)).unwrap();
    assert!(out.iter().copied().eq((1..=200_000).flat_map(|total| [total, 0])));
}
