//! Streams, and the order between them.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, result, sys};

use super::{
    Function, Geometry,
    context::{Context, Entered, enter, hold},
    fault::Faults,
    flat::Flat,
    graph,
    handle::Handle,
    step::Steps,
};
use crate::Result;

/// A queue of GPU work, done in order. While a step is open it holds work back, as `step.rs` tells.
pub(crate) struct Stream {
    pub(super) handle: Handle,
    /// Recorded whenever another stream must wait for this one. If two threads race to record it,
    /// each waits for at least the work that it meant to.
    progress: Event,
    pub(super) faults: Faults,
    pub(super) steps: Steps,
}

/// A point in a stream that the host can wait for.
pub(crate) struct Event {
    raw: sys::CUevent,
    context: Context,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(super) fn new(context: &Arc<CudaContext>) -> Result<Event> {
        let _entered = enter(context)?;
        let raw = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Event { raw, context: hold(context) })
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        let (_entered, stream) = stream.enter()?;
        // SAFETY: the event and the stream are alive.
        Ok(unsafe { result::event::record(self.raw, stream) }?)
    }

    /// Returns at once if the event was never recorded.
    pub fn wait(&self) -> Result<()> {
        let _entered = enter(&self.context)?;
        // SAFETY: the event is alive.
        Ok(unsafe { result::event::synchronize(self.raw) }?)
    }

    pub(super) fn has_passed(&self) -> bool {
        // SAFETY: the event is alive.
        enter(&self.context).and_then(|_entered| unsafe { result::event::query(self.raw) }).is_ok()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is not used again, and the driver lets waits for it finish.
        _ = enter(&self.context).and_then(|_entered| unsafe { result::event::destroy(self.raw) });
    }
}

impl Stream {
    pub(super) fn new(handle: Handle) -> Result<Stream> {
        Ok(Stream {
            progress: Event::new(handle.raw().context())?,
            handle,
            faults: Faults::default(),
            steps: Steps::default(),
        })
    }

    /// A stream that only the crate uses.
    pub(super) fn private(context: &Arc<CudaContext>) -> Result<Stream> {
        Stream::new(Handle::private(context)?)
    }

    /// Call [`submit`](Self::submit) before enqueuing anything on this.
    pub fn raw(&self) -> &Arc<CudaStream> {
        self.handle.raw()
    }

    /// Gives the driver any work that an open step has held back.
    pub fn submit(&self) {
        self.steps.submit(self.raw());
    }

    /// Frees the memory that steps have held back or kept.
    pub(super) fn release_memory(&self) {
        self.steps.release_memory(self.raw());
    }

    /// Keeps steps from holding work back, for as long as the result lives.
    pub fn pause_steps(self: &Arc<Self>) -> Paused {
        self.steps.pause(self.raw());
        Paused(self.clone())
    }

    /// Enters the context, and gives the handle to pass to the driver, which by then has all the
    /// stream's earlier work.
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

    /// Waits for the stream, and returns the error of any loop that failed in or before its work.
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

    /// [`fence`](Self::fence), which returns sooner if `has_ended` soon says that the last kernel has
    /// done all its work.
    pub fn fence_until(&self, has_ended: &dyn Fn() -> bool) -> Result<()> {
        /// Some tens of microseconds. After that, the driver's own delay hardly counts.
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

    /// Enqueues a flat copy between the host and this stream's GPU, or within that GPU.
    ///
    /// # Safety
    ///
    /// Both ranges are valid and disjoint, and stay so until the stream has done the copy.
    pub unsafe fn copy(&self, dst: *mut u8, src: *const u8, bytes: usize) -> Result<()> {
        let (dst, src) = (dst.expose_provenance() as u64, src.expose_provenance() as u64);
        // SAFETY: the caller's promise.
        if unsafe { self.steps.hold_flat(self.raw(), || Flat::copy(dst, src, bytes)) } {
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

    /// # Safety
    ///
    /// The range is device memory that may be written, in this stream's order.
    pub unsafe fn set_bytes(&self, start: *mut u8, value: u8, bytes: usize) -> Result<()> {
        let start = start.expose_provenance() as u64;
        // SAFETY: the caller's promise.
        if unsafe { self.steps.hold_flat(self.raw(), || Flat::fill(start, value, bytes)) } {
            return Ok(());
        }
        let (_entered, stream) = self.enter()?;
        // SAFETY: the caller's promise.
        Ok(unsafe { sys::cuMemsetD8Async(start, value, bytes, stream) }.result()?)
    }

    /// # Safety
    ///
    /// `arguments` point to values of the kernel's parameter types, with every byte initialised. The
    /// memory that the kernel touches stays valid and free of races until the stream has run it.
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

/// A step that is open on a stream. It ends when this is dropped, so on a panic too.
pub(crate) struct Step<'a>(&'a Stream);

impl<'a> Step<'a> {
    pub(super) fn open(stream: &'a Stream, flat_kernel: &Function) -> Step<'a> {
        stream.steps.open(flat_kernel);
        Step(stream)
    }

    pub fn close(self) -> Result<()> {
        let stream = self.0;
        drop(self);
        stream.steps.take_failure()
    }
}

impl Drop for Step<'_> {
    fn drop(&mut self) {
        self.0.steps.close(self.0.raw());
    }
}

/// From [`Stream::pause_steps`].
pub(crate) struct Paused(Arc<Stream>);

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.steps.resume();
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
