//! Element-wise loops.

use super::{
    Destination, Source, Values,
    host::{self, Rows},
    nest::{Nest, Role},
};
#[cfg(feature = "cuda")]
use super::{
    device,
    value::{terms, trace::Fields},
};
use crate::{MemSpace, Result};

/// Sets each element of `dst` to `body` of the item of `src` with the same index, in one pass.
///
/// ```
/// use stridekit::algorithm::transform;
/// use stridekit::{LayoutLeft, View};
///
/// let x = View::<f64, 2>::from_vec([1, 2], vec![3.0, 5.0])?;
/// let y = View::<f64, 2, LayoutLeft>::from_vec([1, 2], vec![4.0, 12.0])?;
/// let (mut length, mut far) = (View::<f32, 2>::zeros([1, 2])?, View::<bool, 2>::zeros([1, 2])?);
/// transform((&mut length, &mut far), (&x, &y), |(x, y)| {
///     let length = (x * x + y * y).sqrt();
///     (length.cast(), length.gt(10.0))
/// })?;
/// assert_eq!((length[[0, 1]], far[[0, 1]]), (13.0, true));
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn transform<D, S, const R: usize, M: MemSpace>(
    dst: D,
    src: S,
    body: impl Fn(S::Item) -> D::Item + Sync,
) -> Result<()>
where
    D: Destination<R, M>,
    S: Source<R, M>,
{
    run::<D, S, (), R, M>(
        dst,
        src,
        Role::Write,
        #[inline(always)]
        move |(), item| body(item),
    )
}

/// [`transform`] in place: `body` also gets the old value. `src` may be `()`.
///
/// ```
/// use stridekit::{View, algorithm::update};
///
/// let mut y = View::<f32, 1>::from_vec([2], vec![1.0, 2.0])?;
/// let (a, x) = (10.0, View::<f32, 1>::from_vec([2], vec![3.0, 4.0])?);
/// update(&mut y, &x, move |y, x| a * x + y)?;
/// assert_eq!(y.as_slice().unwrap(), [31.0, 42.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn update<D, S, const R: usize, M: MemSpace>(
    dst: D,
    src: S,
    body: impl Fn(D::Item, S::Item) -> D::Item + Sync,
) -> Result<()>
where
    D: Destination<R, M>,
    S: Source<R, M>,
{
    run::<D, S, D::Item, R, M>(dst, src, Role::Update, body)
}

/// `Old` is the destination's item if `role` reads it, and else `()`.
fn run<D: Destination<R, M>, S: Source<R, M>, Old: Values<M>, const R: usize, M: MemSpace>(
    dst: D,
    src: S,
    role: Role,
    body: impl Fn(Old, S::Item) -> D::Item + Sync,
) -> Result<()> {
    let mut nest = Nest::default();
    dst.join(&mut nest, role)?;
    src.join(&mut nest)?;
    if M::IS_DEVICE {
        #[cfg(feature = "cuda")]
        {
            let first_input = nest.outputs().len();
            device::transform(nest, &|| {
                let old = Old::load(&mut Fields::of("in", 0));
                terms(body(old, src.item(&mut Fields::of("in", first_input))))
            })?;
        }
        return Ok(());
    }
    let (src, body) = (&src, &body);
    let kernel = |rows: &Rows| {
        rows.for_each(
            #[inline(always)]
            move |at| {
                let item = src.item(&mut at.after::<D::Item, M>());
                body(Old::load(&mut { at }), item).store(&mut { at });
            },
        )
    };
    host::transform(nest, &kernel)
}
