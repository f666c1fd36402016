//! `deep_copy` and `fill` on typed views.

use stridekit::{
    CopyPlan, Element, Host, Layout, LayoutLeft, LayoutRight, MemSpace, Strategy, Strided, View,
    ViewRef, deep_copy, half::f16, num_complex::Complex64, step,
};

use crate::{elements, holding};

on_host_and_gpu!(
    every_layout_pair_at_every_rank,
    element_types,
    layout_change_across_spaces,
    non_contiguous_download,
    pitched_upload,
    more_rows_than_a_grid_axis_holds,
    fill_reaches_exactly_a_subview,
    fills_of_any_size,
    plans_run_many_times,
);

fn every_layout_pair_at_every_rank<M: MemSpace>(space: &M) {
    fn from<const R: usize, M: MemSpace>(src: &mut ViewRef<u32, R, impl Layout, M>) {
        let (extents, space) = (src.extents(), src.space().clone());
        let expected: Vec<u32> = (1..=src.len() as u32).collect();
        deep_copy(src, &View::<u32, R>::from_vec(extents, expected.clone()).unwrap()).unwrap();
        let mut right = View::<u32, R, LayoutRight, M>::zeros_in(extents, &space).unwrap();
        let (mut left, mut strided) = (
            View::<u32, R, LayoutLeft, M>::zeros_in(extents, &space).unwrap(),
            padded(extents, &space),
        );
        deep_copy(&mut right, src)
            .and(deep_copy(&mut left, src))
            .and(deep_copy(&mut strided, src))
            .unwrap();
        assert!(
            [elements(&right), elements(&left), elements(&strided)]
                .iter()
                .all(|found| *found == expected)
        );
    }
    fn padded<const R: usize, M: MemSpace>(
        extents: [usize; R],
        space: &M,
    ) -> View<u32, R, Strided, M> {
        let strides =
            Strided::strides(extents, std::array::from_fn(|axis| (axis + 1) % R), 4).unwrap();
        View::zeros_strided_in(extents, strides, space).unwrap()
    }
    fn rank<const R: usize, M: MemSpace>(space: &M) {
        let extents = std::array::from_fn(|axis| {
            if axis < 8 { [7, 5, 3, 4, 2, 6, 2, 3][axis] } else { 1 + axis % 8 / 7 }
        });
        from(&mut View::<u32, R, LayoutRight, M>::zeros_in(extents, space).unwrap());
        from(&mut View::<u32, R, LayoutLeft, M>::zeros_in(extents, space).unwrap());
        from(&mut padded(extents, space));
    }
    macro_rules! ranks { ($($rank:literal)*) => { $(rank::<$rank, M>(space);)* } }
    ranks!(0 1 2 3 4 5 6 7 8 32);
}

fn element_types<M: MemSpace>(space: &M) {
    fn transposes<T: Element + PartialEq, M: MemSpace>(space: &M, value: impl Fn(usize) -> T) {
        let src = holding::<T, 2, LayoutLeft, M>([37, 90], (0..37 * 90).map(&value), space);
        let mut dst = View::<T, 2, LayoutRight, M>::zeros_in([37, 90], space).unwrap();
        assert!(dst.as_ptr().is_aligned());
        deep_copy(&mut dst, &src).unwrap();
        assert!(
            elements(&dst).into_iter().eq((0..37 * 90).map(|at| value(at % 90 * 37 + at / 90)))
        );
        dst.fill(value(5)).unwrap();
        assert!(elements(&dst).into_iter().all(|found| found == value(5)));
    }
    #[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(1024))]
    struct OverAligned([u64; 128]);

    transposes(space, |i| i % 3 == 2);
    transposes(space, |i| f16::from_f32(i as f32));
    transposes(space, |i| -(i as i128) << 70);
    transposes(space, |i| Complex64::new(i as f64, -1.0));
    transposes(space, |i| (i as u64).to_le_bytes());
    transposes(space, |i| [i as u16; 7]);
    transposes(space, |i| [i as u32; 2500]);
    transposes(space, |i| OverAligned([i as u64; 128]));
    transposes(space, |_| ());
}

fn layout_change_across_spaces<M: MemSpace>(space: &M) {
    let rows = View::<f64, 2>::from_fn([2, 3], |[i, j]| (3 * i + j) as f64).unwrap();
    let mut columns = View::<f64, 2, LayoutLeft, M>::zeros_in([2, 3], space).unwrap();
    deep_copy(&mut columns, &rows).unwrap();
    assert_eq!(elements(&columns.permuted([1, 0])), [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
}

fn non_contiguous_download<M: MemSpace>(space: &M) {
    let cube = holding::<u32, 3, LayoutLeft, M>([8, 8, 8], 0..512, space);
    let mut slab = View::<u32, 3, LayoutLeft>::zeros([1, 8, 8]).unwrap();
    deep_copy(&mut slab, &cube.subview((1..2, .., ..))).unwrap();
    assert!(slab.as_slice().unwrap().iter().copied().eq((1..512).step_by(8)));
}

fn pitched_upload<M: MemSpace>(space: &M) {
    let mut matrix = View::<u32, 2, LayoutRight, M>::zeros_in([3, 4], space).unwrap();
    deep_copy(
        &mut matrix.subview_mut((.., 1..3)),
        &holding::<_, 2, LayoutRight, _>([3, 2], 1..=6, &Host),
    )
    .unwrap();
    assert_eq!(elements(&matrix), [0, 1, 2, 0, 0, 3, 4, 0, 0, 5, 6, 0]);
}

fn more_rows_than_a_grid_axis_holds<M: MemSpace>(space: &M) {
    let sums = View::<f64, 2>::from_fn([2, 131072], |[i, j]| (i + j) as f64).unwrap();
    let mut columns = View::<f64, 2, LayoutLeft, M>::zeros_in([2, 131072], space).unwrap();
    deep_copy(&mut columns, &sums).unwrap();
    let found = elements(&columns);
    assert!(found == sums.as_slice().unwrap() && found.last() == Some(&131072.0));
}

fn fill_reaches_exactly_a_subview<M: MemSpace>(space: &M) {
    let mut parent =
        View::<u32, 7, LayoutRight, M>::zeros_in([3, 3, 3, 3, 4, 3, 3], space).unwrap();
    parent.subview_mut((..2, ..2, ..2, ..2, ..3, ..2, ..2)).fill(1).unwrap();
    assert_eq!(elements(&parent).iter().sum::<u32>(), 192);
}

fn fills_of_any_size<M: MemSpace>(space: &M) {
    for (rows, columns) in [(3, 5), (700, 9), (9, 4001), (3, 2_500_001)] {
        let mut parent =
            View::<[u8; 3], 2, LayoutRight, M>::zeros_in([rows, columns], space).unwrap();
        parent.subview_mut((step(.., -2), 1..)).fill([1, 2, 3]).unwrap();
        parent.subview_mut((1, step(.., 3))).fill([4, 5, 6]).unwrap();
        let expected = (0..rows * columns).map(|at| match (at / columns, at % columns) {
            (1, j) if j % 3 == 0 => [4, 5, 6],
            (i, 1..) if (rows - 1 - i) % 2 == 0 => [1, 2, 3],
            _ => [0; 3],
        });
        assert!(elements(&parent).into_iter().eq(expected), "{rows} x {columns}");
    }
}

fn plans_run_many_times<M: MemSpace>(space: &M) {
    let mut dst = View::<u32, 2, LayoutLeft, M>::zeros_in([300, 200], space).unwrap();
    assert_eq!(CopyPlan::new(&dst, &dst).unwrap().strategy(), Strategy::Memcpy);
    assert_eq!(
        CopyPlan::new(&dst, &dst.subview((step(.., -1), ..))).unwrap().strategy(),
        Strategy::Rows
    );
    let plan = CopyPlan::new(&dst, &View::<u32, 2>::zeros([300, 200]).unwrap()).unwrap();
    assert_eq!(plan.strategy(), Strategy::Tiles);
    for first in [0, 7] {
        plan.run(
            &mut dst,
            &holding::<_, 2, LayoutRight, M>([300, 200], first..first + 60000, space),
        )
        .unwrap();
        assert!(elements(&dst).into_iter().eq(first..first + 60000));
    }
    let other_layout = View::<u32, 2, LayoutLeft>::zeros([300, 200]).unwrap();
    assert!(plan.run(&mut dst, &other_layout).unwrap_err().to_string().contains("does not fit"));
    assert_eq!(elements(&dst)[0], 7);
}

#[cfg(target_pointer_width = "64")]
on_host_and_gpu!(offsets_past_32_bits);

/// Only the slab is ever touched, so on the host this costs little real memory.
#[cfg(target_pointer_width = "64")]
fn offsets_past_32_bits<M: MemSpace>(space: &M) {
    let mut flat = View::<u8, 1, LayoutRight, M>::zeros_in([4096 * 33 * 32768], space).unwrap();
    flat.subview_mut(4_429_180_928..4_429_180_929).fill(42).unwrap();
    let whole = flat.as_strided([4096, 33, 32768], [1, 4096, 4096 * 33], 0).unwrap();
    let mut slab = View::<u8, 3, LayoutRight, M>::zeros_in([4096, 1, 32768], space).unwrap();
    deep_copy(&mut slab, &whole.subview((.., 32..33, ..))).unwrap();
    let found = elements(&slab);
    assert_eq!((found[32767], found.iter().filter(|&&value| value != 0).count()), (42, 1));
}
