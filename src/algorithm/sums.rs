//! Sums, which are reductions (`run.rs`) that cannot overflow unnoticed.
//!
//! Each item is *widened* to an accumulator type, those are added, and the total is *narrowed*
//! again. So the `i8` items 100, 100 and -90 are added as `i64`s and give 110, in any order.
//! Without the -90 the total does not fit, which is an error. `body/totals.rs` gives each type two
//! accumulators: `Short`, which is quicker, and `Long`, for more than 2³¹ items.

use std::ops::Range;

use super::{
    Destination, Source, Summable, SummableElement, Value, native::Native, nest::Role,
    reduce::check_axis, run, source::Items, zip::Map,
};
use crate::{
    Element, Error, MemSpace, Result,
    body::{Accumulator, Function, Program, Totals},
};

/// The most items that a [`Totals::Short`] is sure to hold.
const SHORT: usize = 1 << 31;

/// The sum of all items of `src`, or zero if there are none. On a GPU, the call waits for the
/// result.
///
/// A sum of integers never wraps around: it is exact, or else an error. Floats are added as
/// [`reduce`](super::reduce()) describes, which keeps the rounding error small.
///
/// ```
/// use stridekit::algorithm::{sum, zip};
/// use stridekit::{View, body};
///
/// let a = View::<u8, 1>::from_vec([3], vec![100, 200, 250])?;
/// assert!(sum(&a).is_err());
/// assert_eq!(sum(zip(&a).map(body!(|a| a as u32)))?, 550);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the items are integers, and their type cannot hold the sum.
#[inline]
pub fn sum<T: Summable, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = T>,
) -> Result<T> {
    total("sum", src)
}

/// Adds up the items along `axis`, and so gives one sum for each index of the other axes.
///
/// `dst` has the extents of `src` without that axis. For a matrix, axis 0 gives the sum of each
/// column, and axis 1 of each row.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut of_rows = stridekit::View::<i32, 1>::zeros([2])?;
/// stridekit::algorithm::sum_axis(&mut of_rows, &a, 1)?;
/// assert_eq!(of_rows.to_vec()?, [6, 15]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// As for [`reduce_axis`](super::reduce_axis), and if a sum of integers does not fit their type.
/// `dst` is then unchanged. On a GPU, the call waits for sums of integers in order to check that,
/// but not for sums of floats.
#[inline]
pub fn sum_axis<T: SummableElement, const R: usize, const K: usize, M: MemSpace>(
    dst: impl Destination<K, M, Item = T>,
    src: impl Source<R, M, Item = T>,
    axis: usize,
) -> Result<()> {
    check_axis::<R, K>(axis)?;
    totals_into("sum_axis", dst, src, axis..axis + 1)
}

/// The sum of all items, for [`sum`] and `parallel_sum`.
#[inline]
pub(super) fn total<T: Summable, const R: usize>(
    name: &'static str,
    src: impl Items<R, Item = T>,
) -> Result<T> {
    #[inline]
    fn total_as<A: Accumulator<T>, T: Value, const R: usize>(
        name: &'static str,
        src: impl Items<R, Item = T>,
    ) -> Result<T> {
        let total = run::reduce(name, Map(src, widen::<A, T>()), A::blank(), plus::<A, T>())?;
        total.narrowed().ok_or_else(too_large::<T>)
    }
    if const { is_short_smaller::<T>() } && count(&src, 0..R) > SHORT {
        return total_as::<T::Long, T, R>(name, src);
    }
    total_as::<T::Short, T, R>(name, src)
}

/// The sums along `axes`, for [`sum_axis`] and `parallel_sum_into`.
#[inline]
pub(super) fn totals_into<T: SummableElement, const R: usize, const K: usize, M: MemSpace>(
    name: &'static str,
    dst: impl Destination<K, M, Item = T>,
    src: impl Items<R, Item = T>,
    axes: Range<usize>,
) -> Result<()> {
    // Floats that are their own accumulators can be summed straight into `dst`.
    if const { !T::CAN_OVERFLOW && size_of::<T::Short>() == size_of::<T>() } {
        let add = Native::new(
            #[inline(always)]
            |(p, q): (T, T)| match T::Short::widened(p).plus(T::Short::widened(q)).narrowed() {
                Some(total) => total,
                None => unreachable!("floats always fit"),
            },
            |_, items| format!("plus({}, {})", items[0], items[1]),
        );
        return run::reduce_into(name, dst, src, axes, T::blank(), add);
    }
    if const { is_short_smaller::<T>() } && count(&src, axes.clone()) > SHORT {
        return checked_totals::<T::Long, T, R, K, M>(name, dst, src, axes);
    }
    checked_totals::<T::Short, T, R, K, M>(name, dst, src, axes)
}

/// Sums into a temporary view of accumulators `A`, and narrows those into `dst` only if all fit.
fn checked_totals<
    A: Accumulator<T> + Element,
    T: Summable,
    const R: usize,
    const K: usize,
    M: MemSpace,
>(
    name: &'static str,
    dst: impl Destination<K, M, Item = T>,
    src: impl Items<R, Item = T>,
    axes: Range<usize>,
) -> Result<()> {
    let mut wide = dst.twin::<A>().expect("only a view takes elements")?;
    run::reduce_into(name, &mut wide, Map(src, widen::<A, T>()), axes, A::blank(), plus::<A, T>())?;
    // In C++, `narrowed` gives an `Option`. `part` is the field of it that is wanted.
    let narrow = |part: &'static str| {
        move |program: &mut Program, totals: &[&str]| {
            format!(
                "narrowed<{}>(as<{}>({})).{part}",
                T::name(program),
                A::name(program),
                totals[0]
            )
        }
    };
    if T::CAN_OVERFLOW {
        let fits = Native::new(|(total,): (A,)| total.narrowed().is_some(), narrow("is_some"));
        let both = Native::new(
            |(p, q): (bool, bool)| p & q,
            |_, pair| format!("{} & {}", pair[0], pair[1]),
        );
        if !run::reduce(name, Map(&wide, fits), true, both)? {
            return Err(too_large::<T>());
        }
    }
    let narrowed =
        Native::new(|(total,): (A,)| total.narrowed().expect("it fits"), narrow("value"));
    run::store(name, dst, Role::Write, Map(&wide, narrowed))
}

/// Whether `T` has two different accumulators to choose from.
const fn is_short_smaller<T: Totals>() -> bool {
    size_of::<T::Short>() < size_of::<T::Long>()
}

/// How many items meet in each total.
#[inline]
fn count<const R: usize>(src: &impl Items<R>, axes: Range<usize>) -> usize {
    src.extents().map_or(0, |extents| {
        extents[axes].iter().fold(1, |count, &extent| extent.saturating_mul(count))
    })
}

#[cold]
fn too_large<T>() -> Error {
    Error::SumOverflow { element: std::any::type_name::<T>() }
}

#[inline(always)]
fn widen<A: Accumulator<T>, T: Value>() -> impl Function<(T,), Value = A> {
    Native::new(
        #[inline(always)]
        |(item,)| A::widened(item),
        |program, items| {
            format!("widened<{}>(as<{}>({}))", A::name(program), T::name(program), items[0])
        },
    )
}

#[inline(always)]
fn plus<A: Accumulator<T>, T>() -> impl Function<(A, A), Value = A> {
    Native::new(
        #[inline(always)]
        |(p, q): (A, A)| p.plus(q),
        |_, totals| format!("plus({}, {})", totals[0], totals[1]),
    )
}
