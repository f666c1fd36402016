//! What a body takes from the code around it.

use stridekit::{Host, LayoutLeft, ViewRef, algorithm::update};

use super::*;

on_host_emulator_and_gpu!(
    new_values_are_not_stale,
    fields_of_structs_that_are_not_portable,
    arrays_of_views,
    arrays_take_single_brackets,
    many_captures,
    names_from_macros_stay_apart,
);

const VELOCITIES: [[i32; 2]; 3] = [[0, -1], [1, 0], [-1, 1]];
static WEIGHTS: [f64; 3] = [0.5, 0.25, f64::INFINITY];
#[allow(non_upper_case_globals)]
const quiet: f64 = 3.0;

/// A variable may be spelled like a constant, and a constant like a variable.
#[allow(non_snake_case)]
fn new_values_are_not_stale<M: MemSpace>(space: &M) {
    for round in 1..4 {
        let (N, TABLE, pair) = (round, [round as f64, 2.0], (round as u8, Some(round as i128)));
        same_as_rust!(space, 0..4usize, |q: usize| {
            let mut sum = TABLE[q % 2] * quiet
                + std::f64::consts::PI
                + (pair.1.unwrap() + pair.0 as i128) as f64;
            let own = [1.0, 2.0, 3.0];
            for k in 0..N {
                sum += own[k] * VELOCITIES[k][q / 2] as f64;
            }
            sum + WEIGHTS[q]
        });
    }
}

struct Grid {
    spacing: f64,
    _name: String,
}

struct Solver<M> {
    grid: Box<Grid>,
    old: Flat<f64, M>,
    new: Flat<f64, M>,
}

impl<M: MemSpace> Solver<M> {
    fn step(&mut self, source: &mut ViewRef<f64, 1, LayoutRight, M>) -> Result<()> {
        let body = body!(|[i]| {
            let left = if i > 0 { self.old[[i - 1]] } else { -1.0 };
            self.new[[i]] = (self.old[[i]] - left) / self.grid.spacing;
            source[[source.extent(0) - 1 - i]] += left;
        });
        parallel_for([0..3], body)
    }
}

fn fields_of_structs_that_are_not_portable<M: MemSpace>(space: &M) {
    let grid = Box::new(Grid { spacing: 0.5, _name: "line".into() });
    let mut solver =
        Solver { grid, old: flat(&[1.0, 4.0, 9.0], space), new: flat(&[0.0; 3], space) };
    let mut source = flat(&[10.0; 4], space);
    solver.step(&mut source).unwrap();
    assert_eq!(
        (elements(&solver.new), elements(&source)),
        (vec![4.0, 6.0, 10.0], vec![10.0, 14.0, 11.0, 9.0])
    );
}

fn arrays_of_views<M: MemSpace>(space: &M) {
    let make = |q: usize| {
        View::<usize, 2, LayoutLeft, M>::from_fn_in(
            [5, 6],
            space,
            body!(|[i, j]| 100 * q + 10 * i + j),
        )
    };
    let [from, mut to]: [[_; 27]; 2] = [(); 2].map(|()| std::array::from_fn(|q| make(q).unwrap()));
    let body = body!(|[i, j]| for q in 0..from.len() {
        let [x, y] = VELOCITIES[q % 3];
        to[26 - q][[i, j]] = from[q][[(i as i32 - x) as usize, j.wrapping_add_signed(-y as isize)]];
    });
    parallel_for([1..4, 1..5], body).unwrap();
    for (q, view) in to.iter().rev().enumerate() {
        let [x, y] = VELOCITIES[q % 3];
        let expected = support::all_indices([5, 6]).map(|[i, j]| match (i, j) {
            (1..4, 1..5) => (100 * q as i32 + 10 * (i as i32 - x) + j as i32 - y) as usize,
            _ => 100 * (26 - q) + 10 * i + j,
        });
        assert!(expected.eq(elements(view)));
    }
    let chosen = [&from[3], &from[7]];
    assert_eq!(
        parallel_sum([0..5], body!(|[i]| chosen[i % 2][[i, chosen[0].extent(1) - 1]])).unwrap(),
        2425
    );
}

#[portable]
fn exchange(row: &mut [i32; 2], other: &mut i32, by: &&[i32; 2]) {
    (row[0], *other) = (*other * by[1], row[0]);
}

/// The check that refuses `view[i]` must let every use of an array through.
fn arrays_take_single_brackets<M: MemSpace>(space: &M) {
    let table = &[[3, 5], [7, 11]];
    same_as_rust!(space, 0..3usize, |k: usize| {
        let (mut grid, mut pair) = ([[1, 2], [3, 4]], (0, [8, 9]));
        let velocity = &VELOCITIES[k];
        exchange(&mut grid[k], &mut pair.1[1 - k], &&table[k]);
        grid[1][k] += (*table)[k][0].min(velocity[1]);
        [grid[0][0], grid[1][0], grid[1][1], pair.1[0], pair.1[1]]
    });
}

/// More than the 4 KB that a kernel's arguments can take on older CUDA.
fn many_captures<M: MemSpace>(space: &M) {
    for round in 0..2 {
        let table: [f64; 600] = std::array::from_fn(|k| (k * k + round) as f64);
        same_as_rust!(space, [0, 17, 599, 600], |k: usize| table[k] - table[599 - k]);
    }
}

fn names_from_macros_stay_apart<M: MemSpace>(space: &M) {
    macro_rules! add_own_x {
        ($view:ident, $outer:expr) => {
            update(&mut $view, (), body!(|x, ()| x + $outer))
        };
    }
    let (mut a, x) = (flat(&[1, 2], space), 100);
    add_own_x!(a, 2 * x).unwrap();
    assert_eq!(elements(&a), [201, 202]);

    macro_rules! add_own_field {
        ($outer:expr) => {{
            let pair = (1, 0);
            update(&mut a, (), body!(|_, ()| 10 * $outer.0 + pair.0))
        }};
    }
    let pair = (2, 0);
    add_own_field!(pair).unwrap();
    assert_eq!(elements(&a), [21, 21]);
}

/// The loop supplies a body's arguments, so a closure around one would be skipped.
#[test]
fn a_wrapped_body_is_refused() {
    let mut a = flat(&[1, 2], &Host);
    let first = body!(|[i]: [usize; 1]| a[[i]] += 1);
    let error = parallel_for([0..2], move |_| first([0])).unwrap_err();
    assert!(error.to_string().contains("called from another closure"), "{error}");
    let double = body!(|x: i32, (): ()| 2 * x);
    assert!(update(&mut a, (), |x, ()| double(x + 1, ())).is_err());
    #[allow(clippy::needless_borrows_for_generic_args)]
    update(&mut a, (), &double).unwrap();
    assert_eq!(elements(&a), [2, 4]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_pinned_and_host_views_meet_on_the_host() {
    let (mut pinned, plain) = (flat(&[1, 2], &support::gpu().pinned()), flat(&[10, 20], &Host));
    parallel_for([0..2], body!(|[i]| pinned[[i]] += plain[[i]])).unwrap();
    assert_eq!([pinned[[0]], pinned[[1]]], [11, 22]);
}
