//! Users' kernels, and the headers that they include.

#[path = "../support/mod.rs"]
mod support;

mod block;
mod compiling;
mod launches;

use stridekit::{Device, Element, Layout, LayoutRight, View, ViewRef, deep_copy};

type OnGpu<T, const R: usize, L = LayoutRight> = View<T, R, L, Device>;

/// A row-major view of `values`.
fn upload<T: Element, const R: usize>(
    extents: [usize; R],
    values: impl IntoIterator<Item = T>,
    gpu: &Device,
) -> OnGpu<T, R> {
    let on_host = View::<T, R>::from_vec(extents, values.into_iter().collect()).unwrap();
    let mut view = View::zeros_in(extents, gpu).unwrap();
    deep_copy(&mut view, &on_host).unwrap();
    view
}

/// The elements in row-major order.
fn download<T: Element, const R: usize>(view: &ViewRef<T, R, impl Layout, Device>) -> Vec<T> {
    let mut on_host = View::<T, R>::zeros(view.extents()).unwrap();
    deep_copy(&mut on_host, view).unwrap();
    on_host.as_slice().unwrap().to_vec()
}
