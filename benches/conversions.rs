//! `convert_copy`, beside the plain copy of the wider type that bounds it.

use std::any::type_name;

use stridekit::{
    DenseLayout, Device, Host, LayoutLeft, LayoutRight, MemSpace, Number, View, convert_copy,
    deep_copy, half::f16,
};
use support::{compare, waiting};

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
            ("convert_copy", &mut waiting(wait, || convert_copy(&mut dst, &src))),
            ("deep_copy of the wider", &mut waiting(wait, || deep_copy(&mut wide_dst, &wide_src))),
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

fn main() {
    let gpu = Device::new(0).ok();
    for extents in [[37, 29], [6001, 5003]] {
        if let Some(gpu) = &gpu {
            let wait = &|| gpu.fence().unwrap();
            conversions(extents, (gpu, gpu), wait);
            conversion::<f32, f64, f64, LayoutLeft>(extents, (gpu, &Host), wait);
            conversion::<f64, f32, f64, LayoutLeft>(extents, (&Host, gpu), wait);
        }
        conversions(extents, (&Host, &Host), &|| ());
    }
}
