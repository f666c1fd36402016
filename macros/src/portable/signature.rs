//! Rewrites a function's types into those that its description names.
//!
//! Probes forget lifetimes (see `Portable::Shape`), so a description is an `impl` over `'static`
//! types. An `impl` cannot name `impl Trait`, so each of those becomes a type parameter:
//!
//! ```text
//! fn corner(x: &ViewRef<f64, 2, impl Layout>) -> f64
//!
//! generics:    <Unnamed0: Layout> where Unnamed0: 'static
//! parameters:  &'static ViewRef<f64, 2, Unnamed0>
//! ```

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{
    FnArg, GenericParam, Generics, Lifetime, Result, ReturnType, Type, parse_quote,
    visit::Visit,
    visit_mut::{self, VisitMut},
};

use crate::tokens::{nested, refuse};

pub struct Signature {
    /// The generics of the enclosing `impl` block, and then the function's own.
    pub generics: Generics,
    pub receiver: Option<Type>,
    pub parameters: Vec<Type>,
    pub result: Type,
}

impl Signature {
    /// `aliases` are the associated types of the enclosing block, such as `Output`.
    pub fn of(
        signature: &syn::Signature,
        outer: &Generics,
        aliases: &[&syn::ImplItemType],
    ) -> Result<Signature> {
        if signature.constness.is_some()
            || signature.asyncness.is_some()
            || signature.unsafety.is_some()
        {
            return refuse(signature, "a portable function cannot be `const`, `async` or `unsafe`");
        }
        let mut result = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, result) => (**result).clone(),
        };
        let mut borrows = Borrows(None);
        borrows.visit_type(&result);
        if let Some(borrow) = borrows.0 {
            return refuse(
                borrow,
                "a portable function returns plain values: return a copy, of a named type",
            );
        }
        let mut generics = outer.clone();
        generics.params.extend(signature.generics.params.clone());
        let own_bounds =
            signature.generics.where_clause.iter().flat_map(|clause| clause.predicates.clone());
        generics.make_where_clause().predicates.extend(own_bounds);

        let mut eraser = Eraser { aliases, added: Vec::new() };
        let (mut receiver, mut parameters) = (None, Vec::new());
        for input in &signature.inputs {
            match input {
                FnArg::Receiver(own) => receiver = Some((*own.ty).clone()),
                FnArg::Typed(typed) => parameters.push((*typed.ty).clone()),
            }
        }
        receiver
            .iter_mut()
            .chain(&mut parameters)
            .chain([&mut result])
            .for_each(|ty| eraser.visit_type_mut(ty));
        generics.params.extend(std::mem::take(&mut eraser.added));
        Ok(Signature { generics: erased(generics), receiver, parameters, result })
    }

    /// The trait by which a call finds this function.
    pub fn method_trait(&self, name: &str) -> TokenStream {
        let span = proc_macro2::Span::call_site();
        let (support, key) = (crate::tokens::support(span), crate::tokens::key(name, span));
        let (parameters, result) = (nested(self.parameters.iter()), &self.result);
        quote!(#support::Method<#key, #parameters, #result>)
    }
}

/// `generics` without its lifetime parameters, and with each type parameter bound by `'static`.
pub fn erased(mut generics: Generics) -> Generics {
    let is_kept = |parameter: &GenericParam| !matches!(parameter, GenericParam::Lifetime(_));
    generics.params = generics.params.into_iter().filter(is_kept).collect();
    let bounds: Vec<syn::WherePredicate> = generics
        .type_params()
        .map(|syn::TypeParam { ident, .. }| parse_quote!(#ident: 'static))
        .collect();
    generics.make_where_clause().predicates.extend(bounds);
    Eraser { aliases: &[], added: Vec::new() }.visit_generics_mut(&mut generics);
    generics
}

/// `ty` with `'static` for each lifetime.
pub fn without_lifetimes(mut ty: Type) -> Type {
    Eraser { aliases: &[], added: Vec::new() }.visit_type_mut(&mut ty);
    ty
}

/// Makes lifetimes `'static`, spells out aliases such as `Self::Output`, and replaces each
/// `impl Trait` by a new type parameter, which it keeps in `added`.
struct Eraser<'a> {
    aliases: &'a [&'a syn::ImplItemType],
    added: Vec<GenericParam>,
}

impl VisitMut for Eraser<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        let spelled = quote!(#ty).to_string();
        if let Some(alias) =
            self.aliases.iter().find(|alias| spelled == format!("Self :: {}", alias.ident))
        {
            *ty = alias.ty.clone();
        }
        visit_mut::visit_type_mut(self, ty);
        match ty {
            Type::Reference(reference) => reference.lifetime = Some(parse_quote!('static)),
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) => {
                let name = format_ident!("Unnamed{}", self.added.len());
                self.added.push(parse_quote!(#name: #bounds));
                *ty = parse_quote!(#name);
            }
            _ => {}
        }
    }
}

/// Finds a reference or an `impl Trait`.
struct Borrows<'a>(Option<&'a Type>);

impl<'a> Visit<'a> for Borrows<'a> {
    fn visit_type(&mut self, ty: &'a Type) {
        match ty {
            Type::Reference(_) | Type::ImplTrait(_) => self.0 = Some(ty),
            _ => syn::visit::visit_type(self, ty),
        }
    }
}
