//! Sources that count, and so read no memory.
//!
//! Each is made of *counters*: operands with a first value and strides, as in `nest.rs`. For the
//! extents `[2, 3]`, `indices` has two, with strides `[1, 0]` and `[0, 1]`, and `positions` has
//! one, with strides `[3, 1]`. They give the right values in whichever order the loop takes its
//! axes.

use super::{
    Source,
    host::Cursor,
    nest::Join,
    source::{Items, next_operand},
};
use crate::{
    MemSpace, Order, Result,
    body::{Program, place_of},
    layout::Mapping,
    space::Place,
};

/// A source whose item at each index is that index, as a `[usize; R]`. Put it in a tuple with views
/// to tell a body where it is. `space` says where the loop runs.
///
/// ```
/// use stridekit::algorithm::{indices, transform};
/// use stridekit::{Host, View, body};
///
/// let mut a = View::<f32, 2>::zeros([2, 2])?;
/// transform(&mut a, indices([2, 2], &Host), body!(|[i, j]| (10 * i + j) as f32))?;
/// assert_eq!(a.to_vec()?, [0.0, 1.0, 10.0, 11.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn indices<const R: usize, M: MemSpace>(extents: [usize; R], space: &M) -> Indices<'_, R, M> {
    Indices { extents, space }
}

/// A source that numbers its indices from 0 in row-major order, whatever the layouts of the views
/// beside it. With the extents `[2, 3]`, the item at `[i, j]` is `3 * i + j`.
#[doc(alias = "iota")]
pub fn positions<const R: usize, M: MemSpace>(
    extents: [usize; R],
    space: &M,
) -> Positions<'_, R, M> {
    Positions(indices(extents, space))
}

/// The source that [`indices`] returns.
pub struct Indices<'a, const R: usize, M> {
    extents: [usize; R],
    space: &'a M,
}

/// The source that [`positions`] returns.
pub struct Positions<'a, const R: usize, M>(Indices<'a, R, M>);

/// [`Positions`] with no space of its own, for use beside sources that say where the loop runs.
pub(super) struct Numbering<const R: usize>(pub [usize; R]);

/// Implements `Source`, `Clone` and `Copy`. Deriving the last two would ask for `M: Copy`.
macro_rules! copyable {
    ($($type:ident),*) => {$(
        impl<const R: usize, M> Clone for $type<'_, R, M> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<const R: usize, M> Copy for $type<'_, R, M> {}
        impl<const R: usize, M: MemSpace> Source<R, M> for $type<'_, R, M> {}
    )*};
}
copyable!(Indices, Positions);

/// Adds a counter for each part of the index of a box that starts at `first`.
#[inline(always)]
pub(super) fn join_index<'a, const R: usize>(
    nest: &mut impl Join<'a>,
    first: [usize; R],
    extents: [usize; R],
    place: Place<'a>,
) -> Result<()> {
    const { assert!(R <= crate::MAX_RANK, "a loop's rank is at most 32") };
    // This fails if the box holds more than `isize::MAX` indices.
    Mapping::dense(extents, Order::RowMajor, 1)?;
    for (axis, first) in first.into_iter().enumerate() {
        let strides: [isize; R] = std::array::from_fn(|other| (other == axis) as isize);
        nest.add_counter(first, &extents, &strides, place)?;
    }
    Ok(())
}

/// The C++ for the index whose parts are the next operands.
pub(super) fn describe_index(program: &mut Program, rank: usize) -> String {
    let parts: Vec<String> = (0..rank).map(|_| next_operand(program)).collect();
    format!("Array<u64, {rank}>{{{{{}}}}}", parts.join(", "))
}

/// Adds one counter, whose value is the row-major position.
#[inline(always)]
fn join_position<'a, const R: usize>(
    nest: &mut impl Join<'a>,
    extents: [usize; R],
    place: Place<'a>,
) -> Result<()> {
    const { assert!(R <= crate::MAX_RANK, "a loop's rank is at most 32") };
    nest.add_counter(0, &extents, &Mapping::dense(extents, Order::RowMajor, 1)?.strides, place)
}

/// Implements `Items`. The four expressions in braces are the bodies of `extents`, `join`, `item`
/// and `describe`.
macro_rules! counters {
    ($([$($generics:tt)*] $type:ty => $item:ty, $places:expr, |$this:ident, $nest:ident, $at:ident, $program:ident| {
        $extents:expr, $join:expr, $read:expr, $describe:expr
    })*) => {$(
        impl<const R: usize, $($generics)*> Items<R> for $type {
            type Item = $item;
            const PLACES: u8 = $places;

            #[inline(always)]
            fn extents(&self) -> Option<[usize; R]> {
                let $this = self;
                Some($extents)
            }

            #[inline(always)]
            fn join<'a>(&'a self, $nest: &mut impl Join<'a>) -> Result<()> {
                let $this = self;
                $join
            }

            #[inline(always)]
            unsafe fn item(&self, $at: &mut Cursor) -> $item {
                $read
            }

            fn describe(&self, $program: &mut Program) -> String {
                $describe
            }
        }
    )*};
}

counters! {
    [M: MemSpace] Indices<'_, R, M> => [usize; R], place_of::<M>(), |this, nest, at, program| {
        this.extents,
        // With no axes there is no index to count, but the loop still needs its one iteration.
        if R == 0 {
            join_position(nest, this.extents, this.space.place())
        } else {
            join_index(nest, [0; R], this.extents, this.space.place())
        },
        at.index(R.max(1)),
        { program.operands += (R == 0) as usize; describe_index(program, R) }
    }
    [M: MemSpace] Positions<'_, R, M> => usize, place_of::<M>(), |this, nest, at, program| {
        this.0.extents,
        join_position(nest, this.0.extents, this.0.space.place()),
        at.count(),
        next_operand(program)
    }
    [] Numbering<R> => usize, 0, |this, nest, at, program| {
        this.0,
        join_position(nest, this.0, Place::Host),
        at.count(),
        next_operand(program)
    }
}
