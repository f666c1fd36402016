use stridekit::*;

fn first(on_gpu: &ViewRef<f64, 1, LayoutRight, Device>) -> f64 {
    on_gpu[[0]]
}

fn second(on_gpu: &ViewRef<f64, 1, LayoutRight, Device>) -> Option<&f64> {
    on_gpu.get([1])
}

fn main() {}
