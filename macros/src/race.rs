//! The proof that no two iterations of a loop touch an element that one of them writes.
//!
//! Two iterations differ in at least one loop variable. Suppose that every access to a view has
//! that variable on the same axis, with the same offset. Then the two iterations differ on that axis
//! in all that they touch. So `v[[i + 1, j, k]]` is safe in a loop over `[i, j]` for any `k`, and
//! `v[[i]] = v[[i - 1]]` is refused. An axis may also be `i * step + k`, where `k` counts up to `step`.
//!
//! A parallel loop inside a body gets the same proof, over the accesses within it. What comes before
//! and after such a loop is kept apart from it by barriers.
//!
//! The rest of the proof lies elsewhere. The view is borrowed mutably, so no other name reaches it.
//! The lowering resolves names, so a shadowed or mutable `i` is no loop variable, and it refuses
//! unknown macros and `&mut v[[..]]`. `Lazy` in stridekit makes sure that only a loop supplies the
//! index.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use syn::Result;

use crate::{
    captures::{Access, Captures, Role, Touch},
    tokens::{refuse, spelling},
};

const ADVICE: &str = "To write where other iterations may too, use `atomic_add` or `atomic_store`";

/// For each variable in an expression, a statement that compiles only if it is a plain integer, whose
/// `+` is the usual one.
pub type Checks = BTreeMap<String, TokenStream>;

/// Says that a part of an index differs wherever one loop variable does.
#[derive(Clone, Default)]
pub struct Owner {
    pub variable: usize,
    /// That of the variable's loop. `lower/terms.rs` explains levels.
    pub level: usize,
    /// Equal for equal offsets, and empty for the variable alone.
    pub text: String,
    /// Those of the offset.
    pub checks: Checks,
    /// A statement for the loop's plan, which refuses a product that could wrap.
    pub guard: Option<TokenStream>,
}

/// Each variable of a loop: its number, and its name if it has a plain one.
type Variables<'a> = &'a [(usize, Option<Ident>)];

/// Checks every view that the body changes. Returns statements for its plan, on which the proof rests.
/// `variables` is `None` unless the body's first parameter is an index such as `[i, j]`.
pub fn check(captures: &Captures, variables: Option<Vec<Option<Ident>>>) -> Result<TokenStream> {
    let variables: Option<Vec<_>> = variables.map(|names| names.into_iter().enumerate().collect());
    let mut statements = TokenStream::new();
    for view in captures.all.iter().filter(|view| view.role == Role::View) {
        if let Some(whole) = captures.used_whole(view).filter(|_| view.touch() == Touch::Write) {
            return refuse(
                whole,
                format_args!(
                    "the body changes `{0}`, so it can only index it, with double brackets as in \
                     `{0}[[i]]`, and ask for its extents: pass a function its elements by value",
                    view.name
                ),
            );
        }
        statements.extend(check_view(&view.name, &view.accesses, variables.as_deref())?);
    }
    Ok(statements)
}

/// How many accesses each capture had before an inner loop.
pub struct Seen(Vec<usize>);

impl Seen {
    pub fn so_far(captures: &Captures) -> Seen {
        Seen(captures.all.iter().map(|capture| capture.accesses.len()).collect())
    }
}

/// [`check`] for the inner loop that has just been lowered. The statements go before that loop.
pub fn check_nested(captures: &Captures, seen: &Seen, variables: Variables) -> Result<TokenStream> {
    let views = captures.all.iter().enumerate().map(|(number, view)| {
        let inside = &view.accesses[seen.0.get(number).copied().unwrap_or(0)..];
        check_view(&view.name, inside, Some(variables))
    });
    views.collect()
}

fn check_view(
    name: &str,
    accesses: &[Access],
    variables: Option<Variables>,
) -> Result<TokenStream> {
    let is_atomic = |access: &&Access| !matches!(access.touch, Touch::Read | Touch::Write);
    if let Some(plain) = accesses.iter().find(|access| !is_atomic(access))
        && accesses.iter().any(|access| is_atomic(&access))
    {
        return refuse(
            &plain.code,
            format_args!(
                "other iterations change `{name}` atomically, so this would be a data race: use \
                 `atomic_load` or `atomic_store` here"
            ),
        );
    }
    let Some(write) = accesses.iter().find(|access| access.touch == Touch::Write) else {
        return Ok(TokenStream::new());
    };
    let Some(variables) = variables else {
        return refuse(
            &write.code,
            format_args!(
                "only a body over a range, such as `|[i, j]|`, can assign to `{name}`. {ADVICE}"
            ),
        );
    };
    let owned = variables.iter().map(|(number, variable)| match variable {
        Some(variable) => check_variable(name, accesses, write, *number, variable),
        None => refuse(
            &write.code,
            format_args!(
                "a body that assigns to `{name}` needs a plain name, with no `mut`, for each loop \
                 variable. {ADVICE}"
            ),
        ),
    });
    owned.collect()
}

/// Finds an axis on which all accesses tell apart the values of one loop variable in the same way.
fn check_variable(
    name: &str,
    accesses: &[Access],
    write: &Access,
    number: usize,
    variable: &Ident,
) -> Result<TokenStream> {
    let axes = write.axes.iter().enumerate();
    let owners = axes.flat_map(|(axis, part)| part.owners.iter().map(move |owner| (axis, owner)));
    let mut candidates: Vec<_> = owners.filter(|(_, owner)| owner.variable == number).collect();
    if candidates.is_empty() {
        return refuse(
            &write.code,
            format_args!(
                "two iterations could write this element of `{name}`: one axis must be the loop \
                 variable `{variable}`, alone or with an offset that is the same in every \
                 iteration. {ADVICE}"
            ),
        );
    }
    for access in accesses {
        candidates.retain(|&(axis, owner)| {
            let is_same = |other: &Owner| other.variable == number && other.text == owner.text;
            access.axes.get(axis).is_some_and(|part| part.owners.iter().any(is_same))
        });
        if candidates.is_empty() {
            return refuse(
                &access.code,
                format_args!(
                    "another iteration could write this element: the body assigns to `{}`, so \
                     every use of `{name}` must have `{variable}` on that axis, with that offset. \
                     Read from a second view. {ADVICE}",
                    spelling(&write.code)
                ),
            );
        }
    }
    let Owner { checks, guard, .. } = candidates[0].1;
    Ok(checks.values().chain(guard).cloned().collect())
}
