//! A set of messages that start together and end together. Untyped, and planned once.

use std::alloc::Layout;

use mpi::{ffi, topology::SimpleCommunicator, traits::*};

use super::block::{Block, Point};
use crate::{
    Error, Host, Result,
    cuda::Queue,
    engine::{
        self, Memory, Pending,
        plan::{Plan, Side},
    },
    space::{Allocation, Contents, Owner, Place, sealed::MemSpace},
};

/// MPI counts in 31 bits, so longer messages go in pieces.
const PIECE: usize = 1 << 30;
const DATA_TAG: i32 = 0;

struct Message {
    peer: i32,
    bytes: usize,
    /// Where the part starts in the view.
    in_view: isize,
    /// The copy to or from the staging buffer and the place there, unless MPI uses the view.
    staged: Option<(Plan, usize)>,
}

impl Message {
    /// `side` says which of the two parts is this rank's.
    fn new(
        peer: usize,
        side: Side,
        (dst, src): (&Block, &Block),
        offset: isize,
        staging: &mut usize,
    ) -> Message {
        // The receiver's order if it can then receive in place, or else the sender's.
        let packed = dst.packed_strides();
        let wire = if dst.lies_as(&packed) { packed } else { src.packed_strides() };
        let own = if side == Side::Src { src } else { dst };
        let bytes = own.len() * own.element_size;
        let staged = (!own.lies_as(&wire)).then(|| {
            let place = *staging;
            *staging = place.saturating_add(bytes.next_multiple_of(256));
            (
                if side == Side::Src {
                    plan(own, &wire, &own.strides)
                } else {
                    plan(own, &own.strides, &wire)
                },
                place,
            )
        });
        Message { peer: peer as i32, bytes, in_view: offset * own.element_size as isize, staged }
    }

    fn pieces(&self) -> impl Iterator<Item = (usize, i32)> {
        (0..self.bytes).step_by(PIECE).map(|first| (first, (self.bytes - first).min(PIECE) as i32))
    }
}

fn plan(part: &Block, dst: &[isize], src: &[isize]) -> Plan {
    Plan::between(
        part.element_size,
        &part.extents.map(|extent| extent as usize)[..part.rank],
        dst,
        src,
    )
}

fn at(memory: Memory, offset: isize) -> Memory {
    Memory { start: memory.start.wrapping_offset(offset), ..memory }
}

fn gpu_among(places: [Place<'_>; 2]) -> Option<&Queue> {
    places
        .into_iter()
        .find_map(|place| if let Place::Device(queue) = place { Some(queue) } else { None })
}

/// Host memory for packed messages: pinned, if a GPU is to reach it.
#[derive(Default)]
pub(super) struct Staging {
    memory: Option<Allocation>,
    bytes: usize,
}

impl Staging {
    fn is_pinned(&self) -> bool {
        matches!(self.memory, Some(Allocation { owner: Owner::Pinned(_), .. }))
    }

    /// Whether it can take `bytes` that travel to or from views in these places.
    pub fn holds(&self, bytes: usize, places: [Place; 2]) -> bool {
        bytes == 0 || (bytes <= self.bytes && (self.is_pinned() || gpu_among(places).is_none()))
    }

    /// Makes `holds` true. The old memory is freed first.
    pub fn reserve(&mut self, bytes: usize, places: [Place; 2]) -> Result<()> {
        if !self.holds(bytes, places) {
            *self = Staging::default();
            let layout = Layout::from_size_align(bytes, 1)
                .map_err(|_| Error::OutOfMemory { space: "host", bytes })?;
            let memory = match gpu_among(places) {
                Some(queue) => queue
                    .pinned_memory(bytes, false)
                    .map(|(start, memory)| Allocation { start, owner: Owner::Pinned(memory) }),
                None => Host.allocate(layout, Contents::Any),
            };
            *self = Staging { memory: Some(memory?), bytes };
        }
        Ok(())
    }

    fn at(&self, place: usize) -> Memory<'static> {
        let start = self
            .memory
            .as_ref()
            .map_or(std::ptr::null_mut(), |memory| memory.start.wrapping_add(place));
        Memory { start, place: if self.is_pinned() { Place::Pinned } else { Place::Host } }
    }
}

#[derive(Default)]
pub(super) struct Exchange {
    receives: Vec<Message>,
    sends: Vec<Message>,
    /// Copies within this rank, with their offsets in bytes in the destination and the source.
    local: Vec<(Plan, isize, isize)>,
    pub staging_bytes: usize,
    /// The elements that arrive.
    pub received: usize,
    requests: Vec<ffi::MPI_Request>,
    statuses: Vec<ffi::MPI_Status>,
    transfers: Pending,
}

impl Exchange {
    /// Adds the messages that give each rank's `targets` block what `sources` hold of it once
    /// moved by `shift`. All ranks must add the same shifts in the same order.
    pub fn add_all(
        &mut self,
        own: usize,
        targets: &[Block],
        sources: &[Block],
        shift: &Point,
        from_itself: bool,
    ) {
        for peer in 0..targets.len() {
            if peer != own {
                self.add(Some(peer), Side::Dst, &targets[own], &sources[peer], shift);
                self.add(Some(peer), Side::Src, &targets[peer], &sources[own], shift);
            } else if from_itself {
                self.add(None, Side::Dst, &targets[own], &sources[own], shift);
            }
        }
    }

    /// Adds one message, or with no peer a local copy. `side` says which block is this rank's.
    pub fn add(
        &mut self,
        peer: Option<usize>,
        side: Side,
        target: &Block,
        source: &Block,
        shift: &Point,
    ) {
        let Some((dst, to)) = target.part(source, |axis| shift[axis]) else { return };
        let (src, from) = source.part(target, |axis| -shift[axis]).expect("overlap is mutual");
        self.received += if side == Side::Dst { dst.len() } else { 0 };
        let Some(peer) = peer else {
            let size = dst.element_size as isize;
            return self.local.push((
                plan(&dst, &dst.strides, &src.strides),
                to * size,
                from * size,
            ));
        };
        let (messages, offset) =
            if side == Side::Dst { (&mut self.receives, to) } else { (&mut self.sends, from) };
        messages.push(Message::new(peer, side, (&dst, &src), offset, &mut self.staging_bytes));
    }

    pub fn clear(&mut self) {
        self.receives.clear();
        self.sends.clear();
        self.local.clear();
        (self.staging_bytes, self.received) = (0, 0);
    }

    /// Moves the data, and calls `meanwhile` while it is on its way. If `views` is an error, this
    /// rank still takes part, with empty messages, so that its peers fail rather than wait.
    ///
    /// # Safety
    ///
    /// `views` are the destination and the source that the messages were planned for, `staging` has
    /// been reserved for them, and any bytes are a valid element. Until this returns, nothing else
    /// touches the parts that are written, or writes those that are read.
    pub unsafe fn run<O>(
        &mut self,
        communicator: &SimpleCommunicator,
        staging: &Staging,
        views: Result<(Memory, Memory)>,
        meanwhile: impl FnOnce() -> Result<O>,
    ) -> Result<O> {
        // SAFETY: the caller's promise.
        let views = views
            .and_then(|views| unsafe { self.stage(Side::Src, staging, views.1) }.map(|()| views));
        let mut discarded = Vec::<u8>::new();
        if views.is_err() {
            discarded.reserve(
                self.receives
                    .iter()
                    .filter(|message| message.staged.is_none())
                    .map(|message| message.bytes)
                    .sum(),
            );
        }
        let mut unused = discarded.as_mut_ptr();
        let mut in_flight = InFlight { requests: &mut self.requests, statuses: &mut self.statuses };
        for (messages, side) in [(&self.receives, Side::Dst), (&self.sends, Side::Src)] {
            for message in messages {
                let start = match (&message.staged, &views) {
                    (Some((_, place)), _) => staging.at(*place).start,
                    (None, Ok((dst, src))) => {
                        at(if side == Side::Dst { *dst } else { *src }, message.in_view).start
                    }
                    (None, Err(_)) => {
                        unused = unused.wrapping_add(message.bytes);
                        unused.wrapping_sub(message.bytes)
                    }
                };
                for (first, bytes) in message.pieces() {
                    let bytes = if side == Side::Src && views.is_err() { 0 } else { bytes };
                    // SAFETY: the view, the staging and `discarded` all outlive `in_flight`.
                    unsafe {
                        in_flight.start(
                            communicator,
                            side,
                            (message.peer, DATA_TAG),
                            start.wrapping_add(first),
                            bytes,
                        )
                    };
                }
            }
        }
        let (dst, src) = views?;
        for (plan, to, from) in &self.local {
            // SAFETY: the caller's promise.
            unsafe { engine::copy(plan, at(dst, *to), at(src, *from)) }?;
        }
        let outcome = meanwhile();
        drop(in_flight);

        let expected = self
            .receives
            .iter()
            .flat_map(|message| message.pieces().map(|piece| (message.peer, piece.1)));
        for ((rank, bytes), status) in expected.zip(&self.statuses) {
            let mut arrived = 0;
            // SAFETY: the status is that of a finished receive.
            unsafe { ffi::MPI_Get_count(status, ffi::RSMPI_UINT8_T, &mut arrived) };
            if arrived != bytes {
                return Err(Error::PeerFailed { rank });
            }
        }
        // SAFETY: the caller's promise, and every message has arrived whole.
        unsafe { self.stage(Side::Dst, staging, dst) }.and(outcome)
    }

    /// Packs the sends or unpacks the receives. A GPU gets all its copies before the one wait.
    unsafe fn stage(&mut self, side: Side, staging: &Staging, view: Memory) -> Result<()> {
        let messages = if side == Side::Src { &self.sends } else { &self.receives };
        let started = messages.iter().try_for_each(|message| {
            let Some((plan, place)) = &message.staged else { return Ok(()) };
            let (part, packed) = (at(view, message.in_view), staging.at(*place));
            let (dst, src, host_side) = if side == Side::Src {
                (packed, part, Side::Dst)
            } else {
                (part, packed, Side::Src)
            };
            // SAFETY: the caller vouches for the view and the staging until `finish` below.
            unsafe {
                match view.place {
                    Place::Device(home) => self.transfers.start(home, plan, host_side, dst, src),
                    _ => engine::copy(plan, dst, src),
                }
            }
        });
        self.transfers.finish().and(started)
    }
}

/// Requests that are waited for when this is dropped: on an error or a panic too.
pub(super) struct InFlight<'a> {
    pub requests: &'a mut Vec<ffi::MPI_Request>,
    pub statuses: &'a mut Vec<ffi::MPI_Status>,
}

impl InFlight<'_> {
    /// Starts a send, if `side` is the source, or a receive.
    ///
    /// # Safety
    ///
    /// The bytes are MPI's to read or write until `self` is dropped.
    pub unsafe fn start(
        &mut self,
        communicator: &SimpleCommunicator,
        side: Side,
        (peer, tag): (i32, i32),
        start: *mut u8,
        bytes: i32,
    ) {
        // SAFETY: the caller's promise. MPI's own errors are fatal, as its default handler has it.
        unsafe {
            let (mut request, byte, communicator) =
                (ffi::RSMPI_REQUEST_NULL, ffi::RSMPI_UINT8_T, communicator.as_raw());
            match side {
                Side::Src => {
                    ffi::MPI_Isend(start.cast(), bytes, byte, peer, tag, communicator, &mut request)
                }
                Side::Dst => {
                    ffi::MPI_Irecv(start.cast(), bytes, byte, peer, tag, communicator, &mut request)
                }
            };
            self.requests.push(request);
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        // SAFETY: a status is plain numbers, and there is one for each live request.
        unsafe {
            self.statuses.resize(self.requests.len(), std::mem::zeroed());
            ffi::MPI_Waitall(
                self.requests.len() as i32,
                self.requests.as_mut_ptr(),
                self.statuses.as_mut_ptr(),
            );
        }
        self.requests.clear();
    }
}
