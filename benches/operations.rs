//! The operations that are built on the copy engine, each beside the plain copy that bounds it.
//!
//!     cargo bench --bench operations --features npy

#[path = "../tests/support/mod.rs"]
mod support;

use std::{any::type_name, cell::RefCell};

use rayon::prelude::*;
use stridekit::{
    DenseLayout, Device, DualView, Host, LayoutLeft, LayoutRight, MemSpace, Number, View,
    convert_copy, deep_copy, half::f16,
};
use support::{compare, repeated, timed};

/// Waits for a device at the end of each batch, so that enqueued work counts.
fn runner<R>(
    wait: &dyn Fn(),
    mut work: impl FnMut() -> stridekit::Result<R>,
) -> impl FnMut(usize) -> f64 {
    move |times| {
        timed(|| {
            (0..times).for_each(|_| _ = std::hint::black_box(work().unwrap()));
            wait();
        })
    }
}

/// A view whose pages have all been touched.
fn ones<T: Number, L: DenseLayout, M: MemSpace>(
    extents: [usize; 2],
    space: &M,
) -> View<T, 2, L, M> {
    let mut view = View::zeros_in(extents, space).unwrap();
    view.fill(bytemuck::pod_read_unaligned(&vec![0x3C; size_of::<T>()])).unwrap();
    view
}

/// `W` is the wider of `D` and `S`.
fn conversion<D: Number, S: Number, W: Number, L: DenseLayout>(
    extents: [usize; 2],
    (to, from): (&impl MemSpace, &impl MemSpace),
    wait: &dyn Fn(),
) {
    let (mut dst, src) = (ones::<D, L, _>(extents, to), ones::<S, LayoutRight, _>(extents, from));
    let (mut wide_dst, wide_src) =
        (ones::<W, L, _>(extents, to), ones::<W, LayoutRight, _>(extents, from));
    let name = |full: &'static str| full.rsplit("::").next().unwrap();
    let title = format!(
        "{extents:?} {from:?} {} to {to:?} {} {}",
        name(type_name::<S>()),
        name(type_name::<D>()),
        name(type_name::<L>())
    );
    compare(
        &title,
        &mut [
            ("convert_copy", &mut runner(wait, || convert_copy(&mut dst, &src))),
            ("deep_copy of the wider", &mut runner(wait, || deep_copy(&mut wide_dst, &wide_src))),
        ],
    );
}

fn conversions(extents: [usize; 2], spaces: (&impl MemSpace, &impl MemSpace), wait: &dyn Fn()) {
    conversion::<f32, f64, f64, LayoutLeft>(extents, spaces, wait);
    conversion::<f32, f64, f64, LayoutRight>(extents, spaces, wait);
    conversion::<f64, f32, f64, LayoutLeft>(extents, spaces, wait);
    conversion::<f16, f32, f32, LayoutLeft>(extents, spaces, wait);
    conversion::<f32, u8, f32, LayoutRight>(extents, spaces, wait);
    conversion::<i32, f32, f32, LayoutLeft>(extents, spaces, wait);
}

fn twins<M: MemSpace>([rows, columns]: [usize; 2], space: &M, wait: &dyn Fn()) {
    let a = ones::<f64, LayoutRight, M>([rows, columns], space);
    let (b, left) = (RefCell::new(a.clone()), a.copy_as::<LayoutLeft, M>(space).unwrap());
    let mut dual =
        DualView::<_, 2, _, LayoutLeft, M>::new(a.copy_to(&Host).unwrap(), space).unwrap();
    let (mut resized, mut extra) = (a.clone(), 0);
    let half = columns / 2;
    compare(
        &format!("{:?} {space:?}", a.extents()),
        &mut [
            ("deep_copy", &mut runner(wait, || deep_copy(&mut b.borrow_mut(), &a))),
            ("clone", &mut runner(wait, || a.copy_to(space))),
            (
                "resize",
                &mut runner(wait, || {
                    extra ^= 1;
                    resized.resize([rows, columns + extra])
                }),
            ),
            ("fill", &mut runner(wait, || b.borrow_mut().fill(0.0))),
            (
                "copy_along of half",
                &mut runner(wait, || b.borrow_mut().copy_along(1, ..half, half..2 * half)),
            ),
            (
                "overlapping copy_along",
                &mut runner(wait, || b.borrow_mut().copy_along(0, 1.., ..rows - 1)),
            ),
            ("equals across layouts", &mut runner(wait, || a.equals(&left))),
            (
                "DualView there and back",
                &mut runner(wait, || {
                    dual.device_mut()?;
                    dual.host_mut().map(drop)
                }),
            ),
        ],
    );
}

fn on_the_host(extents: [usize; 2]) {
    let a = ones::<u32, LayoutRight, _>(extents, &Host);
    let add = |sum: u32, value: &u32| sum.wrapping_add(*value);
    let part = a.subview((1.., 1..));
    compare(
        &format!("{extents:?} sum of a subview"),
        &mut [
            ("iter", &mut repeated(|| part.iter().fold(0, add))),
            (
                "rows on rayon",
                &mut repeated(|| {
                    part.rows().into_par_iter().map(|row| row.iter().fold(0, add)).max()
                }),
            ),
            ("ndarray", &mut repeated(|| part.as_ndarray().iter().fold(0, add))),
        ],
    );
    #[cfg(feature = "npy")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        compare(
            &format!("{extents:?} .npy"),
            &mut [
                ("save", &mut repeated(|| a.save_npy(&file).unwrap())),
                ("load", &mut repeated(|| View::<u32, 2>::load_npy(&file).unwrap())),
                (
                    "load transposed",
                    &mut repeated(|| View::<u32, 2, LayoutLeft>::load_npy(&file).unwrap()),
                ),
                ("fs::read", &mut repeated(|| std::fs::read(&file).unwrap())),
            ],
        );
    }
}

fn main() {
    let gpu = Device::new(0).ok();
    for extents in [[37, 29], [6001, 5003]] {
        if let Some(gpu) = &gpu {
            let wait = &|| gpu.fence().unwrap();
            conversions(extents, (gpu, gpu), wait);
            conversion::<f32, f64, f64, LayoutLeft>(extents, (gpu, &Host), wait);
            conversion::<f64, f32, f64, LayoutLeft>(extents, (&Host, gpu), wait);
            twins(extents, gpu, wait);
        }
        conversions(extents, (&Host, &Host), &|| ());
        twins(extents, &Host, &|| ());
        on_the_host(extents);
    }
}
