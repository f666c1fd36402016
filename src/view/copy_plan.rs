//! A copy that is planned once and run many times.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Arc, OnceLock},
};

#[cfg(doc)]
use super::deep_copy;
use super::{
    ViewRef,
    copy::{enter_span, is_traced, run},
};
use crate::{
    Element, Error, Layout, MemSpace, Result, Strategy,
    copy::{Prepared, plan::Plan},
    space::Place,
};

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
