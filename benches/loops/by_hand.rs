//! The host's peers: the same loops over slices, shared out by rayon.

use rayon::prelude::*;
use stridekit::View;

use crate::{
    grids::{VELOCITIES, collide, slope},
    input::uniform,
    particles::{GRID, MOST_NEIGHBOURS, atom, eccentric_anomaly, neighbours, separation},
    sparse::operator,
};

pub type Timer<'a> = &'a mut dyn FnMut(&mut dyn FnMut());

/// Hands the loop's step to `timer`, and returns its check value.
pub fn run(name: &str, n: usize, timer: Timer) -> f64 {
    let run = match name {
        "lj" => lj,
        "deposit" => deposit,
        "kepler" => kepler,
        "histogram" => histogram,
        "compact" => compact,
        "sort" => crate::sorting::by_hand,
        "ghosts" => crate::ghosts::ghosts_by_hand,
        "ghosts_many" => crate::ghosts::ghosts_many_by_hand,
        "cg" => crate::solver::cg_by_hand,
        "slopes" => slopes,
        "lbm" => lbm,
        "thomas" => thomas,
        "spmv" => spmv,
        other => panic!("there is no hand-written `{other}`"),
    };
    run(n, timer)
}

pub fn vector<T: Send>(len: usize, item: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..len).into_par_iter().map(item).collect()
}

pub fn sum_of_squares(values: &[f64]) -> f64 {
    values.par_chunks(4096).map(|part| part.iter().map(|x| x * x).sum::<f64>()).sum()
}

/// A slice that threads write at scattered places.
struct Shared(*mut f64);

// SAFETY: each use says why no two threads meet.
unsafe impl Sync for Shared {}

impl Shared {
    fn at(&self, index: usize) -> *mut f64 {
        self.0.wrapping_add(index)
    }
}

fn lj(n: usize, timer: Timer) -> f64 {
    let x = vector(4 * n.pow(3), |p| atom(p, n));
    let (counts, list) = neighbours(&View::from_vec([x.len()], x.clone()).unwrap(), n).unwrap();
    let (counts, list) = (counts.to_vec().unwrap(), list.to_vec().unwrap());
    let mut forces = vec![[0.0; 3]; x.len()];
    timer(&mut || {
        forces.par_iter_mut().enumerate().for_each(|(p, out)| {
            let (here, mut force) = (x[p], [0.0; 3]);
            for &q in &list[p * MOST_NEIGHBOURS..][..counts[p] as usize] {
                let (r, squared) = separation(here, x[q as usize]);
                if squared < 6.25 {
                    let s = 1.0 / squared;
                    let strength = 48.0 * s.powi(3) * (s.powi(3) - 0.5) * s;
                    (0..3).for_each(|d| force[d] += strength * r[d]);
                }
            }
            *out = force;
        })
    });
    sum_of_squares(forces.as_flattened())
}

/// Each thread adds to a grid of its own.
fn deposit(n: usize, timer: Timer) -> f64 {
    let x = vector(n, |p| [0, 1, 2].map(|d| GRID as f64 * uniform(3 * p + d)));
    let mut grids = vec![vec![0.0; GRID.pow(3)]; rayon::current_num_threads()];
    timer(&mut || {
        x.par_chunks(n.div_ceil(grids.len())).zip(&mut grids).for_each(|(particles, grid)| {
            grid.fill(0.0);
            for position in particles {
                let cells = position.map(|x| x as u32 as usize);
                let beyond = [0, 1, 2].map(|d| position[d] - cells[d] as f64);
                for corner in 0..8 {
                    let sides = [corner / 4, corner / 2 % 2, corner % 2];
                    let point = (0..3).fold(0, |at, d| at * GRID + (cells[d] + sides[d]) % GRID);
                    let weight = |d: usize| [1.0 - beyond[d], beyond[d]][sides[d]];
                    grid[point] += weight(0) * weight(1) * weight(2);
                }
            }
        });
        let (total, others) = grids.split_first_mut().unwrap();
        for other in others {
            total.par_iter_mut().zip(&*other).for_each(|(total, other)| *total += other);
        }
    });
    sum_of_squares(&grids[0])
}

fn kepler(n: usize, timer: Timer) -> f64 {
    let means = vector(n, |p| 6.0 * uniform(2 * p));
    let (eccentricities, mut out) = (vector(n, |p| 0.9 * uniform(2 * p + 1)), vec![0.0; n]);
    timer(&mut || {
        (&mut out, &means, &eccentricities)
            .into_par_iter()
            .for_each(|(out, &mean, &e)| *out = eccentric_anomaly(mean, e))
    });
    sum_of_squares(&out)
}

fn histogram(n: usize, timer: Timer) -> f64 {
    let (x, mut counts) = (vector(n, |p| uniform(p).powi(2) as f32), [0u32; 256]);
    let count = |part: &[f32]| {
        let mut counts = [0; 256];
        part.iter().for_each(|x| counts[((256.0 * x) as u32).min(255) as usize] += 1);
        counts
    };
    let add = |a: [u32; 256], b: [u32; 256]| std::array::from_fn(|bin| a[bin] + b[bin]);
    timer(&mut || counts = x.par_chunks(1 << 16).map(count).reduce(|| [0; 256], add));
    sum_of_squares(&counts.map(f64::from))
}

/// Counts what each part keeps, and then copies each part to its place.
fn compact(n: usize, timer: Timer) -> f64 {
    let (x, mut kept, mut total) = (vector(n, |p| uniform(p) as f32), vec![0.0; n], 0);
    let passing = |part| <[f32]>::iter(part).filter(|&&x| x < 0.25);
    timer(&mut || {
        let counts: Vec<usize> = x.par_chunks(1 << 16).map(|part| passing(part).count()).collect();
        let mut rest = &mut kept[..];
        let places: Vec<_> = counts.iter().map(|&n| rest.split_off_mut(..n).unwrap()).collect();
        x.par_chunks(1 << 16).zip(places).for_each(|(part, place)| {
            place.iter_mut().zip(passing(part)).for_each(|(to, from)| *to = *from)
        });
        total = counts.iter().sum();
    });
    total as f64
}

fn slopes(n: usize, timer: Timer) -> f64 {
    const ROW: usize = 36;
    const PLANE: usize = ROW * ROW;
    let u = vector(n * 5 * ROW * PLANE, uniform);
    let mut out = vec![0.0; u.len()];
    timer(&mut || {
        out.par_chunks_mut(ROW * PLANE).zip(u.par_chunks(ROW * PLANE)).for_each(|(out, u)| {
            for first in (2..34).flat_map(|i| (2..34).map(move |j| i * PLANE + j * ROW + 2)) {
                let row = |start: usize| &u[start..start + 32];
                let [a, b, c] = [PLANE, ROW, 1].map(|step| [row(first - step), row(first + step)]);
                for (k, (out, &u)) in out[first..first + 32].iter_mut().zip(row(first)).enumerate()
                {
                    *out = slope(a[0][k], u, a[1][k])
                        + slope(b[0][k], u, b[1][k])
                        + slope(c[0][k], u, c[1][k]);
                }
            }
        })
    });
    sum_of_squares(&out)
}

fn lbm(n: usize, timer: Timer) -> f64 {
    let (points, f) = (n.pow(3), vector(19 * n.pow(3), |i| 0.05 + 0.01 * uniform(i)));
    let mut out = vec![0.0; f.len()];
    let shifts = VELOCITIES.map(|c| (c[0] * n as isize + c[1]) * n as isize + c[2]);
    timer(&mut || {
        let out = Shared(out.as_mut_ptr());
        (1..n - 1).into_par_iter().for_each(|i| {
            for row in (1..n - 1).map(|j| (i * n + j) * n) {
                for point in row + 1..row + n - 1 {
                    let pulled = |q: usize| f[(q * points + point).wrapping_add_signed(-shifts[q])];
                    for (q, value) in collide(std::array::from_fn(pulled)).into_iter().enumerate() {
                        // SAFETY: it is within `out`, and only this thread has plane `i`.
                        unsafe { *out.at(q * points + point) = value }
                    }
                }
            }
        })
    });
    sum_of_squares(&out)
}

fn thomas(n: usize, timer: Timer) -> f64 {
    let d = vector(n.pow(3), uniform);
    let (mut upper, mut x) = (vec![0.0; d.len()], vec![0.0; d.len()]);
    timer(&mut || {
        let (upper, x) = (Shared(upper.as_mut_ptr()), Shared(x.as_mut_ptr()));
        // SAFETY: each thread has whole columns of both.
        (0..n * n).into_par_iter().for_each(|column| unsafe {
            let (mut factor, mut value) = (0.0, 0.0);
            for at in (0..n).map(|i| i * n * n + column) {
                let pivot = 1.0 / (3.0 + d[at] + factor);
                (factor, value) = (-pivot, (d[at] + value) * pivot);
                (*upper.at(at), *x.at(at)) = (factor, value);
            }
            for at in (0..n - 1).rev().map(|i| i * n * n + column) {
                value = *x.at(at) - *upper.at(at) * value;
                *x.at(at) = value;
            }
        })
    });
    sum_of_squares(&x)
}

fn spmv(n: usize, timer: Timer) -> f64 {
    let ((starts, columns, values), x) = (operator(n), vector(n.pow(3), uniform));
    let mut y = vec![0.0; x.len()];
    timer(&mut || {
        y.par_iter_mut().zip(starts.par_windows(2)).for_each(|(y, ends)| {
            let row = ends[0] as usize..ends[1] as usize;
            let entries = values[row.clone()].iter().zip(&columns[row]);
            *y = entries.map(|(value, &column)| value * x[column as usize]).sum();
        })
    });
    sum_of_squares(&y)
}
