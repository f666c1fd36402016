//! Inner loops on the host, and scratch.
//!
//! The macro sends a `parallel_for`, `parallel_sum`, `parallel_reduce` or `parallel_scan` inside a
//! body to the function of that name here. The outer loop already keeps the threads busy, so these
//! run one iteration after another. `kernels/body/nested.cuh` has a GPU's, which a team shares out.
//!
//! Their closures are `Fn`, so they cannot change the body's variables. On a GPU, each thread of
//! the team has its own copy of those, and the others would not see the change.

use std::{marker::PhantomData, ops::Range};

use super::{
    Accumulator, Packer, Portable, Program, Summable, Value,
    bounds::Bounds,
    views::{Lent, view_name},
};
use crate::{Element, Host, LayoutRight, Order, View, layout::Mapping, space::Place, view::Erased};

/// Inside a [`body!`](crate::body), `let mut tile = scratch::<f64, 2>([16, 16]);` makes a row-major
/// view of zeros for one iteration. The parallel loops inside the body share it, and on a GPU it
/// lies in the fast memory that a team of threads shares.
///
/// The extents are worked out once, before the loop. The [module's page](crate::algorithm) has an
/// example, and the limits.
pub fn scratch<T: Element + Value, const R: usize>(extents: [usize; R]) -> Scratch<T, R> {
    const { assert!(align_of::<T>() <= ALIGN, "scratch is aligned to at most 16 bytes") };
    Scratch {
        extents,
        mapping: Mapping::dense(extents, Order::RowMajor, size_of::<T>()).ok(),
        element: PhantomData,
    }
}

/// `open_scratch` in `teams.cuh` aligns each view to this.
const ALIGN: usize = 16;

/// What [`scratch`] returns outside a body.
#[derive(Clone, Copy)]
pub struct Scratch<T, const R: usize> {
    extents: [usize; R],
    /// `None` if the view is too large for any memory. Then no loop runs the body.
    mapping: Option<Mapping<R>>,
    element: PhantomData<T>,
}

/// Compiles only for a [`Scratch`]. The macro goes by the name `scratch`, which could be a user's.
#[inline(always)]
pub fn as_scratch<T, const R: usize>(scratch: Scratch<T, R>) -> Scratch<T, R> {
    scratch
}

impl<T: Element + Value, const R: usize> Scratch<T, R> {
    /// The room that this takes in a team's shared memory. Even an empty view has room for one
    /// element, which a GPU reads after a bad index.
    pub(super) fn bytes(&self) -> usize {
        let bytes = |_| self.extents.iter().product::<usize>().max(1) * size_of::<T>();
        self.mapping.map_or(usize::MAX, |mapping| bytes(mapping).next_multiple_of(ALIGN))
    }

    /// Allocates the view for one iteration on the host.
    #[doc(hidden)]
    pub fn open(&self) -> View<T, R> {
        View::zeros(self.extents).expect("there is memory for the scratch")
    }
}

impl<T, const R: usize> Lent for Scratch<T, R> {
    type Space = Host;

    #[inline]
    fn extent_bounds(&self, axis: usize) -> Bounds {
        self.extents.get(axis).map_or(Bounds::UNKNOWN, usize::bounds)
    }

    fn step(&self, _: usize) -> usize {
        usize::MAX
    }
}

// SAFETY: it is packed as the view that it is named for. The kernel sets where that starts.
unsafe impl<T: Element + Value, const R: usize> Portable for Scratch<T, R> {
    type Shape = Self;
    type Base = Self;
    const ALIGN: usize = 8;

    fn name(program: &mut Program) -> String {
        view_name::<T, R, LayoutRight>(program, true)
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        let Mapping { extents, strides } = self.mapping.as_ref().expect("the loop has checked it");
        let (start, element) = (std::ptr::null_mut(), std::alloc::Layout::new::<T>());
        to.view(Erased { start, element, extents, strides, label: "", place: Place::Host })
    }
}

/// Folds `step` over all indices within `ranges`, in row-major order.
#[inline(always)]
fn fold<T, const R: usize>(
    ranges: [Range<usize>; R],
    mut total: T,
    step: impl Fn(T, [usize; R]) -> T,
) -> T {
    let mut index = ranges.each_ref().map(|range| range.start);
    let Some((row, outer)) = ranges.split_last() else { return step(total, index) };
    if outer.iter().any(Range::is_empty) {
        return total;
    }
    loop {
        for last in row.clone() {
            index[R - 1] = last;
            total = step(total, index);
        }
        let Some(axis) = (0..outer.len()).rfind(|&axis| index[axis] + 1 < outer[axis].end) else {
            return total;
        };
        index[axis] += 1;
        (axis + 1..outer.len()).for_each(|faster| index[faster] = outer[faster].start);
    }
}

#[inline(always)]
pub fn parallel_for<T, const R: usize>(ranges: [Range<usize>; R], body: impl Fn([usize; R]) -> T) {
    fold(
        ranges,
        (),
        #[inline(always)]
        |(), index| _ = body(index),
    )
}

#[inline(always)]
#[track_caller]
pub fn parallel_sum<T: Summable, const R: usize>(
    ranges: [Range<usize>; R],
    body: impl Fn([usize; R]) -> T,
) -> T {
    let total = fold(
        ranges,
        T::Long::blank(),
        #[inline(always)]
        |total, index| total.plus(T::Long::widened(body(index))),
    );
    total.narrowed().expect("the sum does not fit its type")
}

#[inline(always)]
pub fn parallel_reduce<T: Value, const R: usize>(
    ranges: [Range<usize>; R],
    initial: T,
    body: impl Fn([usize; R]) -> T,
    op: impl Fn(T, T) -> T,
) -> T {
    fold(
        ranges,
        initial,
        #[inline(always)]
        |total, index| op(total, body(index)),
    )
}

#[inline(always)]
pub fn parallel_scan<T: Value, Dropped, const R: usize>(
    ranges: [Range<usize>; R],
    initial: T,
    body: impl Fn([usize; R]) -> T,
    op: impl Fn(T, T) -> T,
    then: impl Fn([usize; R], T, T) -> Dropped,
) -> T {
    fold(
        ranges,
        initial,
        #[inline(always)]
        |before, index| {
            let after = op(before, body(index));
            then(index, before, after);
            after
        },
    )
}
