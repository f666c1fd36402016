//! Copies that one GPU does by itself, within its own memory or to and from pinned memory.
//!
//! `transfer.rs` calls [`enqueue`] with a plan and two addresses. This module picks a kernel, works
//! out its argument and its grid, and launches it on a stream. The kernels are in `kernels/copy/`.
//! All of a copy's extents and strides travel in the argument, so a new shape compiles nothing.
//!
//! [`with_best_launch`] takes the first of these kernels that suits the copy:
//!
//! | Kernel | For | Example | Planned in |
//! | --- | --- | --- | --- |
//! | `matrix.cuh` | Small, simple transposes | 500 x 500 floats | `matrix.rs` |
//! | `words.cuh` | A gap every few bytes of the destination | RGB to RGBA | `words.rs` |
//! | `tiles.cuh` | Other transposes, and short rows | 5000 x 5000 floats, RGB to BGR | See below |
//! | `rows.cuh` | Anything | The interior of a grid | `rows.rs` |
//!
//! # The way of a large transpose
//!
//! Read the top of `kernels/copy/tiles.cuh` first, which shows a tile and names its parts.
//!
//! 1. `recent.rs` looks whether this thread has planned the same copy lately. If so, skip to 5.
//! 2. `roles.rs` lists the ways to choose the axes that a tile extends along.
//! 3. `tiling.rs` works out a tile's sizes, for each of those and for several target lengths.
//! 4. `model.rs` predicts which of these tilings is fastest, and `tiling.rs` writes its argument.
//! 5. [`run`] launches the kernel, with one thread block for each tile.
//!
//! # Terms
//!
//! | Term | Meaning |
//! | --- | --- |
//! | block | As in the plan: bytes that are contiguous on both sides. CUDA's is a *thread block* |
//! | vector | 16 aligned bytes, the widest load or store of a thread |
//! | sector | 32 aligned bytes, the unit in which the GPU's L2 cache reads and writes |
//! | word | The widest unit, of 1 to 16 bytes, to which all of a copy's blocks are aligned |
//! | slot | What a thread stores at once: one word, or a vector that it has joined from words |
//! | phase | The remainder of an address by some power of two, such as a sector |
//! | digit | An axis, in the form that a kernel uses to turn a flat index into offsets |
//! | job | A plan with its addresses, small enough for one launch |
//!
//! # The other files
//!
//! `job.rs` has the input and the output of the planners above. `params.rs` mirrors the kernels'
//! arguments, and `kernels.rs` names and loads the kernels. `weights.rs` is generated, and holds
//! the model's numbers. Two are only for tests: `emulation.rs` runs the kernels on a CPU, and
//! `sweep.rs` takes the timings that the model is fitted to.

#[cfg(test)]
mod emulation;
mod job;
mod kernels;
mod matrix;
mod model;
pub(crate) mod params;
mod recent;
mod roles;
mod rows;
#[cfg(test)]
mod sweep;
mod tiling;
#[rustfmt::skip]
mod weights;
mod words;

pub(super) use self::job::widest_word;
pub(crate) use self::params::Divisor;
use self::{
    job::{AnyLaunch, CopyJob, MAX_JOB_BYTES},
    kernels::LoadedKernels,
};
use super::{
    fill::DEVICE_PATTERN,
    plan::{Chunks, Plan, Side},
};
use crate::{
    Result,
    runtime::cuda::{DeviceMemory, Geometry, Gpu, Queue, Stream},
};

/// When a copy is too large for one job, its parts keep runs of about this many bytes in the
/// source.
const SOURCE_RUN: usize = 4096;

/// Compiles or loads the kernels that this plan or its parts may need. A copy of several launches
/// calls this first, so that a failure to compile comes before any data has moved.
pub(super) fn prepare(gpu: &Gpu, plan: &Plan) -> Result<()> {
    LoadedKernels::of(gpu, None).and(LoadedKernels::of(gpu, plan.cast)).map(drop)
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
        let chunks = Chunks::new(plan, Side::Dst, SOURCE_RUN, MAX_JOB_BYTES);
        // SAFETY: each chunk is a part of the plan.
        return (0..chunks.len())
            .try_for_each(|i| unsafe { enqueue(gpu, stream, &chunks.get(i), dst, src) });
    }
    let kernels = LoadedKernels::of(gpu, plan.cast)?;
    let job = CopyJob {
        plan,
        dst: first_dst.expose_provenance(),
        src: first_src.expose_provenance(),
        limits: &gpu.limits,
    };
    // SAFETY: the caller's promise, and each launch does exactly the job.
    with_best_launch(job, |launch| unsafe { run(kernels, stream, launch) })
}

/// Picks the kernel for a job, and calls `then` with its launch. The launch is lent and not
/// returned because each kernel's argument has a type of its own.
fn with_best_launch<R>(job: CopyJob, then: impl FnOnce(&AnyLaunch) -> R) -> R {
    if let Some(launch) = matrix::launch(job) {
        then(&launch)
    } else if words::suits(job)
        && let Some(launch) = words::launch(job)
    {
        then(&launch)
    } else if let Some(launch) = recent::tile_launch(job) {
        then(&launch)
    } else {
        then(&rows::launch(job))
    }
}

/// Puts a fill's pattern in new device memory. Up to `DEVICE_PATTERN` bytes travel as the argument
/// of the kernel `deliver`, so the host does not wait. More take a copy and a fence.
pub(super) fn upload_pattern(queue: &Queue, bytes: &[u8]) -> Result<DeviceMemory> {
    let memory = queue.gpu.scratch(&queue.stream, bytes.len())?;
    let mut message = [0u8; DEVICE_PATTERN];
    if let Some(start) = message.get_mut(..bytes.len()) {
        start.copy_from_slice(bytes);
        let (threads, to) = (bytes.len().div_ceil(params::VECTOR) as u32, memory.as_ptr());
        let geometry = Geometry { grid: [1; 3], block: [threads, 1, 1], shared_bytes: 0 };
        let arguments = [(&raw const to).cast(), message.as_ptr().cast()];
        // SAFETY: these are the kernel's parameters, and allocations end on a whole vector.
        unsafe {
            queue.stream.launch(
                LoadedKernels::of(&queue.gpu, None)?.deliver(),
                geometry,
                &arguments,
            )?
        };
    } else {
        // SAFETY: both sides are this long, and outlive the fence.
        let enqueued = unsafe { queue.stream.copy(memory.as_ptr(), bytes.as_ptr(), bytes.len()) };
        queue.fence().and(enqueued)?;
    }
    Ok(memory)
}

/// Enqueues the launch.
///
/// # Safety
///
/// The launch does a job that is valid, as for `enqueue`.
unsafe fn run(kernels: LoadedKernels, stream: &Stream, launch: &AnyLaunch) -> Result<()> {
    // SAFETY: the argument is of the kernel's type, and the caller vouches for the memory.
    unsafe { stream.launch(kernels.get(launch.kernel), launch.geometry, &[launch.argument()]) }
}
