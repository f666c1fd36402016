//! The proof that no two iterations of a loop touch an element that one of them writes.
//!
//! Two iterations differ in at least one loop variable. Suppose that every access to a view has
//! that variable on the same axis, with the same offset. Then the two iterations differ on that axis
//! in all that they touch. So `v[[i + 1, j, k]]` is safe in a loop over `[i, j]` for any `k`, and
//! `v[[i]] = v[[i - 1]]` is refused.
//!
//! The rest of the proof lies elsewhere. The view is borrowed mutably, so no other name reaches it.
//! The lowering resolves names, so a shadowed or mutable `i` is no loop variable, and it refuses
//! unknown macros and `&mut v[[..]]`. `Lazy` in stridekit makes sure that only a loop supplies the
//! index.

use proc_macro2::Ident;
use syn::Result;

use crate::{
    captures::{Access, Capture, Captures, Touch},
    tokens::{refuse, spelling},
};

const ADVICE: &str = "To write where other iterations may too, use `atomic_add` or `atomic_store`";

/// A part of an index that is one loop variable, plus or minus what no iteration changes.
#[derive(Clone, PartialEq)]
pub struct Owner {
    pub variable: usize,
    /// Equal for equal expressions.
    pub text: String,
    /// The captures in the offset. They must be plain integers, whose `+` is the usual one.
    pub offsets: Vec<usize>,
}

/// Checks every view that the body changes, and returns the captures that must be plain integers.
/// `variables` is `None` unless the body's first parameter is an index such as `[i, j]`.
pub fn check(captures: &Captures, variables: Option<&[Option<Ident>]>) -> Result<Vec<usize>> {
    let mut offsets = Vec::new();
    for view in captures.all.iter().filter(|view| view.touch() != Touch::Read) {
        let name = spelling(&view.place);
        if let Some(whole) = captures.used_whole(view).filter(|_| view.touch() == Touch::Write) {
            return refuse(
                whole,
                format_args!(
                    "the body changes `{name}`, so it can only index it and ask for its extents: \
                     pass its elements by value instead"
                ),
            );
        }
        let is_atomic = |access: &&Access| access.touch == Touch::Atomic;
        match (view.accesses.iter().find(is_atomic), view.accesses.iter().find(|a| !is_atomic(a))) {
            (Some(_), None) => {}
            (Some(_), Some(plain)) => {
                return refuse(
                    &plain.code,
                    format_args!(
                        "other iterations change `{name}` atomically, so this would be a data \
                         race: use `atomic_load` or `atomic_store` here"
                    ),
                );
            }
            (None, _) => offsets.extend(check_owners(view, &name, variables)?),
        }
    }
    Ok(offsets)
}

fn check_owners(
    view: &Capture,
    name: &str,
    variables: Option<&[Option<Ident>]>,
) -> Result<Vec<usize>> {
    let write = view.accesses.iter().find(|access| access.touch == Touch::Write);
    let write = write.expect("the view is written");
    let Some(variables) = variables else {
        return refuse(
            &write.code,
            format_args!(
                "only a body over a range, such as `|[i, j]|`, can assign to `{name}`. {ADVICE}"
            ),
        );
    };
    let mut offsets = Vec::new();
    for (number, variable) in variables.iter().enumerate() {
        let Some(variable) = variable else {
            return refuse(
                &write.code,
                format_args!(
                    "a body that assigns to `{name}` needs a plain name, with no `mut`, for each \
                     loop variable. {ADVICE}"
                ),
            );
        };
        let owners = write.axes.iter().enumerate().filter_map(|(axis, part)| {
            part.owner.as_ref().filter(|owner| owner.variable == number).map(|owner| (axis, owner))
        });
        let mut candidates: Vec<(usize, &Owner)> = owners.collect();
        if candidates.is_empty() {
            return refuse(
                &write.code,
                format_args!(
                    "two iterations could write this element of `{name}`: one axis must be the \
                     loop variable `{variable}`, alone or with an offset that is the same in every \
                     iteration. {ADVICE}"
                ),
            );
        }
        for access in &view.accesses {
            let owner_of = |axis: usize| access.axes.get(axis).and_then(|part| part.owner.as_ref());
            candidates.retain(|&(axis, owner)| owner_of(axis) == Some(owner));
            if candidates.is_empty() {
                return refuse(
                    &access.code,
                    format_args!(
                        "another iteration could write this element: the body assigns to `{}`, so \
                         every use of `{name}` must have `{variable}` on that axis, with that \
                         offset. Read from a second view. {ADVICE}",
                        spelling(&write.code)
                    ),
                );
            }
        }
        offsets.extend(&candidates[0].1.offsets);
    }
    Ok(offsets)
}
