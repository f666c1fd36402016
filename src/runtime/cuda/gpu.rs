//! Opening a GPU, and what all handles to it share.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudarc::driver::{CudaContext, CudaStream, result, sys::CUdevice_attribute::*};

use super::{
    DeviceMemory, PinnedMemory, Stream,
    context::{Entered, enter},
    driver,
    fault::SpareReports,
    flat::Flat,
    handle::{self, Anchor, Handle},
    module::Modules,
    nvrtc::Target,
    pool::Pool,
    staging::Lanes,
    stream::Step,
};
use crate::{Error, Result, runtime::sync::lock};

pub(crate) const MAILBOX: usize = 1024;

/// What a launch must fit, and what the tile model needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Limits {
    pub processors: usize,
    pub threads_per_processor: usize,
    pub shared_per_processor: usize,
    pub shared_per_block: usize,
}

/// One CUDA context, with its kernels, memory pool and staging buffers.
pub(crate) struct Gpu {
    pub limits: Limits,
    pub modules: Modules,
    pub lanes: Lanes,
    pub(super) pool: Arc<Pool>,
    name: String,
    /// What `Queue::open` makes streams from. It has a `CudaContext` object of its own, since a
    /// user's holds errors that are the user's to see.
    anchor: OnceLock<Anchor>,
    /// As many as threads have ever used at once.
    idle_mailboxes: Mutex<Vec<PinnedMemory>>,
    spare_reports: SpareReports,
}

impl Gpu {
    /// The one `Gpu` of a context, for as long as any handle to it lives.
    fn of(context: &Arc<CudaContext>) -> Result<Arc<Gpu>> {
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

    /// Lends `MAILBOX` initialised bytes of pinned memory, through which a kernel reaches the host
    /// sooner than by a copy. `use_it` must wait for its kernels.
    pub fn with_mailbox(&self, use_it: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
        let idle = lock(&self.idle_mailboxes).pop();
        let mailbox = idle.map_or_else(|| PinnedMemory::zeroed(self.context(), MAILBOX), Ok)?;
        let outcome = use_it(mailbox.as_ptr());
        lock(&self.idle_mailboxes).push(mailbox);
        outcome
    }

    /// Device memory with whatever it held before.
    pub fn scratch(&self, home: &Arc<Stream>, bytes: usize) -> Result<DeviceMemory> {
        DeviceMemory::new(&self.pool, home, bytes)
    }

    /// Scratch for a kernel to read by whole vectors, so with its padding zeroed.
    pub fn padded_scratch(&self, home: &Arc<Stream>, bytes: usize) -> Result<DeviceMemory> {
        let memory = self.scratch(home, bytes)?;
        memory.clear_from(bytes).map(|()| memory)
    }
}

pub(crate) const WORKSPACE: usize = 128 << 10;

/// A GPU with one stream: what a `Device` handle stands for.
pub(crate) struct Queue {
    pub gpu: Arc<Gpu>,
    pub stream: Arc<Stream>,
    /// For asynchronous uploads and downloads, which overlap with each other and with `stream`.
    side_streams: [OnceLock<Arc<Stream>>; 2],
    workspace: OnceLock<DeviceMemory>,
}

impl Queue {
    pub fn open(ordinal: usize) -> Result<Queue> {
        let count = driver::gpu_count()?;
        if ordinal >= count {
            return Err(Error::NoGpu { ordinal, count });
        }
        let _entered = Entered::any_context()?;
        let context = CudaContext::new(ordinal)?;
        let gpu = Gpu::of(&context)?;
        // cudarc's first stream waits for the whole GPU, to order the slices that were made before it.
        // SAFETY: this object is new, so it has none, and it makes none until tracking is on again.
        let new = unsafe {
            context.disable_event_tracking();
            let new = handle::anchor(&context);
            context.enable_event_tracking();
            new
        }?;
        let handle = Handle::public(gpu.anchor.get_or_init(|| new).clone())?;
        Queue::new(gpu, handle)
    }

    pub fn adopt(stream: Arc<CudaStream>) -> Result<Queue> {
        let handle = Handle::adopt(stream);
        // CU_STREAM_PER_THREAD, which names another stream on each thread.
        if handle.raw().cu_stream().addr() == 2 {
            let problem = "the per-thread stream cannot be a view's home, since other threads cannot wait for it";
            return Err(Error::InvalidArgument(problem.into()));
        }
        Queue::new(Gpu::of(handle.raw().context())?, handle)
    }

    fn new(gpu: Arc<Gpu>, handle: Handle) -> Result<Queue> {
        let stream = Arc::new(Stream::new(handle)?);
        gpu.modules.own_work.add(&stream);
        Ok(Queue { gpu, stream, side_streams: Default::default(), workspace: OnceLock::new() })
    }

    pub fn side_stream(&self, uploads: bool) -> Result<&Arc<Stream>> {
        let slot = &self.side_streams[uploads as usize];
        if let Some(stream) = slot.get() {
            return Ok(stream);
        }
        let stream = Arc::new(Stream::private(self.gpu.context())?);
        Ok(slot.get_or_init(|| stream))
    }

    /// The same GPU with a new stream.
    pub fn sibling(&self) -> Result<Queue> {
        Queue::new(self.gpu.clone(), self.stream.handle.sibling()?)
    }

    pub fn fence(&self) -> Result<()> {
        self.stream.fence()
    }

    /// [`fence`](Self::fence) for callers that cannot pass on an error. A loop's failure is kept for
    /// the next fence.
    pub fn wait(&self) {
        _ = self.stream.wait();
    }

    /// `WORKSPACE` bytes that each kernel on this stream may use while it runs, which spares a small
    /// reduction an allocation. The first word is zero between kernels.
    pub fn workspace(&self) -> Result<*mut u8> {
        if let Some(memory) = self.workspace.get() {
            return Ok(memory.as_ptr());
        }
        let memory = self.device_memory(WORKSPACE, true)?.1;
        Ok(self.workspace.get_or_init(|| memory).as_ptr())
    }

    /// Holds this stream's launches back until the step is closed.
    pub fn open_step(&self) -> Result<Step<'_>> {
        Ok(Step::open(&self.stream, Flat::kernel(&self.gpu.modules)?))
    }

    /// Where a loop that is launched on this stream reports a failed check.
    pub fn fault_report(&self) -> Result<*mut u8> {
        self.stream.faults.report(self.gpu.context(), &self.gpu.spare_reports)
    }

    /// Drops `owner` once no stream of this GPU, of any library, can be using its `bytes` of memory.
    #[cfg(feature = "dlpack")]
    pub fn drop_when_idle(&self, owner: Box<dyn Send>, bytes: usize) {
        self.gpu.pool.park(owner, bytes);
    }

    pub fn shares_memory_with(&self, other: &Queue) -> bool {
        Arc::ptr_eq(&self.gpu, &other.gpu)
    }

    pub fn ordinal(&self) -> usize {
        self.gpu.context().ordinal()
    }

    pub fn name(&self) -> &str {
        &self.gpu.name
    }

    pub fn free_memory(&self) -> Result<usize> {
        self.stream.release_memory();
        self.fence()?;
        self.gpu.pool.release_unused()?;
        let _entered = enter(self.gpu.context())?;
        Ok(result::mem_get_info()?.0)
    }

    pub fn device_memory(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, DeviceMemory)> {
        let memory = self.gpu.scratch(&self.stream, bytes)?;
        memory.clear_from(if zeroed { 0 } else { bytes })?;
        Ok((memory.as_ptr(), memory))
    }

    pub fn pinned_memory(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, PinnedMemory)> {
        let new = if zeroed { PinnedMemory::zeroed } else { PinnedMemory::new };
        let memory = new(self.gpu.context(), bytes)?;
        Ok((memory.as_ptr(), memory))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.gpu.modules.own_work.remove(&self.stream);
    }
}
