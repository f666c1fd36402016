//! Copies that change the numeric type.

use super::{ViewRef, copy::run};
use crate::{
    Layout, MemSpace, Number, Result,
    copy::{cast::Cast, plan::Plan},
    element::convert_row,
};

/// [`deep_copy`](crate::deep_copy) with a change of numeric type, in the same pass as any change
/// of layout or space.
///
/// The rules are those of Rust's `as`, on the host and on a GPU: integers wrap, floats round to the
/// nearest, and a float becomes an integer by dropping its fraction and saturating, with NaN as 0.
/// `f16` and `bf16` follow the rules for floats, with a single rounding. A GPU compiles kernels for
/// each pair of types the first time that it meets it.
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
pub fn convert_copy<D: Number, S: Number, const R: usize>(
    dst: &mut ViewRef<D, R, impl Layout, impl MemSpace>,
    src: &ViewRef<S, R, impl Layout, impl MemSpace>,
) -> Result<()> {
    dst.check_extents(src)?;
    let cast = const { &Cast { from: S::TYPE, to: D::TYPE, on_host: convert_row::<D, S> } };
    let (extents, to, from) = (&dst.extents(), &dst.strides(), &src.strides());
    let plan = match S::TYPE == D::TYPE {
        true => Plan::between(size_of::<D>(), extents, to, from),
        false => Plan::converting(cast, extents, to, from),
    };
    // SAFETY: the plan was made for these views, and `dst` is exclusive.
    unsafe { run(&plan, dst.operand(), src.operand()) }
}
