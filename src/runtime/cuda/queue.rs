//! [`Queue`]: a GPU with one stream, which is what stands behind a public `Device` handle.
//!
//! This is the way into the folder. `Device::new(0)` calls [`Queue::open`], and the rest of the
//! crate then allocates, launches and fences through that queue and its two public fields.

use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaStream, result};

use super::{
    DeviceMemory, Gpu, PinnedMemory, Stream,
    context::{Entered, enter},
    driver,
    flat::FlatArguments,
    handle::{self, Handle},
    step::OpenStep,
};
use crate::{Error, Result};

/// The handle `CU_STREAM_PER_THREAD`, which names another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

/// The bytes of [`Queue::workspace`].
pub(crate) const WORKSPACE_BYTES: usize = 128 << 10;

/// A GPU with one stream: what a `Device` handle stands for.
pub(crate) struct Queue {
    pub gpu: Arc<Gpu>,
    /// The home stream of all memory that is allocated through this queue.
    pub stream: Arc<Stream>,
    /// One stream for asynchronous downloads and one for uploads, each made on its first use. The
    /// two directions overlap with each other and with `stream`.
    side_streams: [OnceLock<Arc<Stream>>; 2],
    workspace: OnceLock<DeviceMemory>,
}

impl Queue {
    /// Opens the GPU with this number, with a new stream.
    pub fn open(ordinal: usize) -> Result<Queue> {
        let count = driver::gpu_count()?;
        if ordinal >= count {
            return Err(Error::NoGpu { ordinal, count });
        }
        let _entered = Entered::any_context()?;
        let context = CudaContext::new(ordinal)?;
        let gpu = Gpu::of(&context)?;
        // When cudarc makes a context object's first stream, it waits for the whole GPU, to order
        // the slices that were made before. With event tracking off, it skips that wait.
        // SAFETY: this object is new, so it has no slices, and makes none until tracking is on
        // again.
        let new = unsafe {
            context.disable_event_tracking();
            let new = handle::anchor(&context);
            context.enable_event_tracking();
            new
        }?;
        let handle = Handle::public(gpu.anchor.get_or_init(|| new).clone())?;
        Queue::new(gpu, handle)
    }

    /// A queue on a stream that the user has made.
    pub fn adopt(stream: Arc<CudaStream>) -> Result<Queue> {
        let handle = Handle::adopt(stream);
        if handle.raw().cu_stream().addr() == PER_THREAD_STREAM {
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

    /// The stream for asynchronous uploads, or that for downloads.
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

    /// Waits for the stream, and returns any error of its work.
    pub fn fence(&self) -> Result<()> {
        self.stream.fence()
    }

    /// [`fence`](Self::fence) for callers that cannot pass on an error. A loop's failure is kept
    /// for the next fence.
    pub fn wait(&self) {
        _ = self.stream.wait();
    }

    /// `WORKSPACE_BYTES` bytes that each kernel on this stream may use while it runs, which spares a
    /// small reduction an allocation. A kernel finds the first word zero, and must leave it so.
    pub fn workspace(&self) -> Result<*mut u8> {
        if let Some(memory) = self.workspace.get() {
            return Ok(memory.as_ptr());
        }
        let memory = self.device_memory(WORKSPACE_BYTES, true)?.1;
        Ok(self.workspace.get_or_init(|| memory).as_ptr())
    }

    /// Holds this stream's launches back until the step is closed.
    pub fn open_step(&self) -> Result<OpenStep<'_>> {
        Ok(OpenStep::open(&self.stream, FlatArguments::kernel(&self.gpu.modules)?))
    }

    /// Where a loop that is launched on this stream reports a failed check.
    pub fn fault_report(&self) -> Result<*mut u8> {
        self.stream.faults.report(self.gpu.context(), &self.gpu.spare_reports)
    }

    /// Drops `owner` once no stream of this GPU, of any library, can be using its `bytes` of
    /// memory.
    #[cfg(feature = "dlpack")]
    pub fn drop_when_idle(&self, owner: Box<dyn Send>, bytes: usize) {
        self.gpu.pool.park(owner, bytes);
    }

    /// Whether both queues are in one context, so that a kernel on either reaches the other's
    /// memory.
    pub fn shares_memory_with(&self, other: &Queue) -> bool {
        Arc::ptr_eq(&self.gpu, &other.gpu)
    }

    pub fn ordinal(&self) -> usize {
        self.gpu.context().ordinal()
    }

    pub fn name(&self) -> &str {
        &self.gpu.name
    }

    /// How many bytes the GPU has free, after waiting for the stream and handing all the pool's
    /// unused memory back to the driver.
    pub fn free_memory(&self) -> Result<usize> {
        self.stream.release_memory();
        self.fence()?;
        self.gpu.pool.release_unused()?;
        let _entered = enter(self.gpu.context())?;
        Ok(result::mem_get_info()?.0)
    }

    /// Allocates device memory, and returns its address and its owner. The padding up to the next
    /// 16-byte boundary is zeroed even if the rest is not.
    pub fn device_memory(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, DeviceMemory)> {
        let memory = self.gpu.scratch(&self.stream, bytes)?;
        memory.clear_from(if zeroed { 0 } else { bytes })?;
        Ok((memory.as_ptr(), memory))
    }

    /// Allocates pinned host memory, and returns its address and its owner.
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
