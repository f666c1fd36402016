use rand::RngExt;
use stridekit::{Error, LayoutRight, algorithm::gather_rows};

use super::*;

on_host_emulator_and_gpu!(rows_follow_strides, bad_rows_are_refused);

/// The strides are the table's, and then the destination's.
fn check<const R: usize>(
    space: &impl MemSpace,
    extents: [usize; R],
    count: usize,
    strides: [[isize; R]; 2],
) {
    let (rng, width) = (&mut seeded(3), extents[1..].iter().product::<usize>());
    let values: Vec<f64> = (0..extents[0] * width).map(|at| at as f64).collect();
    let table = Spread::new(extents, strides[0], &values, -1.0, space);
    let rows: Vec<i32> = (0..count).map(|_| rng.random_range(0..extents[0] as i32)).collect();
    let indices = Spread::new([count], [-2], &rows, i32::MAX, space);
    let gathered = std::array::from_fn(|axis| if axis == 0 { count } else { extents[axis] });
    let mut dst = Spread::new(gathered, strides[1], &vec![-2.0; count * width], -3.0, space);
    gather_rows(&mut dst.view_mut(), &table.view(), &indices.view()).unwrap();
    let expected = rows.iter().flat_map(|&row| &values[row as usize * width..][..width]);
    dst.check(&expected.copied().collect::<Vec<_>>());
}

fn rows_follow_strides<M: MemSpace>(space: &M) {
    check(space, [50], 70, [[-3], [2]]);
    check(space, [900, 3], 20_011, [[3, 1], [3, 1]]);
    check(space, [90, 131], 67, [[1, 90], [-140, 1]]);
    check(space, [90, 131], 67, [[-131, -1], [1, 70]]);
    check(space, [7, 2, 5, 3], 11, [[-2, 100, 15, -300], [1, 11, -70, 22]]);
    check(space, [4, 0], 6, [[1, 1], [1, 1]]);
    check(space, [0, 4], 0, [[4, 1], [4, 1]]);
}

fn bad_rows_are_refused<M: MemSpace>(space: &M) {
    let table = holding::<f64, 2, LayoutRight, M>([2, 4], (0..8).map(f64::from), space);
    let mut dst = holding::<f64, 2, LayoutRight, M>([3, 4], [7.0; 12], space);
    for bad in [2, 7, -1, i32::MIN] {
        let error = gather_rows(&mut dst, &table, &flat(&[0, bad, 1], space)).unwrap_err();
        assert!(matches!(error, Error::OutOfRange { axis: 0, extent: 2, .. }));
        assert!(error.to_string().contains(&format!("index {bad}, at [1]")), "{error}");
    }
    let error = gather_rows(&mut dst, &table, &flat(&[0, 1], space)).unwrap_err();
    assert!(error.to_string().contains("should have extents [2, 4]"), "{error}");
    let error =
        gather_rows(&mut dst, &table.subview((.., 1..)), &flat(&[0; 3], space)).unwrap_err();
    assert!(error.to_string().contains("should have extents [3, 3]"), "{error}");
    assert_eq!(elements(&dst), [7.0; 12]);
}
