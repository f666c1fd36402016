//! Views as arguments of a real OpenBLAS and of cuBLAS.

use libloading::Library;
use stridekit::{BlasMatrix, LayoutLeft, LayoutRight, MemSpace, Strided, Subview, View, step};

use crate::{elements, holding};

type Matrix<P> = BlasMatrix<P, i32>;

/// Checks `gemm(a, b, c)`, which sets the column-major `c` to `a` times `b`, on awkward operands.
fn check_products<M: MemSpace>(
    space: &M,
    gemm: impl Fn(Matrix<*const f64>, Matrix<*const f64>, Matrix<*mut f64>),
) {
    let flat = holding::<f64, 1, LayoutRight, M>([100], (1..=100).map(f64::from), space);
    let operand = |extents, strides| flat.as_strided(extents, strides, 0).unwrap();
    let pairs: [[Subview<f64, 2, Strided, M>; 2]; 4] = [
        [operand([1, 2], [1, 1]), operand([2, 1], [1, 1])],
        [operand([3, 4], [9, 1]), operand([4, 5], [1, 6])],
        [operand([3, 4], [1, 3]), operand([4, 2], [7, 1])],
        [operand([3, 1], [5, -8]), operand([1, 4], [0, 3])],
    ];
    for [a, b] in pairs {
        let ([m, k], n) = (a.extents(), b.extent(1));
        let mut padded = View::<f64, 2, LayoutLeft, M>::zeros_in([m + 2, n], space).unwrap();
        let mut c = padded.subview_mut((1..=m, ..));
        gemm(a.blas_matrix().unwrap(), b.blas_matrix().unwrap(), c.blas_matrix_mut().unwrap());
        let (a, b) = (elements(&a), elements(&b));
        let product =
            (0..m * n).map(|at| (0..k).map(|l| a[at / n * k + l] * b[l * n + at % n]).sum::<f64>());
        assert_eq!(elements(&c), product.collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs OpenBLAS"]
fn offline_openblas() {
    type Gemm = unsafe extern "C" fn(
        &u8,
        &u8,
        &i32,
        &i32,
        &i32,
        &f64,
        *const f64,
        &i32,
        *const f64,
        &i32,
        &f64,
        *mut f64,
        &i32,
    );
    type Dot = unsafe extern "C" fn(&i32, *const f64, &i32, *const f64, &i32) -> f64;
    type Solve =
        unsafe extern "C" fn(&i32, &i32, *mut f64, &i32, *mut i32, *mut f64, &i32, &mut i32);
    // SAFETY: these are the routines' signatures, and each argument comes from a live view.
    unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new("libopenblas.so.0").unwrap());
        let gemm = library.get::<Gemm>(b"dgemm_").unwrap();
        check_products(&stridekit::Host, |a, b, c| {
            gemm(
                &a.trans(),
                &b.trans(),
                &c.rows,
                &c.columns,
                &a.columns,
                &1.0,
                a.ptr,
                &a.ld,
                b.ptr,
                &b.ld,
                &0.0,
                c.ptr,
                &c.ld,
            )
        });

        let mut a = View::<f64, 2, LayoutLeft>::from_vec_memory_order(
            [3, 2],
            vec![2.0, 1.0, 9.0, 1.0, 3.0, 9.0],
        )
        .unwrap();
        let (x, y) = (
            a.subview((step(.., -1), 0)).blas_vector_signed().unwrap(),
            a.subview((.., 1)).blas_vector().unwrap(),
        );
        assert_eq!(
            library.get::<Dot>(b"ddot_").unwrap()(&x.len, x.ptr, &x.inc, y.ptr, &y.inc),
            30.0
        );

        let (square, mut sides, mut info) =
            (a.subview_mut((..2, ..)).blas_matrix_mut().unwrap(), [4.0, 7.0], 1);
        let solve = library.get::<Solve>(b"dgesv_").unwrap();
        solve(
            &square.rows,
            &1,
            square.ptr,
            &square.ld,
            [0; 2].as_mut_ptr(),
            sides.as_mut_ptr(),
            &2,
            &mut info,
        );
        assert_eq!((info, sides), (0, [1.0, 2.0]));
    }
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn cublas_gpu() {
    type Handle = *mut std::ffi::c_void;
    type Gemm = unsafe extern "C" fn(
        Handle,
        i32,
        i32,
        i32,
        i32,
        i32,
        &f64,
        *const f64,
        i32,
        *const f64,
        i32,
        &f64,
        *mut f64,
        i32,
    ) -> i32;
    let gpu = crate::support::gpu();
    // SAFETY: these are the routines' signatures, and each argument comes from a live view whose
    // home is the handle's stream.
    unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new("libcublas.so").unwrap());
        let mut handle = std::ptr::null_mut();
        assert_eq!(
            library.get::<unsafe extern "C" fn(&mut Handle) -> i32>(b"cublasCreate_v2").unwrap()(
                &mut handle
            ),
            0
        );
        let set_stream = library
            .get::<unsafe extern "C" fn(Handle, Handle) -> i32>(b"cublasSetStream_v2")
            .unwrap();
        assert_eq!(set_stream(handle, gpu.cuda_stream().cu_stream().cast()), 0);
        let gemm = library.get::<Gemm>(b"cublasDgemm_v2").unwrap();
        check_products(&gpu, |a, b, c| {
            let (op_a, op_b) = (a.transposed.into(), b.transposed.into());
            assert_eq!(
                gemm(
                    handle, op_a, op_b, c.rows, c.columns, a.columns, &1.0, a.ptr, a.ld, b.ptr,
                    b.ld, &0.0, c.ptr, c.ld
                ),
                0
            );
        });
        assert_eq!(
            library.get::<unsafe extern "C" fn(Handle) -> i32>(b"cublasDestroy_v2").unwrap()(
                handle
            ),
            0
        );
    }
}

#[test]
fn what_blas_cannot_take_is_refused() {
    let data = [0.0; 400];
    for strides in [[2, 6], [1, 1], [-3, 1], [0, 1]] {
        assert!(
            Subview::from_slice(&data, [2, 3], strides, 3).unwrap().blas_matrix::<i32>().is_err(),
            "{strides:?}"
        );
    }
    let wide = Subview::from_slice(&data, [2, 2], [1, 300], 0).unwrap();
    assert!(wide.blas_matrix::<i8>().unwrap_err().to_string().contains("300 does not fit i8"));
    assert!(Subview::from_slice(&data, [2], [0], 0).unwrap().blas_vector::<i32>().is_err());
    let backwards = Subview::from_slice(&data, [2], [-1], 1).unwrap();
    assert!(backwards.blas_vector::<i32>().unwrap_err().to_string().contains("negative stride"));
    assert_eq!(backwards.subview(..1).blas_vector::<i32>().unwrap().inc, 1);
    assert_eq!(wide.subview((0..0, ..)).blas_matrix::<i32>().unwrap().ld, 1);
}
