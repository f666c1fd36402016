//! Solves Poisson's equation in a cube by conjugate gradients, on a GPU if there is one.
//!
//!     cargo run --release --example cg
//!
//! The dot products stay in views of rank 0, so an iteration never waits for the GPU, and
//! `step_scope` sends its three loops together.

use stridekit::{
    Device, Host, LayoutRight, MemSpace, Result, View,
    algorithm::{parallel_for, parallel_sum, parallel_sum_into},
    body, portable, step_scope,
};

/// The unknowns along each side. One more layer of zeros around them is the boundary.
const N: usize = 32;
const TOLERANCE: f64 = 1e-10;

type Field<M> = View<f64, 3, LayoutRight, M>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let residual = match Device::new(0) {
        Ok(gpu) => solve(&gpu)?,
        Err(_) => solve(&Host)?,
    };
    println!("|b - A x| / |b| = {residual:.2e}");
    if residual < 10.0 * TOLERANCE { Ok(()) } else { Err("the residual is too large".into()) }
}

/// One element of `A u`.
#[portable]
fn operator<M: MemSpace>(u: &Field<M>, [i, j, k]: [usize; 3]) -> f64 {
    let below = u[[i - 1, j, k]] + u[[i, j - 1, k]] + u[[i, j, k - 1]];
    let above = u[[i + 1, j, k]] + u[[i, j + 1, k]] + u[[i, j, k + 1]];
    6.0 * u[[i, j, k]] - below - above
}

/// Returns the relative residual, worked out afresh from the solution.
fn solve<M: MemSpace>(space: &M) -> Result<f64> {
    let field = || Field::zeros_in([N + 2; 3], space);
    let scalar = || View::<f64, 0, LayoutRight, M>::zeros_in([], space);
    let inside = || [1..N + 1, 1..N + 1, 1..N + 1];
    let (mut b, mut x, mut q) = (field()?, field()?, field()?);
    parallel_for(inside(), body!(|[i, j, k]| b[[i, j, k]] = ((i * j + k) % 7) as f64))?;
    let (mut r, mut p) = (b.to_owned(), b.to_owned());
    let (mut rr, mut next_rr, mut pq) = (scalar()?, scalar()?, scalar()?);
    parallel_sum_into(&mut rr, inside(), body!(|[i, j, k]| b[[i, j, k]].powi(2)))?;
    let bb = rr.to_vec()?[0];

    for iteration in 1..=1000 {
        step_scope(space, || {
            let multiply = body!(|[i, j, k]| {
                q[[i, j, k]] = operator(&p, [i, j, k]);
                p[[i, j, k]] * q[[i, j, k]]
            });
            parallel_sum_into(&mut pq, inside(), multiply)?;
            let descend = body!(|[i, j, k]| {
                let alpha = rr[[]] / pq[[]];
                x[[i, j, k]] += alpha * p[[i, j, k]];
                r[[i, j, k]] -= alpha * q[[i, j, k]];
                r[[i, j, k]].powi(2)
            });
            parallel_sum_into(&mut next_rr, inside(), descend)?;
            let turn = body!(|[i, j, k]| {
                p[[i, j, k]] = r[[i, j, k]] + next_rr[[]] / rr[[]] * p[[i, j, k]];
            });
            parallel_for(inside(), turn)
        })?;
        std::mem::swap(&mut rr, &mut next_rr);
        // Reading a result waits for the GPU, so it is done only now and then.
        if iteration % 10 == 0 && (rr.to_vec()?[0] / bb).sqrt() < TOLERANCE {
            println!("{iteration} iterations on {space:?}");
            break;
        }
    }
    let misfit = body!(|[i, j, k]| (b[[i, j, k]] - operator(&x, [i, j, k])).powi(2));
    Ok((parallel_sum(inside(), misfit)? / bb).sqrt())
}
