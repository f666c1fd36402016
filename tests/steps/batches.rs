//! `deep_copy_many` and `CopyBatch`, against copies made index by index.

use std::{collections::HashMap, fmt::Debug};

use bytemuck::Pod;
use rand::RngExt;
use stridekit::{
    CopyBatch, Element, Host, LayoutLeft, LayoutRight, MemSpace, Region, View, deep_copy_many, step,
};
use support::{Choices, elements, scaled, seeded};

use crate::{Array, numbered};

on_host_and_gpu!(
    random_batches_between_views,
    regions_within_views_are_refused_just_when_they_overlap,
    pairs_of_all_sizes,
    a_refused_call_writes_nothing,
);

/// The positions of a region along each of three axes.
type Lines = [Vec<usize>; 3];

fn random_region(
    rng: &mut Choices,
    view: usize,
    extents: [usize; 3],
    counts: [usize; 3],
) -> (Region<3>, Lines) {
    let [a, b, c] = [0, 1, 2].map(|axis| {
        let gaps = counts[axis].max(1) - 1;
        let by = rng.random_range(1..=3.min((extents[axis] - 1) / gaps.max(1)).max(1));
        let span = if counts[axis] == 0 { 0 } else { gaps * by + 1 };
        let first = rng.random_range(0..=extents[axis] - span);
        let line = (first..first + span).step_by(by);
        match rng.random_ratio(1, 4) {
            true => (step(first..first + span, -(by as isize)), line.rev().collect()),
            false => (step(first..first + span, by as isize), line.collect::<Vec<_>>()),
        }
    });
    (Region::new(view, (a.0, b.0, c.0)), [a.1, b.1, c.1])
}

fn indices([a, b, c]: &Lines) -> impl Iterator<Item = [usize; 3]> {
    a.iter().flat_map(move |&i| b.iter().flat_map(move |&j| c.iter().map(move |&k| [i, j, k])))
}

/// Up to 200 copies, from column-major or row-major sources, each into a view of its own.
fn check_random<T, L, M: MemSpace, S: MemSpace>(rng: &mut Choices, to: &M, from: &S)
where
    T: Element + Pod + PartialEq + Debug,
    L: stridekit::DenseLayout,
{
    let shapes = [[9, 14, 40], [11, 12, 33]];
    let count = [1, 2, 7, 26, 200][rng.random_range(0..5)];
    let (mut copies, mut lines, mut dst_shapes) = (Vec::new(), Vec::new(), Vec::new());
    for view in 0..count {
        let counts = [9, 12, 33].map(|most: usize| rng.random_range(0..=most * 4).div_ceil(4));
        let (extents, source) =
            (counts.map(|n| n + rng.random_range(1..12)), rng.random_range(0..2));
        let (dst, src) = (
            random_region(rng, view, extents, counts),
            random_region(rng, source, shapes[source], counts),
        );
        copies.push((dst.0, src.0));
        lines.push((dst.1, source, src.1));
        dst_shapes.push(extents);
    }
    let mut dsts: Vec<Array<T, 3, M>> =
        dst_shapes.iter().map(|&e| numbered(e, 1 << 20, to)).collect();
    let sources = |first| [0, 1].map(|n| numbered::<T, 3, L, S>(shapes[n], first + 7000 * n, from));
    let (sets, mut batch) = ([0, 50_000].map(sources), None);
    // The second set has other addresses, and the third run meets the first's again.
    for srcs in [&sets[0], &sets[1], &sets[0]] {
        let batch =
            batch.get_or_insert_with(|| CopyBatch::new(&dsts, srcs, copies.clone()).unwrap());
        batch.run(&mut dsts, srcs).unwrap();
        let srcs = srcs.each_ref().map(|src| src.copy_to(&Host).unwrap());
        for (dst, (to, source, from)) in dsts.iter().zip(&lines) {
            let mut expected: Array<T, 3, Host> = numbered(dst.extents(), 1 << 20, &Host);
            indices(to)
                .zip(indices(from))
                .for_each(|(to, from)| expected[to] = srcs[*source][from]);
            assert!(elements(dst) == expected.as_slice().unwrap(), "to {to:?} from {from:?}");
        }
    }
}

fn check_all_types(rounds: usize, to: &impl MemSpace, from: &impl MemSpace) {
    let mut rng = seeded(17);
    for _ in 0..rounds {
        check_random::<u8, LayoutRight, _, _>(&mut rng, to, from);
        check_random::<[u16; 3], LayoutLeft, _, _>(&mut rng, to, from);
        check_random::<u32, LayoutLeft, _, _>(&mut rng, to, from);
        check_random::<u64, LayoutRight, _, _>(&mut rng, to, from);
        check_random::<[u64; 2], LayoutRight, _, _>(&mut rng, to, from);
    }
}

fn random_batches_between_views(space: &impl MemSpace) {
    check_all_types(scaled(5), space, space);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_batches_cross_spaces_and_streams() {
    let gpu = support::gpu();
    check_all_types(2, &gpu, &gpu.new_stream().unwrap());
    check_all_types(1, &gpu, &gpu.pinned());
    check_all_types(1, &gpu.pinned(), &gpu);
    check_all_types(1, &gpu, &Host);
}

fn regions_within_views_are_refused_just_when_they_overlap<M: MemSpace>(space: &M) {
    const EXTENTS: [usize; 3] = [13, 17, 19];
    let (mut rng, mut outcomes) = (seeded(3), [0; 2]);
    for _ in 0..scaled(60) {
        // Grows a valid list until it is long enough or, in half the rounds, ends it with a clash.
        let (wanted, ends_badly) = (rng.random_range(1..150), rng.random());
        let (mut copies, mut moves, mut is_written) = (Vec::new(), Vec::new(), HashMap::new());
        loop {
            let counts = [0; 3].map(|_| rng.random_range(1..4));
            let [dst, src] = [0; 2].map(|_| {
                let view = rng.random_range(0..2);
                let (region, lines) = random_region(&mut rng, view, EXTENTS, counts);
                (region, indices(&lines).map(|index| (view, index)).collect::<Vec<_>>())
            });
            let clashes = dst.1.iter().any(|at| is_written.contains_key(at) || src.1.contains(at))
                || src.1.iter().any(|at| is_written.get(at) == Some(&true));
            let is_last = copies.len() + 1 == wanted;
            if clashes != (is_last && ends_badly) {
                continue;
            }
            copies.insert(rng.random_range(0..=copies.len()), (dst.0, src.0));
            for (to, from) in dst.1.into_iter().zip(src.1) {
                is_written.extend([(to, true), (from, false)]);
                moves.push((to, from));
            }
            if is_last {
                break;
            }
        }
        let mut views: [Array<u64, 3, M>; 2] = [0, 9000].map(|n| numbered(EXTENTS, n, space));
        outcomes[ends_badly as usize] += 1;
        match CopyBatch::within(&views, copies) {
            Err(error) => assert!(ends_badly && error.to_string().contains("overlap"), "{error}"),
            Ok(mut batch) => {
                assert!(!ends_badly);
                batch.run_within(&mut views).unwrap();
                let mut expected =
                    [0, 9000].map(|n| numbered::<u64, 3, LayoutRight, _>(EXTENTS, n, &Host));
                moves.iter().for_each(|(to, from)| expected[to.0][to.1] = expected[from.0][from.1]);
                assert!(
                    views.each_ref().map(|v| elements(v))
                        == expected.each_ref().map(|v| elements(v))
                );
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 10));
}

/// From empty pairs to those that are cut into pieces or go alone, as rows and as transposes.
fn pairs_of_all_sizes<M: MemSpace>(space: &M) {
    let shapes = [[0, 4], [1, 1], [3, 5], [20_001, 2], [211, 301], [700, 601], [1101, 1001]];
    let srcs = shapes.map(|[m, n]| numbered::<u32, 2, LayoutRight, M>([m, n + 17], m, space));
    for is_transposed in [false, true] {
        let padded =
            shapes.map(|[m, n]| if is_transposed { [n + 1, m + 2] } else { [m + 2, n + 1] });
        let mut dsts =
            padded.map(|extents| numbered::<u32, 2, LayoutRight, M>(extents, 1 << 24, space));
        let axes = if is_transposed { [1, 0] } else { [0, 1] };
        let pairs = dsts.iter_mut().zip(&srcs).zip(shapes).map(|((dst, src), [m, n])| {
            (dst.permuted_mut(axes).into_subview([1..m + 1, 0..n]), src.subview([0..m, 3..n + 3]))
        });
        deep_copy_many(pairs).unwrap();
        for ((dst, src), [m, n]) in dsts.iter().zip(&srcs).zip(shapes) {
            let mut expected: Array<u32, 2, Host> = numbered(dst.extents(), 1 << 24, &Host);
            for (at, value) in elements(src).into_iter().enumerate() {
                let (i, j) = (at / (n + 17), at % (n + 17));
                if (3..n + 3).contains(&j) {
                    expected[axes.map(|axis| [i + 1, j - 3][axis])] = value;
                }
            }
            assert!(elements(dst) == expected.as_slice().unwrap(), "{m} x {n}");
        }
    }
}

fn a_refused_call_writes_nothing<M: MemSpace>(space: &M) {
    let line = |len, first| numbered::<u32, 1, LayoutRight, M>([len], first, space);
    let (mut dsts, srcs) =
        ([line(4, 0), line(5, 10).with_label("flux")], [line(4, 20), line(6, 30)]);
    let before = dsts.each_ref().map(|dst| elements(dst));
    let plan = |second: (Region<1>, Region<1>), dsts: &[Array<u32, 1, M>]| {
        CopyBatch::new(dsts, &srcs, [(Region::whole(0), Region::whole(0)), second])
    };
    let mut good = plan((Region::whole(1), Region::new(1, 1..)), &dsts).unwrap();
    let refusals = [
        (deep_copy_many(dsts.iter_mut().zip(&srcs)), "copy 1 of the batch: extents differ"),
        (plan((Region::whole(1), Region::whole(1)), &dsts).map(drop), "\"flux\" with extents [5]"),
        (plan((Region::whole(2), Region::whole(1)), &dsts).map(drop), "no view 2 among 2"),
        (
            plan((Region::new(1, ..6), Region::whole(1)), &dsts).map(drop),
            "range ..6 is out of range",
        ),
        (plan((Region::new(0, 3), Region::new(1, 0)), &dsts).map(drop), "copy 1 also writes"),
        (good.run(&mut dsts, srcs.iter().rev()), "source 0 has extents [6]"),
        (good.run(&mut dsts[..1], &srcs), "2 destination views, but was given 1"),
        (good.run_within(&mut dsts), "2 source views, but was given 0"),
    ];
    for (outcome, words) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(dsts.each_ref().map(|dst| elements(dst)), before);
}

/// Comparing each region with each would take hours.
#[test]
fn a_view_may_have_very_many_regions() {
    const SIDE: usize = 300;
    let mut u = View::<u32, 2>::from_fn([SIDE, 2 * SIDE], |[i, j]| (1000 * i + j) as u32).unwrap();
    let copies = (0..SIDE * SIDE).map(|n| (n / SIDE, 2 * (n % SIDE)));
    let copies = copies.map(|(i, j)| (Region::new(0, (i, j)), Region::new(0, (i, j + 1))));
    CopyBatch::within([&u], copies).unwrap().run_within([&mut u]).unwrap();
    assert!(
        u == View::<u32, 2>::from_fn(u.extents(), |[i, j]| (1000 * i + (j | 1)) as u32).unwrap()
    );
}
