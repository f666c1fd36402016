//! Calling the driver without disturbing the other CUDA libraries in the process.
//!
//! The driver keeps two settings for each thread, and other libraries rely on both:
//!
//! - The *current context* is the one that driver calls act on. PyTorch and the CUDA runtime take
//!   their current GPU from it, so leaving ours current would move their work to our GPU.
//! - The *capture mode* matters while some library records a stream into a CUDA graph. In the
//!   default mode, a call such as a wait for any stream voids every such capture, on any thread.
//!   The relaxed mode leaves them alone.
//!
//! So each driver call of ours stands inside a guard, which sets both and then puts them back:
//!
//! ```text
//! let _entered = enter(context)?;   // our context is current, and the mode is relaxed
//! result::event::create(..)?;       // any calls of the driver
//!                                   // the guard drops, and the caller's settings are back
//! ```

use std::{
    mem::ManuallyDrop,
    ops::{Deref, DerefMut},
    ptr,
    sync::Arc,
};

use cudarc::driver::{
    CudaContext, DriverError, result,
    sys::{self, CUcontext, CUstreamCaptureMode},
};

/// The caller's settings, which come back when this is dropped.
#[must_use]
pub(crate) struct Entered {
    /// The context to restore, which is null if the thread had none. `None` if the caller's context
    /// is the one that we entered, so that there is nothing to restore.
    context: Option<CUcontext>,
    mode: CUstreamCaptureMode,
}

impl Entered {
    /// Saves both settings and relaxes the capture mode, but makes no context current. This is for
    /// a call into cudarc that does so by itself.
    pub(super) fn any_context() -> Result<Entered, DriverError> {
        let context = result::ctx::get_current()?.unwrap_or(ptr::null_mut());
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
        Ok(Entered { context: Some(context), mode })
    }

    /// # Safety
    ///
    /// The context is alive.
    unsafe fn new(context: CUcontext) -> Result<Entered, DriverError> {
        let mut entered = Entered::any_context()?;
        if entered.context == Some(context) {
            entered.context = None;
        } else {
            // SAFETY: the caller's promise.
            unsafe { result::ctx::set_current(context) }?;
        }
        Ok(entered)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: these are the thread's own settings from a moment ago.
        unsafe {
            _ = sys::cuThreadExchangeStreamCaptureMode(&mut self.mode);
            _ = self.context.map(|context| result::ctx::set_current(context));
        }
    }
}

/// Makes `context` current while the guard lives.
///
/// cudarc's `bind_to_thread` would not do, even inside a guard. It first returns any error that an
/// earlier `Drop` has stored in the context, and a wait or a free must not be skipped for that.
pub(crate) fn enter(context: &CudaContext) -> Result<Entered, DriverError> {
    // SAFETY: the context is borrowed.
    unsafe { Entered::new(context.cu_ctx()) }
}

/// Wraps one of cudarc's objects so that it is dropped inside a guard. Its own `Drop` would make
/// its context current and leave it so.
pub(crate) struct DropInContext<T> {
    value: ManuallyDrop<T>,
    context: CUcontext,
}

// SAFETY: the driver lets any thread use a context.
unsafe impl<T: Send> Send for DropInContext<T> {}
// SAFETY: a shared `DropInContext` gives access to nothing but a shared `T`.
unsafe impl<T: Sync> Sync for DropInContext<T> {}

impl<T> DropInContext<T> {
    /// # Safety
    ///
    /// The context lives for as long as the value does.
    pub unsafe fn new(value: T, context: &CudaContext) -> Self {
        DropInContext { value: ManuallyDrop::new(value), context: context.cu_ctx() }
    }
}

impl<T> Deref for DropInContext<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for DropInContext<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for DropInContext<T> {
    fn drop(&mut self) {
        // SAFETY: the value is still there, and so is its context. It is not used again.
        unsafe {
            let _entered = Entered::new(self.context);
            ManuallyDrop::drop(&mut self.value);
        }
    }
}

/// A counted reference to a context, by which the crate's objects keep theirs alive.
pub(super) type KeptContext = DropInContext<Arc<CudaContext>>;

pub(super) fn keep_alive(context: &Arc<CudaContext>) -> KeptContext {
    // SAFETY: the value is the context.
    unsafe { DropInContext::new(context.clone(), context) }
}
