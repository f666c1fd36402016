//! The three kinds of loop on which all the public ones stand: store, reduce and scan.
//!
//! Each function here checks its arguments, opens a `tracing` span, and hands the loop to `device/`
//! or to `host/`. The types of the views and bodies settle which, so only one of the two calls is
//! ever reached. The `begin!` in the middle of each function holds the call for a GPU and returns
//! from there. What follows it is for the host.
//!
//! `name` is that of the public function that has called, for the span and the kernel's name.

use std::{marker::PhantomData, ops::Range};

use tracing::{level_filters::LevelFilter, span::EnteredSpan};

#[cfg(feature = "cuda")]
use super::device;
use super::{
    consumer::Consumer,
    destination::{Nowhere, Slots},
    host,
    nest::{Nest, Role},
    source::{BodyFacts, Items},
    spread::spread,
};
use crate::{
    Error, Result,
    body::{Function, ON_DEVICE, ON_HOST, Value},
};

/// The most lines that [`scan_axis`] scans one by one. More lines keep enough threads busy as they
/// are.
const FEW_LINES_ON_HOST: usize = 2;
#[cfg(feature = "cuda")]
const FEW_LINES_ON_GPU: usize = 64;
/// Each whole scan has a fixed cost, such as a launch, so more lines must also be longer: `n` lines
/// are scanned one by one only if each has at least `n` times this many elements.
const EXTENT_PER_LINE: usize = 8 << 10;

/// Whether a loop runs on a GPU. `places` is the union of the `PLACES` of its views and bodies,
/// each of which is `ON_HOST`, `ON_DEVICE`, or 0 for either. This is called in a `const` block, so
/// a loop that mixes the two fails to compile.
pub(super) const fn is_on_device(places: u8) -> bool {
    assert!(
        places != ON_HOST | ON_DEVICE,
        "this loop uses device views together with host views or a plain closure: copy the views \
         to one space, and wrap each closure in `body!`"
    );
    places == ON_DEVICE
}

/// Enters the span for one loop. Unless tracing is at its most detailed level, this costs one
/// comparison.
#[inline(always)]
fn span(
    operation: &str,
    location: Option<(&str, u32)>,
    extents: Option<&[usize]>,
    on_gpu: bool,
) -> Option<EnteredSpan> {
    #[cold]
    fn enter(
        operation: &str,
        location: Option<(&str, u32)>,
        extents: Option<&[usize]>,
        on_gpu: bool,
    ) -> EnteredSpan {
        let ((file, line), extents) = (location.unzip(), extents.map(tracing::field::debug));
        tracing::trace_span!("loop", operation, file, line, extents, on_gpu).entered()
    }
    (LevelFilter::current() == LevelFilter::TRACE)
        .then(|| enter(operation, location, extents, on_gpu))
}

/// Opens the loop's span, which lasts until the calling function returns. If the loop belongs on a
/// GPU, this then returns `$on_gpu` from that function, with `$request` bound to a
/// [`device::Request`].
///
/// A loop on the host goes to `$on_gpu` as well if this thread has a stand-in for a GPU, as in
/// `device/stand_in.rs`, and the loop `$is_portable`: it has no plain closure.
macro_rules! begin {
    ($name:expr, $facts:expr, $src:expr, $places:expr, $is_portable:expr, |$request:ident| $on_gpu:expr) => {
        let (extents, is_on_gpu) = ($src.extents(), const { is_on_device($places) });
        let _span = span($name, $facts.location, extents.as_ref().map(|all| &all[..]), is_on_gpu);
        #[cfg(feature = "cuda")]
        if const { is_on_device($places) } {
            let $request = device::Request::new($name, $facts, &$src, None);
            return $on_gpu;
        } else if const { $is_portable } && device::is_rehearsing() {
            if let Some(outcome) = device::rehearse(|stand_in| {
                let $request = device::Request::new($name, $facts, &$src, Some(stand_in));
                $on_gpu
            }) {
                return outcome;
            }
        }
    };
}

/// Stores each item of `src` in `dst`. `role` is `Update` if `src` reads the old elements of `dst`,
/// and otherwise `Write`.
#[inline]
pub(super) fn store<D: Slots<R>, S: Items<R, Item = D::Item>, const R: usize>(
    name: &'static str,
    dst: D,
    role: Role,
    src: S,
) -> Result<()> {
    let facts = src.facts();
    begin!(name, facts, src, D::PLACES | S::PLACES, S::IS_PORTABLE, |request| {
        device::store(request, joined(&dst, role, &src)?, &dst, &src)
    });
    host::store(&dst, role, &src, facts.is_heavy)
}

/// Combines `initial` and all items of `src`.
#[inline]
pub(super) fn reduce<
    T: Value,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
    const R: usize,
>(
    name: &'static str,
    src: S,
    initial: T,
    op: F,
) -> Result<T> {
    op.check()?;
    let (facts, nowhere) = (src.facts().and(BodyFacts::of(&op)), Nowhere::<T>(PhantomData));
    src.extents().ok_or_else(no_operands)?;
    begin!(name, facts, src, S::PLACES | F::PLACES, S::IS_PORTABLE && F::IS_PORTABLE, |request| {
        let nest = joined(&nowhere, Role::Write, &src)?;
        device::reduce(request, nest, &src, &initial, &op)
    });
    host::reduce(&nowhere, &src, initial, &op, facts.is_heavy)
}

/// Reduces along `axes`, which are one axis or all of them. `dst` has the other axes, so its rank
/// `K` is `R - 1` or 0.
#[inline]
pub(super) fn reduce_into<T, D, S, F, const K: usize, const R: usize>(
    name: &'static str,
    dst: D,
    src: S,
    axes: Range<usize>,
    initial: T,
    op: F,
) -> Result<()>
where
    T: Value,
    D: Slots<K, Item = T>,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
{
    op.check()?;
    let facts = src.facts().and(BodyFacts::of(&op));
    src.extents().ok_or_else(no_operands)?;
    let spread = || {
        let (mut outputs, mut inputs) = (Nest::default(), Nest::default());
        dst.join(&mut outputs, Role::Write)?;
        src.join(&mut inputs)?;
        spread(outputs, inputs, axes.clone(), &|each| D::parts(&initial, each))
    };
    begin!(
        name,
        facts,
        src,
        D::PLACES | S::PLACES | F::PLACES,
        S::IS_PORTABLE && F::IS_PORTABLE,
        |request| {
            spread()?.map_or(Ok(()), |nest| {
                device::reduce_into(request, nest, &dst, &src, &initial, &op)
            })
        }
    );
    // With one output, this is a whole reduction whose total is then stored.
    if K == 0 {
        let total = host::reduce(&Nowhere::<T>(PhantomData), &src, initial, &op, facts.is_heavy)?;
        return host::store_one(&dst, total);
    }
    if host::reduce_small_axis(&dst, &src, axes.start, initial, &op, facts.is_heavy)? {
        return Ok(());
    }
    spread()?.map_or(Ok(()), |nest| {
        host::reduce_axis::<T, D, S, F, K, R>(nest, &src, initial, &op, facts.is_heavy)
    })
}

/// Gives `consumer` the running totals of `src` in row-major order, from `initial`. `dst` holds the
/// views that the consumer writes as operands. The result is the last total, and means nothing
/// unless the consumer has set `RETURNS_TOTAL`.
#[inline]
pub(super) fn scan<T, S, F, C, const R: usize>(
    name: &'static str,
    (dst, consumer): (C::Slots, C),
    src: S,
    initial: T,
    op: F,
) -> Result<T>
where
    T: Value,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
    C: Consumer<T, R>,
{
    op.check()?;
    let facts = src.facts().and(BodyFacts::of(&op));
    begin!(
        name,
        facts,
        src,
        C::PLACES | S::PLACES | F::PLACES,
        C::IS_PORTABLE && S::IS_PORTABLE && F::IS_PORTABLE,
        |request| {
            let nest = joined(&dst, Role::Write, &src)?;
            device::scan(request, nest, None, &consumer, &src, &initial, &op)
        }
    );
    host::scan(joined(&dst, Role::Write, &src)?, &consumer, &src, initial, &op, facts.is_heavy)
}

/// [`scan`] of each *line* along `axis`, for a consumer that stores its totals. A line is the
/// elements that differ only in their index on that axis, such as a row of a matrix for axis 1.
pub(super) fn scan_axis<T, S, F, C, const R: usize>(
    name: &'static str,
    (dst, consumer): (C::Slots, C),
    src: S,
    axis: usize,
    initial: T,
    op: F,
) -> Result<()>
where
    T: Value,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
    C: Consumer<T, R, Slots: Slots<R, Item = T>>,
{
    op.check().and(check_axis(axis, R))?;
    let (facts, nest) = (src.facts().and(BodyFacts::of(&op)), joined(&dst, Role::Write, &src)?);
    if nest.len() == 0 {
        return Ok(());
    }
    // Scanning along an axis gives each line to one thread or team, so a few long lines would leave
    // most threads idle. Those get a whole scan each, one after another.
    let is_one_by_one = |most_lines: usize| {
        let extent = nest.extents[axis];
        nest.len() / extent <= most_lines.min(extent / EXTENT_PER_LINE)
    };
    begin!(
        name,
        facts,
        src,
        C::PLACES | S::PLACES | F::PLACES,
        S::IS_PORTABLE && F::IS_PORTABLE,
        |request| {
            let scan = |nest, axis| {
                device::scan(request, nest, axis, &consumer, &src, &initial, &op).map(drop)
            };
            match is_one_by_one(FEW_LINES_ON_GPU) {
                true => nest.lines(axis).try_for_each(|line| scan(line, None)),
                false => scan(nest.clone(), Some(axis)),
            }
        }
    );
    if is_one_by_one(FEW_LINES_ON_HOST) {
        let scan = |line| host::scan(line, &consumer, &src, initial, &op, facts.is_heavy).map(drop);
        return nest.lines(axis).try_for_each(scan);
    }
    host::scan_lines::<T, C::Slots, S, F, R>(
        nest,
        (axis, !C::USES_BEFORE),
        &src,
        initial,
        &op,
        facts.is_heavy,
    )
}

#[inline]
pub(super) fn check_axis(axis: usize, rank: usize) -> Result<()> {
    if axis < rank {
        return Ok(());
    }
    Err(Error::NoSuchAxis { axis, rank, within: "the source".into() })
}

/// The nest of a loop: the operands of `dst`, and then those of `src`. It is an error if their
/// extents differ.
pub(super) fn joined<'a, const R: usize>(
    dst: &'a impl Slots<R>,
    role: Role,
    src: &'a impl Items<R>,
) -> Result<Nest<'a>> {
    let mut nest = Nest::default();
    dst.join(&mut nest, role)?;
    src.join(&mut nest)?;
    Ok(nest)
}

/// The error for a source such as `()`, which has no extents to loop over.
#[cold]
pub(super) fn no_operands() -> Error {
    Error::InvalidArgument("the source holds no view or indices".into())
}
