//! Transfers that overlap with other work.

use std::{cell::RefCell, marker::PhantomData};

use super::{Subview, SubviewMut, ViewRef};
use crate::{
    Device, Element, Layout, MemSpace, Pinned, Result,
    copy::{Pending, plan::Side},
};

/// Runs `work`, which may start transfers, and then waits for them: also on an error or a panic.
///
/// A transfer follows the work already enqueued for its device view, and runs beside all that comes
/// later. Its two views stay borrowed until the scope ends, so nothing can see it half done.
///
/// ```no_run
/// use stridekit::{Device, LayoutRight, Pinned, View, transfer_scope};
///
/// let gpu = Device::new(0)?;
/// let field = View::<f64, 2, LayoutRight, Device>::zeros_in([4096, 4096], &gpu)?;
/// let mut next = View::<f64, 2, LayoutRight, Device>::zeros_in([4096, 4096], &gpu)?;
/// let mut snapshot = View::<f64, 2, LayoutRight, Pinned>::zeros_in([4096, 4096], &gpu.pinned())?;
/// transfer_scope(|scope| {
///     scope.download(&mut snapshot, &field)?;
///     next.fill(1.0) // runs while the snapshot is on its way
/// })?;
/// assert_eq!(snapshot[[0, 0]], 0.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn transfer_scope<'env, O>(work: impl FnOnce(&TransferScope<'env>) -> Result<O>) -> Result<O> {
    // `work` only borrows the scope, so it cannot forget it, and unwinding drops it.
    let scope = TransferScope { pending: RefCell::default(), env: PhantomData };
    let outcome = work(&scope);
    let finished = scope.pending.into_inner().finish();
    outcome.and_then(|outcome| finished.map(|()| outcome))
}

/// Starts the transfers of a [`transfer_scope`]. Each takes any layouts, as `deep_copy` does.
pub struct TransferScope<'env> {
    pending: RefCell<Pending>,
    /// Invariant, so that a shorter borrow cannot pass for `'env`.
    env: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'env> TransferScope<'env> {
    /// Starts a copy from pinned to device memory.
    pub fn upload<T: Element, const R: usize, LD: Layout, LS: Layout>(
        &self,
        dst: impl Into<SubviewMut<'env, T, R, LD, Device>>,
        src: impl Into<Subview<'env, T, R, LS, Pinned>>,
    ) -> Result<()> {
        let (dst, src) = (dst.into(), src.into());
        // SAFETY: both views are given up for `'env`, and `dst` is the device side.
        unsafe { self.start(dst.space(), Side::Src, &dst, &src) }
    }

    /// Starts a copy from device to pinned memory.
    pub fn download<T: Element, const R: usize, LD: Layout, LS: Layout>(
        &self,
        dst: impl Into<SubviewMut<'env, T, R, LD, Pinned>>,
        src: impl Into<Subview<'env, T, R, LS, Device>>,
    ) -> Result<()> {
        let (dst, src) = (dst.into(), src.into());
        // SAFETY: both views are given up for `'env`, and `src` is the device side.
        unsafe { self.start(src.space(), Side::Dst, &dst, &src) }
    }

    /// # Safety
    ///
    /// Both views are given up for `'env`, `dst` exclusively, and the device side's home is `home`.
    unsafe fn start<T: Element, const R: usize>(
        &self,
        home: &Device,
        host_side: Side,
        dst: &ViewRef<T, R, impl Layout, impl MemSpace>,
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        dst.check_extents(src)?;
        let plan = dst.plan_from(src);
        // SAFETY: the caller's promise, and `'env` outlasts `transfer_scope` and so `pending`.
        unsafe {
            self.pending.borrow_mut().start(
                &home.queue,
                &plan,
                host_side,
                dst.memory(),
                src.memory(),
            )
        }
    }
}
