//! Parallel loops inside a body, and scratch.

use stridekit::algorithm::{parallel_reduce, parallel_scan, scratch};

use super::*;

on_host_emulator_and_gpu!(
    rows_of_any_length,
    the_code_around_a_loop_runs_once,
    a_tiled_matrix_product,
    a_histogram_in_scratch,
    offsets_that_no_iteration_changes,
    one_lane_fails,
    too_much_is_refused,
);

type Matrix<T, M> = View<T, 2, LayoutRight, M>;

/// One thread, part of a warp, and a block.
const WIDTHS: [usize; 3] = [1, 8, 128];

/// Composing the maps `x -> a x + b` does not commute.
#[portable]
fn compose((a, b): (u32, u32), (c, d): (u32, u32)) -> (u32, u32) {
    (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
}

fn rows_of_any_length<M: MemSpace>(space: &M) {
    let lengths = [0, 1, 7, 8, 9, 33, 0, 127, 513, 1200, 2];
    let mut ends = vec![0];
    lengths.iter().for_each(|length| ends.push(ends[ends.len() - 1] + length));
    let values: Vec<u32> = (0..ends[11] as u32).map(|k| (k * 7919 % 1009) | 1).collect();
    let (starts, x) = (flat(&ends, space), flat(&values, space));
    for width in WIDTHS {
        let (mut rows, mut running) =
            (flat(&[[0; 3]; 11], space), Matrix::zeros_in([11, 1201], space).unwrap());
        let body = body!(team = width, |[r]| {
            let (start, end) = (starts[[r]], starts[[r + 1]]);
            let sum = parallel_sum([start..end], |[k]| x[[k]]);
            let least = parallel_reduce([start..end], 500, |[k]| x[[k]], body!(|p, q| p.min(q)));
            let (_, last) = parallel_scan(
                [start..end],
                (3, 5),
                |[k]| (x[[k]], k as u32),
                |p, q| compose(p, q),
                |[k], before, after| running[[r, k - start]] = [before.1, after.1],
            );
            rows[[r]] = [sum, least, last];
            sum as u64
        });
        let total = parallel_sum([0..11], body).unwrap();
        assert_eq!(total, values.iter().map(|&value| value as u64).sum());
        let (rows, running) = (elements(&rows), elements(&running));
        for (r, running) in running.chunks(1201).enumerate() {
            let (row, mut total) = (&values[ends[r]..ends[r + 1]], (3, 5));
            for (k, found) in running.iter().enumerate() {
                let before = total;
                total = row
                    .get(k)
                    .map_or(total, |&value| compose(total, (value, (ends[r] + k) as u32)));
                assert_eq!(*found, if k < row.len() { [before.1, total.1] } else { [0, 0] });
            }
            let least = row.iter().fold(500, |least, &value| value.min(least));
            assert_eq!(rows[r], [row.iter().sum(), least, total.1], "row {r} in teams of {width}");
        }
    }
}

fn the_code_around_a_loop_runs_once<M: MemSpace>(space: &M) {
    for width in WIDTHS {
        let mut cube = View::<usize, 3, LayoutRight, M>::zeros_in([37, 5, 11], space).unwrap();
        let (mut next, mut tickets) = (flat(&[0usize; 2], space), flat(&[0; 37], space));
        let body = body!(team = width, |[i]| {
            let ticket = next.atomic_add([0], 1);
            cube[[i, 0, 0]] += 1000;
            if i % 5 == 4 {
                return;
            }
            for round in 1..3 {
                parallel_for([0..5, 1..11], |[j, k]| {
                    if k == 7 {
                        return;
                    }
                    next.atomic_add([1], 1);
                    let below = parallel_sum([0..j], |[n]| n + round);
                    cube[[i, j, k]] += i + below * k;
                });
                cube[[i, 0, 0]] += cube[[i, 4, 10]];
            }
            parallel_for([0..1], |[_]| tickets.atomic_add([ticket], 1));
        });
        parallel_for([0..37], body).unwrap();
        let after = |rounds: usize, [i, j, k]: [usize; 3]| -> usize {
            (1..=rounds).map(|round| i + k * (0..j).map(|n| n + round).sum::<usize>()).sum()
        };
        for (found, index) in elements(&cube).into_iter().zip(support::all_indices([37, 5, 11])) {
            let expected = match index {
                [i, 0, 0] if i % 5 == 4 => 1000,
                [i, 0, 0] => 1000 + after(1, [i, 4, 10]) + after(2, [i, 4, 10]),
                [i, _, k] if i % 5 == 4 || k % 7 == 0 => 0,
                _ => after(2, index),
            };
            assert_eq!(found, expected, "{index:?} in teams of {width}");
        }
        assert_eq!(elements(&next), [37, 30 * 2 * 45]);
        let tickets: Vec<u32> = elements(&tickets);
        assert!(tickets.iter().all(|&uses| uses <= 1) && tickets.iter().sum::<u32>() == 30);
    }
}

fn a_tiled_matrix_product<M: MemSpace>(space: &M) {
    let (rows, inner, columns) = (37, 50, 21);
    let a =
        Matrix::from_fn_in([rows, inner], space, body!(|[i, k]| (3 * i + 7 * k) as f64)).unwrap();
    let b =
        Matrix::from_fn_in([inner, columns], space, body!(|[k, j]| k as f64 - j as f64)).unwrap();
    for side in [3, 16] {
        let mut c = Matrix::zeros_in([rows, columns], space).unwrap();
        let product = body!(|[down, across]| {
            let mut left = scratch::<f64, 2>([side, side]);
            let mut right = scratch::<f64, 2>([side, side]);
            let mut sums = scratch::<f64, 2>([side, side]);
            for first in (0..inner).step_by(side) {
                parallel_for([0..side, 0..side], |[i, j]| {
                    let (row, column) = (down * side + i, across * side + j);
                    left[[i, j]] =
                        if row < rows && first + j < inner { a[[row, first + j]] } else { 0.0 };
                    right[[i, j]] = if first + i < inner && column < columns {
                        b[[first + i, column]]
                    } else {
                        0.0
                    };
                });
                parallel_for([0..side, 0..side], |[i, j]| {
                    for k in 0..left.extent(1) {
                        sums[[i, j]] += left[[i, k]] * right[[k, j]];
                    }
                });
            }
            parallel_for([0..side, 0..side], |[i, j]| {
                let (row, column) = (down * side + i, across * side + j);
                if row < rows && column < columns {
                    c[[row, column]] = sums[[i, j]];
                }
            });
        });
        parallel_for([0..rows.div_ceil(side), 0..columns.div_ceil(side)], product).unwrap();
        for (found, [i, j]) in elements(&c).into_iter().zip(support::all_indices([rows, columns])) {
            assert_eq!(
                found,
                (0..inner).map(|k| (3 * i + 7 * k) as f64 * (k as f64 - j as f64)).sum()
            );
        }
    }
}

fn offsets_that_no_iteration_changes<M: MemSpace>(space: &M) {
    let (mut shifted, mut reversed, low) = (flat(&[0; 7], space), flat(&[0; 4], space), [9, 2]);
    let body = body!(|[i]| {
        reversed[[reversed.len() - 1 - i]] = i;
        let tile = scratch::<u8, 1>([reversed.extent(0)]);
        shifted[[i + low[1]]] = tile.len() + i;
    });
    parallel_for([0..4], body).unwrap();
    assert_eq!(
        (elements(&shifted), elements(&reversed)),
        (vec![0, 0, 4, 5, 6, 7, 0], vec![3, 2, 1, 0])
    );
}

/// With so many iterations, a block of a GPU runs several, and must clear its scratch for each.
fn a_histogram_in_scratch<M: MemSpace>(space: &M) {
    let (anchor, len) = (flat(&[0usize], space), 5000);
    let fullest = body!(team = 64, |[i]| {
        let mut bins = scratch::<u16, 1>([5]);
        bins[[i % 5]] = 3;
        parallel_for([0..i % 9], |[k]| bins.atomic_add([k * k % 5 + anchor[[0]]], 1));
        parallel_reduce([0..5], 0, |[bin]| bins[[bin]], |p, q| p.max(q)) as usize
    });
    let expected = (0..len).map(|i| {
        let count =
            |bin| (0..i % 9).filter(|k| k * k % 5 == bin).count() + 3 * (bin == i % 5) as usize;
        (0..5).map(count).max().unwrap()
    });
    assert_eq!(parallel_sum([0..len], fullest).unwrap(), expected.sum());
}

fn one_lane_fails<M: MemSpace>(space: &M) {
    let x = flat(&[200u8; 50], space);
    for width in WIDTHS {
        let mut out = flat(&[7; 3], space);
        let mut run = |len: usize| {
            let body = body!(team = width, |[r]| {
                let mut sum = 0;
                while sum < 100 {
                    sum += parallel_sum([r..len], |[k]| x[[k]] / 40);
                }
                out[[r]] = sum;
            });
            failure(|| parallel_for([0..1], body).and_then(|()| x.to_vec())).map(drop)
        };
        assert!(run(51).unwrap_err().contains("index 50 "));
        assert_eq!(elements(&out), [7; 3]);
    }
    let overflows = body!(|[_]: [usize; 1]| parallel_sum([0..2], |[k]| x[[k]]));
    assert!(failure(|| parallel_sum([0..1], overflows)).unwrap_err().contains("does not fit"));
}

fn too_much_is_refused<M: MemSpace>(space: &M) {
    let mut out = flat(&[7u8; 4], space);
    let mut run = |width: usize, extents: [usize; 2]| {
        let body = body!(team = width, |[i]| {
            let tile = scratch::<u8, 2>(extents);
            out[[i]] = tile.len() as u8;
        });
        parallel_for([0..4], body).unwrap_err().to_string()
    };
    assert!(run(32, [1 << 20, 2]).contains("2097152 bytes of scratch"));
    assert!(run(32, [usize::MAX, 2]).contains("scratch"));
    assert!([0, 3, 2048].into_iter().all(|width| run(width, [1, 1]).contains("a team has")));
    if std::any::TypeId::of::<M>() != std::any::TypeId::of::<stridekit::Host>() {
        assert!(run(32, [1 << 19, 1]).contains("this GPU has room for"));
    }
    let step = 1 << 63;
    let blocks = body!(|[i]| for k in 0..step {
        out[[i * step + k]] = 0;
    });
    assert!(parallel_for([2..3], blocks).unwrap_err().to_string().contains("overflow"));
    assert_eq!(elements(&out), [7; 4]);
}
