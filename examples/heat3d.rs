//! Solves the heat equation in a periodic cube, with one body for the host and the GPU.
//!
//!     cargo run --release --example heat3d [POINTS_PER_SIDE [STEPS]]

use std::{error::Error, f64::consts::TAU, time::Instant};

use stridekit::{
    CopyBatch, Device, Host, LayoutRight, MemSpace, Result, View,
    algorithm::{parallel_for, parallel_reduce},
    body, portable, step_scope,
};

/// The points of the cube, with one layer of halo on each side.
type Field<M> = View<f64, 3, LayoutRight, M>;

/// The time step over the square of the spacing. Above 1/6 the scheme is unstable.
const RATE: f64 = 0.125;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).map(|text| text.parse::<usize>());
    let n = arguments.next().unwrap_or(Ok(96))?;
    let steps = arguments.next().unwrap_or(Ok(200))?;
    if !(8..=1 << 16).contains(&n) {
        return Err("a side needs from 8 to 65536 points".into());
    }
    let error = match Device::new(0) {
        Ok(gpu) => solve(n, steps, &gpu)?,
        Err(why) => {
            println!("using the host: {why}");
            solve(n, steps, &Host)?
        }
    };
    // The scheme is of second order in the spacing.
    let tolerance = 0.05 * (TAU / n as f64).powi(2);
    println!("largest error against the analytic decay: {error:.2e} (allowed: {tolerance:.2e})");
    if error < tolerance { Ok(()) } else { Err("the solution is wrong".into()) }
}

/// Returns the largest error at the end.
fn solve<M: MemSpace>(n: usize, steps: usize, space: &M) -> Result<f64> {
    let (mut u, mut next) =
        (Field::zeros_in([n + 2; 3], space)?, Field::zeros_in([n + 2; 3], space)?);
    let (inside, spacing) = (|| [1..n + 1, 1..n + 1, 1..n + 1], TAU / n as f64);
    parallel_for(inside(), body!(|[i, j, k]| u[[i, j, k]] = mode([i, j, k], spacing)))?;
    let mut halos = CopyBatch::periodic(&u, [1; 3])?;
    halos.run_within([&mut u])?;

    let start = Instant::now();
    for step in 1..=steps {
        step_scope(space, || {
            let diffuse = body!(|[i, j, k]| {
                let around = u[[i - 1, j, k]]
                    + u[[i + 1, j, k]]
                    + u[[i, j - 1, k]]
                    + u[[i, j + 1, k]]
                    + u[[i, j, k - 1]]
                    + u[[i, j, k + 1]];
                next[[i, j, k]] = u[[i, j, k]] + RATE * (around - 6.0 * u[[i, j, k]]);
            });
            parallel_for(inside(), diffuse)?;
            halos.run_within([&mut next])
        })?;
        std::mem::swap(&mut u, &mut next);
        if step % 50 == 0 || step == steps {
            // Both norms of the last step's change, in one pass.
            let (squares, peak) = parallel_reduce(
                inside(),
                (0.0, 0.0),
                body!(|[i, j, k]| {
                    let change = (u[[i, j, k]] - next[[i, j, k]]) / RATE;
                    (change * change, change.abs())
                }),
                body!(|p, q| (p.0 + q.0, p.1.max(q.1))),
            )?;
            let rms = (squares / n.pow(3) as f64).sqrt();
            println!("step {step:5}: residual {rms:.4e} (rms), {peak:.4e} (largest)");
        }
    }
    println!("{steps} steps of {n}^3 points on {space:?} in {:.2?}", start.elapsed());

    let decay = (-3.0 * RATE * spacing * spacing * steps as f64).exp();
    parallel_reduce(
        inside(),
        0.0,
        body!(|[i, j, k]| (u[[i, j, k]] - decay * mode([i, j, k], spacing)).abs()),
        body!(|p, q| if q > p || q.is_nan() { q } else { p }),
    )
}

/// The initial temperature, which keeps its shape as it decays.
#[portable]
fn mode([i, j, k]: [usize; 3], spacing: f64) -> f64 {
    (i as f64 * spacing).sin() * (j as f64 * spacing).cos() * (k as f64 * spacing + 1.0).sin()
}
