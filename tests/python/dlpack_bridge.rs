//! Rust's side of dlpack.py, which loads this as a shared library.

use std::ffi::c_void;

use stridekit::{
    Device, Host, LayoutLeft, MemSpace, Result, Strided, View, ViewGuard, dlpark::versioned::Dlpack,
};

fn export_from(space: &impl MemSpace) -> Result<Dlpack> {
    View::<f64, 2>::from_fn([3, 4], |[i, j]| (4 * i + j) as f64)?
        .copy_as::<LayoutLeft, _>(space)?
        .into_dlpack()
}

/// A column-major 3 by 4 tensor that holds 0 to 11 in row-major order.
#[unsafe(no_mangle)]
pub extern "C" fn export_ramp(on_gpu: bool) -> *mut c_void {
    let tensor = if on_gpu { export_from(&Device::new(0).unwrap()) } else { export_from(&Host) };
    tensor.unwrap().into_raw().cast()
}

unsafe fn visit<M: MemSpace>(tensor: Dlpack, space: &M, writes: bool) -> Result<f64> {
    // SAFETY: the script leaves the elements alone during the call.
    unsafe {
        if writes {
            return View::<f64, 2, Strided, M>::from_dlpack(tensor, space)?
                .subview_mut((0, ..))
                .fill(-1.0)
                .map(|()| 0.0);
        }
        let elements = ViewGuard::<f64, 2, Strided, M>::from_dlpack(tensor, space)?.to_vec()?;
        Ok(elements.iter().enumerate().map(|(position, value)| position as f64 * value).sum())
    }
}

/// Sets row 0 to -1, or sums each element times its row-major position. NaN stands for an error.
///
/// # Safety
///
/// `tensor` is a versioned DLPack tensor, which this takes over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn consume(tensor: *mut c_void, on_gpu: bool, writes: bool) -> f64 {
    // SAFETY: the caller's promise.
    let outcome = unsafe {
        let tensor = Dlpack::from_raw(tensor.cast()).unwrap();
        if on_gpu {
            visit(tensor, &Device::new(0).unwrap(), writes)
        } else {
            visit(tensor, &Host, writes)
        }
    };
    outcome.inspect_err(|error| println!("refused: {error}")).unwrap_or(f64::NAN)
}
