//! Transfers that run while the host goes on.

use super::{
    Memory,
    plan::{Plan, Side},
};
#[cfg(feature = "cuda")]
use crate::runtime::cuda::Stream;
use crate::{Result, runtime::cuda::Queue};

/// The streams that hold unfinished transfers. Dropping this waits for them.
#[derive(Default)]
pub(crate) struct Pending {
    #[cfg(feature = "cuda")]
    streams: Vec<std::sync::Arc<Stream>>,
}

#[cfg(feature = "cuda")]
impl Pending {
    /// Enqueues a copy between pinned memory on `host_side` and device memory whose home is `home`.
    /// It follows the work that `home` holds now, but later work there does not wait for it.
    ///
    /// # Safety
    ///
    /// As for [`copy`](super::copy), until `finish` returns or `self` is dropped.
    pub unsafe fn start(
        &mut self,
        home: &Queue,
        plan: &Plan,
        host_side: Side,
        dst: Memory,
        src: Memory,
    ) -> Result<()> {
        if plan.block == 0 {
            return Ok(());
        }
        let stream = home.side_stream(host_side == Side::Src)?;
        if !self.streams.iter().any(|known| std::sync::Arc::ptr_eq(known, stream)) {
            self.streams.push(stream.clone());
        }
        stream.wait_for(&home.stream)?;
        // SAFETY: the caller's promise.
        unsafe {
            super::transfer::enqueue_unstaged(
                &home.gpu, stream, plan, host_side, dst.start, src.start,
            )
        }
    }

    /// Waits for every stream, even after one has failed.
    pub fn finish(&mut self) -> Result<()> {
        self.streams.drain(..).map(|stream| stream.fence()).fold(Ok(()), Result::and)
    }
}

#[cfg(not(feature = "cuda"))]
impl Pending {
    pub unsafe fn start(
        &mut self,
        home: &Queue,
        _: &Plan,
        _: Side,
        _: Memory,
        _: Memory,
    ) -> Result<()> {
        match *home {}
    }

    pub fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

#[cfg(feature = "cuda")]
impl Drop for Pending {
    fn drop(&mut self) {
        // A loop's failure stays with its own stream, for a fence that can return it.
        self.streams.drain(..).for_each(|stream| _ = stream.wait());
    }
}
