use std::any::type_name;

use stridekit::LayoutRight;
use stridekit::algorithm::{
    argmax, argmin, max, min, nan_argmax, nan_argmin, nan_max, nan_min, reduce, reduce_axis,
    reduce_into, sum, sum_axis, zip,
};

use super::*;

on_host_emulator_and_gpu!(
    two_sums_in_one_pass,
    along_each_axis,
    small_matrices_along_each_axis,
    extremes_and_their_positions,
    a_nan_is_not_skipped_unasked,
    the_initial_value_counts_once,
    integer_sums_are_exact_or_refused,
    bad_axes_and_extents_are_refused,
);
on_host_and_gpu!(sums_over_all_pairs, long_float_sums_are_accurate, bits_do_not_depend_on_threads);

fn two_sums_in_one_pass<M: MemSpace>(space: &M) {
    let rng = &mut seeded(5);
    for (shape, round) in cases() {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<i32>());
        let mut b = Scattered::new(rng, shape, round, space, |rng| rng.random::<u32>());
        let mut c = Scattered::new(rng, shape, round, space, |rng| rng.random::<u8>());
        let expected = all_indices(shape).fold((0i32, 0u32), |(p, q), i| {
            (p.wrapping_add(*a.at(i)), q.wrapping_add(*b.at(i)).wrapping_add(*c.at(i) as u32))
        });
        let pairs = zip((a.view(), b.view(), c.view()));
        let pairs = pairs.map(body!(|(a, b, c)| (a, b.wrapping_add(c as u32))));
        let add =
            body!(|p: (i32, u32), q: (i32, u32)| (p.0.wrapping_add(q.0), p.1.wrapping_add(q.1)));
        assert_eq!(reduce(pairs, (0, 0), add).unwrap(), expected);

        let (mut x, mut y) = (flat(&[9], space), flat(&[9, 9], space));
        let dst = (x.as_strided_mut([], [], 0).unwrap(), y.as_strided_mut([], [], 1).unwrap());
        reduce_into(dst, pairs, (0, 0), add).unwrap();
        assert_eq!((elements(&x), elements(&y)), (vec![expected.0], vec![9, expected.1]));
    }
}

fn along_each_axis<M: MemSpace>(space: &M) {
    let rng = &mut seeded(6);
    for ((shape, round), axis) in cases().flat_map(|case| (0..3).map(move |axis| (case, axis))) {
        let kept = |index: [usize; 3]| [index[(axis == 0) as usize], index[2 - axis / 2]];
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<i16>());
        let mut b = Scattered::new(rng, shape, round, space, |rng| rng.random::<i8>());
        let mut least = Scattered::new(rng, kept(shape), round, space, |rng| rng.random::<i16>());
        let mut total = Scattered::new(rng, kept(shape), round, space, |rng| rng.random::<i64>());
        let src = zip((a.view(), b.view())).map(body!(|(a, b)| (a, a as i64 * b as i64)));
        let dst = (least.view_mut(), total.view_mut());
        reduce_axis(dst, src, axis, (i16::MAX, 0), body!(|p, q| (p.0.min(q.0), p.1 + q.1)))
            .unwrap();
        all_indices(kept(shape)).for_each(|i| (*least.at(i), *total.at(i)) = (i16::MAX, 0));
        for i in all_indices(shape) {
            *least.at(kept(i)) = (*a.at(i)).min(*least.at(kept(i)));
            *total.at(kept(i)) += *a.at(i) as i64 * *b.at(i) as i64;
        }
        least.check();
        total.check();
    }
}

/// Enough work that partial results are merged before they are stored.
fn sums_over_all_pairs<M: MemSpace>(space: &M) {
    let (rows, columns) = (9001, if type_name::<M>().ends_with("Host") { 40_003 } else { 400_003 });
    let a = holding::<u32, 2, LayoutRight, _>([rows, 1], (1..).take(rows), space);
    let b = holding::<u32, 1, LayoutRight, _>([columns], (7..).take(columns), space);
    let (a, b) = (a.broadcast([rows, columns]).unwrap(), b.broadcast([rows, columns]).unwrap());
    let total = |first: u32, len: usize| (first..).take(len).fold(0u32, u32::wrapping_add);
    for (axis, kept, first, other) in
        [(0, columns, 7u32, total(1, rows)), (1, rows, 1, total(7, columns))]
    {
        let mut sums = Flat::zeros_in([kept], space).unwrap();
        let products = zip((a, b)).map(body!(|(a, b)| a.wrapping_mul(b)));
        reduce_axis(&mut sums, products, axis, 0, body!(|p, q| p.wrapping_add(q))).unwrap();
        assert!((first..).take(kept).map(|own| own.wrapping_mul(other)).eq(elements(&sums)));
    }
}

fn extremes_and_their_positions<M: MemSpace>(space: &M) {
    let rng = &mut seeded(7);
    for (shape, round) in cases() {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random_range(-999..999i32));
        let items: Vec<_> = all_indices(shape).map(|i| (i, *a.at(i))).collect();
        assert_eq!(argmin(a.view()).unwrap(), items.iter().copied().min_by_key(|item| item.1));
        assert_eq!(argmax(a.view()).unwrap(), items.iter().copied().min_by_key(|item| -item.1));
    }
    let infinite = flat(&[f32::INFINITY; 10], space);
    assert_eq!(min(&infinite).unwrap(), f32::INFINITY);
    assert_eq!(argmin(&infinite).unwrap(), Some(([0], f32::INFINITY)));
    assert_eq!(argmax(&flat(&[1f32; 20], space)).unwrap(), Some(([0], 1.0)));
}

fn small_matrices_along_each_axis<M: MemSpace>(space: &M) {
    let rng = &mut seeded(15);
    for (shape, round) in [[16, 20], [3, 200], [200, 9], [1, 5], [5, 1], [300, 70]]
        .into_iter()
        .flat_map(|s| [0, 1, 3].map(|r| (s, r)))
    {
        let mut a =
            Scattered::new(rng, shape, round, space, |rng| rng.random_range(-99..99) as f32);
        for axis in 0..2 {
            let mut sums =
                Scattered::new(rng, [shape[1 - axis]], round, space, |rng| rng.random::<f32>());
            reduce_axis(sums.view_mut(), a.view(), axis, 0.5, body!(|p, q| p + q)).unwrap();
            all_indices([shape[1 - axis]]).for_each(|i| *sums.at(i) = 0.5);
            all_indices(shape).for_each(|i| *sums.at([i[1 - axis]]) += *a.at(i));
            sums.check();
        }
    }
}

fn a_nan_is_not_skipped_unasked<M: MemSpace>(space: &M) {
    for (len, first) in [(12, 0), (12, 11), (5000, 16), (70_001, 69_999)] {
        let mut values: Vec<f64> = (0..len).map(|i| (i % 7) as f64).collect();
        (values[first], values[len - 1]) = (f64::NAN, f64::NAN);
        let a = flat(&values, space);
        assert!(min(&a).unwrap().is_nan() && max(&a).unwrap().is_nan());
        for (at, value) in [argmin(&a), argmax(&a)].map(|found| found.unwrap().unwrap()) {
            assert!(at == [first] && value.is_nan());
        }
        assert_eq!((nan_min(&a).unwrap(), nan_max(&a).unwrap()), (0.0, 6.0));
        assert_eq!(nan_argmin(&a).unwrap(), Some(([if first == 0 { 7 } else { 0 }], 0.0)));
        assert_eq!(nan_argmax(&a).unwrap(), Some(([6], 6.0)));
    }
    let only = flat(&[f64::NAN; 3], space);
    assert!(max(&only).unwrap().is_nan());
    assert_eq!(argmax(&only).unwrap().unwrap().0, [0]);
    assert_eq!(nan_argmax(&only).unwrap(), None);
}

fn the_initial_value_counts_once<M: MemSpace>(space: &M) {
    let add = body!(|p: i32, q: i32| p + q);
    for len in [0, 4, 1000, 300_000] {
        let (ones, mut sums) = (flat(&vec![1; 3 * len], space), flat(&[9; 3], space));
        assert_eq!(reduce(&ones, 100, add).unwrap(), 100 + 3 * len as i32);
        for (axis, extents, strides) in [(0, [len, 3], [3, 1]), (1, [3, len], [len as isize, 1])] {
            reduce_axis(&mut sums, ones.as_strided(extents, strides, 0).unwrap(), axis, 100, add)
                .unwrap();
            assert_eq!(elements(&sums), [100 + len as i32; 3]);
        }
        reduce_into(sums.subview_mut(1), &ones, 7, add).unwrap();
        assert_eq!(elements(&sums)[1], 7 + 3 * len as i32);
    }
}

fn integer_sums_are_exact_or_refused<M: MemSpace>(space: &M) {
    let does_not_fit = |error: stridekit::Error| error.to_string().contains("does not fit");
    assert!(does_not_fit(sum(&flat(&[1u8; 1000], space)).unwrap_err()));
    assert_eq!(sum(&flat(&[1u8; 255], space)).unwrap(), 255);
    assert!(does_not_fit(sum(&flat(&[1 << 30; 4], space)).unwrap_err()));
    assert!(does_not_fit(sum(&flat(&[i64::MIN, -1], space)).unwrap_err()));
    // Partial sums may overflow, if the whole does not.
    let cancelling: Vec<i64> =
        (0..6000).map(|i| if i < 3000 { i64::MAX } else { 1 - i64::MAX }).collect();
    assert_eq!(sum(&flat(&cancelling, space)).unwrap(), 3000);
    let pairs = flat(&[[100i8, -100], [20, -28]], space);
    assert_eq!(
        sum(zip(&pairs).map(body!(|pair| (pair, pair[0] as f32)))).unwrap(),
        ([120, -128], 120.0)
    );

    let (mut ones, mut sums) =
        (holding::<u8, 2, LayoutRight, _>([255, 2], [1; 510], space), flat(&[9u8; 2], space));
    ones.subview_mut((7, 1)).fill(2).unwrap();
    assert!(does_not_fit(sum_axis(&mut sums, &ones, 0).unwrap_err()));
    assert_eq!(elements(&sums), [9, 9]);
    sum_axis(&mut sums, ones.subview((1.., ..)), 0).unwrap();
    assert_eq!(elements(&sums), [254, 255]);
}

fn long_float_sums_are_accurate<M: MemSpace>(space: &M) {
    let mut a = View::<f32, 2, LayoutRight, M>::zeros_in([20_000_000, 2], space).unwrap();
    let mut sums = flat(&[0f32; 2], space);
    a.fill(1.0).unwrap();
    sum_axis(&mut sums, &a, 0).unwrap();
    assert_eq!(elements(&sums), [2e7, 2e7]);
    a.fill(0.1).unwrap();
    assert!((sum(&a).unwrap() / 4e6 - 1.0).abs() < 4e-6);
}

fn bits_do_not_depend_on_threads<M: MemSpace>(space: &M) {
    let a = Scattered::new(&mut seeded(8), [1500, 1100], 0, space, |rng| rng.random::<f32>() - 0.5);
    let results = || {
        let (mut columns, mut rows) = (flat(&[0f32; 1100], space), flat(&[0f32; 1500], space));
        sum_axis(&mut columns, a.view(), 0).unwrap();
        sum_axis(&mut rows, a.view(), 1).unwrap();
        (sum(a.view()).unwrap(), elements(&columns), elements(&rows))
    };
    let alone = with_threads(1, results);
    for threads in [2, 3, 7] {
        assert!(with_threads(threads, results) == alone);
    }
}

fn bad_axes_and_extents_are_refused<M: MemSpace>(space: &M) {
    let a = View::<f32, 2, LayoutRight, M>::zeros_in([2, 3], space).unwrap();
    let mut out = flat(&[5f32; 2], space);
    assert!(sum_axis(&mut out, &a, 2).unwrap_err().to_string().contains("no axis 2"));
    assert!(sum_axis(&mut out, &a, 0).unwrap_err().to_string().contains("should have extents [3]"));
    assert_eq!(elements(&out), [5.0; 2]);
}
