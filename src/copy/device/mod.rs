//! Copies by one GPU, between memory that it can reach.
//!
//! | Copy | Kernel |
//! | --- | --- |
//! | A transpose of 500 x 500 floats | `matrix` |
//! | One of 5000 x 5000, or RGB to BGR | The tile kernel, as `frame`, `tiling` and `model` lay it out |
//! | RGB to RGBA | `words` |
//! | The interior of a grid, and whatever no other suits | `rows` |

#[cfg(test)]
mod emulation;
mod frame;
mod job;
mod kernels;
mod matrix;
mod model;
pub(crate) mod params;
mod rows;
#[cfg(test)]
mod sweep;
mod tiling;
#[rustfmt::skip]
mod weights;
mod words;

use std::cell::RefCell;

pub(crate) use self::params::Divisor;
use self::{
    job::{AnyLaunch, Job, Launch, MAX_JOB_BYTES, PHASES},
    kernels::Kernels,
    params::TilesPlan,
};
use super::{
    fill::DEVICE_PATTERN,
    plan::{Chunks, Plan, Side},
};
use crate::{
    Result,
    runtime::cuda::{DeviceMemory, Geometry, Gpu, Limits, Queue, Stream},
};

/// How many tilings each thread remembers.
const REMEMBERED: usize = 64;

/// Compiles or loads the kernels now, so that a failure comes before any data has moved.
pub(super) fn prepare(gpu: &Gpu, plan: &Plan) -> Result<()> {
    Kernels::of(gpu, None).and(Kernels::of(gpu, plan.cast)).map(drop)
}

/// Enqueues the copy on `stream`.
///
/// # Safety
///
/// The plan is valid at these pointers, in memory that the GPU can reach, until the stream has done
/// the copy. The GPU may read, and ignore, bytes between the source's elements and up to the next
/// 16-byte boundary around them.
pub(super) unsafe fn enqueue(
    gpu: &Gpu,
    stream: &Stream,
    plan: &Plan,
    dst: *mut u8,
    src: *const u8,
) -> Result<()> {
    let (first_dst, first_src) =
        (dst.wrapping_offset(plan.origin.dst), src.wrapping_offset(plan.origin.src));
    if plan.is_flat() {
        // SAFETY: the caller's promise.
        return unsafe { stream.copy(first_dst, first_src, plan.block) };
    }
    if plan.bytes() > MAX_JOB_BYTES {
        prepare(gpu, plan)?;
        let chunks = Chunks::new(plan, Side::Dst, 4096, MAX_JOB_BYTES);
        // SAFETY: each chunk is a part of the plan.
        return (0..chunks.len())
            .try_for_each(|i| unsafe { enqueue(gpu, stream, &chunks.get(i), dst, src) });
    }
    let kernels = Kernels::of(gpu, plan.cast)?;
    let job = Job {
        plan,
        dst: first_dst.expose_provenance(),
        src: first_src.expose_provenance(),
        limits: &gpu.limits,
    };
    // SAFETY: the caller's promise, and each launch does exactly the job.
    with_best_launch(job, |launch| unsafe { run(kernels, stream, launch) })
}

fn with_best_launch<R>(job: Job, then: impl FnOnce(&AnyLaunch) -> R) -> R {
    if let Some(launch) = matrix::launch(job) {
        then(&launch)
    } else if words::suits(job)
        && let Some(launch) = words::launch(job)
    {
        then(&launch)
    } else if let Some(launch) = remembered_tiles(job) {
        then(&launch)
    } else {
        then(&rows::launch(job))
    }
}

/// Puts a few bytes in device memory without waiting for the stream, as a kernel's argument.
pub(super) fn send(queue: &Queue, bytes: &[u8]) -> Result<DeviceMemory> {
    let memory = queue.gpu.scratch(&queue.stream, bytes.len())?;
    let mut message = [0u8; DEVICE_PATTERN];
    if let Some(start) = message.get_mut(..bytes.len()) {
        start.copy_from_slice(bytes);
        let (threads, to) = (bytes.len().div_ceil(params::VECTOR) as u32, memory.as_ptr());
        let geometry = Geometry { grid: [1; 3], block: [threads, 1, 1], shared_bytes: 0 };
        let arguments = [(&raw const to).cast(), message.as_ptr().cast()];
        // SAFETY: these are the kernel's parameters, and allocations end on a whole vector.
        unsafe {
            queue.stream.launch(Kernels::of(&queue.gpu, None)?.deliver(), geometry, &arguments)?
        };
    } else {
        // SAFETY: both sides are this long, and outlive the fence.
        let enqueued = unsafe { queue.stream.copy(memory.as_ptr(), bytes.as_ptr(), bytes.len()) };
        queue.fence().and(enqueued)?;
    }
    Ok(memory)
}

/// # Safety
///
/// The launch does a job that is valid, as for `enqueue`.
unsafe fn run(kernels: Kernels, stream: &Stream, launch: &AnyLaunch) -> Result<()> {
    // SAFETY: the plan is of the kernel's type, and the caller vouches for the memory.
    unsafe { stream.launch(kernels.get(launch.kernel), launch.geometry, &[launch.argument()]) }
}

/// A choice of the model's, with all that it depended on.
struct Remembered {
    plan: Plan,
    phases: (usize, usize),
    limits: Limits,
    tiles: Option<Launch<TilesPlan>>,
}

/// The launch of the tile kernel, or `None` if the row kernel suits the job better.
fn remembered_tiles(job: Job) -> Option<Launch<TilesPlan>> {
    thread_local! {
        /// The most recently used first.
        #[expect(clippy::vec_box, reason = "entries are large and move on each use")]
        static RECENT: RefCell<Vec<Box<Remembered>>> = const { RefCell::new(Vec::new()) };
    }
    if !model::wants_tiles(job) {
        return None;
    }
    let choose = || model::choose(job).map(|(frame, tiling)| tiling.launch(job, &frame));
    let phases = (job.dst % PHASES, job.src % PHASES);
    let recall = |recent: &RefCell<Vec<Box<Remembered>>>| {
        let mut recent = recent.borrow_mut();
        let found = recent.iter().position(|old| {
            (old.phases, old.plan.block, old.plan.cast, &old.plan.axes, &old.limits)
                == (phases, job.plan.block, job.plan.cast, &job.plan.axes, job.limits)
        });
        let index = found.unwrap_or_else(|| {
            recent.truncate(REMEMBERED - 1);
            recent.push(Box::new(Remembered {
                plan: job.plan.clone(),
                phases,
                limits: *job.limits,
                tiles: choose(),
            }));
            recent.len() - 1
        });
        recent[..=index].rotate_right(1);
        recent[0].tiles
    };
    let mut tiles = RECENT.try_with(recall).unwrap_or_else(|_| choose())?;
    (tiles.plan.dst, tiles.plan.src) = (job.dst as u64, job.src as u64);
    Some(tiles)
}
