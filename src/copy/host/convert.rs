//! The kernel that changes the numeric type, a row at a time.

use super::background::{self, Background, REPORT};
use crate::copy::{
    cast::Cast,
    plan::{Axis, Offsets, PerAxis, Plan, Side, Walk},
};

/// A converting plan made ready for the kernel.
pub(super) struct Convert {
    cast: &'static Cast,
    block: usize,
    origin: Offsets,
    row: Axis,
    outer: PerAxis<Axis>,
}

impl Convert {
    /// The elements that adjoin on both sides. The kernel is only fast if these are many.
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
        let most = REPORT / self.block;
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
