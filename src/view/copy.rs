//! `deep_copy`, reusable plans, and `fill`.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Arc, OnceLock},
};

use super::ViewRef;
use crate::{
    Element, Error, Layout, MemSpace, Order, Result, Strategy,
    copy::{
        self, Memory, Prepared,
        plan::{Axis, Plan},
        unplanned,
    },
    space::Place,
    traverse::advance,
};

/// Up to this many elements, a plain loop is done before the planner would be.
const TINY: usize = 160;
/// Tested in `const` blocks, so that not even a debug build compiles that loop for larger elements.
const TINY_ELEMENT: usize = 64;
/// Up to this many bytes with no gap, a slice's own `fill` or copy is as quick as any plan.
const SMALL_FLAT: usize = 16 << 10;

/// Up to this many elements, the plain loop is done before a kernel would be. That takes longer to
/// start for more axes, and gains less for wide elements.
const fn too_few_for_kernels(rank: usize, element_size: usize) -> usize {
    if rank > 2 || element_size > 8 { 48 } else { 16 }
}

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
    if dst.copy_if_small(src) {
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
    let _span = is_traced().then(|| enter_span(plan, dst.label, src.label));
    // SAFETY: the caller's promise.
    unsafe { copy::copy(plan, dst.memory, src.memory) }
}

#[cold]
fn enter_span(plan: &Plan, dst: &str, src: &str) -> tracing::span::EnteredSpan {
    tracing::trace_span!("deep_copy", dst, src, bytes = plan.bytes(), strategy = ?plan.strategy())
        .entered()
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
            && elements.len() * size_of::<T>().max(1) <= SMALL_FLAT
            && !is_traced()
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

    /// Does the copy, if it is one of those that are quicker with no plan. The extents must be equal.
    #[inline(always)]
    fn copy_if_small<K: Layout, S: MemSpace>(&mut self, src: &ViewRef<T, R, K, S>) -> bool {
        if M::IS_DEVICE || S::IS_DEVICE || is_traced() {
            return false;
        }
        let len = self.len();
        if const { L::DENSE.is_some() }
            && L::DENSE == K::DENSE
            && len * size_of::<T>() <= SMALL_FLAT
        {
            // SAFETY: both views are on the host, with these extents, in one gapless order.
            unsafe { self.raw.start.copy_from_nonoverlapping(src.raw.start, len) };
            return true;
        }
        // The plain loop is slow if its rows are very short.
        let row =
            if R == 0 { 1 } else { self.extents()[L::DENSE.unwrap_or(Order::RowMajor).axis(0, R)] };
        if len > const { too_few_for_kernels(R, size_of::<T>()) } || (row <= 2 && len > 4) {
            let (extents, to, from) =
                (&self.raw.mapping.extents, &self.raw.mapping.strides, &src.raw.mapping.strides);
            // The numbers of the axes that are not unit, a byte each, which keeps them in a register.
            let (mut numbers, mut count) = (0u64, 0);
            for (number, &extent) in extents.iter().enumerate() {
                if R <= 3 || extent != 1 {
                    (numbers, count) = (numbers << 8 | number as u64, count + 1);
                }
            }
            let axis = |place: usize| match (numbers >> (8 * place)) as u8 as usize {
                // Only the strides of unit axes can wrap.
                number if place < count => Axis {
                    extent: extents[number],
                    src: from[number].wrapping_mul(size_of::<T>() as isize),
                    dst: to[number].wrapping_mul(size_of::<T>() as isize),
                },
                _ => Axis::UNIT,
            };
            let (size, to, from) = (size_of::<T>(), self.raw.start.cast(), src.raw.start.cast());
            // SAFETY: these are all the axes of two views on the host, and this one is exclusive.
            unsafe {
                match count {
                    ..=2 => return unplanned::two_axes(size, &[axis(0), axis(1)], to, from),
                    3 => {
                        return unplanned::three_axes(size, &[axis(0), axis(1), axis(2)], to, from);
                    }
                    _ => {}
                }
            }
        }
        if const { size_of::<T>() <= TINY_ELEMENT } && len <= TINY {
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
                // SAFETY: the caller's promise. Narrow elements are read as volatile, since the
                // checks before a vectorised loop would take longer than the row.
                unsafe {
                    row_to.write(if size_of::<T>() <= 8 {
                        row_from.read_volatile()
                    } else {
                        row_from.read()
                    })
                };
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
/// Its first run on the host chooses the tiles and the kernel and builds their tables, and later runs
/// reuse them. On a GPU the tiles depend on the views' addresses too, so each thread remembers them.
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
    on_host: OnceLock<Arc<Prepared>>,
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
        Ok(CopyPlan {
            plan: dst.plan_from(src),
            on_host: OnceLock::new(),
            extents,
            strides,
            element: PhantomData,
        })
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
        if dst.copy_if_small(src) {
            return Ok(());
        }
        let (plan, dst, src) = (&self.plan, dst.operand(), src.operand());
        if [dst, src].iter().any(|side| matches!(side.memory.place, Place::Device(_)))
            || !Prepared::suits(plan)
        {
            // SAFETY: the plan was made for such views, and `dst` is exclusive.
            return unsafe { run(plan, dst, src) };
        }
        let _span = is_traced().then(|| enter_span(plan, dst.label, src.label));
        let prepared = self.on_host.get_or_init(|| Arc::new(Prepared::new(plan)));
        // SAFETY: as above, and both views are on the host.
        unsafe { prepared.run(plan, dst.memory.start, src.memory.start) };
        Ok(())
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
