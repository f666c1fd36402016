//! The CUDA driver and NVRTC, behind cudarc. `context.rs` has the rule that every call follows.

mod cache;
mod compiler;
mod context;
mod driver;
mod fault;
mod gpu;
mod handle;
mod memory;
mod module;
mod nvrtc;
mod own_work;
mod staging;
mod stream;

use cudarc::driver::DriverError;

pub(crate) use self::{
    context::{Held, enter},
    fault::{REPORT, failure_in, register_checks},
    gpu::{Gpu, Limits, MAILBOX, Queue, WORKSPACE},
    memory::{DeviceMemory, PinnedMemory, VECTOR},
    module::{Function, Geometry, KernelSet, Module},
    nvrtc::{Source, Target, compile, embedded},
    staging::{LANE_BUFFER, Lane, MAX_LANES},
    stream::Stream,
};
use crate::Error;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let description = error.error_string().map(|text| text.to_string_lossy());
        let message = format!("{:?}: {}", error.0, description.unwrap_or_default());
        Error::Cuda { code: error.0 as u32, message }
    }
}
