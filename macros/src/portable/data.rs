//! Expands `#[portable]` on structs and enums, by implementing `Portable` and `Value` for them.
//!
//! `struct Particle { mass: f32, id: u64 }` gets the C++ twin
//! `struct type0 { f32 f_mass; u64 f_id; };`. Rust may order the fields otherwise, so `pack` and
//! `unpack` move them one by one.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Fields, ItemEnum, ItemStruct, Result, Type, parse_quote, spanned::Spanned};

use super::signature::{erased, without_lifetimes};
use crate::tokens::{cuda_field, key, nested, refuse, spelling, support};

/// Implements `Portable`, and `Value` if the struct has no lifetimes. For a tuple struct, it also
/// describes the constructor.
pub fn structure(item: ItemStruct) -> Result<TokenStream> {
    if let Some(packed) = attribute_naming(&item.attrs, "repr", "packed") {
        return refuse(packed, "a portable struct cannot be packed: use `#[repr(C)]`");
    }
    let types: Vec<&Type> = item.fields.iter().map(|field| &field.ty).collect();
    if let Some(borrow) =
        types.iter().find(|ty| matches!(ty, Type::Reference(to) if to.mutability.is_some()))
    {
        return refuse(borrow, "a portable struct cannot hold a `&mut`: hold a value or a `&`");
    }
    let (support, name) = (support(Span::call_site()), &item.ident);
    let members: Vec<_> = item.fields.members().collect();
    let fields = members.iter().map(cuda_field);
    let portable: Vec<_> =
        types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #support::Portable>)).collect();
    let arguments = item.generics.split_for_impl().1;
    let shape = without_lifetimes(parse_quote!(#name #arguments));

    let mut generics = item.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for syn::TypeParam { ident, .. } in item.generics.type_params() {
        bounds.push(parse_quote!(#ident: 'static));
    }
    if item.generics.type_params().next().is_some() {
        // A bound on a type with a lifetime would hide the `impl` for its `'static` shape.
        let owned =
            types.iter().filter(|&&ty| spelling(without_lifetimes(ty.clone())) == spelling(ty));
        bounds.extend(
            owned.map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #support::Portable) }),
        );
        if item.generics.lifetimes().next().is_none() {
            bounds.push(parse_quote!(Self: Sync));
        }
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    let predicates = bounds.map(|clause| clause.predicates.iter()).into_iter().flatten();

    // The struct is a `Value` only if it is `Copy` and its fields are values, which the macro
    // cannot see. A false bound on a concrete type is an error, but behind `for<'any>` it only
    // switches the `impl` off.
    let value = item.generics.lifetimes().next().is_none().then(|| {
        quote! {
            impl #parameters #support::Value for #name #arguments
            where
                #(#predicates,)*
                for<'any> Self: Copy + Send,
                #(for<'any> #types: #support::Value,)*
            {
                type Lanes = [Self; #support::LANES];

                fn unpack(from: &mut #support::Unpacker) -> Self {
                    from.aligned::<Self>(|from| #name { #(#members: #support::Value::unpack(from)),* })
                }
            }
        }
    });
    let constructor = matches!(item.fields, Fields::Unnamed(_)).then(|| {
        let erased = erased(generics.clone());
        let (parameters, _, bounds) = erased.split_for_impl();
        let (key, types) = (
            key("()", Span::call_site()),
            nested(types.iter().map(|&ty| without_lifetimes(ty.clone()))),
        );
        quote! {
            // SAFETY: both make the struct from its fields in order.
            unsafe impl #parameters #support::Method<#key, #types, Self> for #shape #bounds {
                fn describe(program: &mut #support::Program) -> ::std::string::String {
                    ::std::format!("construct<{}>", <Self as #support::Portable>::name(program))
                }
            }
        }
    });
    Ok(quote! {
        #item

        // SAFETY: the C++ struct has these fields in this order, and `pack` writes them so.
        unsafe impl #parameters #support::Portable for #name #arguments #bounds {
            type Shape = #shape;
            type Base = #shape;
            const ALIGN: usize = #support::largest(&[#(#portable::ALIGN),*]);
            const PLACES: u8 = 0 #(| #portable::PLACES)*;

            fn name(program: &mut #support::Program) -> ::std::string::String {
                let _ = <Self as #support::PortableStructsCannotImplementDerefOrDrop<_>>::CHECK;
                let fields = [#((#fields, #portable::name(program))),*];
                program.structure(&fields)
            }

            fn pack<'packed>(&'packed self, to: &mut #support::Packer<'packed>) {
                to.aligned::<Self>(|to| { #(#portable::pack(&self.#members, to);)* })
            }
        }
        #value
        #constructor
    })
}

/// In C++ an enum is the integer of its size, which holds its discriminant.
pub fn enumeration(item: ItemEnum) -> Result<TokenStream> {
    if let Some(variant) =
        item.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
    {
        return refuse(
            variant,
            "a portable enum's variants hold no data: put it in a struct beside the enum",
        );
    }
    let (support, name) = (support(Span::call_site()), &item.ident);
    let variants: Vec<_> = item.variants.iter().map(|variant| &variant.ident).collect();
    let Some(first) = variants.first() else {
        return refuse(name, "a portable enum needs a variant");
    };
    let discriminants = quote!(&[#(Self::#variants as i128),*]);
    let signs =
        attribute_naming(&item.attrs, "derive", "PartialEq").into_iter().flat_map(|_| ["==", "!="]);
    let comparisons = signs.map(|sign| {
        let key = key(sign, Span::call_site());
        quote! {
            // SAFETY: the derived comparison is that of the discriminants.
            unsafe impl #support::Operator<#key, Self> for #name {
                fn describe(program: &mut #support::Program) -> ::std::string::String {
                    <u8 as #support::Operator<#key, u8>>::describe(program)
                }
            }
        }
    });
    Ok(quote! {
        #item

        // SAFETY: `pack` writes the integer that `name` names.
        unsafe impl #support::Portable for #name {
            type Shape = Self;
            type Base = Self;
            // An enum with one variant takes no room in Rust, whatever its discriminant.
            const ALIGN: usize = match ::core::mem::size_of::<Self>() { 0 => 8, size => size };

            fn name(_: &mut #support::Program) -> ::std::string::String {
                #support::enum_name(Self::ALIGN, #discriminants)
            }

            fn pack<'packed>(&'packed self, to: &mut #support::Packer<'packed>) {
                to.integer(Self::ALIGN, match self { #(Self::#variants => Self::#variants as i128),* })
            }
        }

        impl #support::Value for #name where for<'any> Self: Copy {
            type Lanes = [Self; #support::LANES];

            fn unpack(from: &mut #support::Unpacker) -> Self {
                let found = from.position_among(<Self as #support::Portable>::ALIGN, #discriminants);
                found.map_or(Self::#first, |position| [#(Self::#variants),*][position])
            }
        }

        impl #support::Discrete for #name {}
        #(#comparisons)*
    })
}

/// Finds an attribute of the form `#[name(.., word, ..)]`, such as `#[repr(packed)]`.
fn attribute_naming<'a>(
    attributes: &'a [Attribute],
    name: &str,
    word: &str,
) -> Option<&'a Attribute> {
    attributes.iter().find(|attribute| {
        let text = attribute.to_token_stream().to_string();
        attribute.path().is_ident(name)
            && text.split(|c: char| !c.is_alphanumeric()).any(|part| part == word)
    })
}
