//! Extents, strides and slicing rules. Nothing here knows of memory.

mod mapping;
mod reshaping;
pub(crate) mod slicing;

use std::fmt::Debug;

pub(crate) use mapping::{Mapping, check_distinct, check_permutation, fastest_first};
pub use reshaping::{OneLess, OneMore};
pub use slicing::{AxisSlice, Rank, Slices, Step, step};

use crate::{Error, Result};

/// The highest rank a view can have. A higher one does not compile:
///
/// ```compile_fail,E0080
/// let too_deep = stridekit::View::<u8, 33>::zeros([1; 33]);
/// ```
pub const MAX_RANK: usize = 32;

/// Which index runs fastest when elements are put in a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last index runs fastest, as in C and [`LayoutRight`].
    RowMajor,
    /// The first index runs fastest, as in Fortran and [`LayoutLeft`].
    ColumnMajor,
}

impl Order {
    /// The axis at `position` when axes are listed from fastest to slowest.
    #[inline(always)]
    pub(crate) const fn axis(self, position: usize, rank: usize) -> usize {
        match self {
            Order::RowMajor => rank - 1 - position,
            Order::ColumnMajor => position,
        }
    }
}

pub(crate) mod sealed {
    pub trait Layout {
        /// The layout's name, for `Debug` and messages.
        const NAME: &'static str;
        /// `None` where strides are free.
        const DENSE: Option<super::Order>;
        /// Where the slicing rules start for this layout.
        type Slicing: super::slicing::State;
    }
}

/// How indices map to memory: [`LayoutRight`], [`LayoutLeft`] or [`Strided`].
pub trait Layout: sealed::Layout + Copy + Debug + Send + Sync + 'static {
    /// The layout of a view with its axes reversed.
    type Transposed: Layout;
}

/// A layout with no gaps, whose strides follow from the extents.
pub trait DenseLayout: Layout {
    /// The order of the elements in memory.
    const ORDER: Order;
}

/// Row-major, as in C: the last index is contiguous. The default.
///
/// ```text
/// a b c
/// d e f    lies in memory as    a b c d e f
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LayoutRight;

/// Column-major, as in Fortran: the first index is contiguous.
///
/// ```text
/// a b c
/// d e f    lies in memory as    a d b e c f
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LayoutLeft;

/// Any strides: permuted, padded, stepped, reversed or, in a shared view, repeating.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "LayoutStride")]
pub struct Strided;

impl sealed::Layout for LayoutRight {
    const NAME: &'static str = "LayoutRight";
    const DENSE: Option<Order> = Some(Self::ORDER);
    type Slicing = slicing::RightHead;
}

impl sealed::Layout for LayoutLeft {
    const NAME: &'static str = "LayoutLeft";
    const DENSE: Option<Order> = Some(Self::ORDER);
    type Slicing = slicing::LeftHead;
}

impl sealed::Layout for Strided {
    const NAME: &'static str = "Strided";
    const DENSE: Option<Order> = None;
    type Slicing = slicing::Scattered;
}

impl Layout for LayoutRight {
    type Transposed = LayoutLeft;
}

impl Layout for LayoutLeft {
    type Transposed = LayoutRight;
}

impl Layout for Strided {
    type Transposed = Strided;
}

impl DenseLayout for LayoutRight {
    const ORDER: Order = Order::RowMajor;
}

impl DenseLayout for LayoutLeft {
    const ORDER: Order = Order::ColumnMajor;
}

impl Strided {
    /// Strides for [`View::zeros_strided`](crate::View::zeros_strided): `axes` lists the axes from
    /// slowest to fastest, and each row along the fastest is padded to a multiple of
    /// `row_multiple` elements (1 for no padding).
    ///
    /// ```
    /// use stridekit::Strided;
    ///
    /// assert_eq!(Strided::strides([2, 3, 5], [0, 1, 2], 8)?, [24, 8, 1]);
    /// assert_eq!(Strided::strides([2, 3, 5], [2, 0, 1], 1)?, [3, 1, 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn strides<const R: usize>(
        extents: [usize; R],
        axes: [usize; R],
        row_multiple: usize,
    ) -> Result<[isize; R]> {
        check_permutation(&axes)?;
        if row_multiple == 0 {
            return Err(Error::InvalidArgument("row_multiple must be at least 1".into()));
        }
        let mut padded = axes.map(|axis| extents[axis]);
        if let Some(row) = padded.last_mut() {
            *row = row.checked_next_multiple_of(row_multiple).unwrap_or(usize::MAX);
        }
        let nested = Mapping::dense(padded, Order::RowMajor, 1)?;
        let mut strides = [0; R];
        for (axis, stride) in axes.into_iter().zip(nested.strides) {
            strides[axis] = stride;
        }
        Ok(strides)
    }
}
