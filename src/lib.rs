//! Kokkos-style multi-dimensional views, with one fast copy between any layouts and memory spaces.
//!
//! ```
//! use stridekit::{LayoutLeft, View, deep_copy};
//!
//! let rows = View::<f64, 3>::from_fn([4, 5, 6], |[i, j, k]| (i + j + k) as f64)?;
//! let mut columns = View::<f64, 2, LayoutLeft>::zeros([3, 5])?.with_label("face");
//! deep_copy(&mut columns, &rows.subview((1.., .., 3)))?;
//! assert_eq!(columns[[2, 4]], 10.0);
//! # Ok::<(), stridekit::Error>(())
//! ```
//!
//! - [`View`] owns an array, [`Subview`] and [`SubviewMut`] borrow one, and [`ViewRef`] holds the
//!   methods of all three.
//! - The layout is [`LayoutRight`], [`LayoutLeft`] or [`Strided`], and the space is [`Host`],
//!   [`Pinned`] or [`Device`].
//! - [`deep_copy`] and [`convert_copy`] move data between any two views.
//! - [`assign`] and [`to_standard_layout`] do such copies on ndarray's own arrays.
//! - [`body!`] and [`algorithm`] run loops in plain Rust on the host or on a GPU.
//! - [`deep_copy_many`], [`CopyBatch`] and [`step_scope`] make [small operations](small_steps) cheap.
//!
//! The [`guide`] tells more, such as [which calls panic](guide#errors-and-panics). [`from_kokkos`] and
//! [`from_ndarray`] set those libraries' spellings beside ours.

#[cfg(doc)]
#[doc = include_str!("../docs/guide.md")]
pub mod guide {}

#[cfg(doc)]
#[doc = include_str!("../docs/from-kokkos.md")]
pub mod from_kokkos {}

#[cfg(doc)]
#[doc = include_str!("../docs/from-ndarray.md")]
pub mod from_ndarray {}

#[cfg(doc)]
#[doc = include_str!("../docs/small-steps.md")]
pub mod small_steps {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

// The unit tests compile the `support` crate's files again, so that its helpers use the types of
// this build and not those of a second copy of the crate.
#[cfg(test)]
#[allow(dead_code, unused_imports, reason = "the unit tests need only a part")]
#[path = "../tools/src/lib.rs"]
mod support;

// The macros name the crate, here as in users' code.
extern crate self as stridekit;

pub mod algorithm;
#[allow(missing_docs, reason = "most of it is only for the macros to name")]
mod body;
mod copy;
mod element;
mod error;
mod interop;
#[cfg(feature = "cuda")]
pub mod kernel;
mod layout;
#[cfg(feature = "mpi")]
pub mod mpi;
mod runtime;
mod space;
mod traverse;
mod view;

pub use bytemuck;
#[cfg(feature = "cuda")]
pub use cudarc;
#[cfg(feature = "dlpack")]
pub use dlpark;
pub use half;
pub use ndarray;
pub use num_complex;
/// Makes a closure into the body of a loop that runs on the host and on a GPU. The
/// [`algorithm`] module has the loops, and says what a body may hold.
///
/// ```
/// use stridekit::{View, algorithm::parallel_for, body};
///
/// let (x, mut y) = (View::<f64, 1>::from_vec([3], vec![1.0, 4.0, 9.0])?, View::<f64, 1>::zeros([3])?);
/// parallel_for([1..3], body!(|[i]| y[[i]] = x[[i]] - x[[i - 1]]))?;
/// assert_eq!(y.to_vec()?, [0.0, 3.0, 5.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "KOKKOS_LAMBDA")]
pub use stridekit_macros::body;
/// Lets a [`body!`] use a function, a struct, an enum, a trait or the methods of an `impl` block. The
/// item stays ordinary Rust for all other code. The [`algorithm`] module says what it may hold.
///
/// ```
/// use stridekit::{View, algorithm::update, body, portable};
///
/// #[portable]
/// fn leaky(x: f32) -> f32 {
///     if x < 0.0 { 0.5 * x } else { x }
/// }
///
/// let mut a = View::<f32, 1>::from_vec([2], vec![-4.0, 3.0])?;
/// update(&mut a, (), body!(|x, ()| leaky(x)))?;
/// assert_eq!(a.to_vec()?, [leaky(-4.0), 3.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[doc(alias = "KOKKOS_FUNCTION", alias = "KOKKOS_INLINE_FUNCTION")]
pub use stridekit_macros::portable;

#[doc(hidden)]
pub use crate::body::expansion as __private;

#[cfg(feature = "dlpack")]
pub use crate::interop::DlpackElement;
#[cfg(feature = "npy")]
pub use crate::interop::npy::{self, NpyElement};
pub use crate::{
    copy::plan::Strategy,
    element::{AtomicAdd, ConvertFrom, Element, Number},
    error::{Described, Error, Result},
    interop::{BlasMatrix, BlasVector, DimensionOfRank, NdarrayRank, assign, to_standard_layout},
    layout::{
        AxisSlice, DenseLayout, Layout, LayoutLeft, LayoutRight, MAX_RANK, OneLess, OneMore, Order,
        Rank, Slices, Step, Strided, step,
    },
    space::{Device, Host, HostSpace, MemSpace, Pinned, step_scope},
    view::{
        Atomic, CopyBatch, CopyPlan, DualView, Refused, Region, Subview, SubviewMut, TransferScope,
        View, ViewGuard, ViewGuardMut, ViewRef, convert_copy, deep_copy, deep_copy_many, iter,
        iter::{Iter, IterMut, ParIter},
        transfer_scope,
    },
};
