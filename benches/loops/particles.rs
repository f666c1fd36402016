//! Loops over particles.

use stridekit::{
    MemSpace, Result, View,
    algorithm::{self, parallel_for, sum, transform, zip},
    body, portable,
};

use crate::{
    Timer,
    input::{Array, sum_of_squares, uniform},
};

pub const MOST_NEIGHBOURS: usize = 96;
pub const GRID: usize = 128;

/// Atom `p` of a face-centred lattice of `n` cells to a side, a little out of place.
#[portable]
pub fn atom(p: usize, n: usize) -> [f64; 3] {
    let (cell, basis, mut position) = ([p / 4 / n / n, p / 4 / n % n, p / 4 % n], p % 4, [0.0; 3]);
    for d in 0..3 {
        let offset = if basis == 0 || basis == d + 1 { 0.0 } else { 0.5 };
        position[d] = 1.68 * (cell[d] as f64 + offset) + 0.1 * uniform(3 * p + d);
    }
    position
}

#[portable]
pub fn separation(a: [f64; 3], b: [f64; 3]) -> ([f64; 3], f64) {
    let r = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    (r, r[0] * r[0] + r[1] * r[1] + r[2] * r[2])
}

/// For each atom, how many others lie within 2.8, and which.
type Neighbours<M> = (Array<u32, 1, M>, View<i32, 2, <M as MemSpace>::PreferredLayout, M>);

pub fn neighbours<M: MemSpace>(x: &Array<[f64; 3], 1, M>, n: usize) -> Result<Neighbours<M>> {
    let mut counts = View::zeros_in([x.len()], x.space())?;
    let mut list = View::zeros_in([x.len(), MOST_NEIGHBOURS], x.space())?;
    parallel_for(
        [0..x.len()],
        body!(|[p]| {
            let (a, b, c, mut count) = (p / 4 / n / n, p / 4 / n % n, p / 4 % n, 0);
            for i in a.saturating_sub(2)..n.min(a + 3) {
                for j in b.saturating_sub(2)..n.min(b + 3) {
                    let row = 4 * n * (i * n + j);
                    for q in row + 4 * c.saturating_sub(2)..row + 4 * n.min(c + 3) {
                        if q != p && separation(x[[p]], x[[q]]).1 < 2.8 * 2.8 {
                            list[[p, count]] = q as i32;
                            count += 1;
                        }
                    }
                }
            }
            counts[[p]] = count as u32;
        }),
    )?;
    Ok((counts, list))
}

pub fn lj<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let atoms = 4 * n.pow(3);
    let x = Array::from_fn_in([atoms], space, body!(|[p]| atom(p, n)))?;
    let (counts, list) = neighbours(&x, n)?;
    let x = x.components()?.copy_as::<M::PreferredLayout, M>(space)?;
    let mut forces = x.mirror(space)?;
    timer(&mut || {
        parallel_for(
            [0..atoms],
            body!(|[p]| {
                let (here, mut force) = ([x[[p, 0]], x[[p, 1]], x[[p, 2]]], [0.0; 3]);
                for k in 0..counts[[p]] {
                    let q = list[[p, k as usize]] as usize;
                    let (r, squared) = separation(here, [x[[q, 0]], x[[q, 1]], x[[q, 2]]]);
                    if squared < 6.25 {
                        let s = 1.0 / squared;
                        let strength = 48.0 * s.powi(3) * (s.powi(3) - 0.5) * s;
                        for d in 0..3 {
                            force[d] += strength * r[d];
                        }
                    }
                }
                for d in 0..3 {
                    forces[[p, d]] = force[d];
                }
            }),
        )
    });
    sum_of_squares(&forces)
}

pub fn deposit<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let place = body!(|[p, d]: [usize; 2]| GRID as f64 * uniform(3 * p + d));
    let x = View::<f64, 2, M::PreferredLayout, M>::from_fn_in([n, 3], space, place)?;
    let mut density = Array::<f64, 3, M>::zeros_in([GRID; 3], space)?;
    timer(&mut || {
        density.fill(0.0)?;
        parallel_for(
            [0..n],
            body!(|[p]| {
                let (mut points, mut weights) = ([[0; 2]; 3], [[0.0; 2]; 3]);
                for d in 0..3 {
                    let cell = x[[p, d]] as u32 as usize;
                    let beyond = x[[p, d]] - cell as f64;
                    points[d] = [cell % GRID, (cell + 1) % GRID];
                    weights[d] = [1.0 - beyond, beyond];
                }
                for a in 0..2 {
                    for b in 0..2 {
                        for c in 0..2 {
                            let weight = weights[0][a] * weights[1][b] * weights[2][c];
                            density.atomic_add([points[0][a], points[1][b], points[2][c]], weight);
                        }
                    }
                }
            }),
        )
    });
    sum_of_squares(&density)
}

/// Solves Kepler's equation by Newton's method.
#[portable]
pub fn eccentric_anomaly(mean: f64, eccentricity: f64) -> f64 {
    let mut anomaly: f64 = 3.0;
    loop {
        let (sine, cosine) = anomaly.sin_cos();
        let step = (anomaly - eccentricity * sine - mean) / (1.0 - eccentricity * cosine);
        anomaly -= step;
        if step.abs() < 1e-12 {
            return anomaly;
        }
    }
}

pub fn kepler<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let means = Array::from_fn_in([n], space, body!(|[p]| 6.0 * uniform(2 * p)))?;
    let eccentricities = Array::from_fn_in([n], space, body!(|[p]| 0.9 * uniform(2 * p + 1)))?;
    let mut anomalies = Array::zeros_in([n], space)?;
    timer(&mut || {
        let orbits = (&means, &eccentricities);
        transform(&mut anomalies, orbits, body!(|(mean, e)| eccentric_anomaly(mean, e)))
    });
    sum_of_squares(&anomalies)
}

pub fn histogram<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let x = Array::from_fn_in([n], space, body!(|[p]| uniform(p).powi(2) as f32))?;
    let mut counts = Array::<u32, 1, M>::zeros_in([256], space)?;
    timer(&mut || {
        counts.fill(0)?;
        let bin = body!(|[p]| counts.atomic_add([((256.0 * x[[p]]) as u32).min(255) as usize], 1));
        parallel_for([0..n], bin)
    });
    sum(zip(&counts).map(body!(|count| (count as f64).powi(2))))
}

pub fn compact<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let x = Array::from_fn_in([n], space, body!(|[p]| uniform(p) as f32))?;
    let (mut kept, mut count) = (Array::<f32, 1, M>::zeros_in([n], space)?, 0);
    timer(&mut || {
        count = algorithm::compact(&mut kept, &x, body!(|x| x < 0.25))?;
        Ok(())
    });
    Ok(count as f64)
}
