//! Calling the driver without disturbing the other CUDA libraries in the process.
//!
//! The driver keeps two settings for each thread. One is the current context, from which PyTorch
//! and the CUDA runtime take their current GPU. The other is the capture mode: by default, a call
//! such as a wait for any stream voids every graph that is being captured, on any thread. So each
//! call of ours stands between [`enter`] and the drop of its guard, which puts both back.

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
    /// Null if the thread had none. `None` if it is still current.
    context: Option<CUcontext>,
    mode: CUstreamCaptureMode,
}

impl Entered {
    /// For a call into cudarc that makes some context current by itself.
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

/// Makes `context` current while the guard lives. cudarc's own way first reports any error that a
/// `Drop` elsewhere has stored, and a wait or a free must not be skipped for that.
pub(crate) fn enter(context: &CudaContext) -> Result<Entered, DriverError> {
    // SAFETY: the context is borrowed.
    unsafe { Entered::new(context.cu_ctx()) }
}

/// One of cudarc's objects, whose `Drop` would leave its context current.
pub(crate) struct Held<T> {
    value: ManuallyDrop<T>,
    context: CUcontext,
}

// SAFETY: the driver lets any thread use a context.
unsafe impl<T: Send> Send for Held<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Held<T> {}

impl<T> Held<T> {
    /// # Safety
    ///
    /// The context lives for as long as the value does.
    pub unsafe fn new(value: T, context: &CudaContext) -> Self {
        Held { value: ManuallyDrop::new(value), context: context.cu_ctx() }
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Held<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        // SAFETY: the value is still there, and so is its context. It is not used again.
        unsafe {
            let _entered = Entered::new(self.context);
            ManuallyDrop::drop(&mut self.value);
        }
    }
}

/// How the crate's objects keep their context alive.
pub(super) type Context = Held<Arc<CudaContext>>;

pub(super) fn hold(context: &Arc<CudaContext>) -> Context {
    // SAFETY: the value is the context.
    unsafe { Held::new(context.clone(), context) }
}
