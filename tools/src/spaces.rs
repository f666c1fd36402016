//! Tests that hold in any memory space.

use stridekit::{DenseLayout, Element, Layout, MemSpace, View, ViewRef, deep_copy};

/// The elements in row-major order.
pub fn elements<T: Element, const R: usize>(
    view: &ViewRef<T, R, impl Layout, impl MemSpace>,
) -> Vec<T> {
    let mut on_host = View::<T, R>::zeros(view.extents()).unwrap();
    deep_copy(&mut on_host, view).unwrap();
    on_host.as_slice().unwrap().to_vec()
}

/// A view in `space` that holds `values` in memory order.
pub fn holding<T: Element, const R: usize, L: DenseLayout, M: MemSpace>(
    extents: [usize; R],
    values: impl IntoIterator<Item = T>,
    space: &M,
) -> View<T, R, L, M> {
    let mut view = View::zeros_in(extents, space).unwrap();
    deep_copy(
        &mut view,
        &View::<T, R, L>::from_vec_memory_order(extents, values.into_iter().collect()).unwrap(),
    )
    .unwrap();
    view
}

/// Makes two tests of each function that is generic over a space: on the host, and on a GPU.
#[macro_export]
macro_rules! on_host_and_gpu {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn host() {
                super::$name(&stridekit::Host);
            }

            #[test]
            #[ignore = "needs a CUDA GPU"]
            fn gpu() {
                super::$name(&$crate::gpu());
            }
        }
    )*};
}

/// [`on_host_and_gpu!`], and a third test that runs the CUDA of each loop on the CPU.
#[macro_export]
macro_rules! on_host_emulator_and_gpu {
    ($($name:ident),* $(,)?) => {
        $crate::on_host_and_gpu!($($name),*);

        #[cfg(feature = "cuda")]
        mod offline_emulated {$(
            #[test]
            #[ignore = "needs NVRTC and g++"]
            fn $name() {
                $crate::emulated(|| super::$name(&stridekit::Host));
            }
        )*}
    };
}
