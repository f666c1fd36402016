//! Copies between the host and a GPU, and between two GPUs. `copy` calls [`with_host`] and
//! [`between_devices`], and these call `host` and `device` for the work on each side.
//!
//! The *link*, PCIe as a rule, is far slower than the GPU's memory. So only the view's own bytes
//! cross it, packed without gaps in the host's order. The GPU makes any change of layout or type,
//! which there costs a small fraction of the link's time.
//!
//! # An upload
//!
//! Take 2048 x 1024 doubles, 16 MiB, from a row-major host view to a column-major device view.
//! [`Teams`] picks two *teams* of up to 8 threads, and `Chunks` cuts the copy into 8 *chunks* of
//! 256 rows. Each team borrows a [`Lane`], which has two pinned buffers, a device buffer and a
//! stream. It then claims chunks one at a time, and takes each through three stages:
//!
//! ```text
//! host view --pack--> pinned buffer --DMA--> device buffer --unpack--> device view
//!           (threads)   0 or 1                              (a kernel, which transposes)
//!
//! time ->
//! threads:  pack to 0 | pack to 1     | pack to 0     | pack to 1     |
//! stream:             | DMA 0, unpack | DMA 1, unpack | DMA 0, unpack | DMA 1, unpack
//! ```
//!
//! If a chunk is contiguous in the device view and needs no change, the DMA writes it there
//! directly. A download runs the same stages backwards: a kernel packs, and the host unpacks.
//!
//! # Which way a copy takes
//!
//! | Copy | Way |
//! | --- | --- |
//! | Ordinary host memory, flat and up to 256 KiB | One call of the driver |
//! | Other ordinary host memory | *Staged* through lanes, as above |
//! | Pinned, and up to 256 KiB or in long runs | The GPU reaches it itself: [`enqueue_unstaged`] |
//! | Other pinned memory | Staged, since short runs would waste the link |
//! | Within one GPU | `device::enqueue`, in order with both home streams |
//! | Between two GPUs | Packed on one, sent by a peer copy, and unpacked on the other |
//!
//! A *run* is a stretch of contiguous bytes on one side of the copy. A *flat* copy is one run on
//! both.

use std::{
    iter,
    sync::{Arc, Mutex},
};

use super::{
    Memory, device,
    host::{self, Way},
    plan::{Chunks, Plan, Side, Strategy},
};
use crate::{
    Result,
    runtime::threads::{self, Shared},
    runtime::{
        cuda::{Gpu, LANE_BUFFER, Lane, MAX_LANES, Queue, Stream},
        sync::lock,
    },
    space::Place,
};

/// Up to this many bytes, a flat or pinned copy is quickest as a single call to the driver. Larger
/// ones gain more from the lanes than it costs to set those up.
const SMALL: usize = 256 << 10;
/// Up to this many bytes, a kernel transposes or converts straight across the link, with no
/// scratch.
const MAX_DIRECT: usize = SMALL / 4;
/// The bytes that make a chunk of a download worth while, and a further thread too. Smaller chunks
/// cost more in driver calls than they gain in overlap.
const SMALLEST_CHUNK: usize = 512 << 10;
/// How many chunks each thread of a download should get. A thread idles until its first chunk
/// arrives, and the link idles while it unpacks its last, so with few chunks little overlaps.
const CHUNKS_PER_THREAD: usize = 7;
/// Chunks are cut so that their runs on the device side have about this many bytes, or more. With
/// shorter runs, many of the 32-byte sectors that the kernel touches would be only partly used.
const DEVICE_RUN: usize = 256;
/// A kernel reaches pinned memory at the link's full speed if the runs there have this many bytes.
const LINK_RUN: usize = 256;
/// The size of the device buffer in which a pinned or peer copy changes its layout, chunk by chunk.
/// It bounds the memory that such a copy needs beside its views.
const SCRATCH_BYTES: usize = 64 << 20;

/// How the host's threads share a staged transfer. Each team has one lane, and its threads work
/// together on one chunk at a time.
struct Teams {
    count: usize,
    /// How a team copies a chunk to or from a pinned buffer, and with how many threads.
    way: Way,
    chunk_bytes: usize,
}

impl Teams {
    fn new(plan: &Plan, host_side: Side) -> Teams {
        /// The bytes that each thread of a team should have. Less is not worth waking it, or the
        /// memory fence after its streaming stores.
        const PER_THREAD: usize = 64 << 10;
        let (bytes, footprint) = (plan.bytes(), plan.footprint(host_side));
        if host_side == Side::Dst || bytes <= SMALL {
            // A downloading thread must wait for each chunk to arrive, so each thread is a team
            // with a lane of its own. A small upload goes the same way.
            let count = threads::worth_using(footprint, SMALLEST_CHUNK).min(MAX_LANES);
            let chunk_bytes = (bytes / (CHUNKS_PER_THREAD * count))
                .clamp(SMALLEST_CHUNK.min(bytes.div_ceil(count)), LANE_BUFFER);
            return Teams { count, way: Way { threads: 1, ..Way::for_plan(plan) }, chunk_bytes };
        }
        // The link reads a buffer at half its speed while the cores' caches hold the lines, so
        // uploads are packed with streaming stores. Each lane costs several calls to the driver, so
        // smaller uploads have fewer and larger teams. The numbers were found on 16 cores.
        const MIB: usize = 1 << 20;
        let (count, threads, chunk_bytes) = match bytes / MIB {
            ..8 => (1, 8, bytes.div_ceil(2).clamp(MIB, 2 * MIB)),
            8..64 => (2, 8, 2 * MIB),
            _ => (8, 2, LANE_BUFFER),
        };
        let threads = (footprint / PER_THREAD).clamp(1, threads);
        let way = Way { threads, streams: true, prefetches: true };
        Teams { count: count.min(threads::available()), way, chunk_bytes }
    }
}

/// Copies between a GPU and ordinary or pinned host memory, and waits until that is done.
///
/// # Safety
///
/// The plan is valid at these pointers. The device side's home is `queue`.
pub(super) unsafe fn with_host(queue: &Queue, plan: &Plan, dst: Memory, src: Memory) -> Result<()> {
    let Queue { gpu, stream: home, .. } = queue;
    let host_side = if let Place::Device(_) = dst.place { Side::Src } else { Side::Dst };
    let pinned = [dst.place, src.place].iter().any(|place| matches!(place, Place::Pinned));
    let (dst, src) = (dst.start, src.start.cast_const());
    let (bytes, flat) = (plan.bytes(), plan.is_flat());
    let skips_lanes = match pinned {
        true => bytes <= SMALL || plan.run(host_side, 0).span >= LINK_RUN,
        false => bytes <= SMALL && flat,
    };
    // The first lane is taken before anything moves, so that running out of memory leaves the
    // destination unchanged. Flat and pinned copies can then still go without a lane.
    let first_lane = match (!skips_lanes).then(|| gpu.lanes.take()) {
        Some(Ok(lane)) => Mutex::new(Some(lane)),
        Some(Err(error)) if !pinned && !flat => return Err(error),
        _ => {
            // SAFETY: the caller's promise, which lasts until the fence.
            let enqueued = unsafe { enqueue_unstaged(gpu, home, plan, host_side, dst, src) };
            return home.fence().and(enqueued);
        }
    };

    if !flat {
        device::prepare(gpu, plan)?;
    }
    let Teams { count: teams, way, chunk_bytes } = Teams::new(plan, host_side);
    let chunks = Chunks::new(plan, host_side, DEVICE_RUN, chunk_bytes);
    let (dst, src) = (Shared(dst), Shared(src));
    // The closure runs once for each team, on the thread that leads it.
    threads::try_share(chunks.len(), teams, &|claims| {
        let first = lock(&first_lane).take();
        // A team that gets no lane claims no chunks, and so leaves them to the others.
        let Some(lane) = first.or_else(|| gpu.lanes.take_spare()) else { return Ok(()) };
        // A single team has nothing to overlap with, and saves the wait between two streams.
        let stream = if teams == 1 { home } else { &lane.stream };
        let team = TeamTransfer { gpu, stream, lane: &lane, way, dst: dst.get(), src: src.get() };
        let chunks = claims.map(|index| chunks.get(index));
        // SAFETY: the caller's promise, which lasts until the fence, and each chunk is one
        // thread's.
        let moved = stream.wait_for(home).and_then(|()| unsafe {
            match host_side {
                Side::Src => team.upload(chunks),
                Side::Dst => team.download(chunks),
            }
        });
        stream.fence().and(moved)
    })
}

/// Enqueues a transfer that needs no help from the host's threads, because the GPU reads or writes
/// the host's memory itself. `host_side` says which side of the plan that memory is.
///
/// # Safety
///
/// The plan is valid at these pointers until the stream has done the copy. The host side is pinned,
/// unless the plan is flat.
pub(super) unsafe fn enqueue_unstaged(
    gpu: &Gpu,
    stream: &Arc<Stream>,
    plan: &Plan,
    host_side: Side,
    dst: *mut u8,
    src: *const u8,
) -> Result<()> {
    // A transpose or a cast makes short accesses, which would waste the link. So it is split in
    // two: a plain copy between the host and scratch memory on the GPU, and the transpose or cast
    // between that and the device view. With no room for scratch, it goes directly all the same.
    let is_plain_rows = plan.strategy() != Strategy::Tiles && plan.cast.is_none();
    let chunk_bytes = plan.bytes().min(SCRATCH_BYTES);
    let is_direct = plan.bytes() <= MAX_DIRECT || is_plain_rows;
    let Some(Ok(scratch)) = (!is_direct).then(|| gpu.padded_scratch(stream, chunk_bytes)) else {
        // SAFETY: the caller's promise.
        return unsafe { device::enqueue(gpu, stream, plan, dst, src) };
    };
    device::prepare(gpu, plan)?;
    let chunks = Chunks::new(plan, host_side, DEVICE_RUN, chunk_bytes);
    (0..chunks.len()).try_for_each(|index| {
        let (pack, unpack) = chunks.get(index).through_buffer(host_side, host_side);
        // SAFETY: the caller's promise. The chunk fits the scratch, whose uses the stream orders.
        unsafe {
            device::enqueue(gpu, stream, &pack, scratch.as_ptr(), src)?;
            device::enqueue(gpu, stream, &unpack, dst, scratch.as_ptr())
        }
    })
}

/// One team's part in a staged transfer.
struct TeamTransfer<'a> {
    gpu: &'a Gpu,
    /// The lane's stream, or the device view's home if there is only one team.
    stream: &'a Stream,
    lane: &'a Lane,
    way: Way,
    dst: *mut u8,
    src: *const u8,
}

impl TeamTransfer<'_> {
    /// Packs each chunk into one of the pinned buffers, in turns, and enqueues its way from there.
    /// The last chunks are still in flight when this returns.
    ///
    /// # Safety
    ///
    /// The chunks are valid at `self.dst` and `self.src` until the stream is fenced, and each fits
    /// a lane's buffer.
    unsafe fn upload(&self, chunks: impl Iterator<Item = Plan>) -> Result<()> {
        let &TeamTransfer { gpu, stream, lane, way, dst, src } = self;
        for (chunk, which) in chunks.zip([0, 1].into_iter().cycle()) {
            let (pack, unpack) = chunk.through_buffer(Side::Src, Side::Src);
            let (pinned, on_device) = (lane.pinned(which), lane.on_device.as_ptr());
            lane.done[which].wait()?;
            // SAFETY: the chunk fits the lane's buffers. The event shows that the GPU is done with
            // this pinned one, and the stream orders the uses of the device one.
            unsafe {
                host::copy_part(&pack, way, pinned, src);
                if unpack.is_flat() {
                    device::enqueue(gpu, stream, &unpack, dst, pinned)?;
                } else {
                    stream.copy(on_device, pinned, pack.bytes())?;
                    device::enqueue(gpu, stream, &unpack, dst, on_device)?;
                }
            }
            lane.done[which].record(stream)?;
        }
        Ok(())
    }

    /// In each turn, asks the GPU for one chunk, and meanwhile unpacks the chunk before it from the
    /// other pinned buffer.
    ///
    /// # Safety
    ///
    /// As for `upload`.
    unsafe fn download(&self, chunks: impl Iterator<Item = Plan>) -> Result<()> {
        let &TeamTransfer { gpu, stream, lane, way, dst, src } = self;
        let mut in_flight: Option<(Plan, usize)> = None;
        // One turn more than there are chunks, to unpack the last.
        for (chunk, which) in chunks.map(Some).chain([None]).zip([0, 1].into_iter().cycle()) {
            let arriving = in_flight.take();
            if let Some(chunk) = chunk {
                let (pack, unpack) = chunk.through_buffer(Side::Dst, Side::Dst);
                let (pinned, on_device) = (lane.pinned(which), lane.on_device.as_ptr());
                // SAFETY: the chunk fits the lane's buffers. The host emptied this pinned one a
                // turn ago, and the stream orders the uses of the device one.
                unsafe {
                    if pack.is_flat() {
                        device::enqueue(gpu, stream, &pack, pinned, src)?;
                    } else {
                        device::enqueue(gpu, stream, &pack, on_device, src)?;
                        stream.copy(pinned, on_device, unpack.bytes())?;
                    }
                }
                lane.done[which].record(stream)?;
                in_flight = Some((unpack, which));
            }
            if let Some((unpack, which)) = arriving {
                lane.done[which].wait()?;
                // SAFETY: the event shows that the buffer holds the chunk.
                unsafe { host::copy_part(&unpack, way, dst, lane.pinned(which)) };
            }
        }
        Ok(())
    }
}

/// Enqueues a copy within one GPU or between two. `to` is the destination's home, and `from` the
/// source's.
///
/// # Safety
///
/// The plan is valid at these pointers, in the order of those streams.
pub(super) unsafe fn between_devices(
    to: &Queue,
    from: &Queue,
    plan: &Plan,
    dst: *mut u8,
    src: *const u8,
) -> Result<()> {
    let source_home = iter::once(&*from.stream);
    if to.shares_memory_with(from) {
        // SAFETY: the caller's promise, and both sides are on this GPU.
        return to.stream.in_order_with(source_home, || unsafe {
            device::enqueue(&to.gpu, &to.stream, plan, dst, src)
        });
    }
    let cross = |dst, src, bytes| {
        // SAFETY: each call below passes ranges that are valid in the order of the two streams.
        let copy = || unsafe { to.stream.copy_from_peer(dst, &from.stream, src, bytes) };
        to.stream.in_order_with(source_home.clone(), copy)
    };
    if plan.is_flat() {
        let (dst, src) =
            (dst.wrapping_offset(plan.origin.dst), src.wrapping_offset(plan.origin.src));
        return cross(dst, src, plan.block);
    }
    // Only flat ranges can cross between GPUs. So the source's GPU packs each chunk into `outbox`,
    // that crosses to `inbox`, and the destination's GPU unpacks it.
    device::prepare(&to.gpu, plan)?;
    device::prepare(&from.gpu, &plan.through_buffer(Side::Src, Side::Src).0)?;
    let buffer_bytes = plan.bytes().min(SCRATCH_BYTES);
    let (outbox, inbox) = (
        from.gpu.scratch(&from.stream, buffer_bytes)?,
        to.gpu.padded_scratch(&to.stream, buffer_bytes)?,
    );
    let chunks = Chunks::new(plan, Side::Src, DEVICE_RUN, buffer_bytes);
    for index in 0..chunks.len() {
        let (pack, unpack) = chunks.get(index).through_buffer(Side::Src, Side::Src);
        // SAFETY: the chunk fits both buffers, and each step is in order with the buffers' homes.
        unsafe {
            device::enqueue(&from.gpu, &from.stream, &pack, outbox.as_ptr(), src)?;
            cross(inbox.as_ptr(), outbox.as_ptr(), pack.bytes())?;
            device::enqueue(&to.gpu, &to.stream, &unpack, dst, inbox.as_ptr())?;
        }
    }
    Ok(())
}
