//! Sorting pairs by key.

use rayon::prelude::*;
use stridekit::{
    MemSpace, Result,
    algorithm::{parallel_sum, sort_by_key},
    body, deep_copy, portable,
};

use crate::{
    Timer,
    input::{Array, hash},
};

#[portable]
fn key(p: usize) -> u32 {
    (hash(p) >> 43) as u32
}

pub fn sort<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let first_keys = Array::from_fn_in([n], space, body!(|[p]| key(p)))?;
    let first_values = Array::from_fn_in([n], space, body!(|[p]| p as u32))?;
    let (mut keys, mut values) = (first_keys.mirror(space)?, first_values.mirror(space)?);
    timer(&mut || {
        deep_copy(&mut keys, &first_keys)?;
        deep_copy(&mut values, &first_values)?;
        sort_by_key(&mut keys, &mut values)
    });
    let strays = body!(|[p]| (key(values[[p]] as usize) != keys[[p]]) as u64);
    assert_eq!(parallel_sum([0..n], strays)?, 0, "values have left their keys");
    parallel_sum([0..n], body!(|[p]| p as f64 * keys[[p]] as f64))
}

/// Rayon's stable sort, of keys and values that are already side by side.
pub fn by_hand(n: usize, timer: &mut dyn FnMut(&mut dyn FnMut())) -> f64 {
    let first: Vec<(u32, u32)> = (0..n).map(|p| (key(p), p as u32)).collect();
    let mut pairs = first.clone();
    timer(&mut || {
        pairs.copy_from_slice(&first);
        pairs.par_sort_by_key(|pair| pair.0);
    });
    pairs.par_iter().enumerate().map(|(p, pair)| p as f64 * f64::from(pair.0)).sum()
}
