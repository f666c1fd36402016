//! Reused buffers through which pageable memory reaches the GPU.

use std::{
    cell::Cell,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::{AtomicU32, Ordering}},
    time::{Duration, Instant},
};

use cudarc::driver::sys;

use super::{DeviceMemory, PinnedMemory, Stream, memory::Pool};
use crate::Result;

/// Bytes in each of a lane's buffers.
pub(crate) const LANE_BUFFER: usize = 4 << 20;
/// The most lanes that one copy uses, and that a GPU keeps between copies.
pub(crate) const MAX_LANES: usize = 16;

/// After this long, a wait is left to the driver, which also learns of faults.
const PATIENCE: Duration = Duration::from_millis(20);

/// A point in a stream.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u32);

/// What one thread needs to move chunks: the host works on one pinned buffer while the GPU works on
/// the other. The stream's order is enough to share one device buffer.
pub(crate) struct Lane {
    pub stream: Arc<Stream>,
    pub on_device: DeviceMemory,
    /// The two buffers, and then the number of the last ticket that the GPU has passed.
    pinned: PinnedMemory,
    issued: Cell<u32>,
}

impl Lane {
    fn new(pool: &Arc<Pool>) -> Result<Lane> {
        let context = pool.context();
        let stream = Arc::new(Stream::adopt(context.new_stream()?)?);
        let on_device = DeviceMemory::new(pool, &stream, LANE_BUFFER)?;
        // From here on, other streams may use the buffer too.
        stream.fence()?;
        let pinned = PinnedMemory::new(context, 2 * LANE_BUFFER + size_of::<u32>())?;
        // SAFETY: the counter lies within the allocation, at an aligned place.
        unsafe { pinned.as_ptr().add(2 * LANE_BUFFER).cast::<u32>().write(0) };
        Ok(Lane { stream, on_device, pinned, issued: Cell::new(0) })
    }

    pub fn pinned(&self, which: usize) -> *mut u8 {
        self.pinned.as_ptr().wrapping_add(which * LANE_BUFFER)
    }

    /// Marks this point in `stream`, which must be fenced before the lane is used with another.
    pub fn ticket(&self, stream: &Stream) -> Result<Ticket> {
        let ticket = self.issued.get().wrapping_add(1);
        self.issued.set(ticket);
        // SAFETY: the counter is pinned, and lives until the stream has been fenced.
        unsafe { sys::cuStreamWriteValue32_v2(stream.bind()?, self.pinned(2) as u64, ticket, 0) }.result()?;
        Ok(Ticket(ticket))
    }

    /// Waits until the GPU has passed `ticket`. Waiting on an event would do too, but many threads
    /// that wait inside the driver keep the others from enqueueing.
    pub fn wait(&self, stream: &Stream, Ticket(ticket): Ticket) -> Result<()> {
        // SAFETY: the counter is initialised and aligned, and the GPU writes it whole.
        let passed = unsafe { AtomicU32::from_ptr(self.pinned(2).cast()) };
        let start = Instant::now();
        while (passed.load(Ordering::Acquire).wrapping_sub(ticket) as i32) < 0 {
            if start.elapsed() > PATIENCE {
                return stream.fence();
            }
            std::thread::yield_now();
        }
        Ok(())
    }
}

pub(crate) struct Lanes {
    pool: Arc<Pool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Lane>,
    lent: usize,
}

impl Lanes {
    pub(super) fn new(pool: &Arc<Pool>) -> Lanes {
        Lanes { pool: pool.clone(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lane that a copy cannot do without.
    pub fn take(&self) -> Result<LentLane<'_>> {
        let mut state = self.state();
        state.lent += 1;
        let mut lent = LentLane { lane: state.idle.pop(), lanes: self };
        drop(state);
        if lent.lane.is_none() {
            lent.lane = Some(Lane::new(&self.pool)?);
        }
        Ok(lent)
    }

    /// A further lane, unless enough are at work to fill the link or memory is short.
    pub fn take_spare(&self) -> Option<LentLane<'_>> {
        let room = self.state().lent < MAX_LANES;
        room.then(|| self.take().ok())?
    }
}

/// Goes back to its GPU when dropped. The borrower fences its work first.
pub(crate) struct LentLane<'a> {
    lane: Option<Lane>,
    lanes: &'a Lanes,
}

impl Deref for LentLane<'_> {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        self.lane.as_ref().expect("`take` returns only filled loans")
    }
}

impl Drop for LentLane<'_> {
    fn drop(&mut self) {
        let mut state = self.lanes.state();
        state.lent -= 1;
        if state.idle.len() < MAX_LANES {
            state.idle.extend(self.lane.take());
        }
    }
}
