//! The allocator of device memory.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use cudarc::driver::{
    CudaContext, CudaStream, DriverError,
    result::{self, mem_pool},
    sys::{self, CUresult::CUDA_ERROR_OUT_OF_MEMORY},
};

use super::context::{Context, enter, hold};
use crate::{Error, Result, runtime::sync::lock};

/// The pool keeps freed memory for reuse, up to one part in this many of the GPU's.
const KEPT_SHARE: usize = 32;
/// The most parked allocations, however small, that a new one leaves alone.
const MAX_PARKED: usize = 1024;
const THRESHOLD_STEP: usize = 64 << 20;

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

    /// Refuses a size that can never be had, and frees parked memory once there is much of it.
    pub fn prepare_for(&self, wanted: usize) -> Result<()> {
        if wanted > self.capacity {
            return Err(Error::OutOfMemory { space: "device", bytes: wanted });
        }
        self.free_parked_if(|parked| {
            parked.bytes > self.capacity / KEPT_SHARE || parked.owners.len() > MAX_PARKED
        })
    }

    /// A block of `bytes`, in the order of `stream`. If memory is short, this calls `make_room` and
    /// tries again. An error names the size that was `wanted`.
    pub fn allocate(
        self: &Arc<Self>,
        stream: &CudaStream,
        bytes: usize,
        wanted: usize,
        make_room: impl FnOnce(),
    ) -> Result<Block> {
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
        Ok(Block { address, bytes, pool: self.clone() })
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

pub(super) fn or_out_of_memory(error: DriverError, space: &'static str, bytes: usize) -> Error {
    if error.0 == CUDA_ERROR_OUT_OF_MEMORY {
        Error::OutOfMemory { space, bytes }
    } else {
        error.into()
    }
}

/// Memory from a pool. Its owner must call [`free`](Self::free).
pub(super) struct Block {
    pub address: u64,
    pub bytes: usize,
    pool: Arc<Pool>,
}

impl Block {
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
