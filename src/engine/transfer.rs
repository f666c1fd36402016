//! Copies between the host and a GPU, and between two GPUs.
//!
//! The host only packs the bytes that belong to the view, in its own order. Any change of layout
//! happens on the GPU, where it costs a small fraction of the link's time.

use std::{iter, sync::Mutex};

use super::{
    device,
    host::{self, Way},
    plan::{Chunks, Plan, Side},
    threads::{self, Claims, Shared, lock},
};
use crate::{
    Error, Result,
    cuda::{Gpu, LANE_BUFFER, Lane, MAX_LANES, Queue, Stream},
};

/// Up to this size, the driver's own staging of a flat pageable copy is the quickest.
const SMALL_FLAT: usize = 256 << 10;
/// Smaller chunks cost more in driver calls than they gain in overlap.
const SMALLEST_CHUNK: usize = 512 << 10;
/// A chunk keeps device runs of this many bytes, so that its kernel moves whole sectors.
const DEVICE_RUN: usize = 256;
/// A kernel reaches pinned memory at link speed if its runs are this long.
const LINK_RUN: usize = 256;
/// The buffer on each of two GPUs that copy to one another.
const PEER_BUFFER: usize = 64 << 20;

/// Copies between a GPU and the host memory on `host_side`, and waits until that is done.
///
/// # Safety
///
/// The plan is valid at these pointers. The device side's home is `queue`.
pub(super) unsafe fn with_host(
    queue: &Queue,
    plan: &Plan,
    host_side: Side,
    pinned: bool,
    dst: *mut u8,
    src: *const u8,
) -> Result<()> {
    let Queue { gpu, stream: home, .. } = queue;
    let (bytes, flat) = (plan.bytes(), plan.axes.is_empty());
    let direct = match pinned {
        true => flat || bytes <= SMALL_FLAT || plan.run(host_side, 0).span >= LINK_RUN * host::knob("ZC", 1),
        false => flat && bytes <= SMALL_FLAT,
    };
    if direct {
        // SAFETY: the caller's promise, which lasts until the fence. No kernel sees pageable memory.
        let enqueued = unsafe { device::enqueue(gpu, home, plan, dst, src) };
        return home.fence().and(enqueued);
    }

    if !flat {
        device::prepare(gpu)?;
    }
    let threads = threads::worth_using(bytes, SMALLEST_CHUNK).min(MAX_LANES);
    let chunk_bytes = (bytes / (host::knob("PARTS", 8) * threads)).clamp(host::knob("MINC", SMALLEST_CHUNK), host::knob("MAXC", LANE_BUFFER));
    let chunks = Chunks::new(plan, host_side, host::knob("DRUN", DEVICE_RUN), chunk_bytes);
    // The first lane is taken before anything moves, so that running out of memory changes nothing.
    let first_lane = Mutex::new(Some(gpu.lanes.take()?));
    let failure = Mutex::new(None::<Error>);
    let way = Way { threads: 1, streams: (host_side == Side::Dst || host::knob("UPNT", 0) == 1) && host::streams(bytes) };
    let (dst, src) = (Shared(dst), Shared(src));
    threads::share(chunks.len(), threads, &|claims| {
        let first = lock(&first_lane).take();
        let Some(lane) = first.or_else(|| gpu.lanes.take_spare()) else { return };
        let stream = if threads == 1 { home } else { &lane.stream };
        let pipe = Pipe { gpu, stream, lane: &lane, chunks: &chunks, way, dst: dst.get(), src: src.get() };
        // SAFETY: the caller's promise, which lasts until the fence, and each chunk is one thread's.
        let moved = stream.wait_for(home).and_then(|()| unsafe {
            match host_side {
                Side::Src => pipe.upload(claims),
                Side::Dst => pipe.download(claims),
            }
        });
        if let Err(error) = stream.fence().and(moved) {
            lock(&failure).get_or_insert(error);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

/// One thread's part in a transfer.
struct Pipe<'a> {
    gpu: &'a Gpu,
    stream: &'a Stream,
    lane: &'a Lane,
    chunks: &'a Chunks,
    way: Way,
    dst: *mut u8,
    src: *const u8,
}

/// A chunk as two copies: into a gapless buffer in the order of `side`, and out of it.
fn through_buffer(chunk: &Plan, side: Side) -> (Plan, Plan) {
    let order = chunk.order(side);
    (chunk.with_packed(Side::Dst, &order), chunk.with_packed(Side::Src, &order))
}

impl Pipe<'_> {
    unsafe fn upload(&self, claims: Claims) -> Result<()> {
        let &Pipe { gpu, stream, lane, way, dst, src, .. } = self;
        for (index, which) in claims.zip([0, 1].into_iter().cycle()) {
            let (pack, unpack) = through_buffer(&self.chunks.get(index), Side::Src);
            let (pinned, on_device) = (lane.pinned(which), lane.on_device.as_ptr());
            lane.done[which].wait()?;
            // SAFETY: the chunk fits the lane's buffers. The event shows that the GPU is done with
            // this pinned one, and the stream orders the uses of the device one.
            unsafe {
                host::copy_part(&pack, way, pinned, src);
                if unpack.axes.is_empty() {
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

    unsafe fn download(&self, claims: Claims) -> Result<()> {
        let &Pipe { gpu, stream, lane, way, dst, src, .. } = self;
        let mut in_flight: Option<(Plan, usize)> = None;
        // One turn more than there are chunks, to unpack the last.
        for (index, which) in claims.map(Some).chain([None]).zip([0, 1].into_iter().cycle()) {
            let arriving = in_flight.take();
            if let Some(index) = index {
                let (pack, unpack) = through_buffer(&self.chunks.get(index), Side::Dst);
                let (pinned, on_device) = (lane.pinned(which), lane.on_device.as_ptr());
                // SAFETY: the chunk fits the lane's buffers. The host emptied this pinned one a turn
                // ago, and the stream orders the uses of the device one.
                unsafe {
                    if pack.axes.is_empty() {
                        device::enqueue(gpu, stream, &pack, pinned, src)?;
                    } else {
                        device::enqueue(gpu, stream, &pack, on_device, src)?;
                        stream.copy(pinned, on_device, pack.bytes())?;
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
pub(super) unsafe fn between_devices(to: &Queue, from: &Queue, plan: &Plan, dst: *mut u8, src: *const u8) -> Result<()> {
    let source_home = iter::once(&*from.stream);
    if std::sync::Arc::ptr_eq(&to.gpu, &from.gpu) || plan.axes.is_empty() {
        // SAFETY: the caller's promise. A kernel runs only if both sides are on its GPU.
        return to.stream.visiting(source_home, || unsafe { device::enqueue(&to.gpu, &to.stream, plan, dst, src) });
    }
    device::prepare(&to.gpu)?;
    device::prepare(&from.gpu)?;
    let buffer_bytes = plan.bytes().min(PEER_BUFFER);
    let (outbox, inbox) = (from.scratch(buffer_bytes)?, to.scratch(buffer_bytes)?);
    let chunks = Chunks::new(plan, Side::Src, DEVICE_RUN, buffer_bytes);
    for index in 0..chunks.len() {
        let (pack, unpack) = through_buffer(&chunks.get(index), Side::Src);
        // SAFETY: the chunk fits both buffers, and each step is in order with the buffers' homes.
        unsafe {
            device::enqueue(&from.gpu, &from.stream, &pack, outbox.as_ptr(), src)?;
            let cross = || to.stream.copy(inbox.as_ptr(), outbox.as_ptr(), pack.bytes());
            to.stream.visiting(source_home.clone(), cross)?;
            device::enqueue(&to.gpu, &to.stream, &unpack, dst, inbox.as_ptr())?;
        }
    }
    Ok(())
}
