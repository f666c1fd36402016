//! Declares views and copies them between layouts and spaces: on the GPU if there is one.

use stridekit::{Device, Host, LayoutLeft, MemSpace, Result, View, deep_copy};

fn main() -> Result<()> {
    match Device::new(0) {
        Ok(gpu) => {
            println!("Running on the GPU: {}", gpu.name());
            round_trip(&gpu)
        }
        Err(why) => {
            println!("Running on the host, because there is no GPU to use.\n  {why}");
            round_trip(&Host)
        }
    }
}

/// One function serves every space.
fn round_trip<M: MemSpace>(space: &M) -> Result<()> {
    let [nx, ny, nz] = [256, 200, 300];
    let value = |[i, j, k]: [usize; 3]| (1_000_000 * i + 1000 * j + k) as f64;

    // Row-major on the host, to column-major in `space`: one call.
    let density = View::<f64, 3>::from_fn([nx, ny, nz], value)?.with_label("density");
    let mut columns = View::<f64, 3, LayoutLeft, M>::zeros_in([nx, ny, nz], space)?;
    deep_copy(&mut columns, &density)?;

    // A strided part of it comes back just as easily.
    let mut patch = View::<f64, 2>::zeros([3, 4])?.with_label("patch");
    deep_copy(&mut patch, &columns.subview((1..4, 10..14, 7)))?;
    println!("{patch:?}");
    assert_eq!(patch[[2, 3]], value([3, 13, 7]));

    let mut back = View::<f64, 3>::zeros([nx, ny, nz])?;
    deep_copy(&mut back, &columns)?;
    assert!(back.as_slice() == density.as_slice());
    println!("All {} elements came back as they went.", back.len());
    Ok(())
}
