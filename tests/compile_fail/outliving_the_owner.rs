use stridekit::*;

fn dangling(a: View<f64, 1>) -> Subview<'static, f64, 1> {
    a.subview(..)
}

fn main() {}
