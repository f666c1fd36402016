//! Loops over structured grids.

use stridekit::{MemSpace, Result, algorithm::parallel_for, body, portable};

use crate::{
    Timer,
    input::{Array, filled, sum_of_squares},
};

/// The van Leer slope at `c`.
#[portable]
pub fn slope(l: f64, c: f64, r: f64) -> f64 {
    let (a, b) = (c - l, r - c);
    if a * b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 }
}

pub fn slopes<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let u = filled([n, 5, 36, 36, 36], (0.0, 1.0), space)?;
    let mut out = Array::zeros_in(u.extents(), space)?;
    timer(&mut || {
        parallel_for(
            [0..n, 0..5, 2..34, 2..34, 2..34],
            body!(|[b, v, i, j, k]| {
                let c = u[[b, v, i, j, k]];
                out[[b, v, i, j, k]] = slope(u[[b, v, i - 1, j, k]], c, u[[b, v, i + 1, j, k]])
                    + slope(u[[b, v, i, j - 1, k]], c, u[[b, v, i, j + 1, k]])
                    + slope(u[[b, v, i, j, k - 1]], c, u[[b, v, i, j, k + 1]]);
            }),
        )
    });
    sum_of_squares(&out)
}

#[rustfmt::skip]
pub const VELOCITIES: [[isize; 3]; 19] = [
    [-1, -1, 0], [-1, 0, -1], [-1, 0, 0], [-1, 0, 1], [-1, 1, 0],
    [0, -1, -1], [0, -1, 0], [0, -1, 1], [0, 0, -1], [0, 0, 0], [0, 0, 1], [0, 1, -1], [0, 1, 0], [0, 1, 1],
    [1, -1, 0], [1, 0, -1], [1, 0, 0], [1, 0, 1], [1, 1, 0],
];

/// Relaxes the populations of one point towards the D3Q19 equilibrium.
#[portable]
#[inline(always)]
pub fn collide(mut f: [f64; 19]) -> [f64; 19] {
    let (mut density, mut u) = (0.0, [0.0; 3]);
    for q in 0..19 {
        density += f[q];
        for d in 0..3 {
            u[d] += VELOCITIES[q][d] as f64 * f[q];
        }
    }
    let u = [u[0] / density, u[1] / density, u[2] / density];
    let speed = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
    for q in 0..19 {
        let c = VELOCITIES[q];
        let along = c[0] as f64 * u[0] + c[1] as f64 * u[1] + c[2] as f64 * u[2];
        let weight = match c[0] * c[0] + c[1] * c[1] + c[2] * c[2] {
            0 => 1.0 / 3.0,
            1 => 1.0 / 18.0,
            _ => 1.0 / 36.0,
        };
        let settled = weight * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * speed);
        f[q] += 1.2 * (settled - f[q]);
    }
    f
}

pub fn lbm<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let f = filled([19, n, n, n], (0.05, 0.01), space)?;
    let mut out = Array::zeros_in(f.extents(), space)?;
    timer(&mut || {
        parallel_for(
            [1..n - 1, 1..n - 1, 1..n - 1],
            body!(|[i, j, k]| {
                let mut pulled = [0.0; 19];
                for q in 0..19 {
                    let c = VELOCITIES[q];
                    let (x, y, z) = (i as isize - c[0], j as isize - c[1], k as isize - c[2]);
                    pulled[q] = f[[q, x as usize, y as usize, z as usize]];
                }
                let relaxed = collide(pulled);
                for q in 0..19 {
                    out[[q, i, j, k]] = relaxed[q];
                }
            }),
        )
    });
    sum_of_squares(&out)
}

pub fn thomas<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let d = filled([n; 3], (0.0, 1.0), space)?;
    let (mut upper, mut x) = (Array::zeros_in([n; 3], space)?, Array::zeros_in([n; 3], space)?);
    timer(&mut || {
        parallel_for(
            [0..n, 0..n],
            body!(|[j, k]| {
                let (mut factor, mut value) = (0.0, 0.0);
                for i in 0..n {
                    let pivot = 1.0 / (3.0 + d[[i, j, k]] + factor);
                    (factor, value) = (-pivot, (d[[i, j, k]] + value) * pivot);
                    upper[[i, j, k]] = factor;
                    x[[i, j, k]] = value;
                }
                for i in (0..n - 1).rev() {
                    value = x[[i, j, k]] - upper[[i, j, k]] * value;
                    x[[i, j, k]] = value;
                }
            }),
        )
    });
    sum_of_squares(&x)
}
