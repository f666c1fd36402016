//! Portable code indexes a view with double brackets, even at rank 1. With single ones, each of these
//! would get past the proof against races, or read a GPU's memory from the host.

use stridekit::algorithm::{parallel_for, parallel_sum};
use stridekit::{Device, LayoutRight, MemSpace, View, body, portable};

type OnGpu = View<f64, 1, LayoutRight, Device>;

fn read(x: &View<f64, 1>, on_gpu: &OnGpu, several: [View<f64, 1>; 2]) {
    _ = parallel_sum([1..9], body!(|[i]| x[i - 1]));
    _ = parallel_sum([0..9], body!(|[i]| on_gpu[i].sqrt()));
    _ = parallel_sum([0..9], body!(|[i]| several[1][i]));
}

fn written(y: &mut View<f64, 1>) {
    _ = parallel_for([0..9], body!(|[i]| y[i / 2] = 1.0));
    _ = parallel_for([1..9], body!(|[i]| y[[i]] = y[i - 1]));
    _ = parallel_for([0..9], body!(|[i]| {
        let mut tile = stridekit::algorithm::scratch::<f64, 1>([9]);
        parallel_for([0..9], |[k]| tile[k] = 1.0);
    }));
}

#[portable]
fn first<M: MemSpace>(x: &View<f64, 1, LayoutRight, M>) -> f64 {
    x[0]
}

#[portable]
fn clear_first(x: &mut View<f64, 1>) {
    x[0] = 0.0;
}

fn main() {}
