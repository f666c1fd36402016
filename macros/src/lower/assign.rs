//! Lowers assignments. The right side is always evaluated first, as Rust does it for numbers.
//!
//! The host form of `y[[i]] = e` is `{ let value = e; let index = [i]; *y.element_mut(index) =
//! value }`. So all reads of `y` are over before the `&mut` to its element exists.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprAssign, ExprBinary, Result, spanned::Spanned};

use super::{
    Lowering, Sink,
    place::{Place, Purpose, Root},
};
use crate::tokens::{bare, hidden, near, spelling};

impl Lowering {
    pub(super) fn assign(&mut self, assign: &ExprAssign) -> Result<TokenStream> {
        let value = match bare(&assign.left) {
            Expr::Infer(_) => self.value_for(&assign.right, &Sink::Nowhere)?,
            _ => self.value(&assign.right)?,
        };
        self.assign_to(&assign.left, value.host, &value.cuda)
    }

    /// Assigns a value that has been lowered. `target` may take it apart, as in
    /// `(a, b) = (b, a + b)`.
    fn assign_to(&mut self, target: &Expr, host: TokenStream, cuda: &str) -> Result<TokenStream> {
        let span = near(target.span());
        let (parts, is_tuple) = match bare(target) {
            Expr::Infer(_) => return Ok(quote_spanned!(span=> { let _ = #host; })),
            Expr::Tuple(tuple) => (&tuple.elems, true),
            Expr::Array(array) => (&array.elems, false),
            _ => {
                let mut indices = TokenStream::new();
                let place = self.place(target, &mut Purpose::Assign(&mut indices))?;
                self.store(&place, cuda);
                let (target, value) = (place.host, hidden(self.name("value")));
                return Ok(match indices.is_empty() {
                    true => quote_spanned!(span=> { #target = #host }),
                    false => {
                        quote_spanned!(span=> { let #value = #host; #indices #target = #value })
                    }
                });
            }
        };
        let (mut names, mut assignments) = (Vec::new(), Vec::new());
        for (number, part) in parts.iter().enumerate() {
            let name = hidden(self.name("part"));
            let field = if is_tuple { format!("f_{number}") } else { format!("at[{number}]") };
            assignments.push(self.assign_to(
                part,
                quote!(#name),
                &format!("PART({cuda}, {field})"),
            )?);
            names.push(name);
        }
        let pattern = if is_tuple { quote!((#(#names,)*)) } else { quote!([#(#names),*]) };
        Ok(quote_spanned!(span=> { let #pattern = #host; #(#assignments;)* }))
    }

    /// Lowers `+=` and its like. The C++ updates a copy and stores that, since a write to a view
    /// must go through `store`.
    pub(super) fn compound_assign(&mut self, update: &ExprBinary) -> Result<TokenStream> {
        let (operator, span) = (&update.op, update.op.span());
        let (right, mut indices) = (self.value(&update.right)?, TokenStream::new());
        let place = self.place(&update.left, &mut Purpose::Assign(&mut indices))?;
        let (value, target, host) = (hidden(self.name("value")), &place.host, right.host);
        let (target, left) =
            self.holes.through("see_mut", quote_spanned!(near(span)=> &mut #target), span);
        let (operand, right_probe) = self.holes.through("see", &value, span);
        let function = self.operator(&spelling(operator), &left, Some(&right_probe), span);
        let result = self.temporary(&place.cuda);
        self.emit(format_args!("{function}, {result}, {});", right.cuda));
        self.store(&place, &result);
        let statement = quote_spanned!(span=> *#target #operator #operand);
        Ok(quote_spanned!(near(span)=> { let #value = #host; #indices #statement }))
    }

    /// An element of a view is written by `store` in `teams.cuh`, which holds back a thread that
    /// has failed a check, and lets only one thread of a team write.
    fn store(&mut self, place: &Place, value: &str) {
        match place.root {
            Root::Element => self.emit(format_args!("store(thread, {}, {value});", place.cuda)),
            _ => self.emit(format_args!("{} = {value};", place.cuda)),
        }
    }
}
