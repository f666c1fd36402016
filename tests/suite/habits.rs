//! The standard traits and conversions that Rust programmers expect.

use std::error::Error as _;

use rayon::prelude::*;
use stridekit::{
    Error, Host, LayoutLeft, LayoutRight, MemSpace, Order, Strided, Subview, SubviewMut, View,
    ViewRef, algorithm, iter, step,
};

use crate::{elements, holding};

on_host_and_gpu!(owners_change_shape_in_place);

fn table() -> View<i32, 2, LayoutLeft> {
    View::from_fn([2, 3], |[i, j]| (3 * i + j) as i32).unwrap()
}

#[test]
fn for_loops_go_in_row_major_order() {
    let mut a = table();
    for (x, k) in (&mut a).into_iter().zip(0..) {
        *x += 10 * k;
    }
    for x in a.subview_mut((.., 1)) {
        *x = -*x;
    }
    let mut seen = Vec::new();
    for x in &a {
        seen.push(*x);
    }
    assert_eq!(seen, [0, -11, 22, 33, -44, 55]);
    let outlives_the_handle: Vec<&i32> = a.subview((1, step(.., -2))).into_iter().collect();
    assert_eq!(outlives_the_handle, [&55, &33]);
    a.par_iter_mut().for_each(|x| *x /= 11);
    assert_eq!(a.par_iter().copied().collect::<Vec<_>>(), [0, -1, 2, 3, -4, 5]);
    assert!(a.into_iter().rev().eq([5, -4, 3, 2, -1, 0]));
}

#[test]
fn iterators_have_names_and_clones() {
    struct Readers<'a> {
        elements: stridekit::Iter<'a, i32, 2, LayoutLeft>,
        indexed: iter::IndexedIter<'a, i32, 2, LayoutLeft>,
        rows: iter::Lanes<'a, i32, 2>,
        columns: iter::AxisIter<'a, i32, 1>,
    }
    let a = table();
    let mut readers = Readers {
        elements: a.iter(),
        indexed: a.indexed_iter(),
        rows: a.rows(),
        columns: a.axis_iter(1),
    };
    assert_eq!((readers.elements.next(), readers.elements.next_back()), (Some(&0), Some(&5)));
    assert!(readers.elements.clone().eq(&[1, 2, 3, 4]) && readers.elements.eq(&[1, 2, 3, 4]));
    assert_eq!(readers.indexed.clone().nth(4), Some(([1, 1], &4)));
    assert!(readers.rows.clone().chain(readers.rows).map(|row| row[2]).eq([2, 5, 2, 5]));
    assert!(readers.columns.clone().map(|column| column[1]).eq([3, 4, 5]));
}

#[test]
fn any_two_handles_compare() {
    let (owner, mut twin) = (table(), table().copy_as::<LayoutRight, _>(&Host).unwrap());
    let reference: &ViewRef<i32, 2, LayoutLeft> = &owner;
    let guard = owner.borrow_or_copy::<Strided, _>(&Host).unwrap();
    assert_eq!(guard, twin);
    assert_eq!(twin.view_mut(), guard);
    assert_eq!(reference, twin);
    assert_eq!(twin.view(), *reference);
    twin[[1, 1]] = 9;
    assert_ne!(guard, twin.view());
    assert_ne!(twin, reference);
}

#[test]
fn defaults_vectors_and_plain_indices() {
    #[derive(Default, PartialEq, Eq, Debug)]
    struct State {
        grid: View<i32, 3, LayoutLeft>,
        strided: View<i32, 2, Strided>,
        total: View<i32, 0>,
    }
    let mut state = State::default();
    assert_eq!(
        (state.grid.extents(), state.strided.extents(), state.total[[]]),
        ([0; 3], [0; 2], 0)
    );
    state.strided.resize([2, 3]).unwrap();
    assert_eq!(state.strided.strides(), [3, 1]);
    assert_ne!(state, State::default());

    let vector = vec![1.0, 2.0, 3.0];
    let address = vector.as_ptr();
    let mut line = View::from(vector);
    line[1] += line[2];
    assert_eq!((line.as_ptr(), line.reversed(0)[1]), (address, 5.0));
}

#[test]
fn slices_are_borrowed_by_their_extents() {
    let mut data = [0, 1, 2, 3, 4, 5];
    assert_eq!(Subview::from_extents([2, 3], &data).unwrap(), table());
    SubviewMut::from_extents([3, 2], &mut data).unwrap()[[1, 0]] = 7;
    SubviewMut::<_, 2, LayoutLeft>::from_extents_memory_order([3, 2], &mut data).unwrap()[[1, 0]] =
        8;
    assert_eq!(data, [0, 8, 7, 3, 4, 5]);
    for extents in [[2, 2], [2, 4]] {
        let error = Subview::from_extents(extents, &data).unwrap_err();
        assert!(matches!(error, Error::LengthMismatch { found: 6, .. }));
    }
}

fn owners_change_shape_in_place<M: MemSpace>(space: &M) {
    let cube = holding::<u8, 3, LayoutRight, M>([2, 1, 3], 0..6, space).with_label("cube");
    let address = cube.as_ptr();
    let turned = cube.into_permuted([2, 1, 0]);
    let refused = turned.into_layout::<LayoutRight>().unwrap_err();
    assert!(
        matches!(refused.error, Error::LayoutMismatch { .. })
            && refused.to_string().contains("cube")
    );
    let columns = refused.view.into_layout::<LayoutLeft>().unwrap();
    assert_eq!(elements(&columns), [0, 3, 1, 4, 2, 5]);
    let refused = columns.into_transposed().into_reshaped([7]).unwrap_err();
    assert!(matches!(refused.error, Error::LengthMismatch { expected: 7, found: 6, .. }));
    let flat = refused.view.into_reshaped([6]).unwrap();
    assert_eq!(
        (flat.as_ptr(), flat.label(), elements(&flat)),
        (address, "cube", vec![0, 1, 2, 3, 4, 5])
    );
}

#[test]
fn a_bad_axis_or_index_panics_and_names_the_view() {
    let message = |pick: fn(View<i32, 2, LayoutLeft>)| {
        let payload = std::panic::catch_unwind(|| pick(table().with_label("grid"))).unwrap_err();
        payload.downcast::<String>().unwrap()
    };
    assert!(message(|a| _ = a.index_axis(0, 2)).contains("index 2 is out of range for axis 0"));
    assert!(message(|a| _ = a.reversed(2)).contains("no axis 2 in \"grid\""));
    assert!(message(|a| _ = a.insert_axis(3)).contains("no axis 3"));
    assert!(message(|a| _ = a.remove_axis(2)).contains("no axis 2"));
    assert!(message(|a| _ = a.remove_axis(0)).contains("does not have extent 1"));
    assert!(message(|a| _ = a.index_axis(0, 1)[3]).contains("\"grid\""));
}

#[test]
fn errors_have_variants_and_sources() {
    let (a, mut line) = (table(), View::from(vec![i32::MAX, 1, 0]));
    assert!(matches!(a.try_narrow(2, ..), Err(Error::NoSuchAxis { axis: 2, rank: 2, .. })));
    assert!(matches!(a.try_permuted([1, 1]), Err(Error::NotAPermutation { .. })));
    assert!(matches!(a.broadcast([2, 4]), Err(Error::NotBroadcastable { .. })));
    assert!(matches!(a.reshape([6], Order::RowMajor), Err(Error::LayoutMismatch { .. })));
    assert!(matches!(line.reversed(0).blas_vector::<i32>(), Err(Error::LayoutMismatch { .. })));
    assert!(matches!(algorithm::sum(&line), Err(Error::SumOverflow { element: "i32" })));
    let error = algorithm::sum_axis(&mut line, &a, 1).unwrap_err();
    assert!(matches!(error, Error::UnexpectedExtents { ref expected, .. } if **expected == [2]));

    let error = Error::File { path: "a.npy".into(), cause: std::io::ErrorKind::NotFound.into() };
    let source = error.source().unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert_eq!(source.kind(), std::io::ErrorKind::NotFound);
}
