//! The loops' inputs and check values.

use stridekit::{
    LayoutRight, MemSpace, Result, View,
    algorithm::{Source, positions, sum, transform, zip},
    body, portable,
};

pub type Array<T, const R: usize, M> = View<T, R, LayoutRight, M>;

#[portable]
pub fn hash(i: usize) -> u64 {
    let z = (i as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    z ^ (z >> 32)
}

/// A number in `0.0..1.0`.
#[portable]
pub fn uniform(i: usize) -> f64 {
    (hash(i) >> 11) as f64 / (1u64 << 53) as f64
}

/// Holds `base + scale * uniform(i)` at row-major position `i`.
pub fn filled<const R: usize, M: MemSpace>(
    extents: [usize; R],
    (base, scale): (f64, f64),
    space: &M,
) -> Result<Array<f64, R, M>> {
    let mut view = Array::zeros_in(extents, space)?;
    transform(&mut view, positions(extents, space), body!(|i| base + scale * uniform(i)))?;
    Ok(view)
}

pub fn sum_of_squares<const R: usize, M: MemSpace>(
    values: impl Source<R, M, Item = f64>,
) -> Result<f64> {
    sum(zip(values).map(body!(|x| x * x)))
}
