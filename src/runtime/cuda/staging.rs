//! Reused buffers through which pageable memory reaches the GPU.

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use super::{DeviceMemory, PinnedMemory, Stream, pool::Pool, stream::Event};
use crate::{Result, runtime::sync::lock};

/// Bytes in each of a lane's buffers.
pub(crate) const LANE_BUFFER: usize = 4 << 20;
/// The most lanes that one copy uses, and that a GPU keeps between copies.
pub(crate) const MAX_LANES: usize = 16;

/// What one thread needs to move chunks: the host works on one pinned buffer while the GPU works on
/// the other. The stream's order is enough to share one device buffer.
pub(crate) struct Lane {
    pub stream: Arc<Stream>,
    pub on_device: DeviceMemory,
    /// `done[i]` follows the GPU's last use of pinned buffer `i`.
    pub done: [Event; 2],
    pinned: PinnedMemory,
}

impl Lane {
    fn new(pool: &Arc<Pool>) -> Result<Lane> {
        let context = pool.context();
        let stream = Arc::new(Stream::private(context)?);
        let on_device = DeviceMemory::new(pool, &stream, LANE_BUFFER)?;
        on_device.clear_from(0)?;
        // From here on, other streams may use the buffer too.
        stream.wait()?;
        let done = [Event::new(context)?, Event::new(context)?];
        Ok(Lane { stream, on_device, done, pinned: PinnedMemory::new(context, 2 * LANE_BUFFER)? })
    }

    pub fn pinned(&self, which: usize) -> *mut u8 {
        self.pinned.as_ptr().wrapping_add(which * LANE_BUFFER)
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

    /// The lane that a copy cannot do without.
    pub fn take(&self) -> Result<LentLane<'_>> {
        let mut state = lock(&self.state);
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
        let room = lock(&self.state).lent < MAX_LANES;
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
        let mut state = lock(&self.lanes.state);
        state.lent -= 1;
        if state.idle.len() < MAX_LANES {
            state.idle.extend(self.lane.take());
        }
    }
}
