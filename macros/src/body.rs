//! `body!`.
//!
//! It expands to a closure, so that the loop gives its parameters their types as it would for any
//! closure. Calling that closure runs none of the user's code. It returns a `Lazy`, which holds the
//! captures and three more closures: one runs the code, one plans the loop, and one describes the
//! code in CUDA C++.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, ExprClosure, Pat, Result, Token,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

use crate::{
    captures::{Access, Captures, Role, Touch, variable, variable_near},
    lower::{Lowering, Translation},
    race,
    tokens::{bare, hidden, near, refuse, spelling, support},
};

/// A closure, perhaps after `team = width,`.
pub struct Input {
    team: Option<Expr>,
    closure: ExprClosure,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> Result<Input> {
        let (mut team, mut expr) = (None, input.parse::<Expr>()?);
        if let Expr::Assign(setting) = &expr
            && spelling(&setting.left) == "team"
        {
            team = Some((*setting.right).clone());
            input.parse::<Token![,]>()?;
            expr = input.parse()?;
        }
        input.parse::<Option<Token![,]>>()?;
        match bare(&expr) {
            Expr::Closure(closure) if closure.asyncness.is_none() => {
                Ok(Input { team, closure: closure.clone() })
            }
            other => refuse(other, "`body!` takes a closure, as in `body!(|[i]| y[[i]] = x[[i]])`"),
        }
    }
}

/// The error as an expression.
pub fn stand_in(error: syn::Error) -> TokenStream {
    let error = error.into_compile_error();
    quote!({ #error })
}

pub fn expand(Input { team, closure }: Input) -> Result<TokenStream> {
    let support = support(Span::call_site());
    let (patterns, mut types): (Vec<&Pat>, Vec<TokenStream>) = (closure.inputs.iter())
        .map(|input| match input {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(#ty)),
            untyped => (untyped, quote!(_)),
        })
        .unzip();
    let mut lowering = Lowering::for_body(Captures::of(&closure.body), patterns.first().copied());
    let host = lowering.function(&patterns, &closure.body)?;
    let variables = lowering.loop_variables();
    let Translation { probes, describe, planning, captures, is_heavy } = lowering.finish();
    let conditions = race::check(&captures, variables.clone())?;
    if let (Some(variables), Some(Pat::Slice(_))) = (&variables, closure.inputs.first()) {
        types[0] = index_type(&captures, variables.len());
    }

    // The extents of scratch may come from a view that is then borrowed mutably.
    let mut in_order: Vec<_> = captures.all.iter().enumerate().collect();
    in_order.sort_by_key(|(_, capture)| capture.role != Role::Scratch);
    let names = in_order.iter().map(|&(number, _)| variable(number));
    let values = in_order.iter().map(|(_, capture)| capture.evaluate());
    let (reach, plan, tuple) = (reach(&captures), plan(&captures), captures.tuple());
    let arguments: Vec<_> =
        (0..patterns.len()).map(|n| hidden(format_args!("argument{n}"))).collect();
    let [identity, fingerprint, reaches, proof, definition, planned] =
        ["identity", "fingerprint", "reach", "proof", "definition", "plan"].map(hidden);
    let (team, width) = (Vec::from_iter(team), hidden("team"));
    let widths = team.iter().map(|_| quote!(#planned.set_team(#width);));
    let label = syn::Lifetime::new("'__body", Span::mixed_site());
    let output = &closure.output;
    let copies: Vec<usize> = captures.only_added_to().collect();
    let copies =
        (!copies.is_empty()).then(|| quote!(let #proof = #proof.with_copies_of(&[#(#copies),*]);));
    Ok(quote!({
        use #support::prelude::*;
        #(let #names = #values;)*
        #(let #width: usize = #team;)*
        let #reaches = #reach;
        let (#identity, #fingerprint) = #support::Identity::new();
        #label: {
            // Never taken. It tells `identity` the closure's type, and leaves the closure last in
            // the block, where the loop's bounds still reach its parameters.
            if false {
                break #label #identity.value();
            }
            move |#(#arguments: #types),*| {
                #probes
                #support::lazy(
                    // SAFETY: this expansion keeps the terms of `Header::new`.
                    unsafe { #support::Header::new(#fingerprint, &#reaches, #is_heavy, file!(), line!()) },
                    #tuple,
                    (#(#arguments,)*),
                    #[inline(always)]
                    move |#tuple, #proof, (#(#patterns,)*)| #output {
                        #copies
                        #host
                    },
                    move |#tuple, #planned| { #conditions #plan #planning #(#widths)* },
                    move |#tuple, #definition| { #describe },
                )
            }
        }
    }))
}

/// The type of a first parameter such as `[i, j]`, as far as the code shows it. With that, a body can be
/// kept in a variable before any loop says what it takes.
fn index_type(captures: &Captures, rank: usize) -> TokenStream {
    let accesses = captures.all.iter().flat_map(|view| &view.accesses);
    let is_index = accesses
        .flat_map(|access| &access.axes)
        .any(|part| part.owners.iter().any(|owner| owner.level == 1));
    if is_index { quote!([usize; #rank]) } else { quote!([_; #rank]) }
}

/// A value whose type tells loops the space of the views that the body indexes, and whether it
/// assigns to any.
fn reach(captures: &Captures) -> TokenStream {
    let support = support(Span::call_site());
    let mut views = captures.all.iter().enumerate().filter(|(_, view)| view.role == Role::View);
    let has_scratch = captures.all.iter().any(|capture| capture.role == Role::Scratch);
    let Some(first) = views.next().map(|(number, _)| variable(number)) else {
        return if has_scratch {
            quote!(#support::Writes::on_host())
        } else {
            quote!(#support::Anywhere)
        };
    };
    let others = views.map(|(number, view)| {
        let span = near(view.place.span());
        let (support, view) = (crate::tokens::support(span), variable_near(number, span));
        quote_spanned!(span=> #support::same_side(&#first, &#view);)
    });
    let reach = if has_scratch || captures.all.iter().any(|view| view.touch() == Touch::Write) {
        quote!(Writes)
    } else if captures.only_added_to().next().is_some() {
        quote!(Adds)
    } else {
        quote!(Reads)
    };
    quote!({ #(#others)* #support::#reach::of(&#first) })
}

/// Tells the plan which indices to prove in range, and which strides the loop variables follow.
fn plan(captures: &Captures) -> TokenStream {
    let plan = hidden("plan");
    let accesses = || {
        let views = captures.all.iter().enumerate();
        views.flat_map(|(number, view)| view.accesses.iter().map(move |access| (number, access)))
    };
    let mut statements = BTreeMap::new();
    for (number, access) in accesses() {
        for (axis, part) in access.axes.iter().enumerate().filter(|(_, part)| part.is_hoisted) {
            let (view, bounds) = (variable(number), part.formula.as_ref().map(|f| &f.code));
            let statement = quote!(#plan.require(#view, #axis, #bounds););
            statements.insert(statement.to_string(), statement);
        }
    }
    // The order follows what is written, or else what is read with the most loop variables.
    let followed =
        |access: &Access| access.axes.iter().filter(|part| follows(part).is_some()).count();
    let is_captured = |&(number, _): &(usize, _)| captures.all[number].role == Role::View;
    let leader = accesses().filter(is_captured).min_by_key(|(_, access)| {
        (access.touch != Touch::Write, std::cmp::Reverse(followed(access)))
    });
    let orders = leader.into_iter().flat_map(|(number, access)| {
        let (view, plan) = (variable(number), &plan);
        access.axes.iter().enumerate().filter_map(move |(axis, part)| {
            follows(part).map(|variable| quote!(#plan.follow(#variable, #view, #axis);))
        })
    });
    let copies = captures.only_added_to().enumerate().map(|(copy, number)| {
        let (view, is_returned) =
            (variable(number), captures.all[number].touch() == Touch::ReturnedAdd);
        quote!(#plan.only_adds(#copy, #view, #is_returned);)
    });
    statements.into_values().chain(orders).chain(copies).collect()
}

/// The first variable that a part of an index moves with.
fn follows(part: &crate::captures::AxisUse) -> Option<usize> {
    let first = part.formula.as_ref()?.variables.first().copied();
    first.filter(|&variable| variable < crate::lower::FIRST_COUNTER)
}
