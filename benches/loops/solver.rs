//! Conjugate gradients on the sparse matrix. The timed step is a whole solve.

use std::mem::swap;

use rayon::prelude::*;
use stridekit::{
    MemSpace, Result,
    algorithm::{parallel_sum, parallel_sum_into},
    body, step_scope,
};

use crate::{
    Timer, by_hand,
    input::{Array, filled, sum_of_squares, uniform},
    sparse::{Matrix, operator},
};

pub const ITERATIONS: usize = 50;

pub fn cg<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let (a, rows) = (Matrix::new(n, space)?, n.pow(3));
    let b = filled([rows], (0.0, 1.0), space)?;
    let (vector, scalar) = (
        || Array::<f64, 1, M>::zeros_in([rows], space),
        || Array::<f64, 0, M>::zeros_in([], space),
    );
    let (mut x, mut r, mut q) = (vector()?, vector()?, vector()?);
    let (mut p, mut last_p) = (vector()?, vector()?);
    let (mut rr, mut last_rr, mut pq) = (scalar()?, scalar()?, scalar()?);
    let mut solve = || {
        let start = body!(|[i]| {
            x[[i]] = 0.0;
            r[[i]] = b[[i]];
            last_p[[i]] = 0.0;
            b[[i]] * b[[i]]
        });
        parallel_sum_into(&mut rr, [0..rows], start)?;
        last_rr.fill(1.0)?;
        for _ in 0..ITERATIONS {
            // The new direction is worked out where it is read, which saves a loop of its own.
            let multiply = body!(team = 2, |[i]| {
                let beta = rr[[]] / last_rr[[]];
                let (start, end) = (a.start[[i]] as usize, a.start[[i + 1]] as usize);
                let sum = parallel_sum([start..end], |[k]| {
                    let column = a.column[[k]] as usize;
                    a.value[[k]] * (r[[column]] + beta * last_p[[column]])
                });
                let direction = r[[i]] + beta * last_p[[i]];
                q[[i]] = sum;
                p[[i]] = direction;
                direction * sum
            });
            parallel_sum_into(&mut pq, [0..rows], multiply)?;
            swap(&mut rr, &mut last_rr);
            let descend = body!(|[i]| {
                let alpha = last_rr[[]] / pq[[]];
                x[[i]] += alpha * p[[i]];
                r[[i]] -= alpha * q[[i]];
                r[[i]] * r[[i]]
            });
            parallel_sum_into(&mut rr, [0..rows], descend)?;
            swap(&mut p, &mut last_p);
        }
        Ok(())
    };
    timer(&mut || step_scope(space, &mut solve));
    sum_of_squares(&x)
}

pub fn cg_by_hand(n: usize, timer: by_hand::Timer) -> f64 {
    const PART: usize = 2048;
    let ((starts, columns, values), b) = (operator(n), by_hand::vector(n.pow(3), uniform));
    let ([mut x, mut r, mut p, mut q], mut rr) = ([0; 4].map(|_| b.clone()), 0.0);
    let mut iterate = |number: usize| {
        if number == 0 {
            x.fill(0.0);
            r.copy_from_slice(&b);
            p.copy_from_slice(&b);
            rr = by_hand::sum_of_squares(&b);
        }
        let multiply = |(i, out): (usize, &mut f64)| {
            let row = starts[i] as usize..starts[i + 1] as usize;
            let terms = values[row.clone()].iter().zip(&columns[row]);
            *out = terms.map(|(value, &column)| value * p[column as usize]).sum();
            p[i] * *out
        };
        let alpha = rr / q.par_iter_mut().enumerate().with_min_len(PART).map(multiply).sum::<f64>();
        let descend = |(x, r, p, q): (&mut f64, &mut f64, &f64, &f64)| {
            *x += alpha * p;
            *r -= alpha * q;
            *r * *r
        };
        let next_rr: f64 =
            (&mut x, &mut r, &p, &q).into_par_iter().with_min_len(PART).map(descend).sum();
        let beta = next_rr / std::mem::replace(&mut rr, next_rr);
        p.par_iter_mut().zip(&r).with_min_len(PART).for_each(|(p, r)| *p = r + beta * *p);
    };
    timer(&mut || (0..ITERATIONS).for_each(&mut iterate));
    by_hand::sum_of_squares(&x)
}
