//! Loaded kernels.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::{
    driver::{CudaContext, CudaFunction, CudaModule, sys, sys::CUfunction_attribute::*},
    nvrtc::Ptx,
};

use super::{
    cache,
    nvrtc::{Source, Target},
};
use crate::Result;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A kernel that may use all the shared memory that its GPU allows.
pub(crate) struct Function(CudaFunction);

impl Function {
    pub(super) fn raw(&self) -> sys::CUfunction {
        self.0.cu_function()
    }
}

/// A compiled translation unit.
pub(crate) struct Module {
    raw: Arc<CudaModule>,
    context: Arc<CudaContext>,
    shared_per_block: usize,
}

impl Module {
    pub fn function(&self, name: &str) -> Result<Function> {
        self.context.bind_to_thread()?;
        let function = self.raw.load_function(name)?;
        let dynamic = self.shared_per_block as i32 - function.shared_size_bytes()?;
        function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)?;
        Ok(Function(function))
    }
}

/// Compiles and loads kernels for one GPU.
pub(crate) struct Modules {
    context: Arc<CudaContext>,
    target: Target,
    shared_per_block: usize,
    copy_kernels: [OnceLock<Vec<Function>>; 256],
    /// Held while the copy kernels compile, so that racing threads do it once.
    compiling: Mutex<()>,
}

impl Modules {
    pub(super) fn new(context: &Arc<CudaContext>, target: Target, shared_per_block: usize) -> Self {
        let (copy_kernels, compiling) = ([const { OnceLock::new() }; _], Mutex::default());
        Modules { context: context.clone(), target, shared_per_block, copy_kernels, compiling }
    }

    pub fn load(&self, source: Source) -> Result<Module> {
        let raw = self.context.load_module(Ptx::from_binary(cache::image(source, self.target)?))?;
        Ok(Module { raw, context: self.context.clone(), shared_per_block: self.shared_per_block })
    }

    /// One numbered set of copy kernels, which `load` makes on the first call.
    #[inline]
    pub fn copy_kernels(
        &self,
        set: usize,
        load: &dyn Fn() -> Result<Vec<Function>>,
    ) -> Result<&[Function]> {
        if let Some(kernels) = self.copy_kernels[set].get() {
            return Ok(kernels);
        }
        let _compiling = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernels) = self.copy_kernels[set].get() {
            return Ok(kernels);
        }
        let kernels = load()?;
        Ok(self.copy_kernels[set].get_or_init(|| kernels))
    }
}
