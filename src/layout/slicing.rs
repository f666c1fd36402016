//! What slicing does to extents and strides and, worked out in types, to rank and layout.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use super::{Layout, LayoutLeft, LayoutRight, Mapping, Strided};

/// What a slice keeps of one axis.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// One position. The axis goes.
    Index(usize),
    /// Every `step`-th position between two bounds, from the far end if `step` is negative.
    Range { start: Bound<usize>, end: Bound<usize>, step: isize },
}

impl Cut {
    #[inline(always)]
    pub(crate) fn range(range: impl RangeBounds<usize>, step: isize) -> Self {
        Cut::Range { start: range.start_bound().cloned(), end: range.end_bound().cloned(), step }
    }

    /// The first position, the number kept and the step, or `None` if out of range.
    #[inline(always)]
    pub(crate) fn resolve(self, extent: usize) -> Option<(usize, usize, isize)> {
        let (start, end, step) = match self {
            Cut::Index(index) => return (index < extent).then_some((index, 1, 1)),
            Cut::Range { start, end, step } => (start, end, step),
        };
        let start = match start {
            Bound::Included(start) => start,
            Bound::Excluded(start) => start.checked_add(1)?,
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(end) => end.checked_add(1)?,
            Bound::Excluded(end) => end,
            Bound::Unbounded => extent,
        };
        if start > end || end > extent || step == 0 {
            return None;
        }
        let first = if step > 0 { start } else { end.saturating_sub(1) };
        Some((first, (end - start).div_ceil(step.unsigned_abs()), step))
    }

    /// This cut on one axis, and all of the others.
    #[inline]
    pub(crate) fn only_on<const R: usize>(self, axis: usize) -> [Cut; R] {
        std::array::from_fn(|each| if each == axis { self } else { Cut::range(.., 1) })
    }

    /// Whether two cuts of one axis have no position in common.
    pub(crate) fn misses(self, other: Cut, extent: usize) -> bool {
        let positions = |cut: Cut| {
            let (first, count, step) = cut.resolve(extent).filter(|kept| kept.1 > 0)?;
            Some(Positions::new(first, count, step))
        };
        positions(self).zip(positions(other)).is_none_or(|(a, b)| !a.meet(b))
    }

    /// The cut as the user wrote it.
    pub(crate) fn describe(self) -> String {
        let (start, end, step) = match self {
            Cut::Index(index) => return format!("index {index}"),
            Cut::Range { start, end, step } => (start, end, step),
        };
        let start = match start {
            Bound::Included(start) => start.to_string(),
            Bound::Excluded(start) => (start as u128 + 1).to_string(),
            Bound::Unbounded => String::new(),
        };
        let end = match end {
            Bound::Included(end) => format!("={end}"),
            Bound::Excluded(end) => end.to_string(),
            Bound::Unbounded => String::new(),
        };
        let step = if step == 1 { String::new() } else { format!(" with step {step}") };
        format!("range {start}..{end}{step}")
    }
}

/// The positions that a cut keeps, in rising order: from `low` to `high`, both included.
#[derive(Clone, Copy, Default)]
pub(crate) struct Positions {
    pub low: usize,
    pub high: usize,
    step: usize,
}

impl Positions {
    /// Of a resolved cut. The result means nothing if `count` is 0.
    #[inline]
    pub fn new(first: usize, count: usize, step: isize) -> Positions {
        let last = first.wrapping_add_signed(step.wrapping_mul(count as isize - 1));
        Positions { low: first.min(last), high: first.max(last), step: step.unsigned_abs() }
    }

    /// Whether some position is in both.
    pub fn meet(self, other: Positions) -> bool {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        let (mut divisor, mut rest) = (self.step, other.step);
        while rest > 0 && low <= high {
            (divisor, rest) = (rest, divisor % rest);
        }
        if low > high || !self.low.abs_diff(other.low).is_multiple_of(divisor) {
            return false;
        }
        // The common range may end before the two sequences first agree.
        let (sparse, dense) = if self.step > other.step { (self, other) } else { (other, self) };
        let first = sparse.low + (low - sparse.low).next_multiple_of(sparse.step);
        (first..=high).step_by(sparse.step).any(|at| (at - dense.low).is_multiple_of(dense.step))
    }
}

impl<const R: usize> Mapping<R> {
    /// The mapping that `cuts` leave and the offset of its first element (0 if it has none), or
    /// the first cut that is out of range, with its axis. `K` must be the number of ranges.
    #[inline(always)]
    pub(crate) fn sliced<const K: usize>(
        &self,
        cuts: [Cut; R],
    ) -> Result<(Mapping<K>, isize), (usize, Cut)> {
        let mut kept = Mapping { extents: [0; K], strides: [0; K] };
        let (mut rank, mut offset) = (0, 0isize);
        for (axis, &cut) in cuts.iter().enumerate() {
            let (first, extent, step) = cut.resolve(self.extents[axis]).ok_or((axis, cut))?;
            // These wrap only where the result is empty or the axis keeps one position, and then
            // the value is not used.
            offset = offset.wrapping_add(self.strides[axis].wrapping_mul(first as isize));
            if let Cut::Range { .. } = cut {
                kept.extents[rank] = extent;
                kept.strides[rank] = self.strides[axis].wrapping_mul(step);
                rank += 1;
            }
        }
        Ok((kept, if kept.is_empty() { 0 } else { offset }))
    }
}

/// A range with a step. Made by [`step`].
#[derive(Clone, Copy, Debug)]
pub struct Step(Cut);

/// Slices every `by`-th position of `range`. A negative step starts from the range's last
/// position, so `step(.., -1)` reverses an axis. Slicing refuses a step of 0.
///
/// ```
/// use stridekit::{View, step};
///
/// let v = View::<i32, 1>::from_vec([6], vec![0, 1, 2, 3, 4, 5])?;
/// assert_eq!(v.subview(step(1.., 2)).to_string(), "[1, 3, 5]");
/// assert_eq!(v.subview(step(..5, -2)).to_string(), "[4, 2, 0]");
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn step(range: impl RangeBounds<usize>, by: isize) -> Step {
    Step(Cut::range(range, by))
}

/// A rank as a type, so that slicing can work out the rank of its result.
#[derive(Clone, Copy, Debug)]
pub struct Rank<const N: usize>;

/// Counting in types, which const generics cannot do on stable Rust.
pub trait Count {
    type Next: Count;
}

/// Stands past the end of the table, and is no `Rank`.
pub struct TooMany;

impl Count for TooMany {
    type Next = TooMany;
}

macro_rules! successors {
    ($($n:literal)*) => {$(
        impl Count for Rank<$n> {
            type Next = Rank<{ $n + 1 }>;
        }
    )*};
}
successors!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

impl Count for Rank<32> {
    type Next = TooMany;
}

/// A state of the machine that reads slices from left to right to find the result's layout.
pub trait State {
    type AfterIndex: State;
    type AfterRange: State;
    type AfterFull: State;
    type Layout: Layout;
}

macro_rules! states {
    ($($state:ident: $layout:ty, index => $index:ty, range => $range:ty, full => $full:ty;)*) => {$(
        pub struct $state;

        impl State for $state {
            type AfterIndex = $index;
            type AfterRange = $range;
            type AfterFull = $full;
            type Layout = $layout;
        }
    )*};
}

// Row-major survives indices, then at most one range, then full axes. Column-major is the mirror.
states! {
    RightHead: LayoutRight, index => RightHead, range => RightTail, full => RightTail;
    RightTail: LayoutRight, index => Scattered, range => Scattered, full => RightTail;
    LeftHead: LayoutLeft, index => LeftTail, range => LeftTail, full => LeftHead;
    LeftTail: LayoutLeft, index => LeftTail, range => Scattered, full => Scattered;
    Scattered: Strided, index => Scattered, range => Scattered, full => Scattered;
}

mod sealed {
    pub trait Sealed {}
}

/// What slices one axis: a `usize`, which drops it, any range of `usize`, or a [`step`].
pub trait AxisSlice: sealed::Sealed {
    #[doc(hidden)]
    type State<S: State>: State;
    #[doc(hidden)]
    type Count<N: Count>: Count;
    #[doc(hidden)]
    fn cut(self) -> Cut;
}

macro_rules! axis_slices {
    ($($slice:ty: $state:ty, $count:ty, |$value:ident| $cut:expr;)*) => {$(
        impl sealed::Sealed for $slice {}

        impl AxisSlice for $slice {
            type State<S: State> = $state;
            type Count<N: Count> = $count;

            #[inline(always)]
            fn cut(self) -> Cut {
                let $value = self;
                $cut
            }
        }
    )*};
}

axis_slices! {
    usize: S::AfterIndex, N, |index| Cut::Index(index);
    RangeFull: S::AfterFull, N::Next, |range| Cut::range(range, 1);
    Range<usize>: S::AfterRange, N::Next, |range| Cut::range(range, 1);
    RangeFrom<usize>: S::AfterRange, N::Next, |range| Cut::range(range, 1);
    RangeTo<usize>: S::AfterRange, N::Next, |range| Cut::range(range, 1);
    RangeInclusive<usize>: S::AfterRange, N::Next, |range| Cut::range(range, 1);
    RangeToInclusive<usize>: S::AfterRange, N::Next, |range| Cut::range(range, 1);
    Step: Scattered, N::Next, |step| step.0;
}

/// One [`AxisSlice`] for each of `R` axes: a tuple of up to eight or, at rank 1, a bare slice. At
/// any rank, an array of ranges does too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not slice a view of rank {R}",
    note = "give a tuple with one index or range of `usize` for each axis"
)]
pub trait Slices<const R: usize>: sealed::Sealed {
    /// The rank of the result, as a [`Rank`]: the number of slices that are not indices.
    type Rank;
    /// The layout of the result when a view of layout `L` is sliced.
    type Layout<L: Layout>: Layout;
    #[doc(hidden)]
    fn cuts(self) -> [Cut; R];
}

impl<A: AxisSlice> Slices<1> for A {
    type Rank = A::Count<Rank<0>>;
    type Layout<L: Layout> = <A::State<L::Slicing> as State>::Layout;

    #[inline(always)]
    fn cuts(self) -> [Cut; 1] {
        [self.cut()]
    }
}

impl<const R: usize> sealed::Sealed for [Range<usize>; R] {}

impl<const R: usize> Slices<R> for [Range<usize>; R] {
    type Rank = Rank<R>;
    type Layout<L: Layout> = Strided;

    #[inline(always)]
    fn cuts(self) -> [Cut; R] {
        self.map(AxisSlice::cut)
    }
}

/// Threads a type through the associated type `$step` of each slice in turn.
macro_rules! fold {
    ($step:ident, $start:ty,) => { $start };
    ($step:ident, $start:ty, $first:ident $($rest:ident)*) => {
        fold!($step, <$first as AxisSlice>::$step<$start>, $($rest)*)
    };
}

macro_rules! tuples {
    ($($rank:literal: $($slice:ident $field:tt)*;)*) => {$(
        impl<$($slice: AxisSlice),*> sealed::Sealed for ($($slice,)*) {}

        impl<$($slice: AxisSlice),*> Slices<$rank> for ($($slice,)*) {
            type Rank = fold!(Count, Rank<0>, $($slice)*);
            type Layout<L: Layout> = <fold!(State, L::Slicing, $($slice)*) as State>::Layout;

            #[inline(always)]
            fn cuts(self) -> [Cut; $rank] {
                [$(self.$field.cut()),*]
            }
        }
    )*};
}

tuples! {
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
    7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    8: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}
