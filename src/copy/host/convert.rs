//! The kernel that changes the number type, by calling `Cast::on_host` for each row.
//!
//! A *row* here is elements that are contiguous on both sides. From `f64` to `f32`, the interior
//! 8 x 8 of a 10 x 10 matrix takes 8 calls of 8 elements. A transpose has no rows, and would take a
//! call for each element, so `small_cast` and `stages` reorder it in a buffer first.

use super::background::{self, BYTES_PER_TURN, Background};
use crate::copy::{
    cast::Cast,
    plan::{Axis, Offsets, PerAxis, Plan, Side, Walk},
};

/// A converting plan made ready for the kernel.
pub(super) struct Convert {
    cast: &'static Cast,
    /// The bytes in the wider of the two element types.
    block: usize,
    origin: Offsets,
    /// The axis that one call converts, or a unit axis if the plan has no rows.
    row: Axis,
    outer: PerAxis<Axis>,
}

impl Convert {
    /// The axis that is contiguous on both sides, if any. The kernel is fast only if that is long.
    pub fn row(plan: &Plan) -> Option<Axis> {
        let adjoins = |axis: &Axis, side| axis.stride(side) == plan.block_on(side) as isize;
        plan.axes
            .first()
            .copied()
            .filter(|axis| adjoins(axis, Side::Src) && adjoins(axis, Side::Dst))
    }

    pub fn prepare(plan: &Plan, cast: &'static Cast) -> Convert {
        let row = Self::row(plan);
        let outer = plan.axes[row.is_some() as usize..].iter().copied().collect();
        Convert {
            cast,
            block: plan.block,
            origin: plan.origin,
            row: row.unwrap_or(Axis::UNIT),
            outer,
        }
    }

    /// A rough cost: 20 cycles for each call, and half a cycle for each element.
    pub fn cycles(&self) -> usize {
        self.outer.iter().fold(20 + self.row.extent / 2, |cycles, axis| cycles * axis.extent)
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    pub unsafe fn run(
        &self,
        dst: *mut u8,
        src: *const u8,
        mut background: Option<&mut Background>,
    ) {
        let most = BYTES_PER_TURN / self.block;
        for start in Walk::new(&self.outer, self.origin) {
            let mut done = 0;
            while done < self.row.extent {
                let count =
                    background::report(&mut background, self.row.extent - done, self.block, most);
                let at = start + self.row.at(done);
                // SAFETY: these are adjoining elements of the plan.
                unsafe { (self.cast.on_host)(dst.offset(at.dst), src.offset(at.src), count) };
                done += count;
            }
        }
    }
}
