//! The CUDA driver and NVRTC, behind cudarc. `context.rs` has the rule that every call follows.

mod cache;
mod compiler;
mod context;
mod driver;
mod fault;
mod flat;
mod gpu;
mod graph;
mod handle;
mod memory;
mod module;
mod nvrtc;
mod own_work;
mod pool;
mod staging;
mod step;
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

/// Checks that the source compiles for old and new GPUs, and has these kernels.
#[cfg(test)]
pub(crate) fn assert_compiles(source: Source, kernels: &[&str]) {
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
