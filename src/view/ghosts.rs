//! Periodic ghost cells, for a field that one process holds whole.

use std::ops::Range;

use super::{CopyBatch, Region, ViewRef};
use crate::{Element, Error, Layout, MemSpace, Result, traverse::advance};

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Fills the `widths[axis]` ghost cells at both ends of each axis from the far side of the
    /// interior, edges and corners included, in one launch or one threaded pass.
    ///
    /// ```
    /// let mut u = stridekit::View::<i32, 1>::from_vec([7], vec![0, 0, 1, 2, 3, 0, 0])?;
    /// u.wrap_ghosts([2])?;
    /// assert_eq!(u.to_vec()?, [2, 3, 1, 2, 3, 1, 2]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// Give a width of 0 for an axis that is not periodic. [`CopyBatch::periodic`] plans this once.
    ///
    /// # Errors
    ///
    /// If an axis has ghost cells but no interior, and as for [`deep_copy`](crate::deep_copy).
    pub fn wrap_ghosts(&mut self, widths: [usize; R]) -> Result<()> {
        CopyBatch::periodic(self, widths)?.run_within([self])
    }
}

impl<T: Element, const R: usize> CopyBatch<T, R> {
    /// Plans [`wrap_ghosts`](ViewRef::wrap_ghosts), for [`run_within`](Self::run_within) on one view.
    ///
    /// # Errors
    ///
    /// If an axis has ghost cells but no interior.
    pub fn periodic(
        field: &ViewRef<T, R, impl Layout, impl MemSpace>,
        widths: [usize; R],
    ) -> Result<Self> {
        let extents = field.extents();
        let lacks_interior = |&axis: &usize| widths[axis] >= extents[axis].div_ceil(2).max(1);
        if let Some(axis) = (0..R).find(lacks_interior) {
            return Err(Error::InvalidArgument(format!(
                "{} ghost cells at each end leave no interior along axis {axis} of {}",
                widths[axis],
                field.described()
            )));
        }
        // With no elements there is nothing to copy, however many ghost cells the other axes have.
        let widths = if field.is_empty() { [0; R] } else { widths };
        let axes: [_; R] = std::array::from_fn(|axis| Periodic::new(extents[axis], widths[axis]));
        let counts = axes.map(|axis| axis.stretches());
        let mut index = [0; R];
        // The first index is the interior on every axis, and is passed over.
        let copies = (1..counts.iter().product()).map(|_| {
            advance(&mut index, counts.into_iter().enumerate(), |_, _| {});
            let stretches: [_; R] = std::array::from_fn(|axis| axes[axis].stretch(index[axis]));
            let region =
                |side: usize| Region::new(0, stretches.each_ref().map(|both| both[side].clone()));
            (region(0), region(1))
        });
        // The destinations part the ghost cells between them, and every source is in the interior.
        let views = [field.view()];
        CopyBatch::unchecked(&views, (&views, 0), copies, |_, _, _| {})
    }
}

/// An axis, as stretches that each have one source: the interior, and then by turns the ghost cells
/// above and below it. Those take several stretches where they are wider than the interior.
#[derive(Clone, Copy)]
struct Periodic {
    interior: usize,
    width: usize,
}

impl Periodic {
    fn new(extent: usize, width: usize) -> Periodic {
        Periodic { interior: extent - 2 * width, width }
    }

    fn stretches(self) -> usize {
        1 + 2 * self.width.div_ceil(self.interior.max(1))
    }

    /// A stretch, and the cells of the interior that it repeats.
    fn stretch(self, number: usize) -> [Range<usize>; 2] {
        let (start, end) = (self.width, self.width + self.interior);
        let Some(ghost) = number.checked_sub(1) else { return [start..end, start..end] };
        let nearer = ghost / 2 * self.interior;
        let len = self.interior.min(self.width - nearer);
        match ghost % 2 {
            0 => [end + nearer..end + nearer + len, start..start + len],
            _ => [start - nearer - len..start - nearer, end - len..end],
        }
    }
}
