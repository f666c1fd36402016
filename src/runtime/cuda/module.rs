//! Loaded kernels.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
};

use cudarc::{
    driver::{CudaContext, CudaFunction, CudaModule, sys, sys::CUfunction_attribute::*},
    nvrtc::Ptx,
};

use super::{
    cache,
    nvrtc::{Source, Target},
};
use crate::{Result, runtime::sync::lock};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A kernel that may use all the shared memory that its GPU allows.
pub(crate) struct Function {
    raw: CudaFunction,
    /// Dropped after `raw`, so that it holds the last reference to the code.
    _module: Arc<Module>,
}

impl Function {
    pub(super) fn raw(&self) -> sys::CUfunction {
        self.raw.cu_function()
    }

    /// The most threads, and the most bytes of dynamic shared memory, that a block can have.
    pub fn block_limits(&self) -> Result<(u32, usize)> {
        let shared = self.raw.get_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
        Ok((self.raw.max_threads_per_block()? as u32, shared as usize))
    }
}

/// A compiled translation unit.
pub(crate) struct Module {
    raw: Arc<CudaModule>,
    context: Arc<CudaContext>,
    shared_per_block: usize,
}

impl Module {
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function> {
        self.context.bind_to_thread()?;
        let function = self.raw.load_function(name)?;
        let dynamic = self.shared_per_block as i32 - function.shared_size_bytes()?;
        function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)?;
        Ok(Function { raw: function, _module: self.clone() })
    }

    /// The bytes of an `extern "C" __device__` variable.
    pub fn read_global(&self, name: &str) -> Result<Vec<u8>> {
        // A stream of its own, so that this waits for no one's work.
        let stream = self.context.new_stream()?;
        let bytes = stream.clone_dtoh(&self.raw.get_global(name, &stream)?)?;
        stream.synchronize()?;
        Ok(bytes)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // Launches may still be queued, on any stream.
        _ = super::synchronize(&self.context);
    }
}

/// Names a set of kernels that the crate keeps loaded: the type of the code that writes their source,
/// and a number for whatever else that source depends on.
pub(crate) type KernelsKey = (std::any::TypeId, u64);

/// Kernels that were compiled together.
pub(crate) struct KernelSet {
    pub functions: Vec<Function>,
    /// The number under which their checks are registered, if they have any.
    pub checks: u32,
}

/// A set that may still be compiling. Its lock makes racing threads compile it once.
#[derive(Default)]
struct Slot {
    set: OnceLock<KernelSet>,
    compiling: Mutex<()>,
}

/// Compiles and loads kernels for one GPU.
pub(crate) struct Modules {
    context: Arc<CudaContext>,
    target: Target,
    shared_per_block: usize,
    /// Never shrinks. It needs no bound, since every key stands for code in the running program.
    loaded: Mutex<BTreeMap<KernelsKey, Arc<Slot>>>,
}

impl Modules {
    pub(super) fn new(context: &Arc<CudaContext>, target: Target, shared_per_block: usize) -> Self {
        Modules { context: context.clone(), target, shared_per_block, loaded: Mutex::default() }
    }

    pub fn load(&self, source: Source) -> Result<Arc<Module>> {
        let raw = self.context.load_module(Ptx::from_binary(cache::image(source, self.target)?))?;
        let (context, shared_per_block) = (self.context.clone(), self.shared_per_block);
        Ok(Arc::new(Module { raw, context, shared_per_block }))
    }

    /// The kernels for `key`, which `load` makes on the first call.
    pub fn kept(
        &self,
        key: KernelsKey,
        load: &dyn Fn() -> Result<KernelSet>,
    ) -> Result<&KernelSet> {
        let slot = Arc::as_ptr(lock(&self.loaded).entry(key).or_default());
        // SAFETY: the map keeps each slot, at one address, for as long as `self` lives.
        let slot = unsafe { &*slot };
        if let Some(set) = slot.set.get() {
            return Ok(set);
        }
        let _compiling = lock(&slot.compiling);
        if let Some(set) = slot.set.get() {
            return Ok(set);
        }
        let set = load()?;
        Ok(slot.set.get_or_init(|| set))
    }
}
