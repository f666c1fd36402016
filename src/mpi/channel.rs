//! Whole views between two ranks.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use mpi::{ffi, topology::SimpleCommunicator, traits::*};

use super::{
    block::{Block, Kind, disagreement},
    exchange::{Exchange, InFlight, Staging},
    message::Piece,
};
use crate::{
    Element, Error, Layout, MAX_RANK, MemSpace, Result, ViewRef,
    engine::{Memory, plan::Side},
    space::Place,
};

/// What a sender tells its receiver, and what a receiver tells its sender.
const OFFER_TAG: i32 = 1;
const REQUEST_TAG: i32 = 2;

/// Sends and receives whole views. The two ends may differ in layout and space.
///
/// The ends first compare their element types and extents, and both get an error if those differ.
/// So a send returns only once its receive has been called, as `MPI_Ssend` does: in a ring, use
/// [`send_receive`](Self::send_receive). The channel keeps its staging buffer for the next call.
///
/// ```no_run
/// use stridekit::{LayoutLeft, View, mpi::{Channel, rsmpi::{self, traits::*}}};
///
/// let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
/// let mut channel = Channel::new(&universe.world());
/// match universe.world().rank() {
///     0 => channel.send(&View::<f64, 2>::zeros([30, 40])?, 1)?,
///     1 => channel.receive(&mut View::<f64, 2, LayoutLeft>::zeros([30, 40])?, 0)?,
///     _ => {}
/// }
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct Channel {
    communicator: SimpleCommunicator,
    exchange: Exchange,
    staging: Staging,
    requests: Vec<ffi::MPI_Request>,
    statuses: Vec<ffi::MPI_Status>,
}

/// This rank's end of a message.
#[derive(Clone, Copy)]
struct End<'a> {
    block: Block,
    memory: Memory<'a>,
    peer: i32,
}

impl<'a> End<'a> {
    fn of<T: Element, const R: usize>(
        view: &'a ViewRef<T, R, impl Layout, impl MemSpace>,
        peer: i32,
    ) -> Option<Self> {
        Some(End { block: Block::of(view, [0; R]), memory: view.memory(), peer })
    }
}

/// A block with no start. Only the axes in use travel, since MPI has a faster path for short messages.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    is_ready: usize,
    kind: Kind,
    extents_and_strides: [[i64; 2]; MAX_RANK],
}

impl Header {
    fn new(block: &Block, is_ready: bool) -> Header {
        let extents_and_strides =
            std::array::from_fn(|axis| [block.extents[axis], block.strides[axis] as i64]);
        Header { is_ready: is_ready as usize, kind: block.kind, extents_and_strides }
    }

    fn bytes_in_use(&self) -> usize {
        offset_of!(Header, extents_and_strides)
            + size_of_val(&self.extents_and_strides[..self.kind.rank])
    }

    fn block(&self) -> Block {
        let extents = self.extents_and_strides.map(|axis| axis[0]);
        let strides = self.extents_and_strides.map(|axis| axis[1] as isize);
        Block { kind: self.kind, start: [0; _], extents, strides }
    }
}

impl Channel {
    /// Every rank of `communicator` must call this.
    pub fn new(communicator: &impl Communicator) -> Channel {
        let (exchange, staging, requests, statuses) = Default::default();
        Channel { communicator: communicator.duplicate(), exchange, staging, requests, statuses }
    }

    /// Sends `src` to rank `to`.
    pub fn send<T: Element, const R: usize>(
        &mut self,
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
        to: i32,
    ) -> Result<()> {
        // SAFETY: the view is borrowed.
        unsafe { self.transfer(None, End::of(src, to)) }
    }

    /// Receives into `dst` from rank `from`.
    pub fn receive<T: Element + Pod, const R: usize>(
        &mut self,
        dst: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
        from: i32,
    ) -> Result<()> {
        // SAFETY: the view is exclusively borrowed, and any bytes are a `T`.
        unsafe { self.transfer(End::of(dst, from), None) }
    }

    /// Receives into `dst` from rank `from` while it sends `src` to rank `to`. If one of the two is
    /// refused, the other still takes place, since its peer counts on it.
    pub fn send_receive<T: Element + Pod, const R: usize>(
        &mut self,
        (dst, from): (&mut ViewRef<T, R, impl Layout, impl MemSpace>, i32),
        (src, to): (&ViewRef<T, R, impl Layout, impl MemSpace>, i32),
    ) -> Result<()> {
        // SAFETY: as in `send` and `receive`.
        unsafe { self.transfer(End::of(dst, from), End::of(src, to)) }
    }

    unsafe fn transfer(&mut self, dst: Option<End>, src: Option<End>) -> Result<()> {
        let (own, size) = (self.communicator.rank(), self.communicator.size());
        let talks_to_itself = [dst, src].map(|end| end.is_some_and(|end| end.peer == own));
        if let Some(end) =
            [dst, src].into_iter().flatten().find(|end| !(0..size).contains(&end.peer))
        {
            return Err(Error::InvalidArgument(format!(
                "there is no rank {} among {size}",
                end.peer
            )));
        } else if talks_to_itself[0] != talks_to_itself[1] {
            return Err(Error::InvalidArgument(format!("rank {own} would wait for itself")));
        }

        // Once a receiver has said that it is ready, it must be able to take the message.
        let places = [dst, src].map(|end| end.map_or(Place::Host, |end| end.memory.place));
        let must_stage = dst.filter(|end| !end.block.lies_as(&end.block.packed_strides()));
        let ready = self.staging.reserve(
            must_stage.map_or(0, |end| end.block.len() * end.block.kind.element_size + 256),
            places,
        );
        let is_ready = ready.is_ok();
        let theirs = self.shake_hands(dst, src, is_ready);

        self.exchange.clear();
        let mut agreed = ready;
        for (side, end, theirs) in [(Side::Dst, dst, &theirs[0]), (Side::Src, src, &theirs[1])] {
            let Some(End { block, peer, .. }) = end else { continue };
            let other = theirs.block();
            if !block.has_type_of(&other) || block.extents != other.extents {
                agreed = Err(disagreement(format!(
                    "rank {own} has {block}, and rank {peer} has {}",
                    other
                )));
            } else if theirs.is_ready == 0 {
                agreed = agreed.and(Err(Error::PeerFailed { rank: peer }));
            } else if is_ready {
                let (target, source) =
                    if side == Side::Dst { (&block, &other) } else { (&other, &block) };
                self.exchange.add(Some(peer as usize), side, target, source, &[0; _]);
            }
        }
        let mut larger = Staging::default();
        let views = match self.staging.holds(self.exchange.staging_bytes, places) {
            true => Ok(()),
            false => {
                larger.reserve(self.exchange.staging_bytes, places).map(|()| self.staging = larger)
            }
        };
        let nowhere = Memory { start: std::ptr::null_mut(), place: Place::Host };
        let views =
            views.map(|()| [dst, src].map(|end| end.map_or(nowhere, |end| end.memory)).into());
        // SAFETY: the caller vouches for the views. The receive comes first in the staging, which
        // has room for it even if it could not grow, and then no send is packed.
        agreed
            .and(unsafe { self.exchange.run(&self.communicator, &self.staging, views, || Ok(())) })
    }

    /// What the sender and the receiver at the other ends say.
    fn shake_hands(&mut self, dst: Option<End>, src: Option<End>, is_ready: bool) -> [Header; 2] {
        let mut ours = [dst, src]
            .map(|end| end.map_or(Header::zeroed(), |end| Header::new(&end.block, is_ready)));
        let mut theirs = [Header::zeroed(); 2];
        let mut in_flight = InFlight { requests: &mut self.requests, statuses: &mut self.statuses };
        let ends = [(dst, REQUEST_TAG, OFFER_TAG), (src, OFFER_TAG, REQUEST_TAG)];
        for ((end, says, hears), (ours, theirs)) in
            ends.into_iter().zip(ours.iter_mut().zip(&mut theirs))
        {
            let Some(End { peer, .. }) = end else { continue };
            let (heard, said) = (size_of::<Header>(), ours.bytes_in_use());
            for (side, tag, header, bytes) in
                [(Side::Dst, hears, theirs, heard), (Side::Src, says, ours, said)]
            {
                let (start, piece) = (std::ptr::from_mut(header).cast(), Piece::bytes(0, bytes));
                // SAFETY: the headers are left alone until `in_flight` is dropped.
                unsafe { in_flight.start(&self.communicator, side, (peer, tag), start, piece) };
            }
        }
        drop(in_flight);
        theirs
    }
}
