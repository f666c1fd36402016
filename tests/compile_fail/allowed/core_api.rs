use stridekit::*;

fn main() -> Result<()> {
    let [nx, ny, nz] = [4, 5, 6];
    let mut a = View::<f64, 3>::zeros([nx, ny, nz])?.with_label("density");
    let b = View::<f64, 3, LayoutLeft>::from_fn([nx, ny, nz], |[i, j, k]| (i + j + k) as f64)?;
    deep_copy(&mut a, &b)?;
    if let Ok(gpu) = Device::new(0) {
        let mut d = View::<f64, 3, LayoutLeft, Device>::zeros_in([nx, ny, nz], &gpu)?;
        deep_copy(&mut d, &a)?;
        let face: Subview<f64, 2, Strided, Device> = d.subview((1..nx, .., 3));
        deep_copy(&mut a.subview_mut((1..nx, .., 0)), &face)?;
    }
    let kept = a.permuted([2, 0, 1]).subview((1, .., 2..));
    assert_eq!(kept[[3, 1]], 7.0);
    assert_eq!(View::<u8, 32>::zeros([1; 32])?.len(), 1);
    Ok(())
}
