//! The copy engine for programs that keep their data in ndarray's arrays.

use std::mem::MaybeUninit;

use ndarray::{Array, ArrayRef, Dimension};

use crate::{
    Described, Element, Error, Host, MAX_RANK, Result, Strided, Subview, SubviewMut,
    copy::Memory,
    layout::{Mapping, check_distinct},
    space::Place,
    view::{Operand, RawView, SMALL_FLAT_BYTES, plan_and_copy},
};

/// ndarray's `dst.assign(&src)`, at the speed of [`deep_copy`](crate::deep_copy).
///
/// It takes arrays and views of any dimension, `ArrayD` too, with any strides. As in ndarray, a
/// source of another shape is broadcast to the destination's. Large copies use the current rayon pool.
///
/// ```
/// use stridekit::ndarray::{Array2, array, s};
///
/// let a = array![[1, 2, 3], [4, 5, 6]];
/// let mut b = Array2::zeros((3, 2));
/// stridekit::assign(&mut b, &a.t())?;
/// stridekit::assign(&mut b.slice_mut(s![1.., ..]), &array![0, 9])?;
/// assert_eq!(b, array![[1, 4], [0, 9], [0, 9]]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If `src` does not broadcast to the shape of `dst`, where ndarray would panic. Also if more than 32
/// axes are longer than 1. `dst` is then as it was.
#[inline]
pub fn assign<T: Element, D: Dimension, E: Dimension>(
    dst: &mut ArrayRef<T, D>,
    src: &ArrayRef<T, E>,
) -> Result<()> {
    let to = dst.as_mut_ptr();
    if equal(dst.shape(), src.shape()) {
        // SAFETY: two arrays of one shape, of which `dst` is exclusively borrowed.
        return unsafe {
            copy::<T, D>(dst.shape(), (to, dst.strides()), (src.as_ptr(), src.strides()))
        };
    }
    let src = src.broadcast(dst.raw_dim()).ok_or_else(|| Error::ExtentMismatch {
        destination: Described::new("", dst.shape()),
        source_view: Described::new("", src.shape()),
    })?;
    // SAFETY: the broadcast view has the shape of `dst`, which is exclusively borrowed.
    unsafe { copy::<T, D>(dst.shape(), (to, dst.strides()), (src.as_ptr(), src.strides())) }
}

/// A new row-major array with the elements of `src`: ndarray's `as_standard_layout().into_owned()`,
/// at the speed of [`deep_copy`](crate::deep_copy). Each element is written once.
///
/// ```
/// use stridekit::ndarray::Array3;
///
/// let image = Array3::from_shape_fn((480, 640, 3), |(_, _, channel)| channel as u8);
/// let planes = stridekit::to_standard_layout(&image.view().permuted_axes([2, 0, 1]))?;
/// assert_eq!((planes.dim(), planes.as_slice().unwrap()[480 * 640]), ((3, 480, 640), 1));
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If memory runs out, or more than 32 axes are longer than 1.
#[inline]
#[doc(alias = "as_standard_layout", alias = "ascontiguousarray")]
pub fn to_standard_layout<T: Element, D: Dimension>(src: &ArrayRef<T, D>) -> Result<Array<T, D>> {
    let memory: Vec<MaybeUninit<T>> = Host::unwritten_vec(src.len())?;
    // SAFETY: the shape is an array's, and the vector has a place for each of its elements.
    let mut dst = unsafe { Array::from_shape_vec_unchecked(src.raw_dim(), memory) };
    let to = dst.as_mut_ptr().cast();
    // SAFETY: two arrays of one shape. The copy only writes the new one, and writes all of it.
    unsafe {
        copy::<T, D>(src.shape(), (to, dst.strides()), (src.as_ptr(), src.strides()))?;
        Ok(dst.assume_init())
    }
}

/// `==` on slices calls `memcmp`, which takes longer than this does for a few axes.
#[inline(always)]
fn equal<N: PartialEq>(first: &[N], second: &[N]) -> bool {
    first.len() == second.len() && first.iter().zip(second).all(|(a, b)| a == b)
}

/// Each side is the address of element `[0, 0, ..]`, and the strides in elements.
///
/// # Safety
///
/// Both sides are arrays of this shape and of dimension `D`, and nothing else reaches the elements
/// of `dst`, which need not be initialised.
#[inline(always)]
unsafe fn copy<T: Element, D: Dimension>(
    shape: &[usize],
    dst: (*mut T, &[isize]),
    src: (*const T, &[isize]),
) -> Result<()> {
    let len: usize = shape.iter().product();
    if len == 0 {
        return Ok(());
    }
    // ndarray's types do not tell the layout, so the shortcut for dense views is looked for here.
    if len * size_of::<T>() <= SMALL_FLAT_BYTES && are_dense_alike(shape, dst.1, src.1) {
        // SAFETY: each side is `len` adjoining elements, in the same order.
        unsafe { dst.0.copy_from_nonoverlapping(src.0, len) };
        return Ok(());
    }
    // The other shortcuts need a rank that is known when they are compiled. A fixed dimension
    // compiles only its own, and `IxDyn` all.
    macro_rules! try_ranks {
        ($($rank:literal)*) => {$(
            if const { matches!(D::NDIM, Some($rank) | None) } && shape.len() == $rank {
                // SAFETY: the caller's promise.
                if unsafe { copy_if_small::<T, $rank>(shape, dst, src) } {
                    return Ok(());
                }
            }
        )*};
    }
    try_ranks!(1 2 3 4 5 6);
    // SAFETY: the caller's promise.
    unsafe { copy_by_plan(size_of::<T>(), shape, (dst.0.cast(), dst.1), (src.0.cast(), src.1)) }
}

/// Whether both sides are row-major with no gaps, or both column-major.
#[inline(always)]
fn are_dense_alike(shape: &[usize], dst: &[isize], src: &[isize]) -> bool {
    let axes = shape.iter().zip(dst.iter().zip(src));
    let continues = |run: isize, (&extent, (&dst, &src)): (&usize, (&isize, &isize))| {
        (extent == 1 || (dst == run && src == run)).then_some(run * extent as isize)
    };
    axes.clone().try_rfold(1, continues).or_else(|| axes.clone().try_fold(1, continues)).is_some()
}

/// # Safety
///
/// As for [`copy`], with `R` axes.
#[inline(always)]
unsafe fn copy_if_small<T: Element, const R: usize>(
    shape: &[usize],
    dst: (*mut T, &[isize]),
    src: (*const T, &[isize]),
) -> bool {
    let raw = |start: *mut T, strides: &[isize]| {
        let extents = std::array::from_fn(|axis| shape[axis]);
        let mapping = Mapping::<R> { extents, strides: std::array::from_fn(|axis| strides[axis]) };
        RawView::<T, R, Strided, Host>::on_host(start, mapping)
    };
    // SAFETY: the arrays keep the invariants of views, but for two that the shortcuts do not need.
    // Those write each element by its own index and read none of the destination, so it need not be
    // initialised, nor need its strides nest.
    let (mut dst, src) =
        unsafe { (SubviewMut::new(raw(dst.0, dst.1)), Subview::new(raw(src.0.cast_mut(), src.1))) };
    dst.copy_if_small(&src)
}

/// # Safety
///
/// As for [`copy`], with elements of this size and no extent of 0.
#[inline(never)]
unsafe fn copy_by_plan(
    element_size: usize,
    shape: &[usize],
    dst: (*mut u8, &[isize]),
    src: (*const u8, &[isize]),
) -> Result<()> {
    if shape.iter().filter(|&&extent| extent > 1).count() > MAX_RANK {
        return Err(Error::InvalidArgument(format!(
            "a copy takes at most {MAX_RANK} axes that are longer than 1, and the shape is {shape:?}"
        )));
    }
    // Only an array that was made by unsafe code can fail this.
    check_distinct(shape, dst.1)?;
    let operand = |start, strides| Operand {
        memory: Memory { start, place: Place::Host },
        strides,
        label: "",
    };
    // SAFETY: the caller's promise, and the destination's strides nest.
    unsafe {
        plan_and_copy(element_size, shape, operand(dst.0, dst.1), operand(src.0.cast_mut(), src.1))
    }
}
