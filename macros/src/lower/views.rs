//! Lowers the ways to reach an element of a view: `v[[i, j]]` and the atomic operations.
//!
//! All go through [`Lowering::indexed`], which records the access for the race and bounds proofs.
//!
//! | Source | Host form | CUDA form |
//! | --- | --- | --- |
//! | `x[[i]]` | `x.element(proof, [i])` | `fetch(thread, address(..))` |
//! | `y[[i]] = e` | `*y.element_mut(proof, [i]) = e` | `store(thread, *address(..), e)` |
//! | `y.atomic_add([i], e)` | `y.__atomic_add(proof, [i], e)` | `ONCE(atomic_add(thread, ..))` |
//!
//! A view that is not a capture of its own, such as a function's parameter, is outside both proofs.
//! So it cannot be assigned to, and each index into it is checked.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprArray, ExprIndex, ExprMethodCall, Result, spanned::Spanned};

use super::{
    Lowered, Lowering, Sink,
    place::{Place, Purpose, Root},
    scope::Local,
};
use crate::{
    bounds::Formula,
    captures::{Access, AccessKind, IndexPart, Role, variable_near, without_array_indices},
    tokens::{bare, hidden, near, refuse, spelling},
};

/// The atomic operations, and how many values each takes after the index.
const ATOMICS: [(&str, usize); 6] = [
    ("atomic_add", 1),
    ("atomic_min", 1),
    ("atomic_max", 1),
    ("atomic_store", 1),
    ("atomic_load", 0),
    ("atomic_compare_exchange", 2),
];

/// A view and an index into it, evaluated but not yet checked.
struct Indexed {
    view: TokenStream,
    cuda_view: String,
    /// For a captured view: the argument that says which checks the loop may have proved.
    proof: Option<TokenStream>,
    index: TokenStream,
    /// The C++ for the element's address, which does the checks.
    address: String,
}

impl Lowering {
    /// Lowers `view[[parts]]`, for a read or a write.
    pub(super) fn view_element(
        &mut self,
        expr: &ExprIndex,
        parts: &ExprArray,
        kind: AccessKind,
        purpose: &mut Purpose,
    ) -> Result<Place> {
        let Indexed { view, cuda_view, proof, index, address } =
            self.indexed(expr.to_token_stream(), &expr.expr, parts, kind, purpose)?;
        // With the user's span on the whole call, a panic names this line.
        let (named, span) = (|name| Ident::new(name, parts.span()), parts.span());
        let (host, cuda) = match (kind, proof) {
            (AccessKind::Write, None) => {
                return refuse(
                    expr,
                    "only a view that `body!` captures by name can be assigned to: return the \
                     value, or use `atomic_store`",
                );
            }
            (AccessKind::Write, Some(proof)) => {
                let method = named("element_mut");
                let call = quote_spanned!(span=> #view.#method(#proof, #index));
                let host = quote_spanned!(near(expr.span())=> (*#call));
                (host, format!("(*{})", self.temporary(address)))
            }
            (_, proof) => {
                let method = named(if proof.is_some() { "element" } else { "__element" });
                let proof = proof.into_iter();
                let host = quote_spanned!(span=> #view.#method(#(#proof,)* #index));
                let address = self.temporary(address);
                self.look_ahead(&address, &cuda_view, parts);
                (host, self.temporary(format_args!("fetch(thread, {address})")))
            }
        };
        Ok(Place { host, cuda, root: Root::Element, formula: None })
    }

    /// If one part of the index is the counter of the innermost `for` loop, emits a prefetch of the
    /// element that a later iteration will read. `for_loop` decides whether it is switched on.
    fn look_ahead(&mut self, address: &str, view: &str, parts: &ExprArray) {
        let Some((variable, name)) = self.counter.clone() else { return };
        let is_counter = |part: &Expr| {
            let part = if let Expr::Cast(cast) = bare(part) { &cast.expr } else { part };
            self.local(part).is_some_and(|(local, _)| local.cuda == variable)
        };
        if let Some(axis) = parts.elems.iter().position(is_counter) {
            self.emit(format_args!(
                "if ({name}_looks_ahead) look_ahead<{axis}>({address}, peel({view}));"
            ));
        }
    }

    /// Lowers an atomic operation, or returns `None` if the method's name does not begin with
    /// `atomic_`. `sink` says what becomes of the result, and is `None` within a larger expression.
    pub(super) fn atomic(
        &mut self,
        call: &ExprMethodCall,
        sink: Option<&Sink>,
    ) -> Result<Option<Lowered>> {
        let (method, name) = (&call.method, call.method.to_string());
        if !name.starts_with("atomic_") {
            return Ok(None);
        }
        let Some(&(_, count)) = ATOMICS.iter().find(|(known, _)| *known == name) else {
            let known = ATOMICS.map(|(name, _)| format!("`{name}`")).join(", ");
            return refuse(method, format_args!("the atomic operations are {known}"));
        };
        let (Some(Expr::Array(parts)), true) =
            (call.args.first().map(bare), call.args.len() == 1 + count)
        else {
            let values = ["", ", value", ", expected, new"][count];
            return refuse(call, format_args!("write this as `view.{name}([i, j]{values})`"));
        };
        // An add can go to a private copy only if nothing looks at the old value, which would be
        // the copy's. The views in an array, as in `bins[q]`, get no copies.
        let is_plain_add = name == "atomic_add" && !matches!(bare(&call.receiver), Expr::Index(_));
        let kind = match sink {
            Some(Sink::Nowhere) if is_plain_add => AccessKind::Add,
            Some(Sink::Return) if is_plain_add && self.level == 1 => AccessKind::ReturnedAdd,
            _ => AccessKind::Atomic,
        };
        let code = call.to_token_stream();
        let Indexed { view, proof, index, address, .. } =
            self.indexed(code, &call.receiver, parts, kind, &mut Purpose::Read)?;
        let (values, cuda) = self.values(call.args.iter().skip(1))?;
        let arguments: String = cuda.iter().map(|value| format!(", {value}")).collect();
        let address = self.temporary(address);
        let cuda = self.temporary(format_args!("ONCE({name}(thread, {address}{arguments}))"));
        let method = Ident::new(&format!("__{name}"), method.span());
        let proof = proof.unwrap_or_else(|| quote!(::stridekit::__private::Unproved));
        let host = quote_spanned!(method.span()=> #view.#method(#proof, #index #(, #values)*));
        Ok(Some(Lowered { host, cuda, formula: None }))
    }

    /// Lowers `expr` as a view that the proofs follow, and gives the number of its capture. That is
    /// scratch, a free name, or an element of a free array of views. Anything else gives `None`.
    pub(super) fn captured_view(
        &mut self,
        expr: &Expr,
        purpose: &mut Purpose,
    ) -> Result<Option<(Place, usize)>> {
        if let Some((local @ Local { scratch: Some(number), .. }, name)) = self.local(expr) {
            if !self.is_certain(local) {
                return refuse(
                    name,
                    "a macro has declared another variable of this name: rename one",
                );
            }
            let (host, cuda) = (local.host(name), local.cuda.clone());
            return Ok(Some((Place { host, cuda, root: Root::Captured, formula: None }, *number)));
        }
        if self.captures.is_none() || !self.is_free(without_array_indices(expr)) {
            return Ok(None);
        }
        if let Expr::Index(index) = bare(expr) {
            let (array, number) =
                self.captured_view(&index.expr, purpose)?.expect("its root is free");
            return Ok(Some((self.array_element(array, index, purpose)?, number)));
        }
        let number = self.captured(expr, Role::View);
        let (span, cuda) = (near(expr.span()), format!("c{number}"));
        let held = variable_near(number, span);
        let host = quote_spanned!(span=> (*#held));
        Ok(Some((Place { host, cuda, root: Root::Captured, formula: None }, number)))
    }

    /// Whether `receiver` is scratch, or a capture that the body indexes as a view somewhere.
    /// Asking for its extents must then use that same capture, since it may be borrowed mutably.
    pub(super) fn is_indexed_view(&self, receiver: &Expr) -> bool {
        let place = without_array_indices(receiver);
        self.local(receiver).is_some_and(|(local, _)| local.scratch.is_some())
            || self.is_free(place) && self.captures.as_ref().is_some_and(|all| all.is_view(place))
    }

    /// The number of the capture of `place` in this role.
    pub(super) fn captured(&mut self, place: &Expr, role: Role) -> usize {
        self.captures.as_mut().expect("this is a body").number(bare(place), role)
    }

    /// Lowers a view and an index into it, and records the access. `code` is quoted in errors.
    fn indexed(
        &mut self,
        code: TokenStream,
        view: &Expr,
        parts: &ExprArray,
        kind: AccessKind,
        purpose: &mut Purpose,
    ) -> Result<Indexed> {
        let (base, capture) = match self.captured_view(view, purpose)? {
            Some((place, number)) => (place, Some(number)),
            None => (self.place(view, &mut Purpose::Read)?, None),
        };
        let (mut hosts, mut cudas, mut axes) = (Vec::new(), String::new(), Vec::new());
        for part in &parts.elems {
            let Lowered { host, cuda, formula } = self.value(part)?;
            let separators = self.term(part).map(|term| term.separators).unwrap_or_default();
            let is_unguarded = |f: &Formula| f.is_variable || f.variables.is_disjoint(&self.tested);
            let is_hoisted = capture.is_some() && formula.as_ref().is_some_and(is_unguarded);
            hosts.push(host);
            cudas += &format!(", {cuda}");
            axes.push(IndexPart { separators, formula, is_hoisted });
        }
        // Bit `n` of this mask says that the plan tries to prove axis `n` in range.
        let hoisted =
            axes.iter().take(32).rfold(0, |mask, axis| mask << 1 | axis.is_hoisted as u32);
        let site = self.holes.index_site(&spelling(view), parts.span());
        let address = format!("address<PROVED({hoisted}u)>({site}, peel({}){cudas})", base.cuda);
        let proof = capture.map(|number| {
            let captures = self.captures.as_mut().expect("this is a body");
            captures.all[number].accesses.push(Access { kind, code, axes });
            let proof = hidden("proof");
            quote!(#proof.of_access(#number, #hoisted))
        });
        let index = self.evaluated(quote_spanned!(near(parts.span())=> [#(#hosts),*]), purpose);
        Ok(Indexed { view: base.host, cuda_view: base.cuda, proof, index, address })
    }
}
