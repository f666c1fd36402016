//! Reductions.

#[cfg(feature = "cuda")]
use super::device;
use super::{
    Arithmetic, Destination, Source, Val, Values,
    host::{self, Rows},
    nest::{MAX_OPERANDS, Nest, Operand, Role},
    source::{Numbering, extents_of},
    value::{Internal, terms, trace::Term},
};
use crate::{
    Error, MemSpace, Order, Result,
    copy::{self, Memory, plan::Plan},
    space::Place,
    traverse::index_at,
};

/// The plain form of a source's item.
pub(super) type Plain<S, const R: usize, M> = <<S as Source<R, M>>::Item as Values<M>>::Plain;

/// Combines all items with `op`, which must be associative and commutative, and for which
/// `identity` must change nothing. No items give `identity`.
///
/// Items meet in a shallow tree that follows from the operands' extents and layouts. So float sums
/// are accurate, and have the same bits on every run and for any number of threads.
///
/// ```
/// use stridekit::View;
/// use stridekit::algorithm::{reduce, zip};
///
/// let a = View::<i32, 1>::from_vec([3], vec![4, -7, 9])?;
/// let both = zip(&a).map(|a| (a, a));
/// let range = reduce(both, (i32::MAX, i32::MIN), |p, q| (p.0.min(q.0), p.1.max(q.1)))?;
/// assert_eq!(range, (-7, 9));
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn reduce<S: Source<R, M>, const R: usize, M: MemSpace>(
    src: S,
    identity: <S::Item as Values<M>>::Plain,
    op: impl Fn(S::Item, S::Item) -> S::Item + Sync,
) -> Result<<S::Item as Values<M>>::Plain> {
    let mut nest = Nest::default();
    src.join(&mut nest)?;
    extents_of::<R>(&nest)?;
    let scalars = terms(S::Item::constant(identity));
    if nest.len() == 0 || scalars.is_empty() {
        return Ok(identity);
    }
    let mut words = vec![0u64; scalars.len()];
    let run_into = |start: *mut u64, mut nest: Nest| {
        let output = |(index, term): (usize, &Term)| Operand {
            role: Role::Write,
            kind: term.kind,
            start: start.wrapping_add(index).cast(),
            strides: [0; R].into_iter().collect(),
        };
        nest.operands.splice(..0, scalars.iter().enumerate().map(output));
        run(nest, &src, identity, &op)
    };
    if M::IS_DEVICE {
        #[cfg(feature = "cuda")]
        device::fetch(nest.homes[0], &mut words, |start| run_into(start, nest))?;
    } else {
        run_into(words.as_mut_ptr(), nest)?;
    }
    Ok(S::Item::load(&mut words.iter()).plain(Internal))
}

/// [`reduce`] into views of rank 0. On a GPU the result stays there, and the call does not wait.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut product = stridekit::View::<i32, 0>::zeros([])?;
/// stridekit::algorithm::reduce_into(&mut product, &a, 1, |p, q| p * q)?;
/// assert_eq!(product[[]], 720);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn reduce_into<S: Source<R, M>, const R: usize, M: MemSpace>(
    dst: impl Destination<0, M, Item = S::Item>,
    src: S,
    identity: <S::Item as Values<M>>::Plain,
    op: impl Fn(S::Item, S::Item) -> S::Item + Sync,
) -> Result<()> {
    into_views(dst, src, 0..R, identity, op)
}

/// [`reduce`] along one axis. `dst` has the extents of the other axes.
///
/// ```
/// use stridekit::{View, algorithm::reduce_axis};
///
/// let a = View::<i32, 2>::from_vec([2, 3], vec![1, 8, 3, 4, 5, 6])?;
/// let mut tallest = View::<i32, 1>::zeros([3])?;
/// reduce_axis(&mut tallest, &a, 0, i32::MIN, |p, q| p.max(q))?;
/// assert_eq!(tallest.as_slice().unwrap(), [4, 8, 6]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn reduce_axis<S: Source<R, M>, const R: usize, const K: usize, M: MemSpace>(
    dst: impl Destination<K, M, Item = S::Item>,
    src: S,
    axis: usize,
    identity: <S::Item as Values<M>>::Plain,
    op: impl Fn(S::Item, S::Item) -> S::Item + Sync,
) -> Result<()> {
    const { assert!(K + 1 == R, "the destination's rank must be one less than the source's") };
    if axis >= R {
        return Err(Error::InvalidArgument(format!("a source of rank {R} has no axis {axis}")));
    }
    into_views(dst, src, axis..axis + 1, identity, op)
}

/// The sum of all items, in their own type: [`cast`](Val::cast) them first for a wider one.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// assert_eq!(stridekit::algorithm::sum(&a)?, 21);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn sum<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
) -> Result<T> {
    reduce(src, T::zeroed(), |p, q| p + q)
}

/// The sums along one axis. `dst` has the extents of the other axes.
///
/// ```
/// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let mut of_rows = stridekit::View::<i32, 1>::zeros([2])?;
/// stridekit::algorithm::sum_axis(&mut of_rows, &a, 1)?;
/// assert_eq!(of_rows.to_vec()?, [6, 15]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn sum_axis<T: Arithmetic, const R: usize, const K: usize, M: MemSpace>(
    dst: impl Destination<K, M, Item = Val<T, M>>,
    src: impl Source<R, M, Item = Val<T, M>>,
    axis: usize,
) -> Result<()> {
    reduce_axis(dst, src, axis, T::zeroed(), |p, q| p + q)
}

/// The least item, NaNs aside. With none, the greatest `T`: infinity for a float.
///
/// ```
/// let a = stridekit::View::<f32, 1>::from_vec([3], vec![4.0, f32::NAN, 2.0])?;
/// assert_eq!(stridekit::algorithm::min(&a)?, 2.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn min<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
) -> Result<T> {
    reduce(src, T::GREATEST, |p, q| p.min(q))
}

/// The greatest item, NaNs aside. With none, the least `T`: minus infinity for a float.
pub fn max<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
) -> Result<T> {
    reduce(src, T::LEAST, |p, q| p.max(q))
}

/// The index and value of the least item, NaNs aside. The first in row-major order wins a tie.
pub fn argmin<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
) -> Result<Option<([usize; R], T)>> {
    best(src, T::GREATEST, |p, q| p.lt(q))
}

/// The index and value of the greatest item, NaNs aside. The first in row-major order wins a tie.
///
/// ```
/// let a = stridekit::View::<f32, 2>::from_vec([2, 2], vec![1.0, 7.0, f32::NAN, 7.0])?;
/// assert_eq!(stridekit::algorithm::argmax(&a)?, Some(([0, 1], 7.0)));
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn argmax<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
) -> Result<Option<([usize; R], T)>> {
    best(src, T::LEAST, |p, q| p.gt(q))
}

fn best<T: Arithmetic, const R: usize, M: MemSpace>(
    src: impl Source<R, M, Item = Val<T, M>>,
    worst: T,
    beats: impl Fn(Val<T, M>, Val<T, M>) -> Val<bool, M> + Sync,
) -> Result<Option<([usize; R], T)>> {
    let extents: [usize; R] = {
        let mut nest = Nest::default();
        src.join(&mut nest)?;
        extents_of(&nest)?
    };
    // An item enters as `q`, so a NaN is never taken.
    let (value, position) = reduce((src, Numbering), (worst, usize::MAX), |p, q| {
        let take = beats(q.0, p.0) | (q.0.eq(p.0) & q.1.lt(p.1));
        (take.select(q.0, p.0), take.select(q.1, p.1))
    })?;
    Ok((position != usize::MAX).then(|| (index_at(extents, Order::RowMajor, position), value)))
}

fn into_views<S: Source<R, M>, const R: usize, const K: usize, M: MemSpace>(
    dst: impl Destination<K, M, Item = S::Item>,
    src: S,
    reduced: std::ops::Range<usize>,
    identity: Plain<S, R, M>,
    op: impl Fn(S::Item, S::Item) -> S::Item + Sync,
) -> Result<()> {
    let (mut nest, mut inputs) = (Nest::default(), Nest::default());
    dst.join(&mut nest, Role::Write)?;
    src.join(&mut inputs)?;
    extents_of::<R>(&inputs)?;
    match spread(nest, inputs, reduced, &terms(S::Item::constant(identity)))? {
        Some(nest) => run(nest, &src, identity, &op),
        None => Ok(()),
    }
}

/// Repeats the outputs along the reduced axes. If there is nothing to reduce, finishes the job.
fn spread<'a>(
    mut outputs: Nest<'a>,
    inputs: Nest<'a>,
    reduced: std::ops::Range<usize>,
    identity: &[Term],
) -> Result<Option<Nest<'a>>> {
    if identity.is_empty() {
        return Ok(None);
    }
    let mut kept = inputs.extents.clone();
    kept.drain(reduced.clone());
    if kept != outputs.extents {
        let (dst, src) = (outputs.described(), inputs.described());
        return Err(Error::InvalidArgument(format!(
            "extents differ: the destination is {dst}, but reducing {src} leaves {kept:?}"
        )));
    }
    inputs.homes.iter().for_each(|home| outputs.visit(Place::Device(home)));
    if inputs.len() == 0 {
        return fill(&outputs, identity).map(|()| None);
    }
    for output in &mut outputs.operands {
        reduced.clone().for_each(|axis| output.strides.insert(axis, 0));
    }
    outputs.extents = inputs.extents;
    outputs.operands.extend(inputs.operands);
    Ok(Some(outputs))
}

fn fill(nest: &Nest, values: &[Term]) -> Result<()> {
    let fill_all = |place| {
        nest.operands.iter().zip(values).try_for_each(|(output, value)| {
            let Operand { kind, start, ref strides, .. } = *output;
            let plan = Plan::between(kind.size, &nest.extents, strides, strides);
            // SAFETY: the plan covers an exclusive view, and is in order with its home stream.
            unsafe {
                copy::fill(&plan, Memory { start, place }, &value.bits.to_ne_bytes()[..kind.size])
            }
        })
    };
    match nest.homes.first() {
        #[cfg(feature = "cuda")]
        Some(home) => device::in_order(&nest.homes, || fill_all(Place::Device(home))),
        _ => fill_all(Place::Host),
    }
}

/// The nest is not empty, and holds an output for each scalar of the item, then the source.
fn run<S: Source<R, M>, const R: usize, M: MemSpace>(
    mut nest: Nest,
    src: &S,
    identity: Plain<S, R, M>,
    op: &(impl Fn(S::Item, S::Item) -> S::Item + Sync),
) -> Result<()> {
    let scalars = nest.outputs().len();
    if nest.operands.len().max(2 * scalars) > MAX_OPERANDS {
        let problem = format!(
            "one pass takes at most {MAX_OPERANDS} views, index axes and results, and {} results",
            MAX_OPERANDS / 2
        );
        return Err(Error::InvalidArgument(problem));
    }
    if M::IS_DEVICE {
        #[cfg(feature = "cuda")]
        device::reduce(nest, device::Functions::trace(scalars, src, identity, op)?)?;
        return Ok(());
    }
    nest.simplify(Role::Read);
    let take_items = |rows: &Rows| {
        rows.for_each(
            #[inline(always)]
            move |at| {
                let item = src.item(&mut at.after::<S::Item, M>());
                op(Values::load(&mut { at }), item).store(&mut { at });
            },
        )
    };
    let merge = |rows: &Rows| {
        rows.for_each(
            #[inline(always)]
            move |at| {
                let other = Values::load(&mut at.after::<S::Item, M>());
                op(Values::load(&mut { at }), other).store(&mut { at });
            },
        )
    };
    host::reduce(&nest, &terms(S::Item::constant(identity)), &take_items, &merge)
}
