//! Kokkos-style multi-dimensional views, with one fast copy between any layouts and memory spaces.

// The unit tests share the integration tests' helpers, which name the crate.
#[cfg(test)]
extern crate self as stridekit;
#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

pub mod algorithm;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod element;
mod engine;
mod error;
mod interop;
#[cfg(feature = "cuda")]
pub mod kernel;
mod layout;
mod space;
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
    element::Element,
    engine::plan::Strategy,
    error::{Described, Error, Result},
    interop::{BlasMatrix, BlasVector, NdarrayRank},
    layout::{
        AxisSlice, DenseLayout, Layout, LayoutLeft, LayoutRight, MAX_RANK, OneLess, OneMore, Order,
        Rank, Slices, Step, Strided, step,
    },
    space::{Device, Host, HostSpace, MemSpace, Pinned},
    view::{
        Atomic, AtomicAdd, CopyPlan, DualView, Iter, Number, ParIter, Subview, SubviewMut,
        TransferScope, View, ViewGuard, ViewGuardMut, ViewRef, convert_copy, deep_copy,
        transfer_scope,
    },
};
