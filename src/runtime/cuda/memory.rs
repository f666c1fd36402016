//! Device and pinned memory.

use std::{
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use cudarc::driver::{
    CudaContext, DriverError,
    result::{self, mem_pool},
    sys::{self, CUresult::CUDA_ERROR_OUT_OF_MEMORY},
};

use super::{
    Stream,
    context::{Context, enter, hold},
};
use crate::{Error, Result, runtime::sync::lock};

/// The pool keeps freed memory for reuse, up to one part in this many of the GPU's.
const KEPT_SHARE: usize = 32;
/// The most parked allocations, however small, that a new one leaves alone.
const MAX_PARKED: usize = 1024;
const THRESHOLD_STEP: usize = 64 << 20;
/// The widest access, in bytes. Kernels read whole aligned vectors, so allocations end on one.
pub(crate) const VECTOR: usize = 16;

/// A stream-ordered allocator of our own, whose settings affect no other library.
pub(super) struct Pool {
    context: Context,
    /// `None` on a GPU without memory pools.
    raw: Option<sys::CUmemoryPool>,
    capacity: usize,
    /// The bytes of live allocations.
    in_use: AtomicUsize,
    parked: Mutex<Parked>,
}

/// Memory that another library has given back, and whose kernels may still be using it on streams
/// that we do not know. Only a wait for the whole context shows that they are done. That stalls, and
/// voids any graph capture, so it is put off until the memory is needed.
#[derive(Default)]
struct Parked {
    owners: Vec<Box<dyn Send>>,
    bytes: usize,
}

// SAFETY: the driver lets any thread use a pool.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(context: &Arc<CudaContext>) -> Result<Pool> {
        let _entered = enter(context)?;
        let mut pool = Pool {
            context: hold(context),
            raw: None,
            capacity: context.total_mem()?,
            in_use: AtomicUsize::new(0),
            parked: Mutex::default(),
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

    #[cfg(feature = "dlpack")]
    pub fn park(&self, owner: Box<dyn Send>, bytes: usize) {
        let mut parked = lock(&self.parked);
        parked.owners.push(owner);
        parked.bytes += bytes;
    }

    fn free_parked_if(&self, is_due: impl FnOnce(&Parked) -> bool) -> Result<()> {
        let mut parked = lock(&self.parked);
        if parked.owners.is_empty() || !is_due(&parked) {
            return Ok(());
        }
        self.wait_for_all_streams()?;
        let idle = std::mem::take(&mut *parked);
        // An owner may be another library's, and call back into the crate.
        drop(parked);
        drop(idle);
        // The frees themselves are queued.
        self.wait_for_all_streams()
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        let _entered = enter(&self.context)?;
        Ok(result::ctx::synchronize()?)
    }

    /// Hands all that no view uses back to the driver.
    pub fn release_unused(&self) -> Result<()> {
        self.free_parked_if(|_| true)?;
        let _entered = enter(&self.context)?;
        if let Some(raw) = self.raw {
            // SAFETY: the pool is alive, and trimming leaves live allocations alone.
            unsafe { mem_pool::trim_to(raw, 0) }?;
        }
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let (Some(raw), Ok(_entered)) = (self.raw, enter(&self.context)) {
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
        pool.free_parked_if(|parked| {
            parked.bytes > pool.capacity / KEPT_SHARE || parked.owners.len() > MAX_PARKED
        })?;
        let (bytes, (_entered, stream)) = (wanted.max(1).next_multiple_of(VECTOR), home.enter()?);
        // SAFETY: the pool and the stream are alive, and their context is current.
        let allocate = || unsafe {
            match pool.raw {
                Some(raw) => mem_pool::alloc_async(raw, bytes, stream),
                None => result::malloc_sync(bytes),
            }
        };
        let address = match allocate() {
            // Frees that are still queued on other streams may make room.
            Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY)) => {
                pool.wait_for_all_streams()?;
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
        let Ok((_entered, stream)) = self.home.enter() else { return };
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
