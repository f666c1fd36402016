//! Setting every element to one value.

#[cfg(doc)]
use super::deep_copy;
use super::{
    ViewRef,
    copy::is_traced,
    small_copy::{SMALL_FLAT_BYTES, TINY_ELEMENT_BYTES, TINY_LEN},
};
use crate::{Element, Layout, MemSpace, Result, copy};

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
        if const { size_of::<T>() <= TINY_ELEMENT_BYTES }
            && !M::IS_DEVICE
            && self.len() <= TINY_LEN
            && !is_traced()
        {
            // SAFETY: with strides of 0, one value is a view of any extents.
            unsafe { self.copy_elements(&value, [0; R]) };
            return Ok(());
        }
        if let Some(elements) = self.gapless()
            && elements.len() * size_of::<T>().max(1) <= SMALL_FLAT_BYTES
            && !is_traced()
        {
            // SAFETY: these are this view's elements and nothing else, and it is exclusive.
            unsafe { &mut *elements }.fill(value);
            return Ok(());
        }
        let plan = self.plan_from(self);
        // The target is the one that `is_traced` asks about.
        let _span =
            tracing::trace_span!(target: "stridekit::view::copy", "fill", dst = self.label(), bytes = plan.bytes()).entered();
        // SAFETY: the plan covers this view, which is exclusive.
        unsafe { copy::fill(&plan, self.memory(), bytemuck::bytes_of(&value)) }
    }
}
