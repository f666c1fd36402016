use stridekit::*;

fn first(on_gpu: &ViewRef<f64, 1, LayoutRight, Device>) -> f64 {
    on_gpu[[0]]
}

fn main() {}
