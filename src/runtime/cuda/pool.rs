//! The allocator of device memory, which `DeviceMemory` calls.
//!
//! Each `Gpu` has a CUDA memory pool of its own, so its settings affect no other library. The pool
//! keeps some freed memory, which makes the next allocation quick, and hands the rest back to the
//! driver. On an 80 GB GPU it keeps about 2.5 GB. If an allocation fails, [`Pool::allocate`] gives
//! up everything that is kept and tries once more.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use cudarc::driver::{
    CudaContext, CudaStream, DriverError,
    result::{self, mem_pool},
    sys::{self, CUresult::CUDA_ERROR_OUT_OF_MEMORY},
};

use super::context::{KeptContext, enter, keep_alive};
use crate::{Error, Result, runtime::sync::lock};

/// The pool keeps freed memory up to one part in this many of the GPU's. Keeping more would take it
/// from other libraries, and keeping less would send more allocations to the driver.
const KEPT_SHARE: usize = 32;
/// With more parked allocations than this, however small, the next allocation frees them.
const MAX_PARKED: usize = 1024;
/// The release threshold is set anew when the bytes in use cross a multiple of this, which spares
/// most allocations that call of the driver.
const THRESHOLD_STEP: usize = 64 << 20;

/// A stream-ordered allocator of our own, whose settings affect no other library.
pub(super) struct Pool {
    context: KeptContext,
    /// `None` on a GPU without memory pools, where allocating and freeing make the host wait.
    raw: Option<sys::CUmemoryPool>,
    /// The bytes of the GPU's whole memory.
    capacity: usize,
    /// The bytes of live allocations.
    in_use: AtomicUsize,
    parked: Mutex<Parked>,
}

/// Memory that was shared with another library through DLPack, and that it has given back. That
/// library's kernels may still be using the memory, on streams that we do not know, and only a wait
/// for the whole context shows that they are done. Such a wait stalls, and voids any graph capture.
/// So the memory is *parked* here until there is much of it or it is needed.
#[derive(Default)]
struct Parked {
    /// Dropping one of these frees its memory.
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
            context: keep_alive(context),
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
            pool.set_release_threshold(0);
        }
        Ok(pool)
    }

    /// Adds `change` to the bytes in use, and lets the release threshold follow.
    fn account(&self, change: isize) {
        let before = self.in_use.fetch_add(change as usize, Ordering::Relaxed);
        let after = before.wrapping_add_signed(change);
        if before / THRESHOLD_STEP != after / THRESHOLD_STEP {
            self.set_release_threshold(after);
        }
    }

    /// Tells the driver how many bytes the pool may hold before it gives some back. The driver
    /// counts live memory in that too, so the threshold is `in_use` plus the share that is kept.
    fn set_release_threshold(&self, in_use: usize) {
        let mut bytes = (in_use + self.capacity / KEPT_SHARE) as u64;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        if let Some(raw) = self.raw {
            // SAFETY: the pool is alive, and the threshold is a 64-bit number. Only speed depends
            // on it.
            _ = unsafe { mem_pool::set_attribute(raw, threshold, (&raw mut bytes).cast()) };
        }
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Keeps `owner`, which owns `bytes` of memory, until a wait for the whole context.
    #[cfg(feature = "dlpack")]
    pub fn park(&self, owner: Box<dyn Send>, bytes: usize) {
        let mut parked = lock(&self.parked);
        parked.owners.push(owner);
        parked.bytes += bytes;
    }

    /// If `is_due`, waits for the whole context and then frees all parked memory.
    fn free_parked_if(&self, is_due: impl FnOnce(&Parked) -> bool) -> Result<()> {
        let mut parked = lock(&self.parked);
        if parked.owners.is_empty() || !is_due(&parked) {
            return Ok(());
        }
        self.wait_for_all_streams()?;
        let idle = std::mem::take(&mut *parked);
        // The lock goes first, since an owner may be another library's and call back into the
        // crate.
        drop(parked);
        drop(idle);
        // The frees themselves are queued.
        self.wait_for_all_streams()
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        let _entered = enter(&self.context)?;
        Ok(result::ctx::synchronize()?)
    }

    /// Comes before each allocation. It refuses a size that exceeds the GPU, and frees parked
    /// memory once there is much of it.
    pub fn prepare_for(&self, wanted: usize) -> Result<()> {
        if wanted > self.capacity {
            return Err(Error::OutOfMemory { space: "device", bytes: wanted });
        }
        self.free_parked_if(|parked| {
            parked.bytes > self.capacity / KEPT_SHARE || parked.owners.len() > MAX_PARKED
        })
    }

    /// Allocates `bytes` in the order of `stream`. If memory is short, this calls `make_room`,
    /// waits for all queued frees, and tries again. An error names `wanted`, the size before
    /// padding.
    pub fn allocate(
        self: &Arc<Self>,
        stream: &CudaStream,
        bytes: usize,
        wanted: usize,
        make_room: impl FnOnce(),
    ) -> Result<Allocation> {
        let _entered = enter(&self.context)?;
        // SAFETY: the pool and the stream are alive, and their context is current.
        let allocate = || unsafe {
            match self.raw {
                Some(raw) => mem_pool::alloc_async(raw, bytes, stream.cu_stream()),
                None => result::malloc_sync(bytes),
            }
        };
        let address = match allocate() {
            // Frees that are still queued on other streams may make room.
            Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY)) => {
                make_room();
                self.wait_for_all_streams()?;
                self.release_unused()?;
                allocate()
            }
            first => first,
        };
        let address = address.map_err(|error| or_out_of_memory(error, "device", wanted))?;
        self.account(bytes as isize);
        Ok(Allocation { address, bytes, pool: self.clone() })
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

/// Converts the driver's error, and gives running out of memory its own variant.
pub(super) fn or_out_of_memory(error: DriverError, space: &'static str, bytes: usize) -> Error {
    if error.0 == CUDA_ERROR_OUT_OF_MEMORY {
        Error::OutOfMemory { space, bytes }
    } else {
        error.into()
    }
}

/// Memory from a pool. Its owner must call [`free`](Self::free).
pub(super) struct Allocation {
    pub address: u64,
    pub bytes: usize,
    pool: Arc<Pool>,
}

impl Allocation {
    /// Enqueues the free on `stream`.
    ///
    /// # Safety
    ///
    /// `stream` already holds, or waits for, every use of the memory.
    pub unsafe fn free(self, stream: &CudaStream) {
        let Ok(_entered) = enter(&self.pool.context) else { return };
        self.pool.account(-(self.bytes as isize));
        // SAFETY: the caller's promise, and the free comes after that work.
        _ = unsafe {
            match self.pool.raw {
                Some(_) => result::free_async(self.address, stream.cu_stream()),
                None => result::stream::synchronize(stream.cu_stream())
                    .and_then(|()| result::free_sync(self.address)),
            }
        };
    }
}
