//! Cutting a copy into boxes that are long on both sides.

use super::{Axis, Offsets, PerAxis, Plan, Side};

/// A box within a plan: an extent for each of its axes.
#[derive(Clone, Debug)]
pub(crate) struct Tile<'a> {
    plan: &'a Plan,
    pub extents: PerAxis<usize>,
}

impl<'a> Tile<'a> {
    /// A tile of one block.
    pub fn new(plan: &'a Plan) -> Self {
        Tile { plan, extents: plan.axes.iter().map(|_| 1).collect() }
    }

    /// Takes axes from the fast end of `side` until they hold about `bytes`. Where an axis is cut,
    /// the pieces are of similar size and, if it is long enough, whole multiples of `multiple`
    /// bytes, a power of two.
    pub fn grow(&mut self, side: Side, bytes: usize, multiple: usize) {
        let mut run = self.plan.block;
        for index in self.plan.order(side) {
            let extent = self.plan.axes[index].extent;
            let wanted = (bytes + run / 2) / run;
            if wanted <= 1 {
                return;
            }
            let pieces = ((extent + wanted / 2) / wanted).max(1);
            let even = extent.div_ceil(pieces);
            let unit = multiple >> run.trailing_zeros().min(multiple.trailing_zeros());
            let taken = if even >= 2 * unit { even.next_multiple_of(unit) } else { even };
            self.extents[index] = self.extents[index].max(taken.min(extent));
            if self.extents[index] < extent {
                return;
            }
            run *= extent;
        }
    }

    pub fn bytes(&self) -> usize {
        self.extents.iter().product::<usize>() * self.plan.block
    }

    /// The axes along which tiles repeat, one for each of the plan's: their extents count tiles.
    pub fn grid(&self) -> PerAxis<Axis> {
        let step = |(axis, &taken): (&Axis, &usize)| {
            // The step past a whole axis is never taken, and might overflow.
            let Offsets { src, dst } = axis.at(taken % axis.extent);
            Axis { extent: axis.extent.div_ceil(taken), src, dst }
        };
        self.plan.axes.iter().zip(&self.extents).map(step).collect()
    }

    /// The copy within one tile, from offset 0. `is_last` says along which axes it is the last
    /// tile, and so perhaps a short one.
    pub fn plan(&self, is_last: impl Fn(usize) -> bool) -> Plan {
        let axes = self.plan.axes.iter().zip(&self.extents).enumerate();
        let clipped = axes.map(|(index, (&axis, &taken))| Axis {
            extent: if is_last(index) { (axis.extent - 1) % taken + 1 } else { taken },
            ..axis
        });
        self.plan.over(Offsets::ZERO, clipped)
    }
}
