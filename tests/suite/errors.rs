//! Bad input gets an error that names the cause, and changes nothing.

use stridekit::{
    Device, Error, LayoutLeft, LayoutRight, MemSpace, Strided, Subview, SubviewMut, View,
    deep_copy, step,
};

use crate::{elements, holding};

on_host_and_gpu!(unequal_extents, overflow_and_out_of_memory, strides_are_checked);

fn unequal_extents<M: MemSpace>(space: &M) {
    let mut dst = holding::<u8, 2, LayoutLeft, M>([2, 3], [9; 6], space).with_label("pressure");
    let src = View::<u8, 2>::zeros([3, 2]).unwrap().with_label("density");
    let message = deep_copy(&mut dst, &src).unwrap_err().to_string();
    assert!(message.contains(r#""pressure" with extents [2, 3]"#), "{message}");
    assert!(message.contains(r#""density" with extents [3, 2]"#), "{message}");
    assert_eq!(elements(&dst), [9; 6]);
}

fn overflow_and_out_of_memory<M: MemSpace>(space: &M) {
    let zeros = |extents| View::<f64, 3, LayoutRight, M>::zeros_in(extents, space);
    for extents in [[usize::MAX, 2, 1], [1 << 20; 3], [0, usize::MAX, usize::MAX]] {
        assert!(matches!(zeros(extents), Err(Error::SizeOverflow { .. })), "{extents:?}");
    }
    for extents in [[1 << 19; 3], [(1 << 60) - 1, 1, 1]] {
        assert!(matches!(zeros(extents), Err(Error::OutOfMemory { .. })), "{extents:?}");
    }
    let far_apart = View::<f64, 2, Strided, M>::zeros_strided_in([2, 2], [1, isize::MAX], space);
    assert!(matches!(far_apart, Err(Error::SizeOverflow { .. })));
    assert_eq!(elements(&zeros([1, 2, 1]).unwrap()), [0.0; 2]);
}

fn strides_are_checked<M: MemSpace>(space: &M) {
    let mut flat = View::<u8, 1, LayoutRight, M>::zeros_in([6], space).unwrap();
    let outside = [
        ([3, 1], 1),
        ([4, 1], 0),
        ([-3, 1], 2),
        ([isize::MAX, 1], 0),
        ([isize::MIN, -1], 5),
        ([0, 0], usize::MAX),
    ];
    for (strides, offset) in outside {
        let result = flat.as_strided([2, 3], strides, offset);
        assert!(matches!(result, Err(Error::StridesOutOfBounds { .. })), "{strides:?} at {offset}");
    }
    assert!(
        flat.as_strided([2, 3], [-3, -1], 5).is_ok()
            && flat.as_strided([0, 3], [99, 99], 99).is_ok()
    );
    assert!(flat.as_strided_mut([1, 3, 2], [0, 1, 3], 0).is_ok());
    for strides in [[0, 1], [1, 1], [2, 1]] {
        assert!(flat.as_strided([2, 3], strides, 0).is_ok());
        assert!(matches!(
            flat.as_strided_mut([2, 3], strides, 0),
            Err(Error::OverlappingStrides { .. })
        ));
    }
    assert!(matches!(
        flat.as_strided([1 << 40, 1 << 40], [0, 0], 0),
        Err(Error::SizeOverflow { .. })
    ));
}

#[test]
fn host_constructors_check_their_input() {
    assert!(matches!(
        View::<u8, 2>::from_vec([2, 3], vec![0; 5]),
        Err(Error::LengthMismatch { expected: 6, found: 5, .. })
    ));
    assert!(matches!(View::<u8, 1>::from_fn([1 << 60], |_| 0), Err(Error::OutOfMemory { .. })));
    assert!(Subview::from_slice(&[0u8; 3], [4], [1], 0).is_err());
    assert!(SubviewMut::from_slice(&mut [0u8; 3], [2], [0], 0).is_err());
    assert!(View::<u8, 2, Strided>::zeros_strided([2, 2], [1, 1]).is_err());
    assert!(
        Strided::strides([2, 2], [1, 1], 1).is_err()
            && Strided::strides([2, 2], [0, 1], 0).is_err()
    );
}

#[test]
fn checked_twins_name_the_view_axis_and_extent() {
    let a = View::<u8, 2>::zeros([4, 5]).unwrap().with_label("mask");
    let message = a.try_subview((.., 2..=5)).unwrap_err().to_string();
    assert_eq!(
        message,
        r#"range 2..=5 is out of range for axis 1, of extent 5, in "mask" with extents [4, 5]"#
    );
    let (start, end) = (3, 2);
    assert!(a.try_subview((4, ..)).is_err() && a.try_subview((start..end, ..)).is_err());
    assert!(
        a.try_subview((..=usize::MAX, ..)).is_err()
            && a.try_subview((4.., 5..)).unwrap().is_empty()
    );
    assert!(a.try_subview((step(.., 0), ..)).unwrap_err().to_string().contains("step of 0"));
    assert!(a.try_narrow(2, ..).unwrap_err().to_string().contains("no axis 2"));
    assert!(a.try_permuted([1, 1]).is_err() && a.try_permuted([0, 64]).is_err());
}

#[test]
#[should_panic(expected = r#"index 5 is out of range for axis 1, of extent 5, in "mask""#)]
fn indexing_out_of_range_panics() {
    let a = View::<u8, 2>::zeros([4, 5]).unwrap().with_label("mask");
    _ = a[[0, 5]];
}

#[test]
#[should_panic(expected = r#"range 1..9 is out of range for axis 0, of extent 4, in "mask""#)]
fn slicing_out_of_range_panics() {
    View::<u8, 2>::zeros([4, 5]).unwrap().with_label("mask").subview((1..9, ..));
}

#[test]
fn a_missing_gpu_is_an_error_that_says_what_to_do() {
    let error = Device::new(usize::MAX).unwrap_err();
    let advice = ["install", "nvidia-smi", "`cuda` feature"];
    assert!(advice.iter().any(|words| error.to_string().contains(words)), "{error}");
}
