//! Rust's side of dlpack.py, which loads this as a shared library.

use std::ffi::c_void;

use stridekit::{
    Device, DlpackElement, Host, MemSpace, Result, Strided, View, ViewGuard, deep_copy,
    dlpark::{
        Managed, ManagedTensorBase,
        ffi::{DLManagedTensor, DLManagedTensorVersioned},
    },
};

/// `Route` in dlpack.py.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route {
    on_gpu: bool,
    versioned: bool,
    /// The elements are `bool` and not `f32`.
    mask: bool,
    /// An export's memory is pinned.
    pinned: bool,
    /// An export's first axis has a negative stride.
    flipped: bool,
    /// An import is written to.
    writes: bool,
}

fn export<T: DlpackElement>(
    ramp: &View<T, 2>,
    route: Route,
    home: &impl MemSpace,
    space: &impl MemSpace,
) -> Result<*mut c_void> {
    let mut view = View::zeros_strided_in([3, 4], [if route.flipped { -1 } else { 1 }, 3], home)?;
    deep_copy(&mut view, ramp)?;
    Ok(match route.versioned {
        true => view.into_dlpack_as::<DLManagedTensorVersioned>(space)?.into_raw().cast(),
        false => view.into_dlpack_as::<DLManagedTensor>(space)?.into_raw().cast(),
    })
}

fn export_as<T: DlpackElement>(route: Route, element: fn(usize) -> T) -> Result<*mut c_void> {
    let ramp = View::from_fn([3, 4], |[i, j]| element(4 * i + j))?;
    if !route.on_gpu && !route.pinned {
        return export(&ramp, route, &Host, &Host);
    }
    let gpu = Device::new(0)?;
    match (route.pinned, route.on_gpu) {
        (true, true) => export(&ramp, route, &gpu.pinned(), &gpu),
        (true, false) => export(&ramp, route, &gpu.pinned(), &Host),
        (false, _) => export(&ramp, route, &gpu, &gpu),
    }
}

/// A column-major 3 by 4 tensor that holds 0 to 11 in row-major order, or whether those are odd.
#[unsafe(no_mangle)]
pub extern "C" fn export_ramp(route: Route) -> *mut c_void {
    if route.mask { export_as(route, |n| n % 2 == 1) } else { export_as(route, |n| n as f32) }
        .unwrap()
}

unsafe fn visit<F: ManagedTensorBase + 'static, M: MemSpace>(
    tensor: *mut c_void,
    route: Route,
    space: &M,
) -> Result<f64> {
    fn checksum(elements: Vec<impl Into<f64>>) -> f64 {
        elements
            .into_iter()
            .enumerate()
            .map(|(position, value)| position as f64 * value.into())
            .sum()
    }
    // SAFETY: the tensor is of this form, and the script leaves its elements alone during the call.
    unsafe {
        let tensor = Managed::<F>::from_raw(tensor.cast()).unwrap();
        if route.writes {
            let mut view = View::<f32, 2, Strided, M>::from_dlpack(tensor, space)?;
            view.subview_mut((0, ..)).fill(-1.0).map(|()| 0.0)
        } else if route.mask {
            ViewGuard::<bool, 2, Strided, M>::from_dlpack(tensor, space)?.to_vec().map(checksum)
        } else {
            ViewGuard::<f32, 2, Strided, M>::from_dlpack(tensor, space)?.to_vec().map(checksum)
        }
    }
}

/// Sets row 0 to -1, or sums each element times its row-major position. NaN stands for an error.
///
/// # Safety
///
/// `tensor` is a DLPack tensor of the route's form, which this takes over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn consume(tensor: *mut c_void, route: Route) -> f64 {
    let gpu = || Device::new(0).unwrap();
    // SAFETY: the caller's promise.
    let outcome = unsafe {
        match (route.versioned, route.on_gpu) {
            (true, true) => visit::<DLManagedTensorVersioned, _>(tensor, route, &gpu()),
            (true, false) => visit::<DLManagedTensorVersioned, _>(tensor, route, &Host),
            (false, true) => visit::<DLManagedTensor, _>(tensor, route, &gpu()),
            (false, false) => visit::<DLManagedTensor, _>(tensor, route, &Host),
        }
    };
    outcome.inspect_err(|error| println!("refused: {error}")).unwrap_or(f64::NAN)
}
