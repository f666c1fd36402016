//! Copies that change the numeric type.

use super::{ViewRef, copy::run, deep_copy};
use crate::{
    ConvertFrom, Element, Layout, MemSpace, Result,
    copy::{cast::Cast, plan::Plan},
};

/// [`deep_copy`] with a change of numeric type, in the same pass as any change
/// of layout or space.
///
/// The rules are those of Rust's `as`, on the host and on a GPU: integers wrap, floats round to the
/// nearest, and a float becomes an integer by dropping its fraction and saturating, with NaN as 0.
/// `f16` and `bf16` follow the rules for floats, with a single rounding.
///
/// `bool` and complex numbers follow NumPy. `false` and `true` become 0 and 1, and every number but
/// zero becomes `true`. A real number becomes a complex one with no imaginary part. The other way round
/// would lose data and does not compile: convert the view's [`field`](ViewRef::field)`(|z| &z.re)`.
///
/// A GPU compiles kernels for each pair of types the first time that it meets it. If a complex view
/// starts at an address that is no multiple of its element's size, as a field of a struct can, the GPU
/// also needs room for a copy of both views.
///
/// ```
/// use stridekit::{LayoutLeft, View, convert_copy};
///
/// let rows = View::<f64, 2>::from_vec([2, 2], vec![-1.0, 2.9, 300.0, f64::NAN])?;
/// let mut columns = View::<u8, 2, LayoutLeft>::zeros([2, 2])?;
/// convert_copy(&mut columns, &rows)?;
/// assert_eq!(columns.as_slice().unwrap(), [0, 255, 2, 0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "astype", alias = "cast")]
pub fn convert_copy<D: ConvertFrom<S>, S: Element, const R: usize>(
    dst: &mut ViewRef<D, R, impl Layout, impl MemSpace>,
    src: &ViewRef<S, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    dst.check_extents(src)?;
    if const { align_of::<D>() < size_of::<D>() || align_of::<S>() < size_of::<S>() }
        && D::FROM != D::TO
    {
        if is_gpu(dst.space()) {
            return convert_whole_words(&dst.space().clone(), dst, src);
        } else if is_gpu(src.space()) {
            return convert_whole_words(src.space(), dst, src);
        }
    }
    convert(dst, src)
}

fn is_gpu<M: MemSpace>(_: &M) -> bool {
    M::IS_DEVICE
}

/// A GPU moves each element as one word, whose address must be a multiple of its size. A complex
/// number's need only be a multiple of half its size. A view that starts at such an address is
/// converted by way of a copy in `gpu`, which does not.
fn convert_whole_words<D: ConvertFrom<S>, S: Element, const R: usize>(
    gpu: &impl MemSpace,
    dst: &mut ViewRef<D, R, impl Layout, impl MemSpace>,
    src: &ViewRef<S, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    let is_whole = |address: usize, size| address.is_multiple_of(size);
    if is_whole(dst.as_ptr().addr(), size_of::<D>())
        && is_whole(src.as_ptr().addr(), size_of::<S>())
    {
        return convert(dst, src);
    }
    let mut converted = dst.mirror(gpu)?;
    convert(&mut converted, &*src.copy_to(gpu)?)?;
    deep_copy(dst, &converted)
}

/// The extents must be equal.
fn convert<D: ConvertFrom<S>, S: Element, const R: usize>(
    dst: &mut ViewRef<D, R, impl Layout, impl MemSpace>,
    src: &ViewRef<S, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    let cast = const { &Cast { from: D::FROM, to: D::TO, on_host: D::ROW } };
    let (extents, to, from) = (&dst.extents(), &dst.strides(), &src.strides());
    let plan = match cast.from == cast.to {
        true => Plan::between(size_of::<D>(), extents, to, from),
        false => Plan::converting(cast, extents, to, from),
    };
    // SAFETY: the plan was made for these views, and `dst` is exclusive.
    unsafe { run(&plan, dst.operand(), src.operand()) }
}
