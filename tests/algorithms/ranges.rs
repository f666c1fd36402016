//! Loops over ranges.

use stridekit::{
    LayoutLeft,
    algorithm::{
        parallel_for, parallel_reduce, parallel_reduce_into, parallel_scan, parallel_sum,
        parallel_sum_into,
    },
};

use super::*;

on_host_emulator_and_gpu!(
    a_stencil_follows_any_strides,
    a_reducing_body_may_write,
    padded_rows_stay_within_their_range,
    a_total_can_stay_for_the_next_body,
    scans_go_in_row_major_order,
    views_are_made_from_bodies,
    ranks_zero_and_nine,
    ranges_may_start_past_32_bits,
);

fn a_stencil_follows_any_strides<M: MemSpace>(space: &M) {
    let rng = &mut seeded(20);
    for (shape, round) in cases() {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<u32>());
        let mut out = Scattered::new(rng, shape, round, space, |rng| rng.random::<u32>());
        let (from, mut to, [n0, n1, n2]) = (a.view(), out.view_mut(), shape);
        let body =
            body!(|[i, j, k]| to[[i, j, k]] ^=
                from[[i, j - 1, k]] ^ from[[n0 - 1 - i, j, (k + 1) % n2]]);
        parallel_for([0..n0, 1..n1, 0..n2], body).unwrap();
        for [i, j, k] in all_indices(shape).filter(|index| index[1] > 0) {
            *out.at([i, j, k]) ^= *a.at([i, j - 1, k]) ^ *a.at([n0 - 1 - i, j, (k + 1) % n2]);
        }
        out.check();
    }
}

fn a_reducing_body_may_write<M: MemSpace>(space: &M) {
    let rng = &mut seeded(21);
    for (shape, round) in cases().filter(|case| case.1 < 2) {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<i16>());
        let mut view = a.view_mut();
        let halve = body!(|[i, j, k]| {
            view[[i, j, k]] /= 2;
            (view[[i, j, k]] as i64, i + j + k)
        });
        let found = parallel_sum(shape.map(|n| 0..n), halve).unwrap();
        let view = a.view();
        let least = parallel_reduce(
            shape.map(|n| 0..n),
            9,
            body!(|[i, j, k]| view[[i, j, k]]),
            body!(|p, q| p.min(q)),
        );
        let mut expected = (0, 0, 9);
        for index in all_indices(shape) {
            *a.at(index) /= 2;
            expected = (
                expected.0 + *a.at(index) as i64,
                expected.1 + index.iter().sum::<usize>(),
                expected.2.min(*a.at(index)),
            );
        }
        assert_eq!((found.0, found.1, least.unwrap()), expected);
        a.check();
    }
}

/// A GPU starts the rows of a slow body at whole sectors, with some threads idle.
fn padded_rows_stay_within_their_range<M: MemSpace>(space: &M) {
    for columns in [3..250, 8..249, 1..257] {
        let mut grid = View::<usize, 2, LayoutRight, M>::zeros_in([9, 260], space).unwrap();
        let body = body!(|[i, j]| {
            for k in 0..i {
                grid[[i, j]] += j + k;
            }
            j
        });
        let total = parallel_sum([2..8, columns.clone()], body).unwrap();
        assert_eq!(total, 6 * columns.clone().sum::<usize>());
        let expected =
            all_indices([9, 260]).map(|[i, j]| match (2..8).contains(&i) && columns.contains(&j) {
                true => (0..i).map(|k| j + k).sum(),
                false => 0,
            });
        assert!(expected.eq(elements(&grid)));
    }
}

fn a_total_can_stay_for_the_next_body<M: MemSpace>(space: &M) {
    let mut x = flat(&(0..5000).map(f64::from).collect::<Vec<_>>(), space);
    let [mut total, mut top] =
        [(); 2].map(|()| View::<f64, 0, LayoutRight, M>::zeros_in([], space).unwrap());
    let mut odd = View::<u16, 0, LayoutRight, M>::zeros_in([], space).unwrap();
    parallel_sum_into(&mut total, [0..5000], body!(|[i]| x[[i]])).unwrap();
    parallel_sum_into(&mut odd, [0..5000], body!(|[i]| x[[i]] as u16 % 2)).unwrap();
    parallel_reduce_into(&mut top, [0..5000], -1.0, body!(|[i]| x[[i]]), body!(|p, q| p.max(q)))
        .unwrap();
    parallel_for([0..5000], body!(|[i]| x[[i]] += total[[]] - top[[]] + odd[[]] as f64)).unwrap();
    assert!(
        elements(&x).into_iter().eq((0..5000).map(|i| f64::from(i + 12_497_500 - 4999 + 2500)))
    );
    parallel_sum_into(&mut total, [7..7], body!(|[i]| x[[i]])).unwrap();
    assert_eq!(elements(&total), [0.0]);
}

fn scans_go_in_row_major_order<M: MemSpace>(space: &M) {
    let rng = &mut seeded(22);
    for (shape, round) in cases().filter(|case| case.1 == 1) {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random_range(0..9u32));
        let mut out = Scattered::new(rng, shape, round, space, |rng| rng.random::<[u32; 2]>());
        let (from, mut to) = (a.view(), out.view_mut());
        let then = body!(|[i, j, k], before, after| to[[i, j, k]] = [before, after]);
        let found = parallel_scan(
            shape.map(|n| 0..n),
            5,
            body!(|[i, j, k]| from[[i, j, k]]),
            body!(|p, q| p + q),
            then,
        );
        let mut total = 5;
        for index in all_indices(shape) {
            *out.at(index) = [total, total + *a.at(index)];
            total += *a.at(index);
        }
        assert_eq!(found.unwrap(), total);
        out.check();
    }
    // A body with a loop in it takes smaller steps.
    let (lengths, mut ends) = (flat(&[3usize; 700], space), flat(&[0; 700], space));
    let count = body!(|[i]| {
        let mut count = 0;
        for _ in 0..lengths[[i]] {
            count += 1;
        }
        count
    });
    parallel_scan([0..700], 0, count, body!(|p, q| p + q), body!(|[i], _, end| ends[[i]] = end))
        .unwrap();
    assert!(elements(&ends).into_iter().eq((1..=700).map(|i| 3 * i)));
}

fn views_are_made_from_bodies<M: MemSpace>(space: &M) {
    for extents in SHAPES {
        let code = body!(|[i, j, k]: [usize; 3]| (i + 70_000 * j) as u64 + ((k as u64) << 40));
        let expected: Vec<u64> = all_indices(extents)
            .map(|[i, j, k]| (i + 70_000 * j) as u64 + ((k as u64) << 40))
            .collect();
        assert!(
            elements(&View::<u64, 3, LayoutLeft, M>::from_fn_in(extents, space, code).unwrap())
                == expected
        );
        assert!(
            elements(
                &View::<u64, 3, M::PreferredLayout, M>::from_fn_in(extents, space, code).unwrap()
            ) == expected
        );
    }
}

fn ranks_zero_and_nine<M: MemSpace>(space: &M) {
    let mut pair = flat(&[3, 4], space);
    parallel_for([], body!(|[]| (pair[[0]], pair[[1]]) = (pair[[1]], pair[[0]]))).unwrap();
    assert_eq!(parallel_sum([], body!(|[]| 10 * pair[[0]] + pair[[1]])).unwrap(), 43);

    let extents = [2, 3, 1, 2, 2, 3, 2, 1, 4];
    let mut deep = View::<usize, 9, LayoutLeft, M>::zeros_in(extents, space).unwrap();
    let body = body!(|[a, b, c, d, e, f, g, h, i]| deep[[a, b, c, d, e, f, g, h, i]] =
        a + 2 * b + 7 * f + 30 * i);
    parallel_for(extents.map(|n| 0..n), body).unwrap();
    assert!(
        all_indices(extents)
            .map(|at| at[0] + 2 * at[1] + 7 * at[5] + 30 * at[8])
            .eq(elements(&deep))
    );
}

fn ranges_may_start_past_32_bits<M: MemSpace>(space: &M) {
    let (first, mut out) = (usize::MAX - 100, flat(&[0usize; 100], space));
    parallel_for([first..usize::MAX], body!(|[i]| out[[i - first]] = i)).unwrap();
    assert!(elements(&out).into_iter().eq(first..usize::MAX));
}

#[test]
fn the_order_follows_what_is_written() {
    let (mut clock, mut visits) =
        (flat(&[0], &stridekit::Host), View::<u32, 3, LayoutLeft>::zeros([4, 5, 6]).unwrap());
    let body = body!(|[i, j, k]| visits[[j, k, i]] = clock.atomic_add([0], 1));
    with_threads(1, || parallel_for([0..6, 0..4, 0..5], body)).unwrap();
    assert!(elements(&visits.transposed()).into_iter().eq(0..120));
}

/// Each of the two iterations waits until the other has started.
#[test]
fn two_slow_iterations_use_two_threads() {
    let mut started = flat(&[0], &stridekit::Host);
    let meet = body!(|[_]: [usize; 1]| {
        started.atomic_add([0], 1);
        while started.atomic_load([0]) < 2 {}
        1
    });
    assert_eq!(with_threads(2, || parallel_sum([0..2], meet)).unwrap(), 2);
}
