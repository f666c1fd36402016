//! Mirrors, resizing, equality and `DualView`.

use stridekit::{DualView, Error, Host, LayoutLeft, LayoutRight, MemSpace, Strided, View, step};

use crate::{elements, holding};

on_host_and_gpu!(
    mirrors,
    resize_and_realloc,
    equality,
    dual_views_adopt_overwrite_and_realloc,
    dual_views_stay_in_step
);

fn mirrors<M: MemSpace>(space: &M) {
    let a = holding::<i16, 3, LayoutRight, M>([2, 3, 4], 0..24, space).with_label("a");
    let part = a.permuted([2, 0, 1]).subview((step(.., -2), .., ..));
    let empty = part.mirror(&Host).unwrap();
    assert_eq!((empty.label(), empty.strides(), elements(&empty)), ("a", [1, 6, 2], vec![0; 12]));
    assert_eq!(elements(&part.copy_to(space).unwrap()), elements(&part));
    assert_eq!(part.copy_as::<LayoutLeft, _>(&Host).unwrap().strides(), [1, 2, 4]);
    assert_eq!(part.to_vec().unwrap(), elements(&part));

    assert_eq!(
        a.narrow(0, ..).borrow_or_copy::<LayoutRight, M>(space).unwrap().as_ptr(),
        a.as_ptr()
    );
    let columns = a.borrow_or_copy::<LayoutLeft, M>(space).unwrap();
    assert!(columns.as_ptr() != a.as_ptr() && elements(&columns) == elements(&a));
    let mut clone = a.clone();
    clone.fill(1).unwrap();
    assert_eq!((clone.label(), elements(&a)[5]), ("a", 5));
}

fn resize_and_realloc<M: MemSpace>(space: &M) {
    let mut a = holding::<u8, 2, LayoutLeft, M>([2, 3], 1..=6, space).with_label("a");
    a.resize([3, 2]).unwrap();
    assert_eq!((a.label(), elements(&a)), ("a", vec![1, 3, 2, 4, 0, 0]));
    assert!(matches!(a.resize([1 << 30; 2]), Err(Error::OutOfMemory { .. })));
    assert!(matches!(a.realloc([1 << 40; 2]), Err(Error::SizeOverflow { .. })));
    assert_eq!(elements(&a), [1, 3, 2, 4, 0, 0]);
    assert!(a.realloc([1 << 30; 2]).is_err() && a.is_empty());
    a.realloc([1, 4]).unwrap();
    assert_eq!((a.label(), elements(&a)), ("a", vec![0; 4]));
}

fn equality<M: MemSpace>(space: &M) {
    let a = View::<f32, 2>::from_fn([2001, 3003], |[i, j]| (i * j) as f32).unwrap();
    let mut b = a.copy_as::<LayoutLeft, M>(space).unwrap();
    assert!(a.equals(&b).unwrap() && !a.equals(&b.subview((1.., ..))).unwrap());
    assert!(a == b.copy_to(&Host).unwrap() && a.subview((..2, ..3)) != a.subview((1..3, ..3)));
    b.subview_mut((2000, 1500)).fill(f32::NAN).unwrap();
    assert!(!a.equals(&b).unwrap() && !b.equals(&b).unwrap() && a != b.copy_to(&Host).unwrap());
}

fn dual_views_stay_in_step<M: MemSpace>(space: &M) {
    let mut dual =
        DualView::<i32, 2, LayoutRight, LayoutLeft, M>::new(holding([2, 2], 1..=4, &Host), space)
            .unwrap();
    dual.device_mut().unwrap().subview_mut((0, ..)).fill(7).unwrap();
    dual.host_mut().unwrap()[[1, 1]] += 10;
    assert_eq!(elements(dual.device().unwrap()), [7, 7, 3, 14]);
    dual.resize([1, 3]).unwrap();
    dual.host_mut().unwrap()[[0, 2]] += 1;
    dual.resize([2, 3]).unwrap();
    assert!(dual.resize([1 << 30, 1 << 20]).is_err());
    assert_eq!(elements(dual.device().unwrap()), [7, 7, 1, 0, 0, 0]);
    assert_eq!(elements(dual.host().unwrap()), [7, 7, 1, 0, 0, 0]);
}

fn dual_views_adopt_overwrite_and_realloc<M: MemSpace>(space: &M) {
    let host = |extents| holding::<i32, 2, LayoutRight, _>(extents, 1..=6, &Host);
    let device = || holding::<i32, 2, LayoutLeft, M>([2, 3], 11..=16, space);
    let refused = DualView::from_views(host([3, 2]), device());
    assert!(matches!(refused, Err(Error::ExtentMismatch { .. })));

    let (first, second) = (host([2, 3]), device());
    let addresses = (first.as_ptr(), second.as_ptr());
    let mut dual = DualView::from_views(first, second).unwrap();
    assert_eq!((dual.host().unwrap().as_ptr(), dual.device().unwrap().as_ptr()), addresses);
    assert_eq!(elements(dual.device().unwrap()), [1, 2, 3, 4, 5, 6]);

    // What the other side held never arrives, which shows that nothing was copied.
    dual.host_mut().unwrap().fill(7).unwrap();
    dual.overwrite_device().subview_mut((0, ..)).fill(8).unwrap();
    assert_eq!(elements(dual.host().unwrap()), [8, 8, 8, 4, 5, 6]);
    dual.device_mut().unwrap().fill(9).unwrap();
    dual.overwrite_host()[[1, 2]] = 0;
    assert_eq!(elements(dual.device().unwrap()), [8, 8, 8, 4, 5, 0]);

    assert!(matches!(dual.realloc([usize::MAX, 2]), Err(Error::SizeOverflow { .. })));
    assert_eq!(elements(dual.host().unwrap()), [8, 8, 8, 4, 5, 0]);
    for extents in [[2, 3], [1, 6]] {
        dual.device_mut().unwrap().fill(9).unwrap();
        dual.realloc(extents).unwrap();
        assert_eq!(dual.extents(), extents);
        assert_eq!(elements(dual.host().unwrap()), [0; 6]);
        assert_eq!(elements(dual.device().unwrap()), [0; 6]);
    }
    assert!(matches!(dual.realloc([1 << 30, 1 << 20]), Err(Error::OutOfMemory { .. })));
    assert!(dual.host().unwrap().is_empty() && dual.device().unwrap().is_empty());
}

#[test]
fn vectors_come_back_without_a_copy() {
    let values = vec![1u32, 2, 3, 4];
    let address = values.as_ptr();
    let back = View::<u32, 2, LayoutLeft>::from_vec_memory_order([2, 2], values).unwrap();
    assert_eq!(elements(&back), [1, 3, 2, 4]);
    let back = back.into_vec_memory_order().unwrap();
    assert_eq!((back.as_ptr(), &back[..]), (address, &[1, 2, 3, 4][..]));
    for len in [0, 3, 5000, 2_000_000] {
        let own =
            View::<u32, 2, LayoutLeft>::from_fn([len, 2], |[i, j]| (i + j * len) as u32).unwrap();
        assert!(own.into_vec_memory_order().unwrap().into_iter().eq(0..2 * len as u32));
    }
    assert_eq!(View::<(), 1>::zeros([5]).unwrap().into_vec().unwrap().len(), 5);
}

#[test]
fn a_clone_keeps_its_padding() {
    let mut padded = View::<u8, 2, Strided>::zeros_strided([2, 3], [-8, 1]).unwrap();
    padded[[1, 2]] = 7;
    assert_eq!(
        (padded.clone().strides(), elements(&padded.clone())),
        ([-8, 1], vec![0, 0, 0, 0, 0, 7])
    );
}

on_host_and_gpu!(one_different_element_is_found_anywhere);

fn one_different_element_is_found_anywhere<M: MemSpace>(space: &M) {
    fn check<T: stridekit::Element + PartialEq, M: MemSpace>(space: &M, [usual, odd]: [T; 2]) {
        let mut rows =
            View::<T, 3, stridekit::LayoutRight, M>::zeros_in([3, 401, 307], space).unwrap();
        rows.fill(usual).unwrap();
        let (mut same, mut left) = (rows.clone(), rows.copy_as::<LayoutLeft, M>(space).unwrap());
        for [i, j, k] in rows.indices().step_by(19_997).chain([[2, 400, 306]]) {
            for value in [odd, usual] {
                same.subview_mut((i, j, k))
                    .fill(value)
                    .and(left.subview_mut((i, j, k)).fill(value))
                    .unwrap();
                let found = [rows.equals(&same).unwrap(), rows.equals(&left).unwrap()];
                assert_eq!(found, [value == usual; 2], "{i} {j} {k}");
            }
        }
    }
    check(space, [7i16, 8]);
    check(space, [0.0f32, -0.0]);
    check(space, [1.0f64, f64::NAN]);
    check(space, [[1u32; 3], [1, 1, 2]]);
}

on_host_and_gpu!(
    the_order_of_axes_outlasts_extents_of_0_and_1,
    realloc_to_the_same_extents_keeps_the_memory,
    to_owned_owns
);

fn the_order_of_axes_outlasts_extents_of_0_and_1<M: MemSpace>(space: &M) {
    let new =
        || View::<u8, 3, Strided, M>::zeros_strided_in([10, 3, 2], [2, 20, 1], space).unwrap();
    for small in [[1, 3, 2], [0, 3, 2], [1, 1, 1], [0, 0, 0], [1, 5, 1]] {
        for change in [View::realloc, View::resize] {
            let mut a = new();
            change(&mut a, small).unwrap();
            for mut view in [a.clone(), a] {
                change(&mut view, [20, 3, 4]).unwrap();
                assert_eq!(view.strides(), [4, 80, 1], "by way of {small:?}");
            }
        }
        let mut dual =
            DualView::<_, 3, Strided, Strided, M>::new(new().mirror(&Host).unwrap(), space)
                .unwrap();
        dual.resize(small).and(dual.resize([20, 3, 4])).unwrap();
        assert_eq!(dual.host().unwrap().strides(), [4, 80, 1]);
        assert_eq!(dual.device().unwrap().strides(), [4, 80, 1]);
    }
    let mut row = View::<u8, 2, Strided, M>::zeros_strided_in([1, 3], [1, 1], space).unwrap();
    row.realloc([20, 3]).unwrap();
    assert_eq!(row.strides(), [1, 20]);
}

fn realloc_to_the_same_extents_keeps_the_memory<M: MemSpace>(space: &M) {
    for (strides, first) in [([3, 1], 0), ([8, 1], 0), ([-8, 1], -8)] {
        let mut a = View::<u32, 2, Strided, M>::zeros_strided_in([2, 3], strides, space).unwrap();
        a.fill(7).unwrap();
        let lowest = a.as_ptr().wrapping_offset(first);
        a.realloc([2, 3]).unwrap();
        assert_eq!((a.as_ptr(), a.strides(), elements(&a)), (lowest, [3, 1], vec![0; 6]));
    }
}

#[test]
fn realloc_leaves_the_memory_of_another_library_alone() {
    let mut theirs = [1, 2, 3];
    // SAFETY: the array outlives the view, and is read only once the view has given it up.
    let mut a = unsafe { View::from_raw_parts(theirs.as_mut_ptr(), [3], [1], &Host, ()) }.unwrap();
    a.realloc([3]).unwrap();
    assert_eq!((theirs, elements(&a)), ([1, 2, 3], vec![0; 3]));
}

fn to_owned_owns<M: MemSpace>(space: &M) {
    let mut a = holding::<u8, 1, LayoutRight, M>([3], 1..=3, space);
    let copies: [View<u8, 1, LayoutRight, M>; 5] = [
        a.view().to_owned(),
        [a.view()].iter().map(|part| part.to_owned()).next().unwrap(),
        [a.view_mut()].iter().map(|part| part.to_owned()).next().unwrap(),
        a.borrow_or_copy(space).unwrap().to_owned(),
        (*a).to_owned(),
    ];
    a.fill(0).unwrap();
    assert!(copies.iter().all(|copy| elements(copy) == [1, 2, 3]));
}
