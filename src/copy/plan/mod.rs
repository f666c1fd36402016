//! The planner: reduces a copy to its simplest form. It touches no memory, knows no types, and
//! serves every executor.
//!
//! Take the interior `[1..9, 1..9]` of a row-major 10 x 10 view of doubles, copied to a dense 8 x 8
//! one. With strides in bytes:
//!
//! ```text
//!                    block   axes as (extent, source stride, destination stride)
//! the two views          8   (8, 8, 8)  (8, 80, 64)
//! the plan              64              (8, 80, 64)
//! ```
//!
//! The rows are contiguous on both sides, so the first axis has been folded into the block.
//!
//! # Terms
//!
//! - A *side* is the source or the destination.
//! - An axis is *faster* than another on a side if its stride there is smaller.
//! - A *block* is the bytes that are contiguous on both sides, and so move as one piece. In a
//!   transpose it is a single element.
//! - A *run* is a stretch of memory that is contiguous on one side, whatever the other does. Above,
//!   the source has 8 runs of 64 bytes and the destination has one of 512.
//! - A *tile* is a box within the plan: a range of indices along each axis.
//!
//! `walk` visits the blocks of some axes, `tile` shapes tiles, and `chunks` cuts a plan into
//! smaller plans for staging buffers and GPU launches.

#[cfg(feature = "cuda")]
mod chunks;
#[cfg(test)]
mod tests;
mod tile;
mod walk;

use arrayvec::ArrayVec;

#[cfg(feature = "cuda")]
pub(crate) use chunks::Chunks;
pub(crate) use tile::Tile;
pub(crate) use walk::{Offsets, Walk};

use super::cast::Cast;
pub(crate) use crate::traverse::PerAxis;
use crate::{
    layout::fastest_first,
    traverse::{continues, sort_and_merge},
};

/// If both sides take their axes in the same order for this many bytes, the copy counts as
/// [`Strategy::Rows`], however the slower axes are ordered.
const LONG_ROW: usize = 512;

/// The shape of a copy, whatever its spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Both sides are one gapless block in the same order.
    Memcpy,
    /// Both sides run along the same axes, but with gaps, steps or reversal.
    Rows,
    /// The sides run along different axes, so the copy is a transpose.
    Tiles,
}

/// One side of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Src,
    Dst,
}

/// An axis of a copy, with strides in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub extent: usize,
    pub src: isize,
    pub dst: isize,
}

impl Axis {
    /// An axis with one index, which stands in where code expects more axes than a copy has.
    pub const UNIT: Axis = Axis { extent: 1, src: 0, dst: 0 };

    #[inline]
    pub fn stride(&self, side: Side) -> isize {
        match side {
            Side::Src => self.src,
            Side::Dst => self.dst,
        }
    }

    /// The offsets of position `index`.
    #[inline(always)]
    pub fn at(&self, index: usize) -> Offsets {
        Offsets { src: self.src * index as isize, dst: self.dst * index as isize }
    }

    /// The axis with its direction reversed. To cover the same bytes, start it at the old last
    /// index.
    #[inline]
    pub fn flipped(&self) -> Axis {
        Axis { extent: self.extent, src: -self.src, dst: -self.dst }
    }

    /// This axis and `outer` as one, if on both sides `outer` goes on where this one ends.
    #[inline(always)]
    pub fn merged(&self, outer: &Axis) -> Option<Axis> {
        (continues(self.src, self.extent, outer.src) && continues(self.dst, self.extent, outer.dst))
            .then_some(Axis { extent: self.extent * outer.extent, ..*self })
    }
}

/// A copy of `block` bytes for each index of `axes`, starting at `origin`.
///
/// Every axis has an extent above 1 and a positive destination stride. Axes are sorted by that
/// stride, and no two can be merged, nor the first folded into the block. An empty copy has a
/// block of 0 and no axes.
///
/// With a `cast`, each index is one element, and `block` is the wider of its two sizes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub block: usize,
    pub cast: Option<&'static Cast>,
    /// The offsets of the first block from element `[0, 0, ..]` of each side.
    pub origin: Offsets,
    pub axes: PerAxis<Axis>,
}

impl Plan {
    /// Plans a copy between two views, from their strides in elements.
    #[inline(always)]
    pub fn between(element_size: usize, extents: &[usize], dst: &[isize], src: &[isize]) -> Self {
        let axes = byte_axes(extents, (dst, element_size), (src, element_size));
        Self::new(element_size, Offsets::ZERO, axes)
    }

    /// Plans a copy over any axes whose destination strides nest, which means that each stride
    /// steps past all that the faster axes cover.
    #[inline(always)]
    pub fn new(block: usize, origin: Offsets, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self::with_cast(block, None, origin, axes)
    }

    /// Plans a copy that changes the numeric type, from strides in elements.
    pub fn converting(
        cast: &'static Cast,
        extents: &[usize],
        dst: &[isize],
        src: &[isize],
    ) -> Self {
        let axes = byte_axes(extents, (dst, cast.size(Side::Dst)), (src, cast.size(Side::Src)));
        Self::with_cast(
            cast.size(Side::Dst).max(cast.size(Side::Src)),
            Some(cast),
            Offsets::ZERO,
            axes,
        )
    }

    /// A plan with this one's block and cast, over other axes.
    pub fn over(&self, origin: Offsets, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self::with_cast(self.block, self.cast, origin, axes)
    }

    #[inline(always)]
    fn with_cast(
        block: usize,
        cast: Option<&'static Cast>,
        origin: Offsets,
        axes: impl IntoIterator<Item = Axis>,
    ) -> Self {
        let mut plan = Plan { block, cast, origin, axes: ArrayVec::new() };
        for axis in axes {
            match axis.extent {
                0 => plan.block = 0,
                1 => {}
                _ => plan.axes.push(axis),
            }
        }
        plan.simplify();
        plan
    }

    /// Establishes the rules that are stated on [`Plan`].
    #[inline(always)]
    fn simplify(&mut self) {
        if self.block == 0 {
            self.origin = Offsets::ZERO;
            return self.axes.clear();
        }
        for axis in self.axes.iter_mut().filter(|axis| axis.dst < 0) {
            self.origin += axis.at(axis.extent - 1);
            *axis = axis.flipped();
        }
        sort_and_merge(&mut self.axes, |axis| axis.dst as usize, Axis::merged);
        let block = self.block as isize;
        if self.cast.is_none()
            && self.axes.first().is_some_and(|a| a.src == block && a.dst == block)
        {
            self.block *= self.axes.remove(0).extent;
        }
    }

    /// The bytes of a block on one side.
    #[inline]
    pub fn block_on(&self, side: Side) -> usize {
        self.cast.map_or(self.block, |cast| cast.size(side))
    }

    /// Whether one memcpy does it.
    #[inline]
    pub fn is_flat(&self) -> bool {
        self.axes.is_empty() && self.cast.is_none()
    }

    /// The number of bytes copied: with a cast, those of the wider side.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.axes.iter().fold(self.block, |bytes, axis| bytes * axis.extent)
    }

    /// Classifies the copy, by whether the two sides agree on the order of their fastest axes.
    pub fn strategy(&self) -> Strategy {
        if self.is_flat() {
            return Strategy::Memcpy;
        }
        let mut source_order = self.order(Side::Src).into_iter();
        let mut row = self.block;
        for (index, axis) in self.axes.iter().enumerate() {
            if row < LONG_ROW && axis.src != 0 && source_order.next() != Some(index) {
                return Strategy::Tiles;
            }
            row *= axis.extent;
        }
        Strategy::Rows
    }

    /// Indices into `axes`, from the fastest to the slowest on `side`. Axes with a source stride of
    /// 0 come last in the source's order.
    pub fn order(&self, side: Side) -> PerAxis<usize> {
        match side {
            Side::Src => fastest_first(self.axes.len(), |axis| self.axes[axis].src),
            Side::Dst => (0..self.axes.len()).collect(),
        }
    }

    /// The run that the block and the fastest axes make on `side`, if gaps of up to `max_gap` bytes
    /// may lie within it.
    ///
    /// In the module's example, the source's run spans 64 bytes if no gap is allowed. With a
    /// `max_gap` of 16 it takes in all 8 rows, and spans 624.
    pub fn run(&self, side: Side, max_gap: usize) -> Run {
        let mut run = Run { axes: ArrayVec::new(), start: 0, span: self.block_on(side) };
        for index in self.order(side) {
            let (stride, last) = (self.axes[index].stride(side), self.axes[index].extent - 1);
            if stride.unsigned_abs() > run.span + max_gap {
                continue;
            }
            run.axes.push(index);
            run.start += stride.min(0) * last as isize;
            run.span += stride.unsigned_abs() * last;
        }
        run
    }

    /// The axes that are not part of `run`. They lead from one such run to the next.
    pub fn outside(&self, run: &Run) -> PerAxis<Axis> {
        let indices = (0..self.axes.len()).filter(|index| !run.axes.contains(index));
        indices.map(|index| self.axes[index]).collect()
    }

    /// Splits the copy in two: into a gapless buffer, and out of it.
    ///
    /// The buffer's axes lie in the same order as on the side `ordered_as`. With a cast, its
    /// elements have the type of `side`, so it is the other half that converts.
    pub fn through_buffer(&self, side: Side, ordered_as: Side) -> (Plan, Plan) {
        let (mut into, mut out) = (self.axes.clone(), self.axes.clone());
        let mut stride = self.block_on(side) as isize;
        for index in self.order(ordered_as) {
            (into[index].dst, out[index].src) = (stride, stride);
            stride *= self.axes[index].extent as isize;
        }
        let half = |plain: bool, origin, axes| match plain {
            true => Plan::new(self.block_on(side), origin, axes),
            false => self.over(origin, axes),
        };
        (
            half(side == Side::Src, Offsets { dst: 0, ..self.origin }, into),
            half(side == Side::Dst, Offsets { src: 0, ..self.origin }, out),
        )
    }

    /// Roughly how many bytes of cache one side takes up: whole cache lines, gaps included, and
    /// never less than the bytes copied. One column of 1000 doubles in a wide matrix takes 64,000.
    pub fn footprint(&self, side: Side) -> usize {
        const LINE: usize = size_of::<crate::space::CacheLine>();
        let run = self.run(side, LINE);
        let runs: usize = self.outside(&run).iter().map(|axis| axis.extent).product();
        runs.saturating_mul(run.span.max(LINE))
            .max(self.bytes() / self.block.max(1) * self.block_on(side))
    }
}

/// The axes of a copy, with strides in bytes. Each side is given as its strides in elements and the
/// size of its element.
#[inline(always)]
fn byte_axes(
    extents: &[usize],
    dst: (&[isize], usize),
    src: (&[isize], usize),
) -> impl Iterator<Item = Axis> {
    // Sorting is quickest if the axes come in order, so a row-major view's are taken from the last.
    let is_row_major = dst.0.first() > dst.0.last();
    (0..extents.len()).map(move |place| {
        let axis = if is_row_major { extents.len() - 1 - place } else { place };
        // Only the strides of axes that will be dropped can wrap.
        Axis {
            extent: extents[axis],
            src: src.0[axis].wrapping_mul(src.1 as isize),
            dst: dst.0[axis].wrapping_mul(dst.1 as isize),
        }
    })
}

/// The shape that all runs on one side of a copy have, as [`Plan::run`] finds it.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// Indices of the plan's axes that lie within it, fastest first. A source run includes those
    /// with a source stride of 0.
    pub axes: PerAxis<usize>,
    /// The offset of its lowest byte from its first element: negative if an axis is reversed.
    pub start: isize,
    /// Bytes from the lowest to the highest. With no gap allowed, all of them belong to the copy.
    pub span: usize,
}
