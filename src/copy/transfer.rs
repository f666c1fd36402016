//! Copies between the host and a GPU, and between two GPUs.
//!
//! The host only packs the bytes that belong to the view, in its own order. Any change of layout
//! happens on the GPU, where it costs a small fraction of the link's time.
//!
//! To upload 16 MB, threads pack 2 MB into one pinned buffer while the link empties another. Those
//! two, and a buffer on the GPU, are a *lane*.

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

/// Up to this size, a single call to the driver is the quickest way.
const SMALL: usize = 256 << 10;
/// Smaller chunks cost more in driver calls than they gain in overlap.
const SMALLEST_CHUNK: usize = 512 << 10;
/// Enough that the link seldom waits for a thread's first chunk, or the thread for its last.
const CHUNKS_PER_THREAD: usize = 7;
/// A chunk keeps device runs of this many bytes, so that its kernel moves whole sectors.
const DEVICE_RUN: usize = 256;
/// A kernel reaches pinned memory at link speed if its runs are this long.
const LINK_RUN: usize = 256;
/// The device memory in which a pinned or peer copy changes its layout, chunk by chunk.
const SCRATCH: usize = 64 << 20;

/// How the host's threads share a transfer. Each team has a lane, and works on one chunk at a time.
struct Teams {
    count: usize,
    /// How a team copies a chunk to or from the lane's pinned buffer.
    way: Way,
    chunk_bytes: usize,
}

impl Teams {
    fn new(plan: &Plan, host_side: Side) -> Teams {
        /// Less is not worth a thread, or the fence after its streaming stores.
        const PER_THREAD: usize = 64 << 10;
        let (bytes, footprint) = (plan.bytes(), plan.footprint(host_side));
        if host_side == Side::Dst || bytes <= SMALL {
            // A thread waits for each chunk that arrives, so each has a lane to itself.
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

/// Copies between a GPU and host memory, and waits until that is done.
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
    let is_quickest = match pinned {
        true => bytes <= SMALL || plan.run(host_side, 0).span >= LINK_RUN,
        false => bytes <= SMALL && flat,
    };
    // The first lane is taken before anything moves, so that running out of memory changes nothing.
    let first_lane = match (!is_quickest).then(|| gpu.lanes.take()) {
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
    let Teams { count: threads, way, chunk_bytes } = Teams::new(plan, host_side);
    let chunks = Chunks::new(plan, host_side, DEVICE_RUN, chunk_bytes);
    let (dst, src) = (Shared(dst), Shared(src));
    threads::try_share(chunks.len(), threads, &|claims| {
        let first = lock(&first_lane).take();
        let Some(lane) = first.or_else(|| gpu.lanes.take_spare()) else { return Ok(()) };
        let stream = if threads == 1 { home } else { &lane.stream };
        let pipe = Pipe { gpu, stream, lane: &lane, way, dst: dst.get(), src: src.get() };
        let chunks = claims.map(|index| chunks.get(index));
        // SAFETY: the caller's promise, which lasts until the fence, and each chunk is one thread's.
        let moved = stream.wait_for(home).and_then(|()| unsafe {
            match host_side {
                Side::Src => pipe.upload(chunks),
                Side::Dst => pipe.download(chunks),
            }
        });
        stream.fence().and(moved)
    })
}

/// Enqueues a transfer that needs no help from the host's threads.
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
    // The short accesses of a transpose or a cast would waste the link, so those work on a copy in
    // device memory, if there is room for one.
    let is_plain_rows = plan.strategy() != Strategy::Tiles && plan.cast.is_none();
    let chunk_bytes = plan.bytes().min(SCRATCH);
    let is_direct = plan.bytes() <= SMALL / 4 || is_plain_rows;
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

/// One thread's part in a transfer.
struct Pipe<'a> {
    gpu: &'a Gpu,
    stream: &'a Stream,
    lane: &'a Lane,
    way: Way,
    dst: *mut u8,
    src: *const u8,
}

impl Pipe<'_> {
    /// # Safety
    ///
    /// The chunks are valid at the pipe's pointers until its stream is fenced, and fit a lane.
    unsafe fn upload(&self, chunks: impl Iterator<Item = Plan>) -> Result<()> {
        let &Pipe { gpu, stream, lane, way, dst, src } = self;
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

    /// # Safety
    ///
    /// As for `upload`.
    unsafe fn download(&self, chunks: impl Iterator<Item = Plan>) -> Result<()> {
        let &Pipe { gpu, stream, lane, way, dst, src } = self;
        let mut in_flight: Option<(Plan, usize)> = None;
        // One turn more than there are chunks, to unpack the last.
        for (chunk, which) in chunks.map(Some).chain([None]).zip([0, 1].into_iter().cycle()) {
            let arriving = in_flight.take();
            if let Some(chunk) = chunk {
                let (pack, unpack) = chunk.through_buffer(Side::Dst, Side::Dst);
                let (pinned, on_device) = (lane.pinned(which), lane.on_device.as_ptr());
                // SAFETY: the chunk fits the lane's buffers. The host emptied this pinned one a turn
                // ago, and the stream orders the uses of the device one.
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

/// Enqueues a copy between device memory whose homes are `to` and `from`.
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
        return to.stream.visiting(source_home, || unsafe {
            device::enqueue(&to.gpu, &to.stream, plan, dst, src)
        });
    }
    let cross = |dst, src, bytes| {
        // SAFETY: each call below passes ranges that are valid in the order of the two streams.
        let copy = || unsafe { to.stream.copy_from_peer(dst, &from.stream, src, bytes) };
        to.stream.visiting(source_home.clone(), copy)
    };
    if plan.is_flat() {
        let (dst, src) =
            (dst.wrapping_offset(plan.origin.dst), src.wrapping_offset(plan.origin.src));
        return cross(dst, src, plan.block);
    }
    device::prepare(&to.gpu, plan)?;
    device::prepare(&from.gpu, &plan.through_buffer(Side::Src, Side::Src).0)?;
    let buffer_bytes = plan.bytes().min(SCRATCH);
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
