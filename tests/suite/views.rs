//! Making, slicing and printing views.

use stridekit::{LayoutLeft, LayoutRight, Strided, Subview, SubviewMut, View, ViewRef, step};

use crate::elements;

fn digits<L: stridekit::DenseLayout>() -> View<usize, 3, L> {
    View::from_fn([4, 5, 6], |[i, j, k]| 100 * i + 10 * j + k).unwrap()
}

#[test]
fn slices_decide_rank_and_layout() {
    let (right, left) = (digits::<LayoutRight>(), digits::<LayoutLeft>());
    let _: Subview<usize, 3, LayoutRight> = right.subview((1..3, .., ..));
    let _: Subview<usize, 2, Strided> = right.subview((.., 1, ..));
    let _: Subview<usize, 3, Strided> = right.subview((.., 1..3, ..));
    let _: Subview<usize, 3, Strided> = right.subview((step(.., 2), .., ..));
    let _: Subview<usize, 2, Strided> = left.subview((1, .., ..));
    let _: Subview<usize, 3, Strided> = left.subview((1..2, .., ..));
    let row: Subview<usize, 1, LayoutRight> = right.subview((3, 2, 4..));
    let columns: Subview<usize, 2, LayoutLeft> = left.subview((.., 3..=3, 5));
    let one: Subview<usize, 0, LayoutRight> = row.subview(1);
    assert_eq!(row.as_slice().unwrap(), [324, 325]);
    assert_eq!(columns.as_slice().unwrap(), [35, 135, 235, 335]);
    assert_eq!((one[[]], one.len()), (325, 1));
}

#[test]
fn borrows_chain_and_keep_their_lifetime() {
    fn corner<'a>(view: SubviewMut<'a, usize, 3>) -> SubviewMut<'a, usize, 1, Strided> {
        view.into_permuted([2, 0, 1]).into_narrow(0, 4..).into_subview((.., 3, 4))
    }
    let mut a = digits::<LayoutRight>().with_label("digits");
    let part = a.permuted([2, 0, 1]).subview((step(1.., -2), 1, ..2));
    assert_eq!((elements(&part), part.label()), (vec![105, 115, 103, 113, 101, 111], "digits"));
    corner(a.view_mut())[[1]] = 7;
    assert_eq!(a[[3, 4, 5]], 7);
}

#[test]
fn slices_of_memory_need_no_gap_or_repeat() {
    let a = digits::<LayoutRight>();
    for mixed in [a.permuted([1, 2, 0]), a.reversed(0), a.reversed(2)] {
        assert_eq!((mixed.as_slice(), mixed.as_slice_memory_order()), (None, a.as_slice()));
        let mut owned = View::zeros_strided(mixed.extents(), mixed.strides()).unwrap();
        assert_eq!(owned.as_mut_slice(), None::<&mut [u8]>);
        assert_eq!(owned.as_slice_memory_order_mut().unwrap().len(), a.len());
    }
    // The stride of an axis of extent 1 means nothing.
    assert_eq!(a.narrow(0, ..1).reversed(0).as_slice().unwrap(), &a.as_slice().unwrap()[..30]);
    assert_eq!(a.subview((.., .., 1..)).as_slice(), None);
    assert_eq!(a.subview((.., 2..2, 1..)).as_slice(), Some(&[][..]));
    // As many elements as its span, but one repeats and one is missed.
    assert_eq!(
        Subview::from_slice(&[0; 9], [3, 3], [2, 2], 0).unwrap().as_slice_memory_order(),
        None
    );
}

#[test]
fn owning_strided_views_hold_any_nesting_strides() {
    let mut a = View::<u8, 2, Strided>::zeros_strided([3, 2], [-1, 8]).unwrap();
    a[[2, 1]] = 5;
    assert_eq!(elements(&a), [0, 0, 0, 0, 0, 5]);
}

#[test]
fn from_fn_goes_in_memory_order_and_its_parallel_twin_agrees() {
    let mut calls = 0..;
    let counted = View::<i32, 2, LayoutLeft>::from_fn([2, 3], |_| calls.next().unwrap()).unwrap();
    assert_eq!(counted.as_slice().unwrap(), [0, 1, 2, 3, 4, 5]);
    let value = |[i, j, k]: [usize; 3]| (i << 40 | j << 20 | k) as u64;
    let serial = View::<u64, 3, LayoutLeft>::from_fn([101, 7, 1003], value).unwrap();
    assert!(
        View::<u64, 3, LayoutLeft>::par_from_fn([101, 7, 1003], value).unwrap().as_slice()
            == serial.as_slice()
    );
    assert!(View::<u64, 3>::par_from_fn([5, 0, 5], value).unwrap().is_empty());
}

#[test]
fn large_allocations_start_on_a_cache_line() {
    for len in [1024, 100_001, 9_000_001] {
        assert_eq!(View::<u8, 1>::zeros([len]).unwrap().as_ptr() as usize % 64, 0);
    }
}

#[test]
fn printing() {
    let a = View::<f32, 3>::from_fn([2, 2, 2], |[i, j, k]| (4 * i + 2 * j + k) as f32)
        .unwrap()
        .with_label("cube");
    assert_eq!(format!("{a:.1}"), "[[[0.0, 1.0],\n  [2.0, 3.0]],\n\n [[4.0, 5.0],\n  [6.0, 7.0]]]");
    let debug = format!("{:?}", a.subview((1, .., 0)));
    assert_eq!(debug, "View<f32, 1, Strided, Host> \"cube\" extents [2] strides [2]\n[4.0, 6.0]");
    assert_eq!(
        View::<usize, 1>::from_fn([1000], |[i]| i).unwrap().to_string(),
        "[0, 1, 2, ..., 997, 998, 999]"
    );
    assert!(Subview::from_slice(&[1], [3; 32], [0; 32], 0).unwrap().to_string().len() < 50_000);
}

#[test]
fn handles_cross_threads() {
    fn shareable<T: Send + Sync + ?Sized>() {}
    shareable::<(View<u8, 2>, View<u8, 2, Strided, stridekit::Device>, stridekit::Error)>();
    shareable::<ViewRef<u8, 2>>();
    let mut a = View::<u8, 1>::zeros([3]).unwrap();
    let mut part = a.subview_mut(1..);
    std::thread::scope(|scope| _ = scope.spawn(move || part.fill(2).unwrap()));
    assert_eq!(elements(&a), [0, 2, 2]);
}

#[test]
fn types_are_inferred_in_everyday_use() -> stridekit::Result<()> {
    use stridekit::{Device, deep_copy};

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

#[test]
fn the_alternate_format_shows_every_element() {
    let mut a = View::<u8, 2>::zeros([30, 30]).unwrap();
    a[[15, 15]] = 77;
    assert!(!format!("{a:?}").contains("77") && format!("{a:?}").contains("{:#?} shows all"));
    for whole in [format!("{a:#?}"), format!("{a:#}")] {
        assert!(whole.contains("77") && !whole.contains("..."), "{whole}");
    }
}
