//! Two CUDA kernels of your own over views: a stencil, and a block exchange.

use stridekit::{
    Device, LayoutLeft, LayoutRight, Result, View, deep_copy,
    kernel::{Grid, Kernel, Source},
};

const TEXT: &str = r#"
#include <stridekit/block_exchange.cuh>
#include <stridekit/block_load.cuh>
#include <stridekit/block_store.cuh>
#include <stridekit/view.cuh>

using namespace stridekit;

// The five-point Laplacian of the interior of `u`.
extern "C" __global__ void laplacian(Range<2, LayoutLeft> range, View<f64, 2, Strided> out,
                                     View<const f64, 2, LayoutLeft> u) {
    range.for_each([&](i64 i, i64 j) {
        out(i, j) = u(i, j + 1) + u(i + 2, j + 1) + u(i + 1, j) + u(i + 1, j + 2) - 4 * u(i + 1, j + 1);
    });
}

// Splits each row of 256 RGBA pixels into a plane for each channel.
extern "C" __global__ void planes(View<u8, 3> out, View<const u8, 3> pixels) {
    using Load = BlockLoad<u8, 256, 4, Method::Vectorised>;
    using Exchange = BlockExchange<u8, 256, 4>;
    using Store = BlockStore<u8, 256, 4, Method::Vectorised>;
    __shared__ union {
        Load::Storage load;
        Exchange::Storage exchange;
        Store::Storage store;
    } storage;

    // A thread's pixel is one item of each plane: striped, as the output sees it.
    u8 items[4];
    Load::load(storage.load, &pixels(blockIdx.x, 0, 0), items);
    Exchange::striped_to_blocked(storage.exchange, items);
    Store::store(storage.store, &out(blockIdx.x, 0, 0), items);
}
"#;

fn main() -> Result<()> {
    let gpu = match Device::new(0) {
        Ok(gpu) => gpu,
        Err(why) => {
            println!("This example needs a GPU, and there is none to use.\n  {why}");
            return Ok(());
        }
    };
    let source = Source::new("example.cu", TEXT).check_bounds(cfg!(debug_assertions));
    let [laplacian, planes] = gpu.compile(&source, ["laplacian", "planes"])?;
    println!("Compiled for the {}:\n  {laplacian:?}\n  {planes:?}", gpu.name());
    stencil(&gpu, &laplacian)?;
    exchange(&gpu, &planes)
}

fn stencil(gpu: &Device, laplacian: &Kernel) -> Result<()> {
    let extents @ [nx, ny] = [1000, 700];
    let cubic = View::<f64, 2>::from_fn(extents, |[i, j]| (i * i * i + 2 * j * j) as f64)?;
    let mut u = View::<f64, 2, LayoutLeft, Device>::zeros_in(extents, gpu)?.with_label("u");
    let mut out = View::<f64, 2, LayoutLeft, Device>::zeros_in(extents, gpu)?;
    deep_copy(&mut u, &cubic)?;

    let mut interior = out.subview_mut((1..nx - 1, 1..ny - 1));
    // SAFETY: `u` is two longer than the range each way, and each element has one writer.
    unsafe { laplacian.launch_over(interior.extents(), (&mut interior, &u)) }?;

    let mut found = View::<f64, 2>::zeros(extents)?;
    deep_copy(&mut found, &out)?;
    let expected = View::<f64, 2>::from_fn(extents, |[i, j]| {
        let inside = (1..nx - 1).contains(&i) && (1..ny - 1).contains(&j);
        if inside { (6 * i + 4) as f64 } else { 0.0 }
    })?;
    assert!(found.as_slice() == expected.as_slice());
    println!("The stencil is right at all {} points.", found.len());
    Ok(())
}

fn exchange(gpu: &Device, planes: &Kernel) -> Result<()> {
    let rows = 300;
    let shade = |row: usize, x: usize, channel: usize| (7 * row + x + 61 * channel) as u8;
    let image = View::<u8, 3>::from_fn([rows, 256, 4], |[row, x, c]| shade(row, x, c))?;
    let mut pixels = View::<u8, 3, LayoutRight, Device>::zeros_in(image.extents(), gpu)?;
    let mut out = View::<u8, 3, LayoutRight, Device>::zeros_in([rows, 4, 256], gpu)?;
    deep_copy(&mut pixels, &image)?;

    // SAFETY: each block has one row of each view, and the threads that the kernel declares.
    unsafe { planes.launch(Grid::linear(rows, 256), (&mut out, &pixels)) }?;

    let mut found = View::<u8, 3>::zeros(out.extents())?;
    deep_copy(&mut found, &out)?;
    let expected = View::<u8, 3>::from_fn(out.extents(), |[row, c, x]| shade(row, x, c))?;
    assert!(found.as_slice() == expected.as_slice());
    println!("The exchange is right for all {} bytes.", found.len());
    Ok(())
}
