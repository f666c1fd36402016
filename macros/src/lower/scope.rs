//! Finding what a name means: a variable of the code itself, or something from outside.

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
    identity: String,
    pub cuda: String,
    pub is_mutable: bool,
    pub formula: Option<Formula>,
    pub term: Term,
    /// For a scratch view, the number of its capture.
    pub scratch: Option<usize>,
}

impl Local {
    /// A use of the variable. It is tied to this very declaration, so that the compiler cannot take
    /// it for another variable than the proofs did.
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

    /// Whether the proofs may rely on what they know of a variable. A later one with its spelling but
    /// from another macro may hide it or not, which only the compiler can tell.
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

    /// Forgets the variables that `lower` declares.
    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.locals.len();
        let lowered = lower(self);
        self.locals.truncate(outer);
        lowered
    }
}
