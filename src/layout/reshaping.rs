//! The same elements under other extents, and the ranks that result.

use super::{Layout, Mapping, Order, Rank, mapping::slowness};
use crate::Result;

/// Holds for `Rank<R>` where `K` is `R + 1`.
pub trait OneMore<const K: usize>: sealed::Sealed {}

/// Holds for `Rank<R>` where `K` is `R - 1`.
pub trait OneLess<const K: usize>: sealed::Sealed {}

mod sealed {
    pub trait Sealed {}

    impl<const N: usize> Sealed for super::Rank<N> {}
}

macro_rules! neighbours {
    ($($n:literal)*) => {$(
        impl OneMore<{ $n + 1 }> for Rank<$n> {}
        impl OneLess<$n> for Rank<{ $n + 1 }> {}
    )*};
}
neighbours!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

impl<const R: usize> Mapping<R> {
    pub fn transposed(mut self) -> Self {
        self.extents.reverse();
        self.strides.reverse();
        self
    }

    /// `K` must be `R + 1`, and `axis` at most `R`.
    pub fn with_axis<const K: usize>(
        &self,
        axis: usize,
        extent: usize,
        stride: isize,
    ) -> Mapping<K> {
        let old = |new: usize| (new != axis).then(|| new - (new > axis) as usize);
        Mapping {
            extents: std::array::from_fn(|new| old(new).map_or(extent, |old| self.extents[old])),
            strides: std::array::from_fn(|new| old(new).map_or(stride, |old| self.strides[old])),
        }
    }

    /// `K` must be `R - 1`, and `axis` less than `R`.
    #[inline]
    pub fn without_axis<const K: usize>(&self, axis: usize) -> Mapping<K> {
        let old = |new: usize| new + (new >= axis) as usize;
        Mapping {
            extents: std::array::from_fn(|new| self.extents[old(new)]),
            strides: std::array::from_fn(|new| self.strides[old(new)]),
        }
    }

    /// The strides that repeat this mapping over `extents`, by NumPy's rule.
    pub fn broadcast_strides<const K: usize>(&self, extents: [usize; K]) -> Option<[isize; K]> {
        let (added, mut strides) = (K.checked_sub(R)?, [0; K]);
        for axis in 0..R {
            match self.extents[axis] {
                1 => {}
                extent if extent == extents[added + axis] => {
                    strides[added + axis] = self.strides[axis]
                }
                _ => return None,
            }
        }
        Some(strides)
    }

    /// The strides under which `extents`, of the same product, list the same elements in `order`.
    pub fn reshaped_strides<const K: usize>(
        &self,
        extents: [usize; K],
        order: Order,
    ) -> Option<[isize; K]> {
        let mut strides = [0; K];
        if self.is_empty() {
            return Some(strides);
        }
        let old_axes = (0..R).map(|speed| order.axis(speed, R));
        let mut old =
            old_axes.map(|axis| (self.extents[axis], self.strides[axis])).filter(|axis| axis.0 > 1);
        // The evenly spaced elements that no new axis has taken yet.
        let (mut left, mut stride) = (1, 1isize);
        for axis in (0..K).map(|speed| order.axis(speed, K)) {
            while left % extents[axis] != 0 {
                let (extent, next_stride) = old.next()?;
                if left == 1 {
                    stride = next_stride;
                } else if stride.checked_mul(left as isize) != Some(next_stride) {
                    return None;
                }
                left *= extent;
            }
            strides[axis] = stride;
            // This wraps only if nothing is left to use it.
            (left, stride) = (left / extents[axis], stride.wrapping_mul(extents[axis] as isize));
        }
        Some(strides)
    }

    /// The same mapping in the form that `L` gives it, if it has that layout.
    pub fn in_layout<L: Layout>(&self) -> Option<Self> {
        let Some(order) = L::DENSE else { return Some(*self) };
        let dense = Self::dense(self.extents, order, 1).ok()?;
        let agrees =
            |axis: usize| self.extents[axis] == 1 || self.strides[axis] == dense.strides[axis];
        (self.is_empty() || (0..R).all(agrees)).then_some(dense)
    }

    /// The axes from slowest to fastest. An axis of extent 0 or 1 adds nothing to the stride of the
    /// next slower one, so of two axes with equal strides it is the faster.
    pub fn axis_order(&self) -> [usize; R] {
        let mut axes: [usize; R] = std::array::from_fn(|axis| axis);
        axes.sort_by_key(|&axis| (!slowness(self.strides[axis]), self.extents[axis] <= 1));
        axes
    }

    /// A gapless mapping in layout `L`. `Strided` lays out its axes in `axis_order`, slowest first.
    pub fn packed<L: Layout>(
        extents: [usize; R],
        axis_order: impl FnOnce() -> [usize; R],
        element_size: usize,
    ) -> Result<Self> {
        if let Some(order) = L::DENSE {
            return Self::dense(extents, order, element_size);
        }
        Self::strided(extents, super::Strided::strides(extents, axis_order(), 1)?, element_size)
    }

    /// A gapless mapping with these extents in layout `L`. `Strided` keeps the order of the axes.
    pub fn twin<L: Layout>(&self, element_size: usize) -> Result<Self> {
        Self::packed::<L>(self.extents, || self.axis_order(), element_size)
    }
}
