use stridekit::*;

fn first(on_gpu: &ViewRef<f64, 2, LayoutRight, Device>) -> f64 {
    on_gpu[[0, 0]]
}

// Rank 1 has two kinds of index, so the compiler cannot tell which was meant, and says less.
fn first_at_rank_1(on_gpu: &ViewRef<f64, 1, LayoutRight, Device>) -> f64 {
    on_gpu[[0]]
}

fn main() {}
