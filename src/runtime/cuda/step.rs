//! Holding back a stream's launches while a step is open, to send them together.
//!
//! No caller can tell that its launch was held back, because of three rules:
//!
//! 1. Anything else that is done to the stream, from any thread, first *submits* what is held.
//! 2. Allocations need not wait their turn, since memory may as well exist sooner. But a free is held
//!    back too. Until it is submitted, the memory can serve the stream's next allocation of its size.
//! 3. While a view borrows memory that cudarc may free without our knowing, nothing is held back.

use std::{
    ffi::c_void,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, ThreadId},
};

use cudarc::driver::{CudaStream, DriverError};

use super::{
    Function, Geometry,
    context::enter,
    flat::Flat,
    graph::{Graphs, Launches},
    pool::Block,
};
use crate::{Result, runtime::sync::lock};

/// A longer step is sent in parts, so that the GPU does not wait long for it.
const MAX_LAUNCHES: usize = 256;
/// The most memory whose free is held back.
const MAX_FREED_BYTES: usize = 64 << 20;
const MAX_FREED_BLOCKS: usize = 256;
/// So many small blocks stay for the next step, whose scratch then costs no call of the driver's.
const KEPT_BLOCKS: usize = 16;
const SMALL_BLOCK: usize = 1 << 20;

/// What one stream holds back. Each method that takes a stream takes that one.
#[derive(Default)]
pub(super) struct Steps {
    /// False only if no launch is held, so that work outside a step takes no lock.
    is_holding: AtomicBool,
    has_failed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The thread of each open step.
    open: Vec<ThreadId>,
    pauses: usize,
    launches: Launches,
    freed: Vec<Block>,
    graphs: Graphs,
    flat_kernel: Option<Function>,
    /// Why a launch that was held back could not be made.
    failure: Option<DriverError>,
}

impl Steps {
    pub fn open(&self, flat_kernel: &Function) {
        let mut state = lock(&self.state);
        state.flat_kernel.get_or_insert_with(|| flat_kernel.clone());
        state.open.push(thread::current().id());
        self.publish(&state);
    }

    /// Ends a step that this thread has opened. One inside another leaves its work to the outer one.
    pub fn close(&self, stream: &CudaStream) {
        let (mut state, own) = (lock(&self.state), thread::current().id());
        let place = state.open.iter().position(|&thread| thread == own);
        state.open.swap_remove(place.expect("a step ends on the thread that opened it"));
        if !state.open.contains(&own) {
            self.send(&mut state, stream);
        }
        self.publish(&state);
    }

    pub fn pause(&self, stream: &CudaStream) {
        let mut state = lock(&self.state);
        self.send(&mut state, stream);
        state.pauses += 1;
        self.publish(&state);
    }

    pub fn resume(&self) {
        let mut state = lock(&self.state);
        state.pauses -= 1;
        self.publish(&state);
    }

    fn publish(&self, state: &State) {
        self.is_holding.store(!state.open.is_empty() && state.pauses == 0, Ordering::Release);
    }

    #[inline]
    fn holding(&self) -> Option<MutexGuard<'_, State>> {
        let is_holding = || self.is_holding.load(Ordering::Acquire);
        // The step may have closed while this thread waited for the lock.
        is_holding().then(|| lock(&self.state)).filter(|_| is_holding())
    }

    /// Holds a launch back. If this returns false, the caller must make it.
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
        self.holding().is_some_and(|mut state| {
            self.make_room(&mut state, stream);
            // SAFETY: the caller's promise.
            unsafe { state.launches.push(function, geometry, arguments) }
        })
    }

    /// [`hold`](Self::hold) for a flat copy or fill, which is described only if a step is open.
    ///
    /// # Safety
    ///
    /// The memory is valid and free of races in the stream's order.
    #[inline]
    pub unsafe fn hold_flat(
        &self,
        stream: &CudaStream,
        flat: impl FnOnce() -> Option<Flat>,
    ) -> bool {
        let Some(mut state) = self.holding() else { return false };
        let Some(flat) = enter(stream.context()).ok().and_then(|_entered| flat()) else {
            return false;
        };
        self.make_room(&mut state, stream);
        let State { launches, flat_kernel, .. } = &mut *state;
        let kernel = flat_kernel.as_ref().expect("an open step has it");
        // SAFETY: the caller's promise, and these are the kernel's arguments.
        unsafe { launches.push(kernel, flat.geometry(), &flat.arguments()) }
    }

    fn make_room(&self, state: &mut State, stream: &CudaStream) {
        if state.launches.len() == MAX_LAUNCHES {
            self.send(state, stream);
        }
    }

    /// A block of just this size that the stream is done with, once what is held has run.
    pub fn reuse(&self, bytes: usize) -> Option<Block> {
        let mut state = self.holding()?;
        let found = state.freed.iter().rposition(|block| block.bytes == bytes)?;
        Some(state.freed.remove(found))
    }

    /// Frees a block after all the stream's work so far.
    ///
    /// # Safety
    ///
    /// The stream waits for every use of the block.
    pub unsafe fn free(&self, stream: &CudaStream, block: Block) {
        // SAFETY: the caller's promise, and no launch is held.
        let Some(mut state) = self.holding() else { return unsafe { block.free(stream) } };
        state.freed.push(block);
        let bytes: usize = state.freed.iter().map(|block| block.bytes).sum();
        if bytes > MAX_FREED_BYTES || state.freed.len() > MAX_FREED_BLOCKS {
            self.send(&mut state, stream);
        }
    }

    /// Gives the driver all that is held.
    #[inline]
    pub fn submit(&self, stream: &CudaStream) {
        if let Some(mut state) = self.holding() {
            self.send(&mut state, stream);
        }
    }

    /// [`submit`](Self::submit), and frees the blocks that were kept for the next step too.
    pub fn release_memory(&self, stream: &CudaStream) {
        let mut state = lock(&self.state);
        self.send(&mut state, stream);
        // SAFETY: the stream now holds every use of them.
        state.freed.drain(..).for_each(|block| unsafe { block.free(stream) });
    }

    fn send(&self, state: &mut State, stream: &CudaStream) {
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
        let oldest_kept = freed.len().saturating_sub(KEPT_BLOCKS);
        let mut places = 0..;
        let is_due =
            |block: &mut Block| places.next() < Some(oldest_kept) || block.bytes > SMALL_BLOCK;
        // SAFETY: the stream now holds every use of them.
        freed.extract_if(.., is_due).for_each(|block| unsafe { block.free(stream) });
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
