//! GPU memory, and the page-locked host memory that a GPU reaches fastest.

use std::{alloc::Layout, fmt, sync::Arc};

use super::{Allocation, Contents, HostSpace, MemSpace, Owner, Place, sealed};
use crate::{Result, runtime::cuda::Queue};

/// What the CUDA driver aligns every allocation to.
const DRIVER_ALIGNMENT: usize = 256;

/// A CUDA GPU's memory, and a stream that orders the work on it.
///
/// A `Device` is a cheap handle: clones share the stream, and any thread may use them. Each view
/// remembers the handle that allocated it as its home. Work within device memory is enqueued there
/// and returns at once; the crate orders it, also between views with different homes.
///
/// ```no_run
/// use stridekit::{Device, LayoutLeft, View, deep_copy};
///
/// let gpu = Device::new(0)?;
/// let on_host = View::<f32, 2>::from_fn([300, 200], |[i, j]| (i + j) as f32)?;
/// let mut on_gpu = View::<f32, 2, LayoutLeft, Device>::zeros_in([300, 200], &gpu)?;
/// deep_copy(&mut on_gpu, &on_host)?;
/// # Ok::<(), stridekit::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CudaSpace", alias = "Cuda")]
pub struct Device {
    pub(crate) queue: Arc<Queue>,
}

impl Device {
    /// Opens the GPU with this ordinal, on a new stream.
    ///
    /// # Errors
    ///
    /// If there is no driver, no such GPU or no NVRTC. The message says what to install.
    pub fn new(ordinal: usize) -> Result<Device> {
        Ok(Device { queue: Arc::new(Queue::open(ordinal)?) })
    }

    /// A handle to the same GPU with a stream of its own, whose work can overlap with this one's.
    ///
    /// ```no_run
    /// use stridekit::{Device, LayoutRight, View, deep_copy};
    ///
    /// let first = Device::new(0)?;
    /// let mut a = View::<f32, 1, LayoutRight, Device>::zeros_in([1 << 20], &first)?;
    /// let mut b = a.mirror(&first.new_stream()?)?;
    /// a.fill(1.0)?;
    /// b.fill(2.0)?; // may run beside the first fill
    /// deep_copy(&mut a, &b)?; // runs after both
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "partition_space")]
    pub fn new_stream(&self) -> Result<Device> {
        Ok(Device { queue: Arc::new(self.queue.sibling()?) })
    }

    /// Waits for all work enqueued on this handle's stream.
    pub fn fence(&self) -> Result<()> {
        self.queue.fence()
    }

    /// The space of page-locked host memory.
    pub fn pinned(&self) -> Pinned {
        Pinned { device: self.clone() }
    }

    /// The GPU's number, as [`Device::new`] takes it.
    pub fn ordinal(&self) -> usize {
        self.queue.ordinal()
    }

    /// The GPU's model name.
    pub fn name(&self) -> &str {
        self.queue.name()
    }

    /// The bytes of GPU memory that are free. This first fences, and hands back to the driver what
    /// the crate's memory pool had kept for reuse, and what DLPack's consumers have given back.
    pub fn free_memory(&self) -> Result<usize> {
        self.queue.free_memory()
    }
}

/// Handles are equal if one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.ordinal())
    }
}

impl MemSpace for Device {
    type PreferredLayout = crate::LayoutLeft;
}

impl sealed::MemSpace for Device {
    type Side = Device;

    const IS_DEVICE: bool = true;

    #[inline]
    fn place(&self) -> Place<'_> {
        Place::Device(&self.queue)
    }

    fn allocate(&self, layout: Layout, contents: Contents) -> Result<Allocation> {
        Allocation::realigned(layout, DRIVER_ALIGNMENT, |bytes| {
            self.queue
                .device_memory(bytes, contents == Contents::Zeros)
                .map(|(start, memory)| (start, Owner::Device(memory)))
        })
    }
}

/// Page-locked host memory, from [`Device::pinned`].
///
/// The CPU uses it like any other memory. A GPU reaches it with no staging and no help from the
/// CPU, so it is the host side of [asynchronous transfers](crate::transfer_scope). It is slow to
/// allocate and cannot be swapped out: keep such views and reuse them.
///
/// ```no_run
/// use stridekit::{Device, LayoutRight, Pinned, View};
///
/// let gpu = Device::new(0)?;
/// let mut buffer = View::<f32, 1, LayoutRight, Pinned>::zeros_in([1000], &gpu.pinned())?;
/// buffer[[7]] = 1.0;
/// let on_gpu = buffer.copy_to(&gpu)?;
/// # Ok::<(), stridekit::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CudaHostPinnedSpace", alias = "SharedHostPinnedSpace")]
pub struct Pinned {
    device: Device,
}

impl fmt::Debug for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pinned")
    }
}

impl MemSpace for Pinned {
    type PreferredLayout = crate::LayoutRight;
}

impl HostSpace for Pinned {}

impl sealed::MemSpace for Pinned {
    type Side = super::Host;

    #[inline]
    fn place(&self) -> Place<'_> {
        Place::Pinned
    }

    fn allocate(&self, layout: Layout, contents: Contents) -> Result<Allocation> {
        Allocation::realigned(layout, DRIVER_ALIGNMENT, |bytes| {
            let memory = self.device.queue.pinned_memory(bytes, contents == Contents::Zeros);
            memory.map(|(start, memory)| (start, Owner::Pinned(memory)))
        })
    }
}
