//! Solves the heat equation in a periodic cube, with one body for the host and the GPU.
//!
//!     cargo run --release --example heat3d [POINTS_PER_SIDE [STEPS]]

use std::{error::Error, f64::consts::TAU, time::Instant};

use stridekit::{
    Device, Host, LayoutRight, MemSpace, Result, View,
    algorithm::{Source, Val, indices, max, reduce, transform, zip},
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
    let (inside, spacing) = (|| (1..n + 1, 1..n + 1, 1..n + 1), TAU / n as f64);
    let mode = zip(indices([n; 3], space)).map(|index| {
        let [x, y, z] = index.map(|i| i.cast::<f64>() * spacing);
        x.sin() * y.cos() * (z + 1.0).sin()
    });
    transform(u.subview_mut(inside()), mode, |value| value)?;
    wrap_halos(&mut u)?;

    let start = Instant::now();
    for step in 1..=steps {
        transform(next.subview_mut(inside()), laplacian(&u), |(u, change)| u + RATE * change)?;
        std::mem::swap(&mut u, &mut next);
        wrap_halos(&mut u)?;
        if step % 50 == 0 || step == steps {
            // The stencil and both norms of the residual, in one pass with no temporary.
            let sizes = zip(laplacian(&u)).map(|(_, change)| (change * change, change.abs()));
            let (squares, peak) = reduce(sizes, (0.0, 0.0), |p, q| (p.0 + q.0, p.1.max(q.1)))?;
            let rms = (squares / n.pow(3) as f64).sqrt();
            println!("step {step:5}: residual {rms:.4e} (rms), {peak:.4e} (largest)");
        }
    }
    println!("{steps} steps of {n}^3 points on {space:?} in {:.2?}", start.elapsed());

    let decay = (-3.0 * RATE * spacing * spacing * steps as f64).exp();
    let errors = zip((u.subview(inside()), mode)).map(|(u, mode)| (u - decay * mode).abs());
    max(errors.map(|error| error.is_nan().select(f64::INFINITY, error)))
}

/// Each inner point, with its discrete Laplacian.
fn laplacian<M: MemSpace>(u: &Field<M>) -> impl Source<3, M, Item = (Val<f64, M>, Val<f64, M>)> {
    let n = u.extent(0) - 2;
    let at = |i: usize, j: usize, k: usize| u.subview((i..i + n, j..j + n, k..k + n));
    let around = (at(0, 1, 1), at(2, 1, 1), at(1, 0, 1), at(1, 2, 1), at(1, 1, 0), at(1, 1, 2));
    zip((at(1, 1, 1), around)).map(|(u, (a, b, c, d, e, f))| (u, a + b + c + d + e + f - 6.0 * u))
}

/// Copies each outermost layer of inner points to the halo on the far side.
fn wrap_halos<M: MemSpace>(u: &mut Field<M>) -> Result<()> {
    let n = u.extent(0) - 2;
    // The stencil never reads the edges of the halo, so the order of the faces does not matter.
    for (halo, inner) in [(0, n), (n + 1, 1)] {
        u.copy_within((halo, .., ..), (inner, .., ..))?;
        u.copy_within((.., halo, ..), (.., inner, ..))?;
        u.copy_within((.., .., halo), (.., .., inner))?;
    }
    Ok(())
}
