//! Compiled code that is loaded on a GPU: a [`Module`], and each [`Function`] in it.
//!
//! `loader.rs` makes modules. `Stream::launch` takes a function and a [`Geometry`]. A function
//! keeps its module alive, and a module that is dropped is [`Retired`], to be unloaded later.

use std::{
    ffi::CString,
    sync::{Arc, Mutex, OnceLock},
};

use cudarc::driver::{
    CudaContext, result,
    sys::{self, CUfunction_attribute::*},
};

use super::{
    Stream,
    context::{KeptContext, enter, keep_alive},
    driver,
};
use crate::{Result, runtime::sync::lock};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    /// How many thread blocks there are along x, y and z.
    pub grid: [u32; 3],
    /// How many threads each thread block has along x, y and z.
    pub block: [u32; 3],
    /// The dynamic shared memory of each thread block.
    pub shared_bytes: u32,
}

/// One kernel of a loaded module, ready to launch.
#[derive(Clone)]
pub(crate) struct Function {
    raw: sys::CUfunction,
    module: Arc<Module>,
    /// Asked of the driver when a step first has to copy this kernel's arguments.
    parameter_sizes: OnceLock<Option<Box<[usize]>>>,
}

// SAFETY: the driver lets any thread use a function.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    pub(super) fn raw(&self) -> sys::CUfunction {
        self.raw
    }

    pub(super) fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The bytes of each of the kernel's `count` parameters, if the driver can tell.
    pub(super) fn parameter_sizes(&self, count: usize) -> Option<&[usize]> {
        let ask = || {
            let _entered = enter(&self.module.image.context).ok()?;
            // SAFETY: the function keeps its module loaded.
            (0..count).map(|index| unsafe { driver::parameter_size(self.raw, index) }).collect()
        };
        self.parameter_sizes.get_or_init(ask).as_deref()
    }

    /// The most threads, and the most bytes of dynamic shared memory, that a block can have.
    pub fn block_limits(&self) -> Result<(u32, usize)> {
        let shared = self.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
        Ok((self.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32, shared as usize))
    }

    fn attribute(&self, which: sys::CUfunction_attribute) -> Result<i32> {
        let _entered = enter(&self.module.image.context)?;
        // SAFETY: the function keeps its module loaded.
        Ok(unsafe { result::function::get_function_attribute(self.raw, which) }?)
    }
}

/// The driver's module. Dropping it unloads the code, so whoever drops it must first have waited
/// for its launches.
pub(super) struct LoadedImage {
    raw: sys::CUmodule,
    context: KeptContext,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for LoadedImage {}
// SAFETY: as above.
unsafe impl Sync for LoadedImage {}

impl Drop for LoadedImage {
    fn drop(&mut self) {
        // SAFETY: no function of the module is left, and no launch.
        _ = enter(&self.context).and_then(|_entered| unsafe { result::module::unload(self.raw) });
    }
}

/// The images of dropped modules. Launches of them may still be queued, and the driver may wait for
/// the whole GPU to unload one. So unloading is left to the next `Modules::load`, and dropping a
/// module never waits.
pub(super) type Retired = Arc<Mutex<Vec<Arc<LoadedImage>>>>;

/// A compiled translation unit, loaded on one GPU.
pub(crate) struct Module {
    image: Arc<LoadedImage>,
    retired: Retired,
    shared_per_block: usize,
}

impl Module {
    /// Gives the driver an image. When the module is dropped, its code joins `retired`.
    ///
    /// # Safety
    ///
    /// The image is whole, as NVRTC made it. The driver is not told its length.
    pub(super) unsafe fn load(
        context: &Arc<CudaContext>,
        image: &[u8],
        retired: Retired,
        shared_per_block: usize,
    ) -> Result<Module> {
        let _entered = enter(context)?;
        // SAFETY: the caller's promise, and the context is current.
        let raw = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
        let image = Arc::new(LoadedImage { raw, context: keep_alive(context) });
        Ok(Module { image, retired, shared_per_block })
    }
    /// Looks up an `extern "C"` kernel. It also lifts the driver's default limit on that kernel's
    /// dynamic shared memory, to all that the GPU allows beside the kernel's static share.
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function> {
        let _entered = enter(&self.image.context)?;
        // SAFETY: the module is loaded.
        let raw = unsafe { result::module::get_function(self.image.raw, symbol(name)) }?;
        let function = Function { raw, module: self.clone(), parameter_sizes: OnceLock::new() };
        let dynamic = self.shared_per_block as i32
            - function.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is from this module, which is loaded.
        unsafe { result::function::set_function_attribute(raw, limit, dynamic) }?;
        Ok(function)
    }

    /// The bytes of an `extern "C" __device__` variable.
    pub fn read_global(&self, name: &str) -> Result<Vec<u8>> {
        // A stream of its own, so that this waits for no one's work.
        let stream = Stream::private(&self.image.context)?;
        let _entered = enter(&self.image.context)?;
        // SAFETY: the module is loaded.
        let (address, len) = unsafe { result::module::get_global(self.image.raw, symbol(name)) }?;
        let (mut bytes, variable) = (vec![0; len], std::ptr::without_provenance(address as usize));
        // SAFETY: both sides are this long, and outlive the wait.
        let enqueued = unsafe { stream.copy(bytes.as_mut_ptr(), variable, len) };
        stream.wait().and(enqueued).map(|()| bytes)
    }
}

fn symbol(name: &str) -> CString {
    CString::new(name).expect("an identifier has no zero byte")
}

impl Drop for Module {
    fn drop(&mut self) {
        // `drop` cannot move the image out, so it adds a reference. If another thread empties the
        // list before our own reference goes, the image is unloaded here, after that thread's wait.
        // No launch can have started since, because no function of this module is left.
        lock(&self.retired).push(self.image.clone());
    }
}
