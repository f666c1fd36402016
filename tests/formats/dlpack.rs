//! DLPack's checks. tests/python/dlpack.py trades tensors with the real libraries.

use stridekit::{
    Host, LayoutLeft, LayoutRight, MemSpace, Strided, View, deep_copy, dlpark::ffi::DLManagedTensor,
};

use crate::{elements, holding};

on_host_and_gpu!(unversioned_bools_go_both_ways, no_negative_stride_is_exported);

fn unversioned_bools_go_both_ways<M: MemSpace>(space: &M) {
    let mask = holding::<bool, 1, LayoutRight, M>([2], [true, false], space);
    let tensor = mask.into_dlpack_as::<DLManagedTensor>(space).unwrap();
    // SAFETY: the tensor is valid, and nothing else reaches it.
    let back = unsafe { View::<bool, 1, Strided, M>::from_dlpack(tensor, space) }.unwrap();
    assert_eq!(elements(&back), [true, false]);
}

fn no_negative_stride_is_exported<M: MemSpace>(space: &M) {
    for extents in [[2, 3], [1, 3], [2, 0]] {
        let ramp =
            holding::<u8, 2, LayoutRight, M>(extents, 0..(extents[0] * extents[1]) as u8, space);
        let mut flipped = View::zeros_strided_in(extents, [-3, 1], space).unwrap();
        deep_copy(&mut flipped, &ramp).unwrap();
        let tensor = flipped.into_dlpack().unwrap();
        // SAFETY: the tensor is valid, and nothing else reaches it.
        let back = unsafe { View::<u8, 2, Strided, M>::from_dlpack(tensor, space) }.unwrap();
        assert!(
            back.strides().iter().all(|&stride| stride > 0) && elements(&back) == elements(&ramp)
        );
    }
}

#[test]
fn dlpack_checks_type_and_rank() {
    let tensor = || {
        View::<f32, 2, LayoutLeft>::from_vec_memory_order([2, 2], vec![1.0, 2.0, 3.0, 4.0])
            .unwrap()
            .into_dlpack()
            .unwrap()
    };
    // SAFETY: each tensor is valid, and nothing else reaches it.
    unsafe {
        assert_eq!(
            elements(&View::<f32, 2, Strided>::from_dlpack(tensor(), &Host).unwrap()),
            [1.0, 3.0, 2.0, 4.0]
        );
        assert!(
            View::<i32, 2, Strided>::from_dlpack(tensor(), &Host)
                .unwrap_err()
                .to_string()
                .contains("not i32")
        );
        assert!(
            View::<f32, 1, Strided>::from_dlpack(tensor(), &Host)
                .unwrap_err()
                .to_string()
                .contains("rank 1")
        );
    }
}
