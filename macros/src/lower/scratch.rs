//! Lowers `let mut tile = scratch::<f64, 2>([n, n]);`, which gives each iteration a view of zeros.
//!
//! The call is moved out of the body and becomes a capture, so the loop knows the size before it
//! starts. In its place, the host form allocates a view, and the CUDA form takes the next part of
//! the team's shared memory. As a capture, scratch has its accesses recorded for the proofs.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Expr, Pat, PathArguments, Result, visit::Visit};

use super::Lowering;
use crate::{
    captures::variable,
    tokens::{bare, hidden, refuse},
};

impl Lowering {
    /// Lowers `let pattern = value`, if the value is a call such as `scratch::<f64, 2>([n, n])`.
    pub(super) fn scratch(&mut self, pattern: &Pat, value: &Expr) -> Result<Option<TokenStream>> {
        let Expr::Call(call) = bare(value) else { return Ok(None) };
        let Expr::Path(path) = bare(&call.func) else { return Ok(None) };
        let last = path.path.segments.last().expect("a path has a segment");
        if last.ident != "scratch" {
            return Ok(None);
        }
        if matches!(last.arguments, PathArguments::None) {
            return refuse(
                value,
                "give scratch its type and rank, as in `scratch::<f64, 2>([n, m])`",
            );
        }
        let (Pat::Ident(name), true) = (pattern, self.captures.is_some()) else {
            return refuse(
                value,
                "only a `body!` has scratch: write `let mut name = scratch::<..>(..);`",
            );
        };
        if self.level > 1 || self.targets.iter().any(|target| target.is_loop) {
            return refuse(value, "declare scratch before the loop that it is in");
        }
        let mut locals = Locals { lowering: self, found: None };
        locals.visit_expr(value);
        if let Some(local) = locals.found {
            return refuse(
                local,
                "scratch is as large in every iteration: work its extents out before the loop",
            );
        }
        let number =
            self.captures.as_mut().expect("this is a body").add_scratch(value, &name.ident);
        let cuda = self.declare(&name.ident, false, None);
        self.local_mut(&name.ident).expect("it was just declared").scratch = Some(number);
        self.emit(format_args!("const auto {cuda} = open_scratch(c{number}, free_scratch);"));
        let (plan, held, memory) = (hidden("plan"), variable(number), hidden(self.name("memory")));
        self.planning.extend(quote!(#plan.reserve(#held);));
        let name = &name.ident;
        Ok(Some(
            quote!(let mut #memory = #held.open(); let #name = #memory.__lend_views_to_write();),
        ))
    }
}

/// Finds a use of one of the body's own variables.
struct Locals<'a> {
    lowering: &'a Lowering,
    found: Option<Ident>,
}

impl Visit<'_> for Locals<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found = self.found.take().or(self.lowering.local(expr).map(|(_, name)| name.clone()));
        syn::visit::visit_expr(self, expr);
    }
}
