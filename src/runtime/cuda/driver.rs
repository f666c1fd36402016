//! Finds the CUDA driver's library, and asks it what can be asked before a GPU is open.
//!
//! cudarc panics if the library is missing. So `Queue::open` calls [`gpu_count`] before any call
//! into cudarc, and a machine with no driver gets `Error::NoDriver`.

use std::sync::LazyLock;

use cudarc::driver::{
    result,
    sys::{self, CUresult},
};
use libloading::Library;

use crate::{Error, Result};

// cudarc's own probe exists only where it loads the driver itself, and any crate in the build can
// have it linked instead. A library that is linked is found here too.
/// The driver's library, or `None` if the machine has none.
///
/// cudarc's own test for it exists only when cudarc loads the driver at run time, and any crate in
/// the build can switch cudarc to linking it. Loading it here works in both cases.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    let names: &[&str] =
        if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
    // SAFETY: this loads the system's CUDA driver, whose initialisers are sound to run.
    names.iter().find_map(|name| unsafe { Library::new(*name) }.ok())
});

/// The size in bytes of a kernel's parameter number `index`. `None` with a driver from before CUDA
/// 12.4, which lacks the call. That is why the call is looked up by name.
///
/// # Safety
///
/// The function is loaded.
pub(super) unsafe fn parameter_size(function: sys::CUfunction, index: usize) -> Option<usize> {
    type Query = unsafe extern "system" fn(sys::CUfunction, usize, &mut usize, &mut usize) -> u32;
    let (mut offset, mut size) = (0, 0);
    // SAFETY: the caller's promise, and that is the call's signature.
    let status = unsafe {
        let query = LIBRARY.as_ref()?.get::<Query>("cuFuncGetParamInfo").ok()?;
        query(function, index, &mut offset, &mut size)
    };
    (status == CUresult::CUDA_SUCCESS as u32).then_some(size)
}

/// The major version of CUDA that the driver serves.
pub(super) fn version() -> Result<i32> {
    if LIBRARY.is_none() {
        return Err(Error::NoDriver("libcuda was not found".into()));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a local, and the call is allowed before `cuInit`.
    let status = unsafe { sys::cuDriverGetVersion(&mut version) }.result();
    status.map_err(|error| Error::NoDriver(Error::from(error).to_string()))?;
    Ok(version / 1000)
}

/// Starts the driver, and counts its GPUs.
pub(super) fn gpu_count() -> Result<usize> {
    let version = version()?;
    if version < 12 {
        return Err(Error::NoDriver(format!("this one serves CUDA {version}")));
    }
    match result::init() {
        Ok(()) => Ok(result::device::get_count()? as usize),
        Err(error) if error.0 == CUresult::CUDA_ERROR_NO_DEVICE => Ok(0),
        Err(error) => Err(Error::NoDriver(Error::from(error).to_string())),
    }
}
