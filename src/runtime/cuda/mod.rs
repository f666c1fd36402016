//! The CUDA driver and NVRTC, behind cudarc. Every entry binds its context to the calling thread.

mod cache;
mod fault;
mod gpu;
mod memory;
mod module;
mod nvrtc;
mod staging;
mod stream;

use cudarc::driver::{CudaContext, DriverError, result};

pub(crate) use self::{
    fault::{REPORT, failure_in, register_checks},
    gpu::{Gpu, Limits, MAILBOX, Queue},
    memory::{DeviceMemory, PinnedMemory, VECTOR},
    module::{Function, Geometry, KernelSet, KernelsKey, Module},
    nvrtc::{Source, Target, compile, embedded},
    staging::{LANE_BUFFER, Lane, MAX_LANES},
    stream::Stream,
};
use crate::Error;

/// Binds `context` to this thread. cudarc's own way first reports any error that a `Drop` elsewhere
/// has stored, and a fence or a free must not be skipped for that.
fn bind(context: &CudaContext) -> Result<(), DriverError> {
    // SAFETY: the context is alive.
    unsafe { result::ctx::set_current(context.cu_ctx()) }
}

/// Waits for every stream of `context`, whatever errors cudarc has stored.
fn synchronize(context: &CudaContext) -> Result<(), DriverError> {
    bind(context).and_then(|()| result::ctx::synchronize())
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let description = error.error_string().map(|text| text.to_string_lossy());
        let message = format!("{:?}: {}", error.0, description.unwrap_or_default());
        Error::Cuda { code: error.0 as u32, message }
    }
}
