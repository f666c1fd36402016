//! The three handles, and the methods that they share through [`ViewRef`].

mod atomic;
mod batch;
mod borrowed;
mod clone;
mod constructors;
mod convert;
mod copy;
mod copy_plan;
mod dual;
mod equality;
mod erased;
mod fields;
mod fill;
mod format;
mod forms;
mod ghosts;
mod guard;
mod index;
pub mod iter;
mod mirror;
mod overlap;
mod overlay;
mod owned;
mod parts;
mod pinned;
mod random;
mod raw;
mod reshape;
mod resize;
mod slice;
mod small_copy;
#[cfg(test)]
mod tests;
mod transfers;
mod vec;
mod view_ref;

pub(crate) use self::erased::Erased;
pub(crate) use self::raw::{RawView, UNLABELLED_HOST};
pub use self::{
    atomic::Atomic,
    batch::{CopyBatch, Region, deep_copy_many},
    borrowed::{Subview, SubviewMut},
    convert::convert_copy,
    copy::deep_copy,
    copy_plan::CopyPlan,
    dual::DualView,
    guard::{ViewGuard, ViewGuardMut},
    owned::View,
    transfers::{TransferScope, transfer_scope},
    view_ref::ViewRef,
};
