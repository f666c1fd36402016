//! [`Gpu`]: what all handles to one CUDA context share.
//!
//! Two calls of `Device::new(0)` give two `Queue`s, each with a stream of its own, but one `Gpu`.
//! So a kernel is loaded once for both, and memory that one frees can serve the other.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudarc::driver::{CudaContext, sys::CUdevice_attribute::*};

use super::{
    DeviceMemory, PinnedMemory, Stream, fault::SpareReports, handle::Anchor, loader::Modules,
    nvrtc::Target, pool::Pool, staging::Lanes,
};
use crate::{Result, runtime::sync::lock};

/// The bytes of a mailbox. See [`Gpu::with_mailbox`].
pub(crate) const MAILBOX_BYTES: usize = 1024;

/// What a launch must fit, and what the tile model needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limits {
    /// How many streaming multiprocessors the GPU has: 132 on an H100.
    pub processors: usize,
    /// The most threads that one of them can hold at once.
    pub threads_per_processor: usize,
    /// The bytes of shared memory that all the thread blocks on one of them divide between them.
    pub shared_per_processor: usize,
    /// The most bytes of shared memory that one thread block can have.
    pub shared_per_block: usize,
}

/// One CUDA context, with its kernels, memory pool and staging buffers.
pub(crate) struct Gpu {
    pub limits: Limits,
    pub modules: Modules,
    pub lanes: Lanes,
    pub(super) pool: Arc<Pool>,
    pub(super) name: String,
    /// `Queue::open` makes its streams from this anchor, which `handle.rs` explains. It has a
    /// `CudaContext` object that no user made, because cudarc stores errors in those objects, and
    /// the errors in a user's object are the user's to see.
    pub(super) anchor: OnceLock<Anchor>,
    /// Mailboxes that are not lent out. They are kept because pinned memory is slow to allocate.
    idle_mailboxes: Mutex<Vec<PinnedMemory>>,
    pub(super) spare_reports: SpareReports,
}

impl Gpu {
    /// The one `Gpu` of a context, for as long as any handle to it lives.
    pub(super) fn of(context: &Arc<CudaContext>) -> Result<Arc<Gpu>> {
        static OPEN: Mutex<Vec<Weak<Gpu>>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|gpu| gpu.strong_count() > 0);
        if let Some(gpu) =
            open.iter().filter_map(Weak::upgrade).find(|gpu| gpu.context() == context)
        {
            return Ok(gpu);
        }
        let attribute = |which| context.attribute(which).map(|value| value as usize);
        let (major, minor) = context.compute_capability()?;
        let target = Target::for_gpu((10 * major + minor) as u32)?;
        let shared_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let pool = Arc::new(Pool::new(context)?);
        let gpu = Arc::new(Gpu {
            limits: Limits {
                processors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                threads_per_processor: attribute(
                    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                )?,
                shared_per_processor: attribute(
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                )?,
                shared_per_block,
            },
            modules: Modules::new(context, target, shared_per_block),
            lanes: Lanes::new(&pool),
            pool,
            name: context.name()?,
            anchor: OnceLock::new(),
            idle_mailboxes: Mutex::default(),
            spare_reports: SpareReports::default(),
        });
        open.push(Arc::downgrade(&gpu));
        Ok(gpu)
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.pool.context()
    }

    /// Lends a *mailbox*: `MAILBOX_BYTES` initialised bytes of pinned memory. A reduction's kernel writes
    /// its result there, which reaches the host sooner than a copy would. `use_it` must wait for
    /// its kernels before it returns, since the next borrower gets the same bytes.
    pub fn with_mailbox(&self, use_it: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
        let idle = lock(&self.idle_mailboxes).pop();
        let mailbox =
            idle.map_or_else(|| PinnedMemory::zeroed(self.context(), MAILBOX_BYTES), Ok)?;
        let outcome = use_it(mailbox.as_ptr());
        lock(&self.idle_mailboxes).push(mailbox);
        outcome
    }

    /// Allocates uninitialised device memory, in the order of the stream `home`.
    pub fn scratch(&self, home: &Arc<Stream>, bytes: usize) -> Result<DeviceMemory> {
        DeviceMemory::new(&self.pool, home, bytes)
    }

    /// [`scratch`](Self::scratch), with zeros from the end of `bytes` to the next 16-byte boundary.
    /// A copy kernel loads whole vectors, and so reads that padding too.
    pub fn padded_scratch(&self, home: &Arc<Stream>, bytes: usize) -> Result<DeviceMemory> {
        let memory = self.scratch(home, bytes)?;
        memory.clear_from(bytes).map(|()| memory)
    }
}
