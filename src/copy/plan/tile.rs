//! Shaping a *tile*: a box within a plan, small enough for a cache or a buffer.
//!
//! A tile starts as one block, and grows along the fastest axes of one side and then of the other.
//! In a transpose of 1000 x 1000 doubles, growing it to 512 bytes on each side gives 64 x 64
//! elements. The *grid* of such tiles is 16 x 16, and the last along each axis is only 40 long.

use super::{Axis, Offsets, PerAxis, Plan, Side};
use crate::traverse::grow_tile;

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

    /// Lengthens the tile until its runs on `side` hold about `bytes`, gaps not counted. Where it
    /// can, it cuts at a multiple of `multiple` bytes. See [`grow_tile`].
    pub fn grow(&mut self, side: Side, bytes: usize, multiple: usize) {
        let axes =
            self.plan.order(side).into_iter().map(|axis| (axis, self.plan.axes[axis].extent));
        grow_tile(&mut self.extents, axes, self.plan.block, bytes, multiple);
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
