//! Users' kernels, and the headers that they include.

extern crate support;

mod block;
mod compiling;
mod launches;

use stridekit::{Device, Element, LayoutRight, View};
use support::elements as download;

type OnGpu<T, const R: usize, L = LayoutRight> = View<T, R, L, Device>;

/// A row-major view of `values`.
fn upload<T: Element, const R: usize>(
    extents: [usize; R],
    values: impl IntoIterator<Item = T>,
    gpu: &Device,
) -> OnGpu<T, R> {
    support::holding(extents, values, gpu)
}
