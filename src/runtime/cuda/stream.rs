//! [`Stream`]: a queue of GPU work, and the order between such queues.
//!
//! All work reaches the GPU through [`Stream::launch`], [`Stream::copy`] and their neighbours. They
//! return once the work is enqueued. [`Stream::fence`] waits for it and returns its errors.
//!
//! Each device allocation has a *home* stream, on which it is freed. Work on any other stream must
//! fit into the home's order, which [`Stream::in_order_with`] arranges. Here stream B copies from a view
//! whose home is A:
//!
//! ```text
//! A:  write the view --+                    +--> free the view
//!                      | B waits for A      | A waits for B
//! B:                   +--> copy from it ---+
//! ```
//!
//! Both waits happen on the GPU, by events, so the host does not block.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, result, sys};

use super::{
    Function, Geometry,
    context::{Entered, enter},
    event::Event,
    fault::Faults,
    flat::FlatArguments,
    graph,
    handle::Handle,
    step::{HeldWork, PausedSteps},
};
use crate::Result;

/// A queue of GPU work, done in order. While a step is open it holds work back, as `step.rs` tells.
pub(crate) struct Stream {
    pub(super) handle: Handle,
    /// Recorded whenever another stream must wait for this one. If two threads race to record it,
    /// each waits for at least the work that it meant to.
    progress: Event,
    /// Where failed checks of loops are reported, for `fence` to find.
    pub(super) faults: Faults,
    /// What open steps have held back.
    pub(super) steps: HeldWork,
}

impl Stream {
    pub(super) fn new(handle: Handle) -> Result<Stream> {
        Ok(Stream {
            progress: Event::new(handle.raw().context())?,
            handle,
            faults: Faults::default(),
            steps: HeldWork::default(),
        })
    }

    /// A stream that only the crate uses.
    pub(super) fn private(context: &Arc<CudaContext>) -> Result<Stream> {
        Stream::new(Handle::private(context)?)
    }

    /// cudarc's handle to the stream. Call [`submit`](Self::submit) before enqueuing anything on
    /// it, or that work would overtake what a step has held back.
    pub fn raw(&self) -> &Arc<CudaStream> {
        self.handle.raw()
    }

    /// Gives the driver any work that an open step has held back.
    pub fn submit(&self) {
        self.steps.submit(self.raw());
    }

    /// Submits what is held, and frees all memory whose free a step has put off.
    pub(super) fn release_memory(&self) {
        self.steps.release_memory(self.raw());
    }

    /// Keeps steps from holding work back, for as long as the result lives.
    pub fn pause_steps(self: &Arc<Self>) -> PausedSteps {
        self.steps.pause(self.raw());
        PausedSteps(self.clone())
    }

    /// Prepares for a driver call on this stream: submits what a step has held back, and enters the
    /// context. Returns the guard, and the handle to pass to the driver.
    pub(super) fn enter(&self) -> Result<(Entered, sys::CUstream)> {
        self.submit();
        Ok((enter(self.raw().context())?, self.raw().cu_stream()))
    }

    /// An event behind the work that the stream holds now. `None` if its owner is capturing it into
    /// a graph, where no one can wait for an event, or if the context is broken.
    pub(super) fn end(&self) -> Option<Event> {
        let (_entered, stream) = self.enter().ok()?;
        // SAFETY: the stream is alive.
        let status = unsafe { result::stream::is_capturing(stream) }.ok()?;
        let is_running = status == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let end = Event::new(self.raw().context()).ok()?;
        (is_running && end.record(self).is_ok()).then_some(end)
    }

    /// Waits for the stream. Returns the error of any held-back launch that the driver refused, or
    /// of any loop that failed a check, on this stream or on one that it has waited for.
    pub fn fence(&self) -> Result<()> {
        self.wait()?;
        self.steps.take_failure().and(self.faults.take())
    }

    /// Only waits. A loop's failure is kept for the next fence.
    pub fn wait(&self) -> Result<()> {
        let (_entered, stream) = self.enter()?;
        // SAFETY: the stream is alive, and its context is current.
        Ok(unsafe { sys::cuStreamSynchronize(stream) }.result()?)
    }

    /// A [`fence`](Self::fence) that first polls `has_ended`, and skips the driver's wait if that
    /// turns true. A reduction uses it to watch for its result in pinned memory, which shows that
    /// the last kernel has done its work sooner than the driver does.
    pub fn fence_until(&self, has_ended: &dyn Fn() -> bool) -> Result<()> {
        /// Polling lasts some tens of microseconds. For longer work, the driver's delay hardly
        /// counts.
        const POLLS: usize = 20_000;
        self.submit();
        if !(0..POLLS).any(|_| has_ended()) {
            self.wait()?;
        }
        self.steps.take_failure().and(self.faults.take())
    }

    /// Makes later work on this stream wait for all that `other` holds now.
    pub fn wait_for(&self, other: &Stream) -> Result<()> {
        if !ptr::eq(self, other) {
            let (_entered, stream) = self.enter()?;
            other.progress.record(other)?;
            // SAFETY: the stream and the event are alive. The event may be another GPU's.
            unsafe { sys::cuStreamWaitEvent(stream, other.progress.raw, 0) }.result()?;
            self.faults.follow(&other.faults);
        }
        Ok(())
    }

    /// Calls `enqueue`, which puts work on this stream that uses memory of the streams `homes`.
    /// That work follows all that the homes hold now, and precedes all that they get later, frees
    /// included.
    pub fn in_order_with<'a, R>(
        &self,
        homes: impl Iterator<Item = &'a Stream> + Clone,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        homes.clone().try_for_each(|home| self.wait_for(home))?;
        let result = enqueue();
        // The homes must wait even after an error, since part of the work may be enqueued. If a
        // home cannot be made to wait, the host waits in its place.
        for home in homes {
            home.wait_for(self).or_else(|_| self.wait())?;
        }
        result
    }

    /// Enqueues a flat copy between the host and this stream's GPU, or within that GPU.
    ///
    /// # Safety
    ///
    /// Both ranges are valid and disjoint, and stay so until the stream has done the copy.
    pub unsafe fn copy(&self, dst: *mut u8, src: *const u8, bytes: usize) -> Result<()> {
        let (dst, src) = (dst.expose_provenance() as u64, src.expose_provenance() as u64);
        // SAFETY: the caller's promise.
        if unsafe { self.steps.hold_flat(self.raw(), || FlatArguments::copy(dst, src, bytes)) } {
            return Ok(());
        }
        let (_entered, stream) = self.enter()?;
        // SAFETY: the caller's promise. With unified addressing the driver tells the kinds apart.
        Ok(unsafe { sys::cuMemcpyAsync(dst, src, bytes, stream) }.result()?)
    }

    /// Enqueues a flat copy to this stream's GPU from that of `peer`. The call behind
    /// [`copy`](Self::copy) fails on another GPU's pool memory unless the pool has peer access, and
    /// that would slow every allocation.
    ///
    /// # Safety
    ///
    /// As for `copy`.
    pub unsafe fn copy_from_peer(
        &self,
        dst: *mut u8,
        peer: &Stream,
        src: *const u8,
        bytes: usize,
    ) -> Result<()> {
        let (dst, src) = (dst.expose_provenance() as u64, src.expose_provenance() as u64);
        let [to, from] = [self, peer].map(|stream| stream.raw().context().cu_ctx());
        let (_entered, stream) = self.enter()?;
        // SAFETY: the caller's promise, and both contexts are alive.
        Ok(unsafe { result::memcpy_peer_async(to, dst, from, src, bytes, stream) }?)
    }

    /// Enqueues a memset.
    ///
    /// # Safety
    ///
    /// The range is device memory that may be written, in this stream's order.
    pub unsafe fn set_bytes(&self, start: *mut u8, value: u8, bytes: usize) -> Result<()> {
        let start = start.expose_provenance() as u64;
        // SAFETY: the caller's promise.
        if unsafe { self.steps.hold_flat(self.raw(), || FlatArguments::fill(start, value, bytes)) }
        {
            return Ok(());
        }
        let (_entered, stream) = self.enter()?;
        // SAFETY: the caller's promise.
        Ok(unsafe { sys::cuMemsetD8Async(start, value, bytes, stream) }.result()?)
    }

    /// Enqueues a kernel, or holds it back if a step is open. Either way the arguments have been
    /// copied when this returns.
    ///
    /// # Safety
    ///
    /// `arguments` point to values of the kernel's parameter types, with every byte initialised.
    /// The memory that the kernel touches stays valid and free of races until the stream has run
    /// it.
    pub unsafe fn launch(
        &self,
        function: &Function,
        geometry: Geometry,
        arguments: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        if unsafe { self.steps.hold(self.raw(), function, geometry, arguments) } {
            return Ok(());
        }
        let (_entered, stream) = self.enter()?;
        // SAFETY: the caller's promise, and the context is current.
        Ok(unsafe { graph::launch(function.raw(), geometry, arguments, stream) }?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.release_memory();
        // The report goes on to serve another stream, so no loop may still be writing it.
        if self.faults.has_report() {
            _ = self.wait();
        }
    }
}
