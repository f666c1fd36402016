//! The reused buffers through which ordinary, pageable host memory travels to and from a GPU.
//!
//! The GPU's DMA engines reach only pinned memory, which is slow to allocate. So each `Gpu` keeps a
//! stock of *lanes*, and `copy/transfer.rs` borrows one for each team of threads in a transfer.
//!
//! ```text
//!                 +--> pinned buffer 0 --+
//! host view ------+                      +--> device buffer ------> device view
//!     threads     +--> pinned buffer 1 --+ DMA             kernel
//! ```

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use super::{DeviceMemory, PinnedMemory, Stream, event::Event, pool::Pool};
use crate::{Result, runtime::sync::lock};

/// The bytes in each of a lane's three buffers, and so the largest chunk of a transfer.
pub(crate) const LANE_BUFFER: usize = 4 << 20;
/// The most lanes that one copy uses, and that a GPU keeps between copies.
pub(crate) const MAX_LANES: usize = 16;

/// The buffers and the stream for moving one chunk after another. There are two pinned buffers, so
/// that the host can work on one while the GPU works on the other. One device buffer is enough,
/// since the stream puts its uses in order.
pub(crate) struct Lane {
    pub stream: Arc<Stream>,
    pub on_device: DeviceMemory,
    /// `done[i]` is recorded after the GPU's last use of pinned buffer `i`. The host waits for it
    /// before it touches that buffer.
    pub done: [Event; 2],
    /// Both pinned buffers, back to back.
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

    /// The start of pinned buffer 0 or 1.
    pub fn pinned(&self, which: usize) -> *mut u8 {
        self.pinned.as_ptr().wrapping_add(which * LANE_BUFFER)
    }
}

/// One GPU's stock of lanes. They are made when first needed.
pub(crate) struct Lanes {
    pool: Arc<Pool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Lane>,
    /// How many lanes are out on loan.
    lent: usize,
}

impl Lanes {
    pub(super) fn new(pool: &Arc<Pool>) -> Lanes {
        Lanes { pool: pool.clone(), state: Mutex::default() }
    }

    /// Lends a lane, however many are out, because a transfer cannot do without its first. It fails
    /// only if a new lane cannot be made.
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

    /// Lends a further lane, unless `MAX_LANES` are out already or memory is short.
    pub fn take_spare(&self) -> Option<LentLane<'_>> {
        let room = lock(&self.state).lent < MAX_LANES;
        room.then(|| self.take().ok())?
    }
}

/// A lane on loan, which goes back to the stock when dropped. The borrower must fence its work
/// first.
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
