//! Expands `#[portable]` on `impl` blocks and traits.
//!
//! Each method is lowered as a function is (`function.rs`), and described by an `impl` of `Method`
//! for the block's own type. The method of an operator gets an `impl` of `Operator` too: `a.add(b)`
//! looks for the first, and `a + b` for the second.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ImplItem, ItemImpl, ItemTrait, Result, TraitItem, parse_quote, parse_quote_spanned};

use super::{
    function,
    signature::{Signature, erased, without_lifetimes},
};
use crate::tokens::{NUMBER_TYPES, key, near, refuse, spelling, support};

/// The operators that a type can implement: the trait, its method, and the key that a use asks for.
const OPERATORS: [(&str, &str, &str); 19] = [
    ("Add", "add", "+"),
    ("Sub", "sub", "-"),
    ("Mul", "mul", "*"),
    ("Div", "div", "/"),
    ("Rem", "rem", "%"),
    ("BitAnd", "bitand", "&"),
    ("BitOr", "bitor", "|"),
    ("BitXor", "bitxor", "^"),
    ("Shl", "shl", "<<"),
    ("Shr", "shr", ">>"),
    ("AddAssign", "add_assign", "+="),
    ("SubAssign", "sub_assign", "-="),
    ("MulAssign", "mul_assign", "*="),
    ("DivAssign", "div_assign", "/="),
    ("RemAssign", "rem_assign", "%="),
    ("Neg", "neg", "neg"),
    ("Not", "not", "!"),
    ("PartialEq", "eq", "=="),
    ("PartialEq", "ne", "!="),
];

/// Lowers each method of the block, and adds the descriptions after it.
pub fn implementation(mut block: ItemImpl) -> Result<TokenStream> {
    let (support, original) = (support(Span::call_site()), block.clone());
    let aliases: Vec<_> = (original.items.iter())
        .filter_map(|item| if let ImplItem::Type(alias) = item { Some(alias) } else { None })
        .collect();
    let owner = without_lifetimes((*original.self_ty).clone());
    let implemented = original.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    let mut descriptions = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let signature = Signature::of(&method.sig, &original.generics, &aliases)?;
        let describe =
            function::lower(&mut method.attrs, &method.sig, &mut method.block, &signature)?;
        let name = method.sig.ident.to_string();
        let (method_trait, (generics, _, bounds)) =
            (signature.method_trait(&name), signature.generics.split_for_impl());
        let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let conditions = quote!(#(#conditions)*);
        // For `impl Mul<Vec3> for f64`, the orphan rule lets the user's crate implement
        // `Operator<_, Vec3>` for `f64`, but not `Method`.
        let is_number = NUMBER_TYPES.contains(&&*spelling(&owner));
        descriptions.extend((!is_number).then(|| {
            quote! {
                #conditions
                // SAFETY: the description and the method come from the same code.
                unsafe impl #generics #method_trait for #owner #bounds { #describe }
            }
        }));

        let is_this = |(operator, method, _): &&(&str, &str, &str)| {
            implemented.is_some_and(|last| last.ident == operator) && *method == name
        };
        let Some(&(operator, _, sign)) = OPERATORS.iter().find(is_this) else {
            if is_number {
                return refuse(
                    &method.sig,
                    "a number can get only operators: make this a `#[portable]` function",
                );
            }
            let has_no_own_generics =
                signature.generics.params.len() == erased(original.generics.clone()).params.len();
            if let (Some((_, path, _)), true) = (&original.trait_, has_no_own_generics) {
                method.block.stmts.insert(0, no_namesake(path, &method.sig.ident));
            }
            continue;
        };
        // `!=` is the opposite of `==`, unless the block says otherwise.
        let has_only_eq = original.items.len() == 1 && sign == "==" && !is_number;
        let opposite = has_only_eq.then_some(("!=", "negated(", ")"));
        for (sign, before, after) in [(sign, "", "")].into_iter().chain(opposite) {
            // The operator passes on the method's description, if that has one.
            let items = if is_number {
                describe.clone()
            } else {
                quote! {
                    fn describe(program: &mut #support::Program) -> ::std::string::String {
                        [#before, &<Self as #method_trait>::describe(program), #after].concat()
                    }
                }
            };
            descriptions.push(operator_description(&owner, operator, sign, &signature, items));
        }
    }
    Ok(quote!(#block #(#descriptions)*))
}

/// The `impl` of `Operator` with these `items`, for a method of `owner` that has this `signature`.
/// `operator` names the standard trait, such as `Add`, and `sign` is how a use spells it.
fn operator_description(
    owner: &syn::Type,
    operator: &str,
    sign: &str,
    signature: &Signature,
    items: TokenStream,
) -> TokenStream {
    let span = Span::call_site();
    let (support, key) = (support(span), key(sign, span));
    // A comparison borrows its right side, and a use of it probes what is borrowed.
    let right = match (signature.parameters.first(), operator) {
        (Some(syn::Type::Reference(borrowed)), "PartialEq") => (*borrowed.elem).clone(),
        (right, _) => right.cloned().unwrap_or(parse_quote!(())),
    };
    let module = if operator == "PartialEq" { quote!(cmp) } else { quote!(ops) };
    let operator = syn::Ident::new(operator, span);
    let operand = signature.parameters.first().map(|_| quote!(<#right>));
    let (generics, _, bounds) = signature.generics.split_for_impl();
    let bounds = bounds.map(|clause| &clause.predicates);
    quote! {
        // SAFETY: the bound on `Self` shows that the method is the standard operator's, and not
        // that of a user's trait with the same name.
        unsafe impl #generics #support::Operator<#key, #right> for #owner
        where
            Self: ::core::#module::#operator #operand,
            #bounds
        {
            #items
        }
    }
}

/// A statement that compiles only if `Self::name` is the method of the trait at `path`. A method of
/// the type's own would hide that one on the host, while a GPU would still call it. One probe takes
/// both paths, so they must name the same function.
fn no_namesake(path: &syn::Path, name: &syn::Ident) -> syn::Stmt {
    let support = support(Span::call_site());
    parse_quote_spanned!(near(name.span())=>
        let _no_other_method_may_have_this_name = {
            let seen = #support::Probe::new();
            (#support::exact(seen, Self::#name), #support::exact(seen, <Self as #path>::#name))
        };
    )
}

/// Expands a trait. The description of each method becomes a supertrait, so that code which is
/// generic over the trait can call it on a GPU.
pub fn declaration(mut declaration: ItemTrait) -> Result<TokenStream> {
    let support = support(Span::call_site());
    for item in &declaration.items {
        let TraitItem::Fn(method) = item else { continue };
        let signature = Signature::of(&method.sig, &Default::default(), &[])?;
        if let Some(default) = &method.default {
            return refuse(
                default,
                "a portable trait has no default methods: make this a generic `#[portable]` function",
            );
        }
        if !signature.generics.params.is_empty() {
            return refuse(
                &method.sig,
                "a portable trait's methods cannot be generic: put the parameters on the trait",
            );
        }
        let method_trait = signature.method_trait(&method.sig.ident.to_string());
        declaration.supertraits.push(parse_quote!(#method_trait));
    }
    declaration.supertraits.push(parse_quote!(#support::Owned));
    declaration.colon_token.get_or_insert_default();
    Ok(quote!(#declaration))
}
