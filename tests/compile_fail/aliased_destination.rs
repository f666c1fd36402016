use stridekit::*;

fn shift(a: &mut ViewRef<f64, 1>) -> Result<()> {
    deep_copy(&mut a.subview_mut(1..4), &a.subview(0..3))
}

fn main() {}
