//! The crate's layer over the CUDA driver and NVRTC, NVIDIA's run-time compiler. It knows bytes,
//! streams and kernels, but no shapes or element types. `space/` allocates through it, and `copy/`,
//! `kernel/` and `algorithm/` launch through it. It reaches the driver by the cudarc crate.
//!
//! # Terms
//!
//! | Term | Meaning |
//! | --- | --- |
//! | [`Gpu`] | What all handles to one CUDA context share: kernels, memory pool, staging buffers |
//! | [`Queue`] | A `Gpu` with one stream. Each public `Device` handle points to one |
//! | home stream | The stream on which a piece of device memory is allocated and freed |
//! | fence | A wait for a stream that also returns the errors of the work on it |
//! | image | NVRTC's output: machine code (a cubin), or PTX for the driver to translate |
//! | step | The work inside one `step_scope`, which is held back and then sent together |
//! | lane | A set of buffers through which ordinary host memory travels to or from a GPU |
//!
//! # From source text to a launch
//!
//! ```text
//! get_or_load        loader.rs   returns the kernels at once if they are loaded. Otherwise:
//!   Modules::load    loader.rs   asks for an image, and gives it to the driver
//!     cache::image   cache.rs    reads the image from disk. If it is not there:
//!       compile      nvrtc.rs    runs the NVRTC that nvrtc_library.rs has found
//!   Module::function module.rs   looks up each kernel by name, which gives a Function
//! Stream::launch     stream.rs   has graph.rs call cuLaunchKernel. But inside a step:
//!   HeldWork::hold   step.rs     only copies the arguments, and when the step ends,
//!   GraphCache       graph.rs    sends all the held launches as one CUDA graph
//! ```
//!
//! # The other files
//!
//! | File | Job |
//! | --- | --- |
//! | `context.rs` | The guard inside which every driver call must stand. Read this first |
//! | `driver.rs` | Finding the driver's library |
//! | `gpu.rs`, `queue.rs` | Opening a GPU |
//! | `handle.rs`, `event.rs` | Owning the driver's streams and events |
//! | `memory.rs`, `pool.rs` | Device and pinned memory, and the allocator behind device memory |
//! | `staging.rs` | The lanes |
//! | `flat.rs` | memcpy and memset as a kernel, for steps |
//! | `fault.rs` | How a failed check in a GPU loop becomes an error on the host |
//! | `own_work.rs` | Waiting for the crate's own streams, before kernels are unloaded |
//! | `absent.rs` | Replaces this whole folder in a build without the `cuda` feature |

mod cache;
mod context;
mod driver;
mod event;
mod fault;
mod flat;
mod gpu;
mod graph;
mod handle;
mod loader;
mod memory;
mod module;
mod nvrtc;
mod nvrtc_library;
mod own_work;
mod pool;
mod queue;
mod staging;
mod step;
mod stream;

use cudarc::driver::DriverError;

pub(crate) use self::{
    context::{DropInContext, enter},
    fault::{REPORT_BYTES, failure_in, register_checks},
    gpu::{Gpu, Limits, MAILBOX_BYTES},
    loader::KernelSet,
    memory::{DeviceMemory, PinnedMemory, VECTOR},
    module::{Function, Geometry, Module},
    nvrtc::{NvrtcInput, Target, compile, embedded},
    queue::{Queue, WORKSPACE_BYTES},
    staging::{LANE_BUFFER, Lane, MAX_LANES},
    stream::Stream,
};
use crate::Error;

/// Checks that the source compiles for old and new GPUs, and has these kernels.
#[cfg(test)]
pub(crate) fn assert_compiles(source: NvrtcInput, kernels: &[&str]) {
    for target in [Target::Cubin(75), Target::Cubin(90), Target::Ptx(75)] {
        let image = compile(source, target).unwrap();
        for name in kernels {
            assert!(image.windows(name.len()).any(|bytes| bytes == name.as_bytes()), "{name}");
        }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let description = error.error_string().map(|text| text.to_string_lossy());
        let message = format!("{:?}: {}", error.0, description.unwrap_or_default());
        Error::Cuda { code: error.0 as u32, message }
    }
}
