//! A set of messages that start together and end together. Untyped, and planned once.

use std::alloc::Layout;

use mpi::{ffi, topology::SimpleCommunicator, traits::*};

use super::{
    block::{Block, Point},
    message::{Message, Piece, Route},
};
use crate::{
    Error, Host, Result,
    copy::{
        Memory,
        batch::Batch,
        plan::{Offsets, Side},
    },
    runtime::cuda::Queue,
    space::{Allocation, Contents, Owner, Place, sealed::MemSpace},
};

const DATA_TAG: i32 = 0;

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
    fn holds(&self, bytes: usize, places: [Place; 2]) -> bool {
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
    /// The copies into the staging buffer, out of it, and within this rank.
    pack: Batch,
    unpack: Batch,
    local: Batch,
    pub staging_bytes: usize,
    /// The elements that arrive.
    pub received: usize,
    requests: Vec<ffi::MPI_Request>,
    statuses: Vec<ffi::MPI_Status>,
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
            let size = dst.kind.element_size as isize;
            let shift = Offsets { dst: to * size, src: from * size };
            return self.local.push(&dst.plan(&dst.strides, &src.strides), (0, 1), shift);
        };
        let (messages, copies, offset) = match side {
            Side::Dst => (&mut self.receives, &mut self.unpack, to),
            Side::Src => (&mut self.sends, &mut self.pack, from),
        };
        let staging = (&mut self.staging_bytes, copies);
        messages.push(Message::new(peer, side, (&dst, &src), offset, staging));
    }

    pub fn clear(&mut self) {
        self.receives.clear();
        self.sends.clear();
        [&mut self.pack, &mut self.unpack, &mut self.local].into_iter().for_each(Batch::clear);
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
        meanwhile: impl FnOnce(&mut InFlight) -> Result<O>,
    ) -> Result<O> {
        // SAFETY: the caller's promise.
        let views = views
            .and_then(|views| unsafe { self.pack.run(&[staging.at(0), views.1]) }.map(|()| views));
        let mut discarded = Vec::<u8>::new();
        if views.is_err() {
            let unstaged =
                self.receives.iter().filter(|each| !matches!(each.route, Route::Staged(..)));
            discarded.reserve(unstaged.map(|message| message.bytes).sum());
        }
        let mut unused = discarded.as_mut_ptr();
        let mut in_flight = InFlight { requests: &mut self.requests, statuses: &mut self.statuses };
        for (messages, side) in [(&self.receives, Side::Dst), (&self.sends, Side::Src)] {
            for message in messages {
                let start = match (&message.route, &views) {
                    (Route::Staged(place), _) => staging.at(*place).start,
                    (_, Ok((dst, src))) => {
                        at(if side == Side::Dst { *dst } else { *src }, message.in_view).start
                    }
                    (_, Err(_)) => {
                        unused = unused.wrapping_add(message.bytes);
                        unused.wrapping_sub(message.bytes)
                    }
                };
                for piece in message.pieces(views.is_ok()) {
                    let piece = if side == Side::Src && views.is_err() {
                        Piece::bytes(0, 0)
                    } else {
                        piece
                    };
                    let envelope = (message.peer, DATA_TAG);
                    // SAFETY: the view, the staging and `discarded` all outlive `in_flight`.
                    unsafe { in_flight.start(communicator, side, envelope, start, piece) };
                }
            }
        }
        let (dst, src) = views?;
        // SAFETY: the caller's promise.
        unsafe { self.local.run(&[dst, src]) }?;
        let outcome = meanwhile(&mut in_flight);
        drop(in_flight);

        let expected = self
            .receives
            .iter()
            .flat_map(|message| message.pieces(true).map(|piece| (message.peer, piece)));
        for ((rank, piece), status) in expected.zip(&self.statuses) {
            let mut arrived = 0;
            // SAFETY: the status is that of a finished receive.
            unsafe { ffi::MPI_Get_count(status, piece.datatype, &mut arrived) };
            if arrived != piece.count {
                return Err(Error::PeerFailed { rank });
            }
        }
        // SAFETY: the caller's promise, and every message has arrived whole.
        unsafe { self.unpack.run(&[dst, staging.at(0)]) }.and(outcome)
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
        Piece { offset, count, datatype }: Piece,
    ) {
        // SAFETY: the caller's promise. MPI's own errors are fatal, as `duplicate` has set.
        unsafe {
            let (mut request, on) = (ffi::RSMPI_REQUEST_NULL, communicator.as_raw());
            let start = start.wrapping_add(offset).cast();
            match side {
                Side::Src => ffi::MPI_Isend(start, count, datatype, peer, tag, on, &mut request),
                Side::Dst => ffi::MPI_Irecv(start, count, datatype, peer, tag, on, &mut request),
            };
            self.requests.push(request);
        }
    }

    /// Lets MPI move data, which as a rule it does only inside its calls. Tells whether all requests
    /// are complete, and leaves them for `drop` to collect.
    pub fn advance(&mut self) -> bool {
        self.requests.iter().all(|&request| {
            let mut is_complete = 0;
            // SAFETY: the request is live or null.
            unsafe {
                ffi::MPI_Request_get_status(request, &mut is_complete, ffi::RSMPI_STATUS_IGNORE)
            };
            is_complete != 0
        })
    }

    /// Waits for one more request, and tells which it was, in the order of their starts.
    pub fn wait_any(&mut self) -> Option<usize> {
        let (count, mut index) = (self.requests.len() as i32, 0);
        // SAFETY: each request is live or null.
        unsafe {
            ffi::MPI_Waitany(
                count,
                self.requests.as_mut_ptr(),
                &mut index,
                ffi::RSMPI_STATUS_IGNORE,
            )
        };
        // With none left, the index is MPI_UNDEFINED.
        (0..count).contains(&index).then_some(index as usize)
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
