//! `transform` and `update`, which work out each element of a view from the items at the same
//! index. Both are `run::store` of a source that applies the body.

use std::marker::PhantomData;

use super::{
    Body, Body2, Destination, Source,
    destination::Slots,
    host::Cursor,
    nest::{Join, Role},
    run,
    source::{BodyFacts, Items},
    zip::Map,
};
use crate::{
    MemSpace, Result,
    body::{Function, Packer, Program, Proof},
};

/// Sets `dst[i] = body(src[i])` for each index `i`, on many threads at once.
///
/// `src` and `dst` may each be a view or a tuple of views, and the body then takes or returns a
/// tuple. See [`Source`] for what else can be read. All the views have the same extents and space,
/// but may differ in layout and element type. On a GPU the work is enqueued, and the call does not
/// wait for it.
///
/// ```
/// use stridekit::algorithm::transform;
/// use stridekit::{View, body};
///
/// let x = View::<f64, 1>::from_vec([2], vec![3.0, 5.0])?;
/// let y = View::<f64, 1>::from_vec([2], vec![4.0, 12.0])?;
/// let (mut length, mut far) = (View::<f32, 1>::zeros([2])?, View::<bool, 1>::zeros([2])?);
/// transform((&mut length, &mut far), (&x, &y), body!(|(x, y)| {
///     let length = x.hypot(y);
///     (length as f32, length > 10.0)
/// }))?;
/// assert_eq!((length[[1]], far[[1]]), (13.0, true));
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the extents differ, or the views are on different GPUs. `dst` is then unchanged.
#[inline]
#[doc(alias("mapv", "azip", "par_azip", "Zip", "map_assign_into"))]
pub fn transform<D: Destination<R, M>, S: Source<R, M>, const R: usize, M: MemSpace>(
    dst: D,
    src: S,
    body: impl Body<S::Item, M, Value = D::Item>,
) -> Result<()> {
    run::store("transform", dst, Role::Write, Map(src, body.ready()))
}

/// Sets `dst[i] = body(dst[i], src[i])` for each index `i`. This is [`transform`] for a body that
/// needs the old value too.
///
/// If it needs nothing else, pass `()` as the source: `update(&mut y, (), body!(|y, ()| 2.0 * y))`.
///
/// ```
/// use stridekit::{View, algorithm::update, body};
///
/// let mut y = View::<f32, 1>::from_vec([2], vec![1.0, 2.0])?;
/// let (a, x) = (10.0, View::<f32, 1>::from_vec([2], vec![3.0, 4.0])?);
/// update(&mut y, &x, body!(|y, x| a * x + y))?;
/// assert_eq!(y.to_vec()?, [31.0, 42.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// As for [`transform`].
#[inline]
#[doc(alias("mapv_inplace", "par_mapv_inplace", "map_inplace", "zip_mut_with"))]
pub fn update<D: Destination<R, M>, S: Source<R, M>, const R: usize, M: MemSpace>(
    dst: D,
    src: S,
    body: impl Body2<D::Item, S::Item, M, Value = D::Item>,
) -> Result<()> {
    run::store(
        "update",
        dst,
        Role::Update,
        Updated::<D, S, _> { src, body: body.ready(), dst: PhantomData },
    )
}

/// The source of an [`update`]: its item is what the body makes of the old item of the destination
/// `D` and the item of `S`. The body assigns to no view.
struct Updated<D, S, F> {
    src: S,
    body: F,
    dst: PhantomData<fn(D)>,
}

impl<D: Slots<R>, S: Items<R>, F: Function<(D::Item, S::Item)>, const R: usize> Items<R>
    for Updated<D, S, F>
{
    type Item = F::Value;
    const PLACES: u8 = S::PLACES | F::PLACES;
    const IS_PORTABLE: bool = S::IS_PORTABLE && F::IS_PORTABLE;

    #[inline(always)]
    fn extents(&self) -> Option<[usize; R]> {
        self.src.extents()
    }

    #[inline(always)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
        self.body.check()?;
        self.src.join(nest)
    }

    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        BodyFacts::of(&self.body).and(self.src.facts())
    }

    #[inline(always)]
    unsafe fn item(&self, at: &mut Cursor) -> F::Value {
        // SAFETY: the caller's promise, and `update` puts the destination first in the nest.
        unsafe {
            self.body.call((D::read(&mut at.at_first_operand()), self.src.item(at)), &Proof::NONE)
        }
    }

    fn describe(&self, program: &mut Program) -> String {
        let (old, item) = (D::describe("", &mut Vec::new()), self.src.describe(program));
        self.body.describe(program, &[&old, &item], false)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.src.pack(to);
        self.body.pack(to);
    }
}
