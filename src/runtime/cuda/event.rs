//! CUDA events: marks in a stream, for which the host or another stream can wait.

use std::sync::Arc;

use cudarc::driver::{CudaContext, result, sys};

use super::{
    Stream,
    context::{KeptContext, enter, keep_alive},
};
use crate::Result;

/// A mark in a stream, which has *passed* once all the work before it is done.
pub(crate) struct Event {
    pub(super) raw: sys::CUevent,
    context: KeptContext,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(super) fn new(context: &Arc<CudaContext>) -> Result<Event> {
        let _entered = enter(context)?;
        let raw = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Event { raw, context: keep_alive(context) })
    }

    /// Moves the mark to the end of the work that `stream` holds now.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let (_entered, stream) = stream.enter()?;
        // SAFETY: the event and the stream are alive.
        Ok(unsafe { result::event::record(self.raw, stream) }?)
    }

    /// Blocks the host until the mark has passed. Returns at once if it was never recorded.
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
