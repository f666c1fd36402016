//! `deep_copy`, where the way of every copy starts.
//!
//! After a check of the extents, a copy goes one of two ways:
//!
//! - A small copy on the host is done at once by `small_copy.rs`, since planning would take longer
//!   than copying.
//! - Any other loses its types here. It becomes a [`Plan`], which has only extents and strides in
//!   bytes, and `copy::copy` hands that to the host's threads, to a GPU or to a transfer between them.
//!   So a program holds one copy of that machinery, however many types of views it has.

use super::ViewRef;
use crate::{
    Element, Error, Layout, MemSpace, Result,
    copy::{self, Memory, plan::Plan},
};

/// Copies each element of `src` to the same index of `dst`, whatever their layouts and spaces.
///
/// One planner sends the copy to a memcpy, a threaded host loop or a GPU kernel. A copy within device
/// memory is enqueued and returns at once. Any other returns when its host side is done with. Large
/// copies use the current rayon pool.
///
/// ```
/// use stridekit::{LayoutLeft, View, deep_copy};
///
/// let rows = View::<i32, 2>::from_vec([2, 3], vec![0, 1, 2, 3, 4, 5])?;
/// let mut columns = View::<i32, 2, LayoutLeft>::zeros([2, 3])?;
/// deep_copy(&mut columns, &rows)?;
/// assert_eq!(columns.as_slice().unwrap(), [0, 3, 1, 4, 2, 5]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the extents differ, staging memory runs out or the kernels cannot be compiled, with `dst` as
/// it was. Also if the GPU reports a fault.
#[inline]
#[doc(alias = "assign", alias = "copyto")]
pub fn deep_copy<T: Element, const R: usize>(
    dst: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
    src: &ViewRef<T, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    dst.check_extents(src)?;
    if dst.copy_if_small(src) {
        return Ok(());
    }
    // SAFETY: both views keep their invariants, and `dst` is exclusive, so they are disjoint.
    unsafe { plan_and_copy(size_of::<T>(), &dst.raw.mapping.extents, dst.operand(), src.operand()) }
}

/// Whether a `tracing` subscriber is listening. It gets a span for every copy, so then even the
/// smallest copies are planned.
#[inline]
pub(super) fn is_traced() -> bool {
    tracing::span_enabled!(tracing::Level::TRACE)
}

/// The source or the destination of a copy, with its types forgotten.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub memory: Memory<'a>,
    /// In elements.
    pub strides: &'a [isize],
    pub label: &'a str,
}

/// Not generic and never inlined, so that the planner is compiled once and not for each view type.
///
/// # Safety
///
/// The operands are disjoint views of these extents and this element size, and `dst` is exclusive.
#[inline(never)]
pub(crate) unsafe fn plan_and_copy(
    element_size: usize,
    extents: &[usize],
    dst: Operand,
    src: Operand,
) -> Result<()> {
    let plan = Plan::between(element_size, extents, dst.strides, src.strides);
    // SAFETY: the caller's promise.
    unsafe { run(&plan, dst, src) }
}

/// # Safety
///
/// The operands are disjoint views that the plan was made for, and `dst` is exclusive.
#[inline]
pub(super) unsafe fn run(plan: &Plan, dst: Operand, src: Operand) -> Result<()> {
    let _span = is_traced().then(|| enter_span(plan, dst.label, src.label));
    // SAFETY: the caller's promise.
    unsafe { copy::copy(plan, dst.memory, src.memory) }
}

#[cold]
pub(super) fn enter_span(plan: &Plan, dst: &str, src: &str) -> tracing::span::EnteredSpan {
    tracing::trace_span!("deep_copy", dst, src, bytes = plan.bytes(), strategy = ?plan.strategy())
        .entered()
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    #[inline]
    pub(super) fn check_extents<U: Element>(
        &self,
        src: &ViewRef<U, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        if self.extents() == src.extents() {
            return Ok(());
        }
        Err(Error::ExtentMismatch { destination: self.described(), source_view: src.described() })
    }

    /// The plan for a copy from a view with the same extents.
    pub(super) fn plan_from(&self, src: &ViewRef<T, R, impl Layout, impl MemSpace>) -> Plan {
        Plan::between(size_of::<T>(), &self.extents(), &self.strides(), &src.strides())
    }

    #[inline]
    pub(super) fn operand(&self) -> Operand<'_> {
        Operand { memory: self.memory(), strides: &self.raw.mapping.strides, label: self.label() }
    }
}
