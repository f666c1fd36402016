//! The borrow checker's part of the proof against races.

use stridekit::algorithm::parallel_for;
use stridekit::{View, body};

fn under_another_name(v: &mut View<f64, 1>) {
    let alias = v.view();
    _ = parallel_for([1..9], body!(|[i]| v[[i]] = alias[[i - 1]]));
}

fn moved_to_two_loops(v: &mut View<f64, 1>) {
    let body = body!(|[i]| v[[i]] += 1.0);
    _ = rayon::join(move || parallel_for([0..9], body), move || parallel_for([0..9], body));
}

fn an_inner_loop_changes_a_variable(v: &mut View<usize, 1>) {
    _ = parallel_for([0..9], body!(|[i]| {
        let mut sum = 0;
        parallel_for([0..9], |[k]| sum += k);
        v[[i]] = sum;
    }));
}

fn main() {}
