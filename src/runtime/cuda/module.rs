//! Loaded kernels.

use std::{
    collections::BTreeMap,
    ffi::CString,
    sync::{Arc, Mutex, OnceLock},
};

use cudarc::driver::{
    CudaContext, result,
    sys::{self, CUfunction_attribute::*},
};

use super::{
    Stream, cache,
    context::{Context, enter, hold},
    driver,
    nvrtc::{Source, Target},
    own_work::OwnWork,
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
#[derive(Clone)]
pub(crate) struct Function {
    raw: sys::CUfunction,
    module: Arc<Module>,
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
            let _entered = enter(&self.module.code.context).ok()?;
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
        let _entered = enter(&self.module.code.context)?;
        // SAFETY: the function keeps its module loaded.
        Ok(unsafe { result::function::get_function_attribute(self.raw, which) }?)
    }
}

/// Code on a GPU. Whoever drops this has waited for its launches.
struct Code {
    raw: sys::CUmodule,
    context: Context,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: no function of the module is left, and no launch.
        _ = enter(&self.context).and_then(|_entered| unsafe { result::module::unload(self.raw) });
    }
}

/// The code of dropped modules. Launches of it may still be queued, and the driver may wait for the
/// whole GPU to unload it. So that is left to the next load, and a drop never waits.
type Retired = Arc<Mutex<Vec<Arc<Code>>>>;

/// A compiled translation unit.
pub(crate) struct Module {
    code: Arc<Code>,
    retired: Retired,
    shared_per_block: usize,
}

impl Module {
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function> {
        let _entered = enter(&self.code.context)?;
        // SAFETY: the module is loaded.
        let raw = unsafe { result::module::get_function(self.code.raw, symbol(name)) }?;
        let function = Function { raw, module: self.clone(), parameter_sizes: OnceLock::new() };
        let dynamic = self.shared_per_block as i32
            - function.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: as above.
        unsafe { result::function::set_function_attribute(raw, limit, dynamic) }?;
        Ok(function)
    }

    /// The bytes of an `extern "C" __device__` variable.
    pub fn read_global(&self, name: &str) -> Result<Vec<u8>> {
        // A stream of its own, so that this waits for no one's work.
        let stream = Stream::private(&self.code.context)?;
        let _entered = enter(&self.code.context)?;
        // SAFETY: the module is loaded.
        let (address, len) = unsafe { result::module::get_global(self.code.raw, symbol(name)) }?;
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
        // Our own reference goes a moment later, and no launch can start in between.
        lock(&self.retired).push(self.code.clone());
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

impl KernelSet {
    /// The kernels with these names, in a source that has no checks.
    pub fn load(modules: &Modules, source: Source, names: &[&str]) -> Result<KernelSet> {
        let module = modules.load(source)?;
        let functions = names.iter().map(|name| module.function(name)).collect::<Result<_>>()?;
        Ok(KernelSet { functions, checks: 0 })
    }
}

/// A set that may still be compiling. Its lock makes racing threads compile it once.
#[derive(Default)]
struct Slot {
    set: OnceLock<KernelSet>,
    compiling: Mutex<()>,
}

/// Compiles and loads kernels for one GPU.
pub(crate) struct Modules {
    pub(super) own_work: OwnWork,
    retired: Retired,
    context: Context,
    target: Target,
    shared_per_block: usize,
    /// Never shrinks. It needs no bound, since every key stands for code in the running program.
    loaded: Mutex<BTreeMap<KernelsKey, Arc<Slot>>>,
}

impl Modules {
    pub(super) fn new(context: &Arc<CudaContext>, target: Target, shared_per_block: usize) -> Self {
        let (own_work, retired, loaded) = Default::default();
        Modules { own_work, retired, context: hold(context), target, shared_per_block, loaded }
    }

    pub fn load(&self, source: Source) -> Result<Arc<Module>> {
        let image = cache::image(source, self.target)?;
        let retired = std::mem::take(&mut *lock(&self.retired));
        if !retired.is_empty() {
            self.own_work.wait();
        }
        drop(retired);
        let _entered = enter(&self.context)?;
        // SAFETY: the image is whole, as NVRTC made it.
        let raw = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
        let code = Arc::new(Code { raw, context: hold(&self.context) });
        let (retired, shared_per_block) = (self.retired.clone(), self.shared_per_block);
        Ok(Arc::new(Module { code, retired, shared_per_block }))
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

impl Drop for Modules {
    fn drop(&mut self) {
        // All the code is about to be unloaded.
        self.own_work.wait();
    }
}
