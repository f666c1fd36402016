//! The three handles, and the methods that they share through [`ViewRef`].

mod atomic;
mod axes;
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
mod rearrange;
mod reshape;
mod resize;
mod slice;
mod small_copy;
#[cfg(test)]
mod tests;
mod transfers;
mod vec;
mod view_ref;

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
    rearrange::Refused,
    transfers::{TransferScope, transfer_scope},
    view_ref::ViewRef,
};
pub(crate) use self::{
    copy::{Operand, plan_and_copy},
    erased::Erased,
    raw::RawView,
    small_copy::SMALL_FLAT_BYTES,
};
