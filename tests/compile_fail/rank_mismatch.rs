use stridekit::*;

fn copy(dst: &mut ViewRef<f64, 2>, src: &ViewRef<f64, 3>) -> Result<()> {
    deep_copy(dst, src)
}

fn main() {}
