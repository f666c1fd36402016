//! Expands one portable function or method. In outline, `fn twice(x: f64) -> f64 { 2.0 * x }`
//! becomes:
//!
//! ```text
//! #[inline]
//! fn twice(x: f64) -> f64 { PROBES; HOST_FORM }
//!
//! struct twice {}
//!
//! unsafe impl Method<{ key("()") }, (f64, ()), f64> for twice {
//!     fn describe(program: &mut Program) -> String {
//!         PROBES;
//!         let _ = move |x: f64| -> f64 { HOST_FORM };
//!         program.function(move |definition| {
//!             definition.parameter::<f64>();
//!             definition.result::<f64>();
//!             definition.literal(probe0, 2.0);
//!             definition.operator::<{ key("*") }, _, _>(probe1, probe2);
//!             definition.write(".. auto t2 = $1$(SITE(0), $0$, v1); return t2; ..", ..);
//!         })
//!     }
//! }
//! ```
//!
//! The second copy of the host form is never called. Types are inferred one function at a time, so
//! `describe` needs it to give its own probes their types.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Block, Expr, FnArg, GenericParam, ItemFn, Pat, Result, parse_quote};

use super::signature::Signature;
use crate::{
    lower::{Lowering, Translation},
    tokens::{hidden, support},
};

/// Expands a free function. No trait can be implemented for a function, so a struct of the same
/// name carries the description. A struct with braces names only a type, so the two do not clash,
/// and any path or `use` finds both.
pub fn free(mut function: ItemFn) -> Result<TokenStream> {
    let signature = Signature::of(&function.sig, &Default::default(), &[])?;
    let describe = lower(&mut function.attrs, &function.sig, &mut function.block, &signature)?;
    let (name, visibility) = (&function.sig.ident, &function.vis);
    let (mut declared, mut arguments, mut types) = (Vec::new(), Vec::new(), Vec::new());
    for parameter in &function.sig.generics.params {
        match parameter {
            GenericParam::Lifetime(_) => {}
            GenericParam::Type(syn::TypeParam { ident, .. }) => {
                declared.push(quote!(#ident: ?Sized));
                arguments.push(ident);
                types.push(ident);
            }
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                declared.push(quote!(const #ident: #ty));
                arguments.push(ident);
            }
        }
    }
    let (method, (generics, _, bounds)) =
        (signature.method_trait("()"), signature.generics.split_for_impl());
    let conditions: Vec<_> =
        function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    Ok(quote! {
        #function

        #(#conditions)*
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name<#(#declared),*> {
            types: ::core::marker::PhantomData<fn(#(&#types),*)>,
        }

        #(#conditions)*
        // SAFETY: the description and the function come from the same code.
        unsafe impl #generics #method for #name<#(#arguments),*> #bounds {
            #describe
        }
    })
}

/// Replaces `block` by its host form, and gives the items of the `impl` that describes it.
pub fn lower(
    attributes: &mut Vec<Attribute>,
    declared: &syn::Signature,
    block: &mut Block,
    signature: &Signature,
) -> Result<TokenStream> {
    let (support, this) = (support(Span::call_site()), hidden("self"));
    // A closure can have no parameter named `self`, so both forms use another name for it.
    let (mut patterns, mut host_patterns, mut renaming) = (Vec::new(), Vec::new(), None);
    for input in &declared.inputs {
        match input {
            FnArg::Typed(typed) => {
                patterns.push((*typed.pat).clone());
                host_patterns.push(typed.pat.to_token_stream());
            }
            FnArg::Receiver(syn::Receiver { reference, mutability, self_token, .. }) => {
                let mutability = mutability.filter(|_| reference.is_none());
                let ident = syn::Ident::new("self", self_token.span);
                patterns.push(Pat::Ident(syn::PatIdent {
                    attrs: Vec::new(),
                    by_ref: None,
                    mutability,
                    ident,
                    subpat: None,
                }));
                host_patterns.push(quote!(#mutability #this));
                // The borrow keeps the compiler from warning that the user's `mut self` is
                // needless.
                let touch = mutability.map(|_| quote!(let _ = &mut #self_token;));
                renaming = Some(quote!(#touch let #mutability #this = #self_token;));
            }
        }
    }
    let code = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: block.clone() });
    let mut lowering = Lowering::for_function();
    let host = lowering.function(&patterns.iter().collect::<Vec<_>>(), &code)?;
    let Translation { probes, describe, .. } = lowering.finish();
    let (definition, program) = (hidden("definition"), hidden("program"));
    *block = parse_quote!({
        use #support::prelude::*;
        #renaming
        #probes
    });
    block.stmts.push(syn::Stmt::Expr(Expr::Verbatim(host.clone()), None));
    if !attributes.iter().any(|attribute| attribute.path().is_ident("inline")) {
        attributes.push(parse_quote!(#[inline]));
    }

    let types: Vec<_> = signature.receiver.iter().chain(&signature.parameters).collect();
    let result = &signature.result;
    let mutates =
        matches!(&signature.receiver, Some(syn::Type::Reference(to)) if to.mutability.is_some());
    Ok(quote! {
        const MUTATES: bool = #mutates;

        #[allow(unused, non_snake_case, clippy::all, clippy::pedantic)]
        fn describe(#program: &mut #support::Program) -> ::std::string::String {
            use #support::prelude::*;
            #probes
            let _ = move |#(#host_patterns: #types),*| -> #result { #host };
            #program.function(move |#definition| {
                #(#definition.parameter::<#types>();)*
                #definition.result::<#result>();
                #describe
            })
        }
    })
}
