//! Finds what a name means: a *local*, which the portable code itself declares, or a *free* name
//! from outside, which becomes a capture.
//!
//! The proofs depend on this. In `|[i]| { let i = i / 2; v[[i]] = 0 }`, the last `i` must resolve
//! to the `let`, and not to the loop variable.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Expr, Result, ext::IdentExt};

use super::{Lowering, terms::Term};
use crate::{
    bounds::Formula,
    tokens::{bare, hidden, identity},
};

/// A variable that the code declares.
#[derive(Clone)]
pub struct Local {
    declared: Ident,
    /// Tells it from a variable of the same spelling from another macro. See [`identity`].
    identity: String,
    /// Its name in C++.
    pub cuda: String,
    pub is_mutable: bool,
    /// What the bounds proof knows of it. That is nothing for a `mut` variable.
    pub formula: Option<Formula>,
    /// What the race proof knows of it.
    pub term: Term,
    /// For a scratch view, the number of its capture.
    pub scratch: Option<usize>,
}

impl Local {
    /// The host form of a use of the variable. It takes the hygiene of this very declaration, so
    /// that the compiler cannot resolve it to another variable than the proofs did.
    pub fn host(&self, used: &Ident) -> TokenStream {
        if used == "self" {
            return hidden("self").into_token_stream();
        }
        let mut name = used.clone();
        name.set_span(used.span().resolved_at(self.declared.span()));
        name.into_token_stream()
    }
}

impl Lowering {
    /// Brings a variable into scope, and gives its C++ name.
    pub(super) fn declare(
        &mut self,
        name: &Ident,
        is_mutable: bool,
        formula: Option<Formula>,
    ) -> String {
        let cuda = self.name("v");
        self.locals.push(Local {
            term: Term::variable(&cuda, self.level, name.to_token_stream(), name.span()),
            declared: name.clone(),
            identity: identity(name),
            cuda: cuda.clone(),
            is_mutable,
            formula: formula.filter(|_| !is_mutable),
            scratch: None,
        });
        cuda
    }

    pub(super) fn local_mut(&mut self, name: &Ident) -> Option<&mut Local> {
        let identity = identity(name);
        self.locals.iter_mut().rfind(|local| local.identity == identity)
    }

    /// The variable that `expr` names, if it is just the name of one of the code's own.
    pub(super) fn local<'e>(&self, expr: &'e Expr) -> Option<(&Local, &'e Ident)> {
        let Expr::Path(path) = bare(expr) else { return None };
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        let identity = identity(name);
        self.locals.iter().rfind(|local| local.identity == identity).map(|local| (local, name))
    }

    /// Whether the proofs may rely on what they know of a variable. They may not if a
    /// `macro_rules!` has since declared another of the same spelling, since only the compiler can
    /// tell whether that one hides it.
    pub(super) fn is_certain(&self, local: &Local) -> bool {
        let is_namesake = |other: &&Local| other.declared.unraw() == local.declared.unraw();
        self.locals.iter().rfind(is_namesake).is_some_and(|last| last.cuda == local.cuda)
    }

    /// Whether `expr` is a name from outside, with any fields after it.
    pub(super) fn is_free(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Path(_) => self.local(expr).is_none(),
            Expr::Field(field) => self.is_free(&field.base),
            _ => false,
        }
    }

    /// Runs `lower` in a scope of its own: the variables that it declares are forgotten afterwards.
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.locals.len();
        let lowered = lower(self);
        self.locals.truncate(outer);
        lowered
    }
}
