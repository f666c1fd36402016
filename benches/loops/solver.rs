//! Conjugate gradients on the sparse matrix. A step is one iteration, and every 50th starts anew.

use rayon::prelude::*;
use stridekit::{
    MemSpace, Result,
    algorithm::{parallel_for, parallel_sum, parallel_sum_into},
    body, step_scope,
};

use crate::{
    Timer, by_hand,
    input::{Array, filled, sum_of_squares, uniform},
    sparse::{Matrix, operator},
};

const ITERATIONS: usize = 50;

pub fn cg<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let (a, rows) = (Matrix::new(n, space)?, n.pow(3));
    let b = filled([rows], (0.0, 1.0), space)?;
    let (vector, scalar) = (
        || Array::<f64, 1, M>::zeros_in([rows], space),
        || Array::<f64, 0, M>::zeros_in([], space),
    );
    let (mut x, mut r, mut p, mut q) = (vector()?, vector()?, vector()?, vector()?);
    let (mut rr, mut next_rr, mut pq) = (scalar()?, scalar()?, scalar()?);
    let mut iterate = |number: usize| {
        step_scope(space, || {
            if number == 0 {
                let start = body!(|[i]| {
                    x[[i]] = 0.0;
                    r[[i]] = b[[i]];
                    p[[i]] = b[[i]];
                    b[[i]] * b[[i]]
                });
                parallel_sum_into(&mut rr, [0..rows], start)?;
            }
            let multiply = body!(|[i]| {
                let (start, end) = (a.start[[i]] as usize, a.start[[i + 1]] as usize);
                let sum =
                    parallel_sum([start..end], |[k]| a.value[[k]] * p[[a.column[[k]] as usize]]);
                q[[i]] = sum;
                p[[i]] * sum
            });
            parallel_sum_into(&mut pq, [0..rows], multiply)?;
            let descend = body!(|[i]| {
                let alpha = rr[[]] / pq[[]];
                x[[i]] += alpha * p[[i]];
                r[[i]] -= alpha * q[[i]];
                r[[i]] * r[[i]]
            });
            parallel_sum_into(&mut next_rr, [0..rows], descend)?;
            parallel_for([0..rows], body!(|[i]| p[[i]] = r[[i]] + next_rr[[]] / rr[[]] * p[[i]]))?;
            std::mem::swap(&mut rr, &mut next_rr);
            Ok(())
        })
    };
    let mut numbers = (0..ITERATIONS).cycle();
    timer(&mut || iterate(numbers.next().unwrap()));
    (0..ITERATIONS).try_for_each(iterate)?;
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
    let mut numbers = (0..ITERATIONS).cycle();
    timer(&mut || iterate(numbers.next().unwrap()));
    (0..ITERATIONS).for_each(iterate);
    by_hand::sum_of_squares(&x)
}
