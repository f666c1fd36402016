//! Your own CUDA kernels over views.
//!
//! [`Device::compile`](crate::Device::compile) turns a [`Source`] into [`Kernel`]s. A launch takes
//! views and plain values, and checks them against the kernel's parameters first.
//!
//! ```no_run
//! use stridekit::{Device, LayoutRight, View, kernel::Source};
//!
//! const TEXT: &str = r#"
//!     #include <stridekit/view.cuh>
//!     using namespace stridekit;
//!
//!     extern "C" __global__ void axpy(Range<2> range, View<f32, 2> y, f32 a, View<const f32, 2> x) {
//!         range.for_each([&](i64 i, i64 j) { y(i, j) += a * x(i, j); });
//!     }
//! "#;
//!
//! let gpu = Device::new(0)?;
//! let x = View::<f32, 2, LayoutRight, Device>::zeros_in([300, 200], &gpu)?;
//! let mut y = View::<f32, 2, LayoutRight, Device>::zeros_in([300, 200], &gpu)?;
//! let [axpy] = gpu.compile(&Source::new("axpy.cu", TEXT), ["axpy"])?;
//! // SAFETY: both views have the range's extents, and each element has one writer.
//! unsafe { axpy.launch_over(y.extents(), (&mut y, 2.0f32, &x)) }?;
//! # Ok::<(), stridekit::Error>(())
//! ```
//!
//! Any source may include these headers, which need no CUDA toolkit. `docs/kernels.md` is their
//! manual.
//!
//! | Header | Holds |
//! | --- | --- |
//! | `stridekit/view.cuh` | `View`, `Range` |
//! | `stridekit/block_load.cuh` | `BlockLoad` |
//! | `stridekit/block_store.cuh` | `BlockStore` |
//! | `stridekit/block_exchange.cuh` | `BlockExchange` |

mod arguments;
mod launch;
mod signature;
mod source;

pub use self::{
    arguments::{Argument, Arguments},
    launch::{Grid, Kernel},
    source::Source,
};
