//! DLPack's checks. tests/python/dlpack.py trades tensors with NumPy and PyTorch.

use stridekit::{Host, LayoutLeft, Strided, View};

use crate::elements;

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
