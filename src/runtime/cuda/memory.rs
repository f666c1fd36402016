//! Device and pinned memory.

use std::{
    ptr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cudarc::driver::{
    CudaContext, DriverError,
    result::{self, mem_pool},
    sys::{self, CUresult::CUDA_ERROR_OUT_OF_MEMORY},
};

use super::Stream;
use crate::{Error, Result};

/// The pool keeps freed memory for reuse, up to one part in this many of the GPU's.
const KEPT_SHARE: usize = 32;
const THRESHOLD_STEP: usize = 64 << 20;
/// The widest access, in bytes. Kernels read whole aligned vectors, so allocations end on one.
pub(crate) const VECTOR: usize = 16;

/// A stream-ordered allocator of our own, whose settings affect no other library.
pub(super) struct Pool {
    context: Arc<CudaContext>,
    /// `None` on a GPU without memory pools.
    raw: Option<sys::CUmemoryPool>,
    capacity: usize,
    /// The bytes of live allocations.
    in_use: AtomicUsize,
}

// SAFETY: the driver lets any thread use a pool.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(context: &Arc<CudaContext>) -> Result<Pool> {
        context.bind_to_thread()?;
        let mut pool = Pool {
            context: context.clone(),
            raw: None,
            capacity: context.total_mem()?,
            in_use: AtomicUsize::new(0),
        };
        if context.has_async_alloc() {
            // SAFETY: zero is the default of every property. A location is two C ints, the kind and
            // the ordinal, under field names that differ between CUDA versions.
            unsafe {
                let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
                properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
                let kind = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
                properties.location = std::mem::transmute::<[i32; 2], sys::CUmemLocation>([
                    kind,
                    context.ordinal() as i32,
                ]);
                pool.raw = Some(mem_pool::create(&properties)?);
            }
            pool.keep_beside(0);
        }
        Ok(pool)
    }

    /// The driver's threshold counts live memory too, so it must follow that, which it does in steps.
    fn account(&self, change: isize) {
        let before = self.in_use.fetch_add(change as usize, Ordering::Relaxed);
        let after = before.wrapping_add_signed(change);
        if before / THRESHOLD_STEP != after / THRESHOLD_STEP {
            self.keep_beside(after);
        }
    }

    fn keep_beside(&self, in_use: usize) {
        let mut bytes = (in_use + self.capacity / KEPT_SHARE) as u64;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        if let Some(raw) = self.raw {
            // SAFETY: the pool is alive, and the threshold is a 64-bit number. Only speed depends on it.
            _ = unsafe { mem_pool::set_attribute(raw, threshold, (&raw mut bytes).cast()) };
        }
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    pub fn release_unused(&self) -> Result<()> {
        if let Some(raw) = self.raw {
            // SAFETY: the pool is alive, and trimming leaves live allocations alone.
            unsafe { mem_pool::trim_to(raw, 0) }?;
        }
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let (Some(raw), Ok(())) = (self.raw, super::bind(&self.context)) {
            // SAFETY: each allocation kept the pool alive, and the driver waits for pending frees.
            _ = unsafe { mem_pool::destroy(raw) };
        }
    }
}

fn or_out_of_memory(error: DriverError, space: &'static str, bytes: usize) -> Error {
    if error.0 == CUDA_ERROR_OUT_OF_MEMORY {
        Error::OutOfMemory { space, bytes }
    } else {
        error.into()
    }
}

/// An allocation that is made and freed in the order of its home stream.
pub(crate) struct DeviceMemory {
    address: u64,
    bytes: usize,
    home: Arc<Stream>,
    pool: Arc<Pool>,
}

impl DeviceMemory {
    pub(super) fn new(pool: &Arc<Pool>, home: &Arc<Stream>, wanted: usize) -> Result<Self> {
        if wanted > pool.capacity {
            return Err(Error::OutOfMemory { space: "device", bytes: wanted });
        }
        let (bytes, stream) = (wanted.max(1).next_multiple_of(VECTOR), home.bind()?);
        // SAFETY: the pool and the stream are alive, and their context is bound.
        let allocate = || unsafe {
            match pool.raw {
                Some(raw) => mem_pool::alloc_async(raw, bytes, stream),
                None => result::malloc_sync(bytes),
            }
        };
        let address = match allocate() {
            // Frees that are still queued on other streams may make room.
            Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY)) => {
                super::synchronize(&pool.context)?;
                pool.release_unused()?;
                allocate()
            }
            first => first,
        };
        let address = address.map_err(|error| or_out_of_memory(error, "device", wanted))?;
        pool.account(bytes as isize);
        Ok(DeviceMemory { address, bytes, home: home.clone(), pool: pool.clone() })
    }

    /// An address on the GPU, which the host must not follow.
    pub fn as_ptr(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.address as usize)
    }

    /// Zeroes the bytes from `first` on, the padding that kernels may read among them.
    pub(super) fn clear_from(&self, first: usize) -> Result<()> {
        if first < self.bytes {
            // SAFETY: the range lies in this allocation, and the stream is its home.
            unsafe {
                self.home.set_bytes(self.as_ptr().wrapping_add(first), 0, self.bytes - first)
            }?;
        }
        Ok(())
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let Ok(stream) = self.home.bind() else { return };
        self.pool.account(-(self.bytes as isize));
        // SAFETY: the home stream waits for every use of the memory, and the free comes after.
        _ = unsafe {
            match self.pool.raw {
                Some(_) => result::free_async(self.address, stream),
                None => result::stream::synchronize(stream)
                    .and_then(|()| result::free_sync(self.address)),
            }
        };
    }
}

/// Page-locked host memory, which every GPU can reach at the same address.
pub(crate) struct PinnedMemory {
    start: *mut u8,
    context: Arc<CudaContext>,
}

// SAFETY: this only owns the memory, and the driver lets any thread free it.
unsafe impl Send for PinnedMemory {}
// SAFETY: as above.
unsafe impl Sync for PinnedMemory {}

impl PinnedMemory {
    pub(super) fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        context.bind_to_thread()?;
        // Not write-combined, which would make the host's reads crawl.
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is bound.
        match unsafe { result::malloc_host(bytes.max(1).next_multiple_of(VECTOR), flags) } {
            Ok(start) => Ok(PinnedMemory { start: start.cast(), context: context.clone() }),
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
        if super::bind(&self.context).is_ok() {
            // SAFETY: every transfer is fenced before its borrow of the memory ends.
            _ = unsafe { result::free_host(self.start.cast()) };
        }
    }
}
