//! Transfers that run while the host goes on. This is what stands behind `transfer_scope`.
//!
//! Each transfer goes to one of the `Queue`'s two side streams, one for uploads and one for
//! downloads. It therefore overlaps with transfers the other way, and with later kernels on the
//! home stream. The host side must be pinned, since no thread stays behind to pack it. [`Pending`]
//! remembers the streams, so that the scope can wait for them before its borrows of the views end.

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
        // `wait`, not `fence`: a drop cannot return a loop's failure, so it leaves that for a later
        // fence.
        self.streams.drain(..).for_each(|stream| _ = stream.wait());
    }
}
