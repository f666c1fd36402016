//! Stands in for the `cuda` folder in a host-only build, where no GPU can be opened.
//!
//! The types are enums with no variants, so no value of them can exist, and `match *self {}` tells
//! the compiler that a method is never reached. This lets the rest of the crate name a `Queue`
//! without a `cfg` at each use. `queue.rs` documents the methods.

use crate::{Error, Result};

pub(crate) enum Queue {}
pub(crate) enum DeviceMemory {}
pub(crate) enum PinnedMemory {}
pub(crate) struct OpenStep<'a>(&'a Queue);

impl OpenStep<'_> {
    pub fn close(self) -> Result<()> {
        match *self.0 {}
    }
}

impl Queue {
    pub fn open(_: usize) -> Result<Queue> {
        Err(Error::CudaDisabled)
    }

    pub fn sibling(&self) -> Result<Queue> {
        match *self {}
    }

    pub fn fence(&self) -> Result<()> {
        match *self {}
    }

    pub fn open_step(&self) -> Result<OpenStep<'_>> {
        Ok(OpenStep(self))
    }

    pub fn wait(&self) {
        match *self {}
    }

    #[cfg(feature = "dlpack")]
    pub fn drop_when_idle(&self, _: Box<dyn Send>, _: usize) {
        match *self {}
    }

    pub fn shares_memory_with(&self, _: &Queue) -> bool {
        match *self {}
    }

    pub fn ordinal(&self) -> usize {
        match *self {}
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn free_memory(&self) -> Result<usize> {
        match *self {}
    }

    pub fn device_memory(&self, _: usize, _: bool) -> Result<(*mut u8, DeviceMemory)> {
        match *self {}
    }

    pub fn pinned_memory(&self, _: usize, _: bool) -> Result<(*mut u8, PinnedMemory)> {
        match *self {}
    }
}
