//! `deep_copy`, reusable plans, and `fill`.

use std::{fmt, marker::PhantomData};

use super::ViewRef;
use crate::{
    Element, Error, Layout, MemSpace, Order, Result, Strategy,
    copy::{self, Memory, plan::Plan},
    traverse::advance,
};

/// Up to this many elements, a plain loop is done before the planner would be.
const TINY: usize = 64;
/// Tested in `const` blocks, so that not even a debug build compiles that loop for larger elements.
const TINY_ELEMENT: usize = 64;
/// Up to this many bytes, so is a slice's `fill`.
const SMALL_FILL: usize = 16 << 10;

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
pub fn deep_copy<T: Element, const R: usize>(
    dst: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
    src: &ViewRef<T, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    dst.check_extents(src)?;
    if dst.copy_if_tiny(src) {
        return Ok(());
    }
    // SAFETY: both views keep their invariants, and `dst` is exclusive, so they are disjoint.
    unsafe { plan_and_copy(size_of::<T>(), &dst.raw.mapping.extents, dst.operand(), src.operand()) }
}

/// A subscriber that wants this module's spans gets one for every copy.
#[inline]
fn is_traced() -> bool {
    tracing::span_enabled!(tracing::Level::TRACE)
}

/// A view with no type.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    memory: Memory<'a>,
    strides: &'a [isize],
    label: &'a str,
}

/// Not generic, so that a program holds one copy of it.
///
/// # Safety
///
/// The operands are disjoint views of these extents and this element size, and `dst` is exclusive.
#[inline(never)]
unsafe fn plan_and_copy(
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
    let _span = tracing::trace_span!(
        "deep_copy",
        dst = dst.label,
        src = src.label,
        bytes = plan.bytes(),
        strategy = ?plan.strategy()
    )
    .entered();
    // SAFETY: the caller's promise.
    unsafe { copy::copy(plan, dst.memory, src.memory) }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Sets every element to `value`.
    ///
    /// ```
    /// let mut a = stridekit::View::<i32, 2>::zeros([2, 3])?;
    /// a.subview_mut((.., 1)).fill(7)?;
    /// assert_eq!(a.as_slice().unwrap(), [0, 7, 0, 0, 7, 0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Only on a device, as for [`deep_copy`].
    pub fn fill(&mut self, value: T) -> Result<()> {
        if const { size_of::<T>() <= TINY_ELEMENT } && self.is_tiny_on_host() {
            // SAFETY: with strides of 0, one value is a view of any extents.
            unsafe { self.copy_elements(&value, [0; R]) };
            return Ok(());
        }
        if let Some(elements) = self.gapless()
            && elements.len() * size_of::<T>().max(1) <= SMALL_FILL
        {
            // SAFETY: these are this view's elements and nothing else, and it is exclusive.
            unsafe { &mut *elements }.fill(value);
            return Ok(());
        }
        let plan = self.plan_from(self);
        let _span =
            tracing::trace_span!("fill", dst = self.label(), bytes = plan.bytes()).entered();
        // SAFETY: the plan covers this view, which is exclusive.
        unsafe { copy::fill(&plan, self.memory(), bytemuck::bytes_of(&value)) }
    }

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

    #[inline]
    fn is_tiny_on_host(&self) -> bool {
        !M::IS_DEVICE && self.len() <= TINY && !is_traced()
    }

    /// The extents must be equal.
    #[inline]
    fn copy_if_tiny(&mut self, src: &ViewRef<T, R, impl Layout, impl MemSpace>) -> bool {
        if const { size_of::<T>() <= TINY_ELEMENT }
            && self.is_tiny_on_host()
            && src.is_tiny_on_host()
        {
            // SAFETY: both views are on the host, with these extents.
            unsafe { self.copy_elements(src.raw.start, src.strides()) };
            return true;
        }
        false
    }

    /// # Safety
    ///
    /// This view is on the host, and `from` with `from_strides` is a view with the same extents.
    #[inline(always)]
    unsafe fn copy_elements(&mut self, mut from: *const T, from_strides: [isize; R]) {
        let (mut to, extents, to_strides) = (self.raw.start, self.extents(), self.strides());
        if R == 0 || self.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { to.copy_from_nonoverlapping(from, self.len()) };
        }
        let order = L::DENSE.unwrap_or(Order::RowMajor);
        let (fastest, mut index) = (order.axis(0, R), [0; R]);
        let outer = (1..R).map(|speed| order.axis(speed, R)).map(|axis| (axis, extents[axis]));
        loop {
            let (mut row_to, mut row_from) = (to, from);
            for _ in 0..extents[fastest] {
                // SAFETY: the caller's promise. Volatile, since the checks before a vectorised loop
                // would take longer than the row.
                unsafe { row_to.write(row_from.read_volatile()) };
                row_to = row_to.wrapping_offset(to_strides[fastest]);
                row_from = row_from.wrapping_offset(from_strides[fastest]);
            }
            let moved = |axis: usize, places: isize| {
                to = to.wrapping_offset(places * to_strides[axis]);
                from = from.wrapping_offset(places * from_strides[axis]);
            };
            if !advance(&mut index, outer.clone(), moved) {
                return;
            }
        }
    }
}

/// A [`deep_copy`] planned once, to be inspected or run many times.
///
/// ```
/// use stridekit::{CopyPlan, LayoutLeft, Strategy, View};
///
/// let src = View::<f32, 2>::zeros([300, 200])?;
/// let mut dst = View::<f32, 2, LayoutLeft>::zeros([300, 200])?;
/// let plan = CopyPlan::new(&dst, &src)?;
/// assert_eq!(plan.strategy(), Strategy::Tiles);
/// for _ in 0..3 {
///     plan.run(&mut dst, &src)?;
/// }
/// # Ok::<(), stridekit::Error>(())
/// ```
#[derive(Clone)]
pub struct CopyPlan<T, const R: usize> {
    plan: Plan,
    extents: [usize; R],
    strides: [[isize; R]; 2],
    element: PhantomData<T>,
}

impl<T: Element, const R: usize> CopyPlan<T, R> {
    /// Plans copies between views with the extents and strides of these two.
    ///
    /// # Errors
    ///
    /// If the extents differ.
    pub fn new(
        dst: &ViewRef<T, R, impl Layout, impl MemSpace>,
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<Self> {
        dst.check_extents(src)?;
        // Only a destination that could be written is sure to suit the planner.
        dst.raw.mapping.check_distinct()?;
        let (extents, strides) = (dst.extents(), [dst.strides(), src.strides()]);
        Ok(CopyPlan { plan: dst.plan_from(src), extents, strides, element: PhantomData })
    }

    /// Whether the copy is one block, rows or a transpose.
    pub fn strategy(&self) -> Strategy {
        self.plan.strategy()
    }

    /// Does the copy. The views may be in any spaces.
    ///
    /// # Errors
    ///
    /// If the views' extents or strides are not those planned for, and as for [`deep_copy`].
    pub fn run(
        &self,
        dst: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        dst.check_extents(src)?;
        let strides = [dst.strides(), src.strides()];
        if dst.extents() != self.extents || strides != self.strides {
            let found = dst.described();
            let problem =
                format!("{self:?} does not fit a copy to {found}, with strides {strides:?}");
            return Err(Error::InvalidArgument(problem));
        }
        if dst.copy_if_tiny(src) {
            return Ok(());
        }
        // SAFETY: the plan was made for such views, and `dst` is exclusive.
        unsafe { run(&self.plan, dst.operand(), src.operand()) }
    }
}

impl<T, const R: usize> fmt::Debug for CopyPlan<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyPlan")
            .field("strategy", &self.plan.strategy())
            .field("extents", &self.extents)
            .field("dst_strides", &self.strides[0])
            .field("src_strides", &self.strides[1])
            .finish()
    }
}
