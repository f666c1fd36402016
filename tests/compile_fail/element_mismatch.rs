use stridekit::*;

fn copy(dst: &mut ViewRef<f32, 2>, src: &ViewRef<f64, 2>) -> Result<()> {
    deep_copy(dst, src)
}

fn main() {}
