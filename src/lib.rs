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
//!
//! The [`guide`] tells more, and [`from_kokkos`] sets each Kokkos spelling beside ours.

#[cfg(doc)]
#[doc = include_str!("../docs/guide.md")]
pub mod guide {}

#[cfg(doc)]
#[doc = include_str!("../docs/from-kokkos.md")]
pub mod from_kokkos {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

// The unit tests compile the `support` crate's files again, so that its helpers use the types of
// this build and not those of a second copy of the crate.
#[cfg(test)]
extern crate self as stridekit;
#[cfg(test)]
#[allow(dead_code, unused_imports, reason = "the unit tests need only a part")]
#[path = "../tools/src/lib.rs"]
mod support;

pub mod algorithm;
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

#[cfg(feature = "dlpack")]
pub use crate::interop::DlpackElement;
#[cfg(feature = "npy")]
pub use crate::interop::NpyElement;
pub use crate::{
    copy::plan::Strategy,
    element::{AtomicAdd, Element, Number},
    error::{Described, Error, Result},
    interop::{BlasMatrix, BlasVector, NdarrayRank},
    layout::{
        AxisSlice, DenseLayout, Layout, LayoutLeft, LayoutRight, MAX_RANK, OneLess, OneMore, Order,
        Rank, Slices, Step, Strided, step,
    },
    space::{Device, Host, HostSpace, MemSpace, Pinned},
    view::{
        Atomic, CopyPlan, DualView, Iter, ParIter, Subview, SubviewMut, TransferScope, View,
        ViewGuard, ViewGuardMut, ViewRef, convert_copy, deep_copy, transfer_scope,
    },
};
