//! Whole views between two ranks.

use std::mem::offset_of;

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable};
use mpi::{ffi, topology::SimpleCommunicator, traits::*};

use super::{
    block::{Block, ElementType, disagreement},
    collective::duplicate,
    exchange::{Exchange, InFlight, Staging},
    message::Piece,
};
use crate::{
    Element, Error, Layout, MAX_RANK, MemSpace, Result, ViewRef,
    copy::{Memory, plan::Side},
};

/// What a sender tells its receiver, and what a receiver tells its sender.
const OFFER_TAG: i32 = 1;
const REQUEST_TAG: i32 = 2;

/// Sends and receives whole views. The two ends may differ in layout and space.
///
/// The ends first compare their element types and extents, and both get an error if those differ.
/// So a send returns only once its receive has been called, as `MPI_Ssend` does: in a ring, use
/// [`send_receive`](Self::send_receive). The channel keeps its staging buffers for the next call.
///
/// ```no_run
/// use stridekit::{LayoutLeft, View, mpi::{Channel, rsmpi::{self, traits::*}}};
///
/// let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
/// let mut channel = Channel::new(&universe.world())?;
/// match universe.world().rank() {
///     0 => channel.send(&View::<f64, 2>::zeros([30, 40])?, 1)?,
///     1 => channel.receive(&mut View::<f64, 2, LayoutLeft>::zeros([30, 40])?, 0)?,
///     _ => {}
/// }
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct Channel {
    communicator: SimpleCommunicator,
    /// For receiving, and for sending.
    directions: [Direction; 2],
    /// For the headers that come, and for those that go.
    requests: [(Vec<ffi::MPI_Request>, Vec<ffi::MPI_Status>); 2],
}

#[derive(Default)]
struct Direction {
    exchange: Exchange,
    staging: Staging,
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
    kind: ElementType,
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
    ///
    /// # Errors
    ///
    /// If it is an intercommunicator.
    pub fn new(communicator: &impl Communicator) -> Result<Channel> {
        let (directions, requests) = Default::default();
        Ok(Channel { communicator: duplicate(communicator)?, directions, requests })
    }

    /// Sends `src` to rank `to`.
    pub fn send<T: Element + Pod, const R: usize>(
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

    /// # Safety
    ///
    /// The ends are views that stay borrowed, `dst` exclusively, and any bytes are its elements.
    unsafe fn transfer(&mut self, dst: Option<End>, src: Option<End>) -> Result<()> {
        let Channel { communicator, directions, requests } = self;
        let (own, size) = (communicator.rank(), communicator.size());
        let talks_to_itself = [dst, src].iter().all(|end| end.is_some_and(|end| end.peer == own));
        let (mut ours, mut theirs) = ([Header::zeroed(); 2], [Header::zeroed(); 2]);
        let (ours, theirs) = (ours.as_mut_ptr(), theirs.as_mut_ptr());
        let [mut hearing, mut saying] =
            requests.each_mut().map(|(requests, statuses)| InFlight { requests, statuses });

        let (mut outcome, mut waiting) = (Ok(()), ArrayVec::<_, 2>::new());
        let ends =
            [(dst, Side::Dst, REQUEST_TAG, OFFER_TAG), (src, Side::Src, OFFER_TAG, REQUEST_TAG)];
        for ((end, side, says, hears), direction) in ends.into_iter().zip(directions) {
            let Some(end @ End { block, memory, peer }) = end else { continue };
            if !(0..size).contains(&peer) {
                outcome =
                    Err(Error::InvalidArgument(format!("there is no rank {peer} among {size}")));
                continue;
            } else if peer == own && !talks_to_itself {
                outcome = Err(Error::InvalidArgument(format!("rank {own} would wait for itself")));
                continue;
            }
            // Once a receiver has said that it is ready, it must be able to take the message.
            let may_stage = side == Side::Dst && !block.lies_as(&block.packed_strides());
            let bytes = if may_stage { block.len() * block.kind.element_size + 256 } else { 0 };
            let ready = direction.staging.reserve(bytes, [memory.place; 2]);
            let header = Header::new(&block, ready.is_ok());
            // SAFETY: each end has its own two headers, which outlive `hearing` and `saying`.
            unsafe {
                let (ours, theirs) = (ours.add(waiting.len()), theirs.add(waiting.len()));
                ours.write(header);
                let [heard, said] =
                    [size_of::<Header>(), header.bytes_in_use()].map(|n| Piece::bytes(0, n));
                hearing.start(communicator, Side::Dst, (peer, hears), theirs.cast(), heard);
                saying.start(communicator, Side::Src, (peer, says), ours.cast(), said);
            }
            waiting.push(Some((direction, side, end, ready)));
        }

        // A peer may answer for one direction only once the other is done. So each direction's data
        // starts as soon as its own header has come.
        let mut next = || {
            let index = hearing.wait_any()?;
            let (direction, side, end, ready) = waiting[index].take()?;
            // SAFETY: this header has arrived.
            let agreed =
                ready.and_then(|()| direction.plan(own, side, end, unsafe { &*theirs.add(index) }));
            Some(agreed.map(|()| (direction, end)))
        };
        // SAFETY: the caller's promise, and each direction has been planned for its end.
        let run = |planned: Result<(&mut Direction, End)>, meanwhile: &mut dyn FnMut()| unsafe {
            planned.and_then(|(direction, end)| direction.run(communicator, end, meanwhile))
        };
        let Some(first) = next() else { return outcome };
        let mut second_outcome = None;
        let mut run_second = || {
            second_outcome
                .get_or_insert_with(|| next().map_or(Ok(()), |second| run(second, &mut || ())));
        };
        outcome = outcome.and(run(first, &mut run_second));
        run_second();
        outcome.and(second_outcome.expect("it has run"))
    }
}

impl Direction {
    fn plan(&mut self, own: i32, side: Side, end: End, theirs: &Header) -> Result<()> {
        let (End { block, peer, .. }, other) = (end, theirs.block());
        if !block.has_type_of(&other) || block.extents != other.extents {
            return Err(disagreement(format!(
                "rank {own} has {block}, and rank {peer} has {other}"
            )));
        } else if theirs.is_ready == 0 {
            return Err(Error::PeerFailed { rank: peer });
        }
        let (target, source) = if side == Side::Dst { (&block, &other) } else { (&other, &block) };
        self.exchange.clear();
        self.exchange.add(Some(peer as usize), side, target, source, &[0; _]);
        Ok(())
    }

    /// `meanwhile` is not called if this rank cannot do its part.
    ///
    /// # Safety
    ///
    /// As for `Channel::transfer`, and `plan` has accepted this end.
    unsafe fn run(
        &mut self,
        communicator: &SimpleCommunicator,
        end: End,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        let staged = self.staging.reserve(self.exchange.staging_bytes, [end.memory.place; 2]);
        let views = staged.map(|()| (end.memory, end.memory));
        let meanwhile = |_: &mut InFlight| {
            meanwhile();
            Ok(())
        };
        // SAFETY: the caller's promise. Only a send can lack its staging, and is then sent empty.
        unsafe { self.exchange.run(communicator, &self.staging, views, meanwhile) }
    }
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Channel").field("rank", &self.communicator.rank()).finish_non_exhaustive()
    }
}
