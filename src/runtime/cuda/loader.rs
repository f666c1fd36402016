//! Turns source text into loaded kernels, and remembers the crate's own.
//!
//! A user's kernel comes through [`Modules::load`], and is unloaded some time after the user drops
//! it. The crate's own kernels, for copies, loops and sorts, come through [`Modules::get_or_load`] and
//! stay loaded. Asking for those costs:
//!
//! | When | Cost |
//! | --- | --- |
//! | The first time on a machine | A compilation by NVRTC |
//! | The first time in a later process | A hash of the source, a read from `cache.rs`, and a load |
//! | Every other time | A look-up of a small key, with no source text |

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
};

use cudarc::driver::CudaContext;

use super::{
    cache,
    context::{KeptContext, keep_alive},
    module::{Function, Module, Retired},
    nvrtc::{NvrtcInput, Target},
    own_work::OwnWork,
};
use crate::{Result, runtime::sync::lock};

/// Names a set of kernels that the crate keeps loaded. The `TypeId` is that of any type that
/// belongs to the caller, which keeps callers apart. The number tells one caller's variants apart,
/// such as the copy kernels for each pair of number types.
pub(crate) type KernelsKey = (std::any::TypeId, u64);

/// Kernels that were compiled together.
pub(crate) struct KernelSet {
    pub functions: Vec<Function>,
    /// The number that `register_checks` gave a loop's checks. Other kernels leave it 0.
    pub checks: u32,
}

impl KernelSet {
    /// Loads a source and looks up the kernels with these names, in this order. It leaves `checks` at
    /// 0, which suits any source but a loop's.
    pub fn load(modules: &Modules, source: NvrtcInput, names: &[&str]) -> Result<KernelSet> {
        let module = modules.load(source)?;
        let functions = names.iter().map(|name| module.function(name)).collect::<Result<_>>()?;
        Ok(KernelSet { functions, checks: 0 })
    }
}

/// The place for a set that may still be compiling. Racing threads wait at `compiling`, so that
/// only one compiles it, while threads that want other sets go on.
#[derive(Default)]
struct KernelSetCell {
    set: OnceLock<KernelSet>,
    compiling: Mutex<()>,
}

/// Compiles and loads kernels for one GPU.
pub(crate) struct Modules {
    /// The streams that may hold launches of these kernels.
    pub(super) own_work: OwnWork,
    retired: Retired,
    context: KeptContext,
    target: Target,
    shared_per_block: usize,
    /// Never shrinks. It needs no bound, since every key stands for code in the running program.
    kept_sets: Mutex<BTreeMap<KernelsKey, Arc<KernelSetCell>>>,
}

impl Modules {
    pub(super) fn new(context: &Arc<CudaContext>, target: Target, shared_per_block: usize) -> Self {
        let (own_work, retired, kept_sets) = Default::default();
        Modules {
            own_work,
            retired,
            context: keep_alive(context),
            target,
            shared_per_block,
            kept_sets,
        }
    }

    /// Compiles `source` or finds it in the disk cache, and loads it. This is also when the modules
    /// that were dropped since the last call are unloaded, after a wait for the crate's streams.
    pub fn load(&self, source: NvrtcInput) -> Result<Arc<Module>> {
        let image = cache::image(source, self.target)?;
        let retired = std::mem::take(&mut *lock(&self.retired));
        if !retired.is_empty() {
            self.own_work.wait();
        }
        drop(retired);
        // SAFETY: the image comes from NVRTC, or from the cache, whose checksum shows it to be
        // whole.
        let module = unsafe {
            Module::load(&self.context, &image, self.retired.clone(), self.shared_per_block)
        };
        module.map(Arc::new)
    }

    /// The kernels for `key`. `load` makes them on the first call, and they stay for as long as the
    /// GPU is open. If `load` fails, the next call tries again.
    pub fn get_or_load(
        &self,
        key: KernelsKey,
        load: &dyn Fn() -> Result<KernelSet>,
    ) -> Result<&KernelSet> {
        let cell = Arc::as_ptr(lock(&self.kept_sets).entry(key).or_default());
        // SAFETY: the map keeps each cell, at one address, for as long as `self` lives.
        let cell = unsafe { &*cell };
        if let Some(set) = cell.set.get() {
            return Ok(set);
        }
        let _compiling = lock(&cell.compiling);
        if let Some(set) = cell.set.get() {
            return Ok(set);
        }
        let set = load()?;
        Ok(cell.set.get_or_init(|| set))
    }
}

impl Drop for Modules {
    fn drop(&mut self) {
        // All the code is about to be unloaded.
        self.own_work.wait();
    }
}
