//! Holds back a stream's launches while a step is open, to send them together.
//!
//! A launch costs the host some microseconds, however small its kernel. `step_scope` saves most of
//! that for a sequence of small kernels:
//!
//! ```text
//! step_scope begins     OpenStep::open    the stream starts holding
//!   a loop              hold              its kernel and arguments go on a list
//!   a flat copy         hold_flat         it goes on the list as a launch of flat.cu
//!   a view is dropped   free              its memory goes on a second list
//! step_scope ends       close             graph.rs sends both launches, and the free follows
//! ```
//!
//! To *submit* is to give the driver all that is held. No caller can tell that its launch was held
//! back, because of three rules:
//!
//! 1. Anything else that is done to the stream, from any thread, first submits. `Stream::enter`
//!    sees to that.
//! 2. An allocation need not wait its turn, since memory may as well exist sooner. But a free must
//!    follow the held launches, so it is held back too. Meanwhile that memory can serve the
//!    stream's next allocation of the same size.
//! 3. While a view borrows memory that cudarc may free without our knowing, steps are *paused* and
//!    nothing is held back.
//!
//! If the driver refuses a held launch, its caller has long returned. So the error is kept for the
//! end of the step, or for the next fence.

use std::{
    ffi::c_void,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, ThreadId},
};

use cudarc::driver::{CudaStream, DriverError};

use super::{
    Function, Geometry, Stream,
    context::enter,
    flat::FlatArguments,
    graph::{GraphCache, LaunchList},
    pool::Allocation,
};
use crate::{Result, runtime::sync::lock};

/// The most launches that are held at once. A longer step is sent in parts, so that the GPU does
/// not stand idle while the host gathers it.
const MAX_LAUNCHES: usize = 256;
/// When the frees that are held back exceed this many bytes or allocations, the step is submitted
/// early, so that it does not tie up much memory.
const MAX_FREED_BYTES: usize = 64 << 20;
const MAX_FREED_ALLOCATIONS: usize = 256;
/// A submission keeps the small ones among this many last-freed allocations. The next step is
/// likely to want the same scratch memory, and then gets it with no call of the driver.
const KEPT_ALLOCATIONS: usize = 16;
/// The largest allocation that counts as small for that.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// What one stream holds back. It is a field of that `Stream`, which passes its own handle to each
/// method that takes a `stream`.
#[derive(Default)]
pub(super) struct HeldWork {
    /// Whether a step is open and not paused. While it is false no launch is held, so work outside
    /// a step reads this and takes no lock.
    is_holding: AtomicBool,
    /// Whether `State::failure` is set, so that a fence need not take the lock to find out.
    has_failed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The thread of each open step. A thread appears once for each of its nested steps.
    open: Vec<ThreadId>,
    /// How many `PausedSteps` guards are alive.
    pauses: usize,
    launches: LaunchList,
    /// Memory that its owner has dropped but the driver has not been told to free, oldest first.
    freed: Vec<Allocation>,
    graphs: GraphCache,
    /// The kernel of `flat.rs`. It is loaded before a step opens, so that `hold_flat` never
    /// compiles.
    flat_kernel: Option<Function>,
    /// The driver's first error for a held launch, until `take_failure` returns it.
    failure: Option<DriverError>,
}

impl HeldWork {
    /// Begins a step on this thread.
    pub fn open(&self, flat_kernel: &Function) {
        let mut state = lock(&self.state);
        state.flat_kernel.get_or_insert_with(|| flat_kernel.clone());
        state.open.push(thread::current().id());
        self.update_is_holding(&state);
    }

    /// Ends a step that this thread has opened, and submits. A step inside another of the same
    /// thread leaves its work to the outer one.
    pub fn close(&self, stream: &CudaStream) {
        let (mut state, own) = (lock(&self.state), thread::current().id());
        let place = state.open.iter().position(|&thread| thread == own);
        state.open.swap_remove(place.expect("a step ends on the thread that opened it"));
        if !state.open.contains(&own) {
            self.submit_locked(&mut state, stream);
        }
        self.update_is_holding(&state);
    }

    /// Submits, and holds nothing more until the matching `resume`.
    pub fn pause(&self, stream: &CudaStream) {
        let mut state = lock(&self.state);
        self.submit_locked(&mut state, stream);
        state.pauses += 1;
        self.update_is_holding(&state);
    }

    pub fn resume(&self) {
        let mut state = lock(&self.state);
        state.pauses -= 1;
        self.update_is_holding(&state);
    }

    fn update_is_holding(&self, state: &State) {
        self.is_holding.store(!state.open.is_empty() && state.pauses == 0, Ordering::Release);
    }

    /// The locked state, or `None` if the stream is not holding work back.
    #[inline]
    fn lock_if_holding(&self) -> Option<MutexGuard<'_, State>> {
        let is_holding = || self.is_holding.load(Ordering::Acquire);
        // The step may have closed while this thread waited for the lock.
        is_holding().then(|| lock(&self.state)).filter(|_| is_holding())
    }

    /// Holds a launch back. Returns false if the caller must launch it itself: because no step is
    /// open, steps are paused, or the driver is too old to tell the sizes of the arguments.
    ///
    /// # Safety
    ///
    /// As for `Stream::launch`.
    #[inline]
    pub unsafe fn hold(
        &self,
        stream: &CudaStream,
        function: &Function,
        geometry: Geometry,
        arguments: &[*const c_void],
    ) -> bool {
        self.lock_if_holding().is_some_and(|mut state| {
            self.submit_if_full(&mut state, stream);
            // SAFETY: the caller's promise.
            unsafe { state.launches.push(function, geometry, arguments) }
        })
    }

    /// [`hold`](Self::hold) for a flat copy or fill. `flat` may call the driver, so it runs only if
    /// a step is open. It returns `None` for work that the kernel should not do.
    ///
    /// # Safety
    ///
    /// The memory is valid and free of races in the stream's order.
    #[inline]
    pub unsafe fn hold_flat(
        &self,
        stream: &CudaStream,
        flat: impl FnOnce() -> Option<FlatArguments>,
    ) -> bool {
        let Some(mut state) = self.lock_if_holding() else { return false };
        let Some(flat) = enter(stream.context()).ok().and_then(|_entered| flat()) else {
            return false;
        };
        self.submit_if_full(&mut state, stream);
        let State { launches, flat_kernel, .. } = &mut *state;
        let kernel = flat_kernel.as_ref().expect("an open step has it");
        // SAFETY: the caller's promise, and these are the kernel's arguments.
        unsafe { launches.push(kernel, flat.geometry(), &flat.arguments()) }
    }

    fn submit_if_full(&self, state: &mut State, stream: &CudaStream) {
        if state.launches.len() == MAX_LAUNCHES {
            self.submit_locked(state, stream);
        }
    }

    /// Takes back an allocation of exactly this size whose free is held. That is sound because the
    /// new owner's work comes later on the same stream than the old owner's.
    pub fn reuse(&self, bytes: usize) -> Option<Allocation> {
        let mut state = self.lock_if_holding()?;
        let found = state.freed.iter().rposition(|allocation| allocation.bytes == bytes)?;
        Some(state.freed.remove(found))
    }

    /// Frees an allocation after all the stream's work so far, the held launches included.
    ///
    /// # Safety
    ///
    /// The stream waits for every use of the allocation.
    pub unsafe fn free(&self, stream: &CudaStream, allocation: Allocation) {
        let Some(mut state) = self.lock_if_holding() else {
            // SAFETY: the caller's promise, and no launch is held.
            return unsafe { allocation.free(stream) };
        };
        state.freed.push(allocation);
        let bytes: usize = state.freed.iter().map(|allocation| allocation.bytes).sum();
        if bytes > MAX_FREED_BYTES || state.freed.len() > MAX_FREED_ALLOCATIONS {
            self.submit_locked(&mut state, stream);
        }
    }

    /// Gives the driver all that is held.
    #[inline]
    pub fn submit(&self, stream: &CudaStream) {
        if let Some(mut state) = self.lock_if_holding() {
            self.submit_locked(&mut state, stream);
        }
    }

    /// [`submit`](Self::submit), and also frees the allocations that were kept for the next step.
    pub fn release_memory(&self, stream: &CudaStream) {
        let mut state = lock(&self.state);
        self.submit_locked(&mut state, stream);
        // SAFETY: the stream now holds every use of them.
        state.freed.drain(..).for_each(|allocation| unsafe { allocation.free(stream) });
    }

    /// Sends the held launches, and then frees the held memory except for a few small allocations.
    fn submit_locked(&self, state: &mut State, stream: &CudaStream) {
        let State { launches, freed, graphs, failure, .. } = state;
        if launches.len() > 0 {
            let (raw, context) = (stream.cu_stream(), stream.context());
            // SAFETY: each launch was valid when it was held back, and by the rules above still is.
            let sent = enter(context)
                .and_then(|_entered| unsafe { graphs.submit(launches, raw, context) });
            launches.clear();
            if let Err(error) = sent {
                failure.get_or_insert(error);
                self.has_failed.store(true, Ordering::Release);
            }
        }
        let oldest_kept = freed.len().saturating_sub(KEPT_ALLOCATIONS);
        let mut places = 0..;
        let is_due = |allocation: &mut Allocation| {
            places.next() < Some(oldest_kept) || allocation.bytes > MAX_KEPT_BYTES
        };
        // SAFETY: the stream now holds every use of them.
        freed.extract_if(.., is_due).for_each(|allocation| unsafe { allocation.free(stream) });
    }

    /// The first error since the last call from a launch that was held back.
    #[inline]
    pub fn take_failure(&self) -> Result<()> {
        if !self.has_failed.load(Ordering::Acquire) {
            return Ok(());
        }
        let mut state = lock(&self.state);
        self.has_failed.store(false, Ordering::Release);
        state.failure.take().map_or(Ok(()), |error| Err(error.into()))
    }
}

/// A step that is open on a stream. It ends when this is dropped, so on a panic too.
pub(crate) struct OpenStep<'a>(&'a Stream);

impl<'a> OpenStep<'a> {
    pub(super) fn open(stream: &'a Stream, flat_kernel: &Function) -> OpenStep<'a> {
        stream.steps.open(flat_kernel);
        OpenStep(stream)
    }

    /// Ends the step, and returns the error of any held launch that the driver refused.
    pub fn close(self) -> Result<()> {
        let stream = self.0;
        drop(self);
        stream.steps.take_failure()
    }
}

impl Drop for OpenStep<'_> {
    fn drop(&mut self) {
        self.0.steps.close(self.0.raw());
    }
}

/// Keeps a stream's steps paused until it is dropped. [`Stream::pause_steps`] makes it.
pub(crate) struct PausedSteps(pub(super) Arc<Stream>);

impl Drop for PausedSteps {
    fn drop(&mut self) {
        self.0.steps.resume();
    }
}
