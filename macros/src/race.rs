//! The proof that no two iterations of a loop touch an element that one of them writes.
//!
//! It runs in the macro, after the lowering has recorded every access to every captured view. A
//! body that fails it is a compile error.
//!
//! # The rule
//!
//! Two iterations differ in at least one loop variable. A part of an index *separates* a loop
//! variable if it is sure to differ whenever that variable does: `i` and `i + 1` separate `i`, but
//! `i / 2` does not. `lower/terms.rs` works that out, and records it as a [`Separator`].
//!
//! For each view that the body assigns to, and for each loop variable, there must be one axis on
//! which *all* accesses to the view separate that variable *in the same way*. Two iterations that
//! differ in the variable then differ on that axis in all that they touch.
//!
//! | Loop over | Body | Verdict |
//! | --- | --- | --- |
//! | `[i]` | `y[[i]] = x[[i - 1]]` | Accepted: `y` has only `i` on axis 0, and `x` is only read |
//! | `[i]` | `y[[i]] = y[[i - 1]]` | Refused: `i` and `i - 1` separate `i` in different ways |
//! | `[i]` | `m[[i + 1, k]] += 1` | Accepted for any `k`: axis 0 is enough |
//! | `[i, j]` | `y[[i]] = j` | Refused: no axis separates `j` |
//! | `[i]` | `for k in 0..3 { y[[i * 3 + k]] = 0 }` | Accepted: each `i` has a block of 3 |
//!
//! A view may instead be changed atomically, but then every access to it must be atomic.
//!
//! An inner loop gets the same proof, over just the accesses within it. On a GPU, barriers keep it
//! apart from the code before and after it.
//!
//! # What the proof rests on
//!
//! - A written view is borrowed mutably, so the borrow checker lets no other name reach it.
//! - The lowering resolves names, so a shadowed or mutable `i` is no loop variable.
//! - The lowering sees every access, since it refuses unknown macros and `&mut v[[..]]`.
//! - The `+` in `i + offset` is that of integers. The macro cannot tell, so it emits
//!   [`TypeChecks`].
//! - Each iteration gets an index of its own. Stridekit's `src/body/lazy.rs` makes sure that only a
//!   loop over a range can supply it.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use syn::Result;

use crate::{
    captures::{Access, AccessKind, Captures, Role},
    tokens::{refuse, spelling},
};

const ADVICE: &str = "To write where other iterations may too, use `atomic_add` or `atomic_store`";

/// For each variable in an expression, a statement that compiles only if it is a plain integer.
/// With a user's own `Add`, `i + offset` could be the same for every `i`. The keys only remove
/// duplicates.
pub type TypeChecks = BTreeMap<String, TokenStream>;

/// The fact that a part of an index differs whenever one loop variable does.
#[derive(Clone, Default)]
pub struct Separator {
    /// The number of that variable.
    pub variable: usize,
    /// The level of the variable's loop. `lower/terms.rs` explains levels.
    pub level: usize,
    /// The way in which it separates: the expression in C++ names, with the variable left out. That
    /// is `""` for `i` and `"( - 1)"` for `i - 1`. Two separators agree if their texts are equal.
    pub text: String,
    /// The checks for the variables in the offset.
    pub checks: TypeChecks,
    /// For `i * step + k`: a statement for the loop's plan, which refuses ranges for which the
    /// product could wrap around.
    pub guard: Option<TokenStream>,
}

/// Each variable of a loop: its number, and its name if it has a plain one.
type Variables<'a> = &'a [(usize, Option<Ident>)];

/// Proves the body's own loop free of races. Returns the type checks and guards on which the proof
/// rests, which go into the planning closure.
///
/// `variables` is `None` unless the body's first parameter is an index such as `[i, j]`.
pub fn check(captures: &Captures, variables: Option<Vec<Option<Ident>>>) -> Result<TokenStream> {
    let variables: Option<Vec<_>> = variables.map(|names| names.into_iter().enumerate().collect());
    let mut statements = TokenStream::new();
    for view in captures.all.iter().filter(|view| view.role == Role::View) {
        if let Some(whole) =
            captures.used_whole(view).filter(|_| view.strongest_access() == AccessKind::Write)
        {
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

/// How many accesses each capture had before an inner loop. Any later ones are inside that loop.
pub struct AccessCounts(Vec<usize>);

impl AccessCounts {
    pub fn so_far(captures: &Captures) -> AccessCounts {
        AccessCounts(captures.all.iter().map(|capture| capture.accesses.len()).collect())
    }
}

/// [`check`] for the inner loop that has just been lowered. The statements go before that loop.
pub fn check_nested(
    captures: &Captures,
    seen: &AccessCounts,
    variables: Variables,
) -> Result<TokenStream> {
    let views = captures.all.iter().enumerate().map(|(number, view)| {
        let inside = &view.accesses[seen.0.get(number).copied().unwrap_or(0)..];
        check_view(&view.name, inside, Some(variables))
    });
    views.collect()
}

/// Applies the rule to one view, for every variable of one loop.
fn check_view(
    name: &str,
    accesses: &[Access],
    variables: Option<Variables>,
) -> Result<TokenStream> {
    let is_atomic = |access: &&Access| !matches!(access.kind, AccessKind::Read | AccessKind::Write);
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
    let Some(write) = accesses.iter().find(|access| access.kind == AccessKind::Write) else {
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
    let proofs = variables.iter().map(|(number, variable)| match variable {
        Some(variable) => check_variable(name, accesses, write, *number, variable),
        None => refuse(
            &write.code,
            format_args!(
                "a body that assigns to `{name}` needs a plain name, with no `mut`, for each loop \
                 variable. {ADVICE}"
            ),
        ),
    });
    proofs.collect()
}

/// Finds an axis on which all `accesses` separate one loop variable in the same way. It starts from
/// the separators of one `write`, and strikes out those that any other access lacks.
fn check_variable(
    name: &str,
    accesses: &[Access],
    write: &Access,
    number: usize,
    variable: &Ident,
) -> Result<TokenStream> {
    let axes = write.axes.iter().enumerate();
    let separators = axes
        .flat_map(|(axis, part)| part.separators.iter().map(move |separator| (axis, separator)));
    let mut candidates: Vec<_> =
        separators.filter(|(_, separator)| separator.variable == number).collect();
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
        candidates.retain(|&(axis, separator)| {
            let is_same =
                |other: &Separator| other.variable == number && other.text == separator.text;
            access.axes.get(axis).is_some_and(|part| part.separators.iter().any(is_same))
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
    let Separator { checks, guard, .. } = candidates[0].1;
    Ok(checks.values().chain(guard).cloned().collect())
}
