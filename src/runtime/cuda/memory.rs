//! The owners of device memory and of pinned host memory. Each frees its memory when dropped.
//!
//! Device memory comes from `pool.rs`, and is *stream-ordered*: allocating and freeing it are
//! entries in the queue of its home stream. So a view can be dropped while kernels that use it are
//! still queued, and the host does not wait.

use std::{mem::ManuallyDrop, ptr, sync::Arc};

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::{
    Stream,
    context::{KeptContext, enter, keep_alive},
    pool::{Allocation, Pool, or_out_of_memory},
};
use crate::{Error, Result};

/// The widest load or store of a GPU thread, in bytes. Kernels read whole aligned vectors, even
/// where only a part is wanted, so every allocation is padded to a multiple of this.
pub(crate) const VECTOR: usize = 16;

/// An allocation that is made and freed in the order of its home stream.
pub(crate) struct DeviceMemory {
    allocation: ManuallyDrop<Allocation>,
    home: Arc<Stream>,
}

impl DeviceMemory {
    /// Allocates `wanted` uninitialised bytes, and their padding.
    pub(super) fn new(pool: &Arc<Pool>, home: &Arc<Stream>, wanted: usize) -> Result<Self> {
        pool.prepare_for(wanted)?;
        let bytes = wanted.max(1).next_multiple_of(VECTOR);
        let allocation = match home.steps.reuse(bytes) {
            Some(allocation) => allocation,
            None => pool.allocate(home.raw(), bytes, wanted, || home.release_memory())?,
        };
        Ok(DeviceMemory { allocation: ManuallyDrop::new(allocation), home: home.clone() })
    }

    /// An address on the GPU, which the host must not follow.
    pub fn as_ptr(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.allocation.address as usize)
    }

    /// Enqueues the zeroing of the bytes from offset `first` to the end of the padding.
    pub(super) fn clear_from(&self, first: usize) -> Result<()> {
        let bytes = self.allocation.bytes;
        if first < bytes {
            // SAFETY: the range lies in this allocation, and the stream is its home.
            unsafe { self.home.set_bytes(self.as_ptr().wrapping_add(first), 0, bytes - first) }?;
        }
        Ok(())
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is not used again, and the home stream waits for every use of it.
        unsafe { self.home.steps.free(self.home.raw(), ManuallyDrop::take(&mut self.allocation)) }
    }
}

/// Page-locked host memory, which every GPU can reach at the same address.
pub(crate) struct PinnedMemory {
    start: *mut u8,
    context: KeptContext,
}

// SAFETY: this only owns the memory, and the driver lets any thread free it.
unsafe impl Send for PinnedMemory {}
// SAFETY: as above.
unsafe impl Sync for PinnedMemory {}

impl PinnedMemory {
    pub(super) fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        let _entered = enter(context)?;
        // Not write-combined, which would make the host's reads crawl.
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is current.
        match unsafe { result::malloc_host(bytes.max(1).next_multiple_of(VECTOR), flags) } {
            Ok(start) => Ok(PinnedMemory { start: start.cast(), context: keep_alive(context) }),
            // The flags are valid, so this is the driver's answer to a size that it cannot map.
            Err(DriverError(sys::CUresult::CUDA_ERROR_INVALID_VALUE)) => {
                Err(Error::OutOfMemory { space: "pinned", bytes })
            }
            Err(error) => Err(or_out_of_memory(error, "pinned", bytes)),
        }
    }

    pub(super) fn zeroed(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        let memory = Self::new(context, bytes)?;
        // SAFETY: the memory is new and this long.
        unsafe { memory.start.write_bytes(0, bytes) };
        Ok(memory)
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        if let Ok(_entered) = enter(&self.context) {
            // SAFETY: every transfer is fenced before its borrow of the memory ends.
            _ = unsafe { result::free_host(self.start.cast()) };
        }
    }
}
