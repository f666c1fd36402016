use stridekit::*;

fn replace(a: &mut ViewRef<f64, 1>, b: &ViewRef<f64, 1>) {
    *a = *b;
}

fn main() {}
