//! Each of these bodies could be a data race.

use stridekit::algorithm::{parallel_for, parallel_scan, scratch};
use stridekit::{View, body, portable};

#[portable]
fn first(v: &View<usize, 1>) -> usize {
    v[[0]]
}

macro_rules! hidden_write {
    ($v:ident) => {
        $v[[0]] = 1
    };
}

fn main() -> stridekit::Result<()> {
    let (mut v, mut m) = (View::<usize, 1>::zeros([9])?, View::<usize, 2>::zeros([9, 9])?);
    let (cell, mut total) = (v.clone(), 0);
    parallel_for([1..9], body!(|[i]| v[[i]] = v[[i - 1]]))?;
    parallel_for([0..9], body!(|[i]| v[[cell[[i]]]] += 1))?;
    parallel_for([0..9, 0..9], body!(|[i, j]| v[[i]] = j))?;
    parallel_for([0..9, 0..9], body!(|[i, j]| m[[i, j]] = m[[j, i]]))?;
    parallel_for([0..4, 0..4], body!(|[i, j]| v[[i + j]] = 0))?;
    parallel_for([0..9], body!(|[i]| { let i = i / 2; v[[i]] = 0 }))?;
    parallel_for([0..9], body!(|[i]| { let r#i = 0; v[[i]] = 0 }))?;
    parallel_for([0..9], body!(|[i]| parallel_for([0..9], |#[cfg(any())] [k], _| m[[i, k]] = 0)))?;
    parallel_for([0..9], body!(|[mut i]| { i = 0; v[[i]] = 0 }))?;
    parallel_for([0..9], body!(|[i]| { let mut j = i; j = 0; v[[j]] = 0 }))?;
    parallel_for([0..4], body!(|[i]| for k in 0..3 { v[[i * 2 + k]] = 0 }))?;
    parallel_for([0..4], body!(|[i]| for k in 0..=2 { v[[i * 2 + k]] = 0 }))?;
    parallel_for([0..9], body!(|[i]| hidden_write!(v)))?;
    parallel_for([0..9], body!(|[i]| { let element = &mut v[[i]]; *element = 1 }))?;
    parallel_for([0..9], body!(|[i]| v[[i]] = first(&v)))?;
    parallel_for([0..9], body!(|[i]| v.atomic_add([0], v[[i]])))?;
    parallel_for([0..9], body!(|[i]| total += i))?;

    parallel_for([0..9], body!(|[i]| parallel_for([0..9], |[k]| v[[i]] += k)))?;
    parallel_for([0..9], body!(|[i]| parallel_for([0..9], |[k]| v[[k]] = i)))?;
    parallel_for([0..9], body!(|[i]| {
        let mut tile = scratch::<usize, 1>([9]);
        parallel_for([1..9], |[k]| tile[[k]] = tile[[k - 1]]);
    }))?;
    parallel_for([0..9], body!(|[i]| {
        parallel_scan([1..9], 0, |[k]| m[[i, k - 1]], |p, q| p + q, |[k], _, sum| m[[i, k]] = sum)
    }))?;
    parallel_for([0..9], body!(|[i]| { let tile = scratch::<usize, 1>([i]); }))
}
