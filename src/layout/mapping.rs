//! Extents with strides, and the checks that make them safe to lay over memory.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::{Layout, MAX_RANK, Order};
use crate::{Error, Result};

/// Maps an index to an offset in elements from element `[0, 0, ..]`.
///
/// The product of the non-zero extents fits an `isize`. The stride of an axis of extent 1, and
/// every stride of an empty mapping, is arbitrary and must not be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mapping<const R: usize> {
    pub extents: [usize; R],
    pub strides: [isize; R],
}

impl<const R: usize> Mapping<R> {
    /// Gapless strides in `order`. The size in bytes fits an `isize`.
    #[inline]
    pub fn dense(extents: [usize; R], order: Order, element_size: usize) -> Result<Self> {
        check_size(&extents, element_size)?;
        let mut strides = [0; R];
        let mut stride = 1;
        for position in 0..R {
            let axis = order.axis(position, R);
            strides[axis] = stride as isize;
            stride *= extents[axis].max(1);
        }
        Ok(Self { extents, strides })
    }

    /// [`dense`](Self::dense), for memory that holds `found` elements and must be filled exactly.
    #[inline]
    pub fn dense_over(
        found: usize,
        extents: [usize; R],
        order: Order,
        element_size: usize,
    ) -> Result<Self> {
        let mapping = Self::dense(extents, order, element_size)?;
        if mapping.len() != found {
            return Err(Error::LengthMismatch {
                extents: extents.into(),
                expected: mapping.len(),
                found,
            });
        }
        Ok(mapping)
    }

    /// Any strides. Nothing is known of their reach yet.
    pub fn strided(extents: [usize; R], strides: [isize; R], element_size: usize) -> Result<Self> {
        check_size(&extents, element_size)?;
        Ok(Self { extents, strides })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.extents.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The offset of an index that is in range. A dense layout's unit stride is a constant here,
    /// which lets loops over it vectorise.
    #[inline(always)]
    pub fn offset<L: Layout>(&self, index: [usize; R]) -> isize {
        let mut offset = 0;
        for (axis, &at) in index.iter().enumerate() {
            let unit = L::DENSE.is_some_and(|order| order.axis(0, R) == axis);
            offset += at as isize * if unit { 1 } else { self.strides[axis] };
        }
        offset
    }

    /// The offsets from the lowest element to just past the highest, if they fit an `isize`.
    pub fn reach(&self) -> Option<Range<isize>> {
        reach(&self.extents, &self.strides)
    }

    /// The reach, if its size in bytes fits an `isize` too.
    pub fn checked_reach(&self, element_size: usize) -> Result<Range<isize>> {
        let fits = |reach: &Range<isize>| check_size(&[reach.len()], element_size).is_ok();
        self.reach()
            .filter(fits)
            .ok_or_else(|| Error::SizeOverflow { extents: self.extents.into(), element_size })
    }

    /// Checks that every element lies in `0..len` when the first lies at `offset`.
    pub fn check_bounds(&self, offset: usize, len: usize) -> Result<()> {
        let inside = self.reach().is_some_and(|reach| {
            offset.checked_add_signed(reach.start).is_some()
                && offset.checked_add_signed(reach.end).is_some_and(|end| end <= len)
        });
        if inside || self.is_empty() {
            return Ok(());
        }
        let (extents, strides) = (self.extents.into(), self.strides.into());
        Err(Error::StridesOutOfBounds { extents, strides, offset, len })
    }

    /// Checks that the strides nest, so that no two indices share an element.
    pub fn check_distinct(&self) -> Result<()> {
        check_distinct(&self.extents, &self.strides)
    }

    /// The offsets of the elements, if they fill a range with no gap or repeat.
    #[inline]
    pub fn gapless_range<L: Layout>(&self) -> Option<Range<isize>> {
        if L::DENSE.is_some() || self.is_empty() {
            return Some(0..self.len() as isize);
        }
        self.reach().filter(|reach| reach.len() == self.len() && nest(&self.extents, &self.strides))
    }

    /// Axis `k` of the result is axis `axes[k]` of this mapping.
    #[inline]
    pub fn permuted(&self, axes: [usize; R]) -> Result<Self> {
        check_permutation(&axes)?;
        Ok(Self {
            extents: axes.map(|axis| self.extents[axis]),
            strides: axes.map(|axis| self.strides[axis]),
        })
    }
}

/// Sorts axes from fastest to slowest by their strides, with those that repeat an element last.
#[inline]
pub(super) fn slowness(stride: isize) -> usize {
    stride.unsigned_abs().wrapping_sub(1)
}

/// The axes with these strides, by [`slowness`] and then by number.
#[inline]
pub(crate) fn fastest_first<const N: usize>(
    rank: usize,
    stride: impl Fn(usize) -> isize,
) -> ArrayVec<usize, N> {
    let mut axes: ArrayVec<usize, N> = (0..rank).collect();
    axes.sort_unstable_by_key(|&axis| (slowness(stride(axis)), axis));
    axes
}

/// Zero extents are left out of the product, so that no part of a view overflows either.
#[inline]
fn check_size(extents: &[usize], element_size: usize) -> Result<()> {
    let bytes = extents.iter().try_fold(element_size.max(1), |n, &e| n.checked_mul(e.max(1)));
    match bytes {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(()),
        _ => Err(Error::SizeOverflow { extents: extents.into(), element_size }),
    }
}

/// [`Mapping::check_distinct`] for any rank. At most [`MAX_RANK`] extents may be over 1.
pub(crate) fn check_distinct(extents: &[usize], strides: &[isize]) -> Result<()> {
    if extents.contains(&0) || nest(extents, strides) {
        return Ok(());
    }
    Err(Error::OverlappingStrides { extents: extents.into(), strides: strides.into() })
}

#[inline]
pub(crate) fn check_permutation(axes: &[usize]) -> Result<()> {
    let seen = axes.iter().fold(0u64, |seen, &axis| seen | 1 << axis.min(63));
    if seen.trailing_ones() as usize >= axes.len() {
        return Ok(());
    }
    Err(not_a_permutation(axes))
}

#[cold]
fn not_a_permutation(axes: &[usize]) -> Error {
    Error::NotAPermutation { axes: axes.into() }
}

fn reach(extents: &[usize], strides: &[isize]) -> Option<Range<isize>> {
    if extents.contains(&0) {
        return Some(0..0);
    }
    let mut reach = 0isize..1isize;
    for (&extent, &stride) in extents.iter().zip(strides) {
        let last = stride.checked_mul(extent as isize - 1)?;
        let bound = if last < 0 { &mut reach.start } else { &mut reach.end };
        *bound = bound.checked_add(last)?;
    }
    reach.end.checked_sub(reach.start).map(|_| reach)
}

/// Whether each stride steps past all that the smaller ones reach. The exact overlap test is
/// NP-hard, and this one passes whatever slicing and permuting a dense array can give.
fn nest(extents: &[usize], strides: &[isize]) -> bool {
    let mut axes: ArrayVec<(usize, usize), MAX_RANK> = (strides.iter().zip(extents))
        .filter(|&(_, &extent)| extent > 1)
        .map(|(stride, &extent)| (stride.unsigned_abs(), extent))
        .collect();
    axes.sort_unstable();
    let mut span = 1usize;
    axes.into_iter().all(|(stride, extent)| {
        let clear = stride >= span;
        span = span.saturating_add(stride.saturating_mul(extent - 1));
        clear
    })
}
