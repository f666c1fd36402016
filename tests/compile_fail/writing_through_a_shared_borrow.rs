use stridekit::*;

fn clear(mut part: Subview<f64, 1>) -> Result<()> {
    part.fill(0.0)
}

fn main() {}
