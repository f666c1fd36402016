//! Each peer's way to do a case.

use std::hint::black_box;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fast_transpose::{FlipMode::NoFlip, FlopMode::Flop};
use ndarray::{
    ArrayView, ArrayViewMut, Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn, ShapeBuilder, Zip,
};
use strided_view::{StridedView, StridedViewMut};
use threadteam::{Exec, Pool};

use support::Case;

pub const NAMES: [&str; 6] =
    ["ndarray", "strided-perm", "transpose", "fast_transpose", "hptt", "loop"];

/// Copies from the source buffer to the destination buffer, so many times.
type Copy<'a, T> = Box<dyn Fn(&mut [T], &[T], usize) + 'a>;

/// The peers that can do the case, by their place in `NAMES`.
pub fn able<'a, T: Pod + Send + Sync>(case: &'a Case, team: &'a Pool) -> Vec<(usize, Copy<'a, T>)> {
    let mut peers: Vec<(usize, Copy<T>)> = Vec::new();
    // With many threads to hand, the serial forms cannot win a large case.
    let is_large = case.bytes() > 64 << 20;
    let forms = [(false, !is_large || team.width().get() == 1), (true, team.width().get() > 1)];
    for (threaded, _) in forms.into_iter().filter(|form| form.1) {
        let by_rank = [
            with_ndarray::<T, Ix1>,
            with_ndarray::<T, Ix2>,
            with_ndarray::<T, Ix3>,
            with_ndarray::<T, Ix4>,
            with_ndarray::<T, Ix5>,
            with_ndarray::<T, Ix6>,
        ];
        let ndarray = by_rank
            .get(case.shape.len().wrapping_sub(1))
            .copied()
            .unwrap_or(with_ndarray::<T, IxDyn>);
        peers.push((0, Box::new(move |dst, src, times| ndarray(case, threaded, dst, src, times))));
        peers.push((
            1,
            Box::new(move |dst, src, times| {
                with_strided_perm(case, team, threaded, dst, src, times)
            }),
        ));
    }
    if let Some(matrices) = Matrices::of(case) {
        let Matrices { width, height, .. } = matrices;
        let plain = move |dst: &mut [T], src: &[T]| transpose::transpose(src, dst, width, height);
        let fast = move |dst: &mut [T], src: &[T]| {
            macro_rules! with {
                ($function:ident, $channels:literal) => {
                    fast_transpose::$function(
                        cast_slice(src),
                        width * $channels,
                        cast_slice_mut(dst),
                        height * $channels,
                        width,
                        height,
                        NoFlip,
                        Flop,
                    )
                };
            }
            match size_of::<T>() {
                1 => with!(transpose_plane, 1),
                2 => with!(transpose_plane16, 1),
                3 => with!(transpose_rgb, 3),
                4 => with!(transpose_plane_f32, 1),
                8 => with!(transpose_plane_f32_with_alpha, 2),
                16 => with!(transpose_rgba_f32, 4),
                _ => fast_transpose::transpose_arbitrary(
                    src, width, dst, height, width, height, NoFlip, Flop,
                ),
            }
            .unwrap()
        };
        peers.push((
            2,
            Box::new(move |dst, src, times| matrices.each(case, dst, src, times, plain)),
        ));
        peers
            .push((3, Box::new(move |dst, src, times| matrices.each(case, dst, src, times, fast))));
    }
    peers.push((5, with_loops(case)));
    #[cfg(feature = "hptt")]
    peers.extend(with_hptt(case, team.width().get()).map(|copy| (4, copy)));
    peers
}

fn with_ndarray<T: Pod + Send + Sync, D: Dimension>(
    case: &Case,
    threaded: bool,
    dst: &mut [T],
    src: &[T],
    times: usize,
) {
    let dim = |values: &[isize]| D::from_dimension(&IxDyn(cast_slice(values))).unwrap();
    let shape = |strides| dim(cast_slice(&case.shape)).strides(dim(strides));
    // ndarray takes the slice from the lowest address.
    let lowest = |strides: &[isize], offset: usize| {
        strides
            .iter()
            .zip(&case.shape)
            .fold(offset as isize, |at, (&s, &n)| at + s.min(0) * (n as isize - 1)) as usize
    };
    let src = ArrayView::from_shape(
        shape(&case.src_strides),
        &src[lowest(&case.src_strides, case.src_offset)..],
    )
    .unwrap();
    let mut dst = ArrayViewMut::from_shape(
        shape(&case.dst_strides),
        &mut dst[lowest(&case.dst_strides, case.dst_offset)..],
    )
    .unwrap();
    for _ in 0..times {
        let (dst, src) = black_box((&mut dst, &src));
        if threaded {
            Zip::from(dst).and(src).par_for_each(|to, from| *to = *from)
        } else {
            dst.assign(src)
        }
    }
}

/// Plain nested loops in the destination's order, with no bounds checks.
fn with_loops<T: Pod>(case: &Case) -> Copy<'_, T> {
    /// An extent, and its strides in the destination and the source.
    type Axis = (isize, isize, isize);

    /// # Safety
    ///
    /// Each index of the axes is an element at these pointers.
    #[inline(never)]
    unsafe fn nest<T: Pod>(axes: &[Axis], dst: *mut T, src: *const T) {
        // SAFETY: the caller's promise.
        unsafe {
            let row = |(extent, to, from): Axis, dst: *mut T, src: *const T| {
                (0..extent).for_each(|k| *dst.offset(k * to) = *src.offset(k * from))
            };
            match *axes {
                [] => *dst = *src,
                [inner] => row(inner, dst, src),
                [(extent, to, from), inner] => {
                    (0..extent).for_each(|j| row(inner, dst.offset(j * to), src.offset(j * from)))
                }
                [(extent, to, from), ..] => (0..extent)
                    .for_each(|i| nest(&axes[1..], dst.offset(i * to), src.offset(i * from))),
            }
        }
    }

    let axis =
        |axis: usize| (case.shape[axis] as isize, case.dst_strides[axis], case.src_strides[axis]);
    let mut axes: Vec<Axis> = (0..case.shape.len()).map(axis).collect();
    axes.sort_by_key(|axis| -axis.1.abs());
    Box::new(move |dst, src, times| {
        for _ in 0..times {
            let (axes, dst, src) = black_box((&axes[..], dst.as_mut_ptr(), src.as_ptr()));
            // SAFETY: these are the case's buffers, and a view of them has been checked to fit.
            unsafe { nest(axes, dst.add(case.dst_offset), src.add(case.src_offset)) }
        }
    })
}

fn with_strided_perm<T: Pod + Send + Sync>(
    case: &Case,
    team: &Pool,
    threaded: bool,
    dst: &mut [T],
    src: &[T],
    times: usize,
) {
    let src =
        StridedView::new(src, &case.shape, &case.src_strides, case.src_offset as isize).unwrap();
    let mut dst =
        StridedViewMut::new(dst, &case.shape, &case.dst_strides, case.dst_offset as isize).unwrap();
    for _ in 0..times {
        let threads = if threaded { Exec::new(team, usize::MAX).unwrap() } else { Exec::serial() };
        strided_perm::copy_into(black_box(&mut dst), black_box(&src), threads).unwrap();
    }
    team.release_idle();
}

/// The axes of both sides from fastest to slowest, if neither has a gap.
fn dense_orders(case: &Case) -> Option<[Vec<usize>; 2]> {
    let order = |strides: &[isize]| {
        let mut axes: Vec<usize> = (0..strides.len()).collect();
        axes.sort_by_key(|&axis| strides[axis]);
        axes.iter()
            .try_fold(1, |len, &axis| {
                (strides[axis] == len).then(|| len * case.shape[axis] as isize)
            })
            .map(|_| axes)
    };
    Some([order(&case.src_strides)?, order(&case.dst_strides)?])
}

/// A case that is a stack of dense matrices, each transposed in its place.
#[derive(Clone, Copy)]
struct Matrices {
    width: usize,
    height: usize,
}

impl Matrices {
    fn of(case: &Case) -> Option<Matrices> {
        let [src, dst] = dense_orders(case)?;
        let moved =
            src.len() - src.iter().rev().zip(dst.iter().rev()).take_while(|(a, b)| a == b).count();
        let (along, down) =
            src[..moved].split_at(src[..moved].iter().position(|&axis| axis == dst[0])?);
        let len = |axes: &[usize]| axes.iter().map(|&axis| case.shape[axis]).product();
        ([down, along].concat() == dst[..moved])
            .then(|| Matrices { width: len(along), height: len(down) })
    }

    fn each<T>(
        self,
        case: &Case,
        dst: &mut [T],
        src: &[T],
        times: usize,
        transpose: impl Fn(&mut [T], &[T]),
    ) {
        let (dst, src, len) =
            (&mut dst[case.dst_offset..], &src[case.src_offset..], self.width * self.height);
        for _ in 0..times {
            let (dst, src) = black_box((&mut *dst, src));
            dst.chunks_mut(len).zip(src.chunks(len)).for_each(|(dst, src)| transpose(dst, src));
        }
    }
}

/// HPTT multiplies by 1.0, which keeps the oracle's values because all are normal floats.
#[cfg(feature = "hptt")]
fn with_hptt<'a, T: Pod>(case: &'a Case, threads: usize) -> Option<Copy<'a, T>> {
    let [src_order, dst_order] = dense_orders(case).filter(|_| matches!(size_of::<T>(), 4 | 8))?;
    let shape: Vec<usize> = src_order.iter().map(|&axis| case.shape[axis]).collect();
    let permutation: Vec<usize> =
        dst_order.iter().filter_map(|axis| src_order.iter().position(|a| a == axis)).collect();
    Some(Box::new(move |dst, src, times| {
        let (dst, src, order) =
            (&mut dst[case.dst_offset..], &src[case.src_offset..], hptt::MemoryOrder::ColumnMajor);
        for _ in 0..times {
            match size_of::<T>() {
                4 => hptt::transpose_f32(
                    &permutation,
                    1.0,
                    cast_slice(src),
                    &shape,
                    0.0,
                    cast_slice_mut(dst),
                    threads,
                    order,
                ),
                _ => hptt::transpose_f64(
                    &permutation,
                    1.0,
                    cast_slice(src),
                    &shape,
                    0.0,
                    cast_slice_mut(dst),
                    threads,
                    order,
                ),
            }
            .unwrap()
        }
    }))
}
