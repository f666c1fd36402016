//! Many copies in one call, and a step in one submission.

#[macro_use]
extern crate support;

mod batches;
mod fills;
mod ghosts;
#[cfg(feature = "cuda")]
mod graphs;
mod scopes;

use stridekit::{DenseLayout, Element, LayoutRight, MemSpace, View};
use support::holding;

type Array<T, const R: usize, M> = View<T, R, LayoutRight, M>;

/// An element whose bytes all depend on `number`.
fn value<T: Element + bytemuck::Pod>(number: usize) -> T {
    let mut value = T::zeroed();
    for (place, byte) in bytemuck::bytes_of_mut(&mut value).iter_mut().enumerate() {
        *byte = ((number as u64 * 31 + place as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56)
            as u8;
    }
    value
}

/// A view that holds `value(first)`, `value(first + 1)` and so on, in memory order.
fn numbered<T: Element + bytemuck::Pod, const R: usize, L: DenseLayout, M: MemSpace>(
    extents: [usize; R],
    first: usize,
    space: &M,
) -> View<T, R, L, M> {
    holding(extents, (first..).take(extents.iter().product()).map(value), space)
}
