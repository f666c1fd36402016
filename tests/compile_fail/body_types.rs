//! The types in each of these loops show that it cannot run as written.

use stridekit::algorithm::{indices, parallel_for, transform};
use stridekit::{Device, Host, LayoutRight, View, body, portable};

#[portable]
#[derive(Clone, Copy)]
struct Collapse;

#[portable]
impl std::ops::Add<Collapse> for usize {
    type Output = usize;

    fn add(self, _: Collapse) -> usize {
        0
    }
}

trait Length {
    fn length(&self) -> f64;
}

#[portable]
impl Length for Collapse {
    fn length(&self) -> f64 {
        0.0
    }
}

// The host would call this one, and a GPU the other.
impl Collapse {
    fn length(&self) -> f64 {
        1.0
    }
}

fn ordinary(x: f64) -> f64 {
    x
}

type OnGpu = View<f64, 1, LayoutRight, Device>;

fn offset_is_no_integer(v: &mut View<f64, 1>, offset: Collapse) {
    _ = parallel_for([0..9], body!(|[i]| v[[i + offset]] = 0.0));
}

fn unsigned_difference(v: &mut View<usize, 2>) {
    _ = transform(v, indices([3, 3], &Host), body!(|[i, j]| (i - j).abs()));
}

fn ordinary_functions(v: &mut OnGpu) {
    _ = parallel_for([0..9], body!(|[i]| v[[i]] = ordinary(1.0)));
    _ = parallel_for([0..9], body!(|[i]| v[[i]] = rand::random()));
}

fn plain_closure_on_a_gpu(v: &mut OnGpu, x: &OnGpu) {
    _ = transform(v, x, |x| x);
}

fn two_spaces(v: &mut OnGpu, x: &View<f64, 1>) {
    _ = parallel_for([0..9], body!(|[i]| v[[i]] = x[[i]]));
}

fn transform_supplies_no_distinct_index(v: &mut View<f64, 1>, x: &View<[usize; 1], 1>) {
    let mut out = v.clone();
    _ = transform(&mut out, x, body!(|[i]| { v[[i]] = 1.0; 2.0 }));
}

fn another_index(v: &mut View<f64, 1>) {
    let body = body!(|[i]| v[[i]] += 1.0);
    _ = parallel_for([0..9], |_| body([0]));
}

fn two_loops_at_once(v: &mut View<f64, 1>) {
    let body = body!(|[i]| v.atomic_add([i], 1.0));
    rayon::join(|| parallel_for([0..9], &body), || ());
}

fn main() {}
