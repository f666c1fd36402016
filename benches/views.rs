//! The costs around a copy: indexing, slicing, filling, allocating and, with a GPU, a call's overhead.
//!
//!     cargo bench --bench views

use std::{cell::RefCell, hint::black_box, time::Instant};

use ndarray::{Array3, s};
use stridekit::{Device, LayoutLeft, LayoutRight, View, ViewRef, deep_copy};
use support::{Memcpy, compare, repeated};

macro_rules! laplacian {
    ($name:ident: $array:ty) => {
        #[inline(never)]
        fn $name(out: &mut $array, u: &$array, n: usize) {
            for i in 1..n - 1 {
                for j in 1..n - 1 {
                    for k in 1..n - 1 {
                        out[[i, j, k]] = u[[i - 1, j, k]]
                            + u[[i + 1, j, k]]
                            + u[[i, j - 1, k]]
                            + u[[i, j + 1, k]]
                            + u[[i, j, k - 1]]
                            + u[[i, j, k + 1]]
                            - 6.0 * u[[i, j, k]];
                    }
                }
            }
        }
    };
}
laplacian!(laplacian: ViewRef<f64, 3>);
laplacian!(laplacian_ndarray: Array3<f64>);

fn indexing_and_slicing() {
    for n in [30, 200] {
        let value = |[i, j, k]: [usize; 3]| (i * j + k) as f64;
        let [mut out, u] = [0, 1].map(|_| View::<f64, 3>::from_fn([n; 3], value).unwrap());
        let [mut out_nd, u_nd] =
            [0, 1].map(|_| Array3::from_shape_fn([n; 3], |index| value(index.into())));
        compare(
            &format!("7-point stencil by index, {n}^3"),
            &mut [
                ("stridekit", &mut repeated(|| laplacian(&mut out, &u, n))),
                ("ndarray", &mut repeated(|| laplacian_ndarray(&mut out_nd, &u_nd, n))),
            ],
        );
    }
    let (ours, theirs) = (View::<f64, 3>::zeros([9; 3]).unwrap(), Array3::<f64>::zeros([9; 3]));
    compare(
        "subview",
        &mut [
            (
                "stridekit",
                &mut repeated(|| black_box(&ours).subview((black_box(1)..5, .., black_box(3)))),
            ),
            (
                "ndarray",
                &mut repeated(|| black_box(&theirs).slice(s![black_box(1)..5, .., black_box(3)])),
            ),
        ],
    );
}

fn filling() {
    for n in [10, 47, 333] {
        let ours = RefCell::new(View::<f64, 3>::zeros([n; 3]).unwrap());
        let (mut theirs, mut memcpy) = (Array3::<f64>::zeros([n; 3]), Memcpy::new(8 * n * n * n));
        compare(
            &format!("fill, {n}^3"),
            &mut [
                ("stridekit", &mut repeated(|| ours.borrow_mut().fill(black_box(1.5)))),
                (
                    "interior",
                    &mut repeated(|| {
                        ours.borrow_mut().subview_mut((1.., 1.., 1..)).fill(black_box(1.5))
                    }),
                ),
                ("ndarray", &mut repeated(|| black_box(&mut theirs).fill(black_box(1.5)))),
                ("memcpy", &mut |times| memcpy.run(times)),
            ],
        );
        let value = |[i, j, k]: [usize; 3]| (i + j + k) as i32 as f64;
        compare(
            &format!("allocate and write, {n}^3"),
            &mut [
                ("zeros, fill", &mut repeated(|| View::<f64, 3>::zeros([n; 3]).unwrap().fill(1.5))),
                ("from_fn", &mut repeated(|| View::<f64, 3>::from_fn([n; 3], value))),
                ("par_from_fn", &mut repeated(|| View::<f64, 3>::par_from_fn([n; 3], value))),
                (
                    "ndarray",
                    &mut repeated(|| Array3::from_shape_fn([n; 3], |index| value(index.into()))),
                ),
            ],
        );
    }
}

/// The host's time for a call, in bursts short enough not to fill the GPU's queue.
fn gpu_overheads(gpu: &Device) {
    fn median_us(gpu: &Device, calls: usize, mut call: impl FnMut(usize)) -> f64 {
        let burst = |round| {
            gpu.fence().unwrap();
            support::timed(|| (0..calls).for_each(|index| call(round * calls + index))) * 1e6
                / calls as f64
        };
        let mut times: Vec<f64> = (0..9).map(burst).collect();
        times.sort_by(f64::total_cmp);
        times[4]
    }
    // With four axes a transpose needs the tile kernel, and so the model that picks its tiles.
    let src = View::<f64, 4, LayoutRight, Device>::zeros_in([150, 60, 20, 20], gpu).unwrap();
    let mut dst = View::<f64, 4, LayoutLeft, Device>::zeros_in(src.extents(), gpu).unwrap();
    let start = Instant::now();
    deep_copy(&mut dst, &src).and(gpu.fence()).unwrap();
    println!("first device copy of the process: {:.1?}", start.elapsed());
    let mut copy = |extents: [usize; 4]| {
        let part = extents.map(|extent| 0..extent);
        deep_copy(&mut dst.subview_mut(part.clone()), &src.subview(part)).unwrap()
    };
    let small = median_us(gpu, 100, |_| copy([8, 8, 8, 1]));
    println!("host time, small device copy: {small:.2} us");
    let tiled = median_us(gpu, 100, |_| copy([64, 32, 8, 16]));
    println!("host time, tiled device copy: {tiled:.2} us");
    let new = median_us(gpu, 9, |index| copy([60 + index, 50, 9, 17]));
    println!("host time, tiled copy of a new shape: {new:.2} us");
    println!(
        "host time, device fill: {:.2} us",
        median_us(gpu, 100, |_| dst.subview_mut((..8, ..8, ..8, 0)).fill(1.0).unwrap())
    );
    let zeros = |_| _ = View::<f64, 1, LayoutRight, Device>::zeros_in([1000], gpu).unwrap();
    println!("host time, device zeros and drop: {:.2} us", median_us(gpu, 100, zeros));
}

fn main() {
    if let Ok(gpu) = Device::new(0) {
        gpu_overheads(&gpu);
    }
    indexing_and_slicing();
    filling();
}
