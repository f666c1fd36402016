//! Device and pinned memory.

use std::{mem::ManuallyDrop, ptr, sync::Arc};

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::{
    Stream,
    context::{Context, enter, hold},
    pool::{Block, Pool, or_out_of_memory},
};
use crate::{Error, Result};

/// The widest access, in bytes. Kernels read whole aligned vectors, so allocations end on one.
pub(crate) const VECTOR: usize = 16;

/// An allocation that is made and freed in the order of its home stream.
pub(crate) struct DeviceMemory {
    block: ManuallyDrop<Block>,
    home: Arc<Stream>,
}

impl DeviceMemory {
    pub(super) fn new(pool: &Arc<Pool>, home: &Arc<Stream>, wanted: usize) -> Result<Self> {
        pool.prepare_for(wanted)?;
        let bytes = wanted.max(1).next_multiple_of(VECTOR);
        let block = match home.steps.reuse(bytes) {
            Some(block) => block,
            None => pool.allocate(home.raw(), bytes, wanted, || home.release_memory())?,
        };
        Ok(DeviceMemory { block: ManuallyDrop::new(block), home: home.clone() })
    }

    /// An address on the GPU, which the host must not follow.
    pub fn as_ptr(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.block.address as usize)
    }

    /// Zeroes the bytes from `first` on, the padding that kernels may read among them.
    pub(super) fn clear_from(&self, first: usize) -> Result<()> {
        if first < self.block.bytes {
            // SAFETY: the range lies in this allocation, and the stream is its home.
            unsafe {
                self.home.set_bytes(self.as_ptr().wrapping_add(first), 0, self.block.bytes - first)
            }?;
        }
        Ok(())
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the block is not used again, and the home stream waits for every use of it.
        unsafe { self.home.steps.free(self.home.raw(), ManuallyDrop::take(&mut self.block)) }
    }
}

/// Page-locked host memory, which every GPU can reach at the same address.
pub(crate) struct PinnedMemory {
    start: *mut u8,
    context: Context,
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
            Ok(start) => Ok(PinnedMemory { start: start.cast(), context: hold(context) }),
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
