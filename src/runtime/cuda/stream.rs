//! Streams, and the order between them.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, sys};

use super::{Function, Geometry, fault::Faults};
use crate::Result;

/// A queue of GPU work, done in order.
pub(crate) struct Stream {
    raw: Arc<CudaStream>,
    /// Recorded whenever another stream must wait for this one. If two threads race to record it,
    /// each waits for at least the work that it meant to.
    progress: CudaEvent,
    pub(super) faults: Faults,
}

/// A point in a stream that the host can wait for.
pub(crate) struct Event(CudaEvent);

impl Event {
    pub(super) fn new(context: &Arc<CudaContext>) -> Result<Event> {
        Ok(Event(context.new_event(None)?))
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        Ok(self.0.record(&stream.raw)?)
    }

    /// Returns at once if the event was never recorded.
    pub fn wait(&self) -> Result<()> {
        Ok(self.0.synchronize()?)
    }
}

impl Stream {
    pub(super) fn adopt(raw: Arc<CudaStream>) -> Result<Stream> {
        // CU_STREAM_PER_THREAD, which names another stream on each thread.
        if raw.cu_stream().addr() == 2 {
            let problem = "the per-thread stream cannot be a view's home, since other threads cannot wait for it";
            return Err(crate::Error::InvalidArgument(problem.into()));
        }
        Ok(Stream { progress: raw.context().new_event(None)?, raw, faults: Faults::default() })
    }

    pub fn raw(&self) -> &Arc<CudaStream> {
        &self.raw
    }

    /// Binds the context, and gives the handle to pass to the driver.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        super::bind(self.raw.context())?;
        Ok(self.raw.cu_stream())
    }

    /// Waits for the stream, and returns the error of any loop that failed in or before its work.
    pub fn fence(&self) -> Result<()> {
        self.wait()?;
        self.faults.take()
    }

    /// Only waits. A loop's failure is kept for the next fence.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive, and its context is bound.
        Ok(unsafe { sys::cuStreamSynchronize(self.bind()?) }.result()?)
    }

    /// Makes later work on this stream wait for all that `other` holds now.
    pub fn wait_for(&self, other: &Stream) -> Result<()> {
        if !ptr::eq(self, other) {
            other.progress.record(&other.raw)?;
            self.raw.wait(&other.progress)?;
            self.faults.follow(&other.faults);
        }
        Ok(())
    }

    /// Runs `enqueue`, which uses this stream on memory whose home streams are `homes`, in order
    /// with all their earlier and later work, frees included.
    pub fn visiting<'a, R>(
        &self,
        homes: impl Iterator<Item = &'a Stream> + Clone,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        homes.clone().try_for_each(|home| self.wait_for(home))?;
        let result = enqueue();
        // Part of the work may be enqueued even after an error.
        for home in homes {
            home.wait_for(self).or_else(|_| self.wait())?;
        }
        result
    }

    /// Enqueues a flat copy between any two kinds of memory, on any GPUs.
    ///
    /// # Safety
    ///
    /// Both ranges are valid and disjoint, and stay so until the stream has done the copy.
    pub unsafe fn copy(&self, dst: *mut u8, src: *const u8, bytes: usize) -> Result<()> {
        let (dst, src) = (dst.expose_provenance() as u64, src.expose_provenance() as u64);
        // SAFETY: the caller's promise. With unified addressing the driver tells the kinds apart.
        Ok(unsafe { sys::cuMemcpyAsync(dst, src, bytes, self.bind()?) }.result()?)
    }

    /// # Safety
    ///
    /// The range is device memory that may be written, in this stream's order.
    pub unsafe fn set_bytes(&self, start: *mut u8, value: u8, bytes: usize) -> Result<()> {
        let start = start.expose_provenance() as u64;
        // SAFETY: the caller's promise.
        Ok(unsafe { sys::cuMemsetD8Async(start, value, bytes, self.bind()?) }.result()?)
    }

    /// # Safety
    ///
    /// `arguments` point to values of the kernel's parameter types, and the memory that the kernel
    /// touches stays valid and free of races until the stream has run it.
    pub unsafe fn launch(
        &self,
        function: &Function,
        geometry: Geometry,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = geometry;
        let (function, stream) = (function.raw(), self.bind()?);
        let (arguments, extra) = (arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies the arguments and does not write them.
        let status = unsafe {
            sys::cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                arguments,
                extra,
            )
        };
        Ok(status.result()?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // The report goes on to serve another stream, so no loop may still be writing it.
        if self.faults.has_report() {
            _ = self.wait();
        }
    }
}
