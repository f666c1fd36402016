//! The three handles, and the methods that they share through [`ViewRef`].

mod borrowed;
mod copy;
mod format;
mod index;
mod owned;
mod raw;
mod slice;
mod transfers;
mod view_ref;

pub use self::{
    borrowed::{Subview, SubviewMut},
    copy::{CopyPlan, deep_copy},
    owned::View,
    transfers::{TransferScope, transfer_scope},
    view_ref::ViewRef,
};
