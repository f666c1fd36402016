//! Sharing contexts and streams with cudarc.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use crate::{Device, Result, cuda::Queue};

impl Device {
    /// A handle that works in the caller's context and on the caller's stream.
    ///
    /// # Errors
    ///
    /// If there is no NVRTC.
    pub fn from_cuda_stream(stream: Arc<CudaStream>) -> Result<Device> {
        Ok(Device { queue: Arc::new(Queue::adopt(stream)?) })
    }

    /// This handle's stream. Work that you enqueue there is in order with the crate's.
    pub fn cuda_stream(&self) -> &Arc<CudaStream> {
        self.queue.stream.raw()
    }
}
