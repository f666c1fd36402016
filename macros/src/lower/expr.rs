//! Lowers expressions that give a value. [`Lowering::value`] is the way in, and hands the larger
//! kinds on to the other files.
//!
//! On the host an operator stays as it is, with a probe round each operand. In C++ it becomes a
//! call of a hole, with a site for its failure: `a + b` is `auto t3 = $0$(SITE(0), v1, v2);`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprStruct, Lit, Result, UnOp, spanned::Spanned};

use super::{Lowered, Lowering, Sink, place::Purpose};
use crate::{
    bounds::Formula,
    tokens::{bare, cuda_field, key, near, refuse, spelling, support},
};

impl Lowering {
    pub(super) fn value(&mut self, expr: &Expr) -> Result<Lowered> {
        let (expr, span) = (bare(expr), near(expr.span()));
        let (host, cuda) = match expr {
            _ if is_literal(expr) => return self.literal(expr),
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => return self.read(expr),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => return self.read(expr),
            Expr::Unary(unary) => {
                let (operand, operator) = (self.value(&unary.expr)?, unary.op);
                let (host, probe) = self.holes.through("see", operand.host, operator.span());
                let is_negation = matches!(operator, UnOp::Neg(_));
                let name = if is_negation { "neg" } else { "!" };
                let function = self.operator(name, &probe, None, operator.span());
                let cuda = self.temporary(format_args!("{function}, {})", operand.cuda));
                let formula = operand.formula.filter(|_| is_negation);
                let formula = formula.map(|operand| operand.then("negated", quote!()));
                return Ok(Lowered { host: quote!(#operator #host), cuda, formula });
            }
            Expr::Binary(binary) => return self.binary(binary),
            Expr::Cast(cast) => return self.cast(cast),
            Expr::Call(call) => return self.call(call),
            Expr::MethodCall(call) => return self.method_call(call),
            Expr::Macro(call) => return self.macro_call(&call.mac),
            Expr::Struct(literal) => self.struct_literal(literal)?,
            Expr::Assign(assign) => (self.assign(assign)?, "Unit{}".into()),
            Expr::Reference(reference) if reference.mutability.is_some() => {
                let place = self.place(&reference.expr, &mut Purpose::BorrowMutably)?;
                let (host, cuda) = (place.host, format!("borrow_mutably({})", place.cuda));
                (quote_spanned!(span=> &mut #host), self.temporary(cuda))
            }
            Expr::Reference(reference) => {
                // Nothing can change what is borrowed, so in C++ a shared reference is the value.
                let place = self.place(&reference.expr, &mut Purpose::Read)?;
                let (host, cuda, mut formula) = (place.host, place.cuda, place.formula);
                // On a reference, a user's trait can come before the integer's own methods.
                formula.iter_mut().for_each(|formula| formula.is_primitive = false);
                return Ok(Lowered { host: quote_spanned!(span=> &#host), cuda, formula });
            }
            Expr::Tuple(tuple) => {
                let (hosts, cudas) = self.values(&tuple.elems)?;
                let cuda = format!("tuple({})", cudas.join(", "));
                (quote_spanned!(span=> (#(#hosts,)*)), self.temporary(cuda))
            }
            Expr::Array(array) => {
                let (hosts, cudas) = self.values(&array.elems)?;
                let (host, probe) = self.holes.see(quote_spanned!(span=> [#(#hosts),*]), span);
                let cuda = format!("{}{{{{{}}}}}", self.holes.type_of(&probe), cudas.join(", "));
                (host, self.temporary(cuda))
            }
            Expr::Repeat(repeat) => {
                let (Lowered { host, cuda, .. }, len) = (self.value(&repeat.expr)?, &repeat.len);
                let (host, probe) = self.holes.see(quote_spanned!(span=> [#host; #len]), span);
                let cuda = format!("repeat<{}>({cuda})", self.holes.type_of(&probe));
                (host, self.temporary(cuda))
            }
            // These are statements in C++, so their branches assign to a variable that is declared
            // first.
            Expr::If(_) | Expr::Match(_) | Expr::Loop(_) | Expr::Block(_) => {
                let probe = self.holes.probe(span);
                let (type_name, result) = (self.holes.type_of(&probe), self.name("t"));
                self.emit(format_args!("{type_name} {result}{{}};"));
                let (host, support) =
                    (self.lower_into(expr, &Sink::Variable(result.clone()))?, support(span));
                (quote_spanned!(span=> #support::see(#probe, #host)), result)
            }
            Expr::ForLoop(_) | Expr::While(_) => {
                (self.lower_into(expr, &Sink::Nowhere)?, "Unit{}".into())
            }
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => {
                (self.lower_into(expr, &Sink::Nowhere)?, "Never{}".into())
            }
            _ => return refuse(expr, advice(expr)),
        };
        Ok(Lowered { host, cuda, formula: None })
    }

    /// Each expression's host form, and each one's CUDA form.
    pub(super) fn values<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<(Vec<TokenStream>, Vec<String>)> {
        exprs
            .into_iter()
            .map(|expr| self.value(expr).map(|value| (value.host, value.cuda)))
            .collect()
    }

    /// The start of a C++ call of an operator, such as `$4$(SITE(2)`. The caller adds the operands
    /// and the closing bracket. `left` and `right` are the probes of the operands.
    pub(super) fn operator(
        &mut self,
        name: &str,
        left: &Ident,
        right: Option<&Ident>,
        span: Span,
    ) -> String {
        let (key, support) = (key(name, near(span)), support(near(span)));
        let right =
            right.map_or_else(|| quote!(#support::Probe::<()>::new()), |right| quote!(#right));
        let filler = quote_spanned!(near(span)=> operator::<#key, _, _>(#left, #right));
        let function = self.holes.hole(filler, span);
        let (problem, second_problem) = match name.trim_end_matches('=') {
            "+" => ("attempt to add with overflow", None),
            "-" => ("attempt to subtract with overflow", None),
            "*" => ("attempt to multiply with overflow", None),
            "neg" => ("attempt to negate with overflow", None),
            "<<" | ">>" => ("attempt to shift with overflow", None),
            "/" | "%" => ("attempt to divide by zero", Some("attempt to divide with overflow")),
            // The other operators cannot fail, so any site will do.
            _ => return format!("{function}(SITE(0)"),
        };
        let site = self.holes.site(problem, span);
        // A division has two sites in a row. The C++ finds the second by `site.next()`.
        second_problem.map(|problem| self.holes.site(problem, span));
        format!("{function}({site}")
    }

    fn literal(&mut self, expr: &Expr) -> Result<Lowered> {
        let (span, literal) = (near(expr.span()), expr);
        let (host, probe) = self.holes.through("exact", literal, span);
        let cuda = self.holes.hole(quote_spanned!(span=> literal(#probe, #literal)), span);
        Ok(Lowered { formula: Some(Formula::literal(host.clone())), host, cuda })
    }

    fn binary(&mut self, binary: &ExprBinary) -> Result<Lowered> {
        let (operator, span, name) = (binary.op, binary.op.span(), spelling(binary.op));
        let is_comparison = matches!(&*name, "==" | "!=" | "<" | "<=" | ">" | ">=");
        if name.ends_with('=') && !is_comparison {
            return Ok(Lowered {
                host: self.compound_assign(binary)?,
                cuda: "Unit{}".into(),
                formula: None,
            });
        }
        let left = self.value(&binary.left)?;
        // The statements of the right side must run only if the left side does not settle the
        // result.
        if matches!(operator, BinOp::And(_) | BinOp::Or(_)) {
            let result = self.temporary(&left.cuda);
            self.emit(format_args!("if ({}{result}) {{", if name == "||" { "!" } else { "" }));
            let right = self.value(&binary.right)?;
            self.emit(format_args!("{result} = {}; }}", right.cuda));
            let (left, right) = (left.host, right.host);
            let host = quote_spanned!(near(span)=> (#left) #operator (#right));
            return Ok(Lowered { host, cuda: result, formula: None });
        }
        let right = self.value(&binary.right)?;
        let method = match &*name {
            "+" => Some("plus"),
            "-" => Some("minus"),
            "*" => Some("times"),
            "/" => Some("over"),
            "%" => Some("modulo"),
            _ => None,
        };
        let formula =
            method.and_then(|method| Formula::join(method, &left.formula, &right.formula));
        if is_comparison {
            let (hosts, cuda) = self.comparison(&name, left, right, span);
            let [left, right] = hosts;
            return Ok(Lowered { host: quote!(#left #operator #right), cuda, formula });
        }
        // With the user's span, a panic names this line.
        let (left_host, left_probe) = self.holes.through("see", left.host, span);
        let (right_host, right_probe) = self.holes.through("see", right.host, span);
        let function = self.operator(&name, &left_probe, Some(&right_probe), span);
        let cuda = self.temporary(format_args!("{function}, {}, {})", left.cuda, right.cuda));
        Ok(Lowered { host: quote!(#left_host #operator #right_host), cuda, formula })
    }

    /// Returns the host forms of both sides, and the CUDA form of the result. The sides are probed
    /// by reference, since a comparison only borrows them.
    pub(super) fn comparison(
        &mut self,
        name: &str,
        left: Lowered,
        right: Lowered,
        span: Span,
    ) -> ([TokenStream; 2], String) {
        let operands = format!("{}, {}", left.cuda, right.cuda);
        let [(left, left_probe), (right, right_probe)] = [left, right].map(|side| {
            self.tested.extend(side.formula.iter().flat_map(|formula| &formula.variables));
            let host = side.host;
            let (host, probe) =
                self.holes.through("see_ref", quote_spanned!(near(span)=> &(#host)), near(span));
            (quote_spanned!(near(span)=> *#host), probe)
        });
        let function = self.operator(name, &left_probe, Some(&right_probe), span);
        ([left, right], self.temporary(format_args!("{function}, {operands})")))
    }

    fn cast(&mut self, cast: &ExprCast) -> Result<Lowered> {
        // A literal takes its type from the cast, which a probe between them would prevent.
        if is_literal(&cast.expr) {
            return self.literal(&Expr::Cast(cast.clone()));
        }
        let (Lowered { host, cuda, formula }, target) = (self.value(&cast.expr)?, &cast.ty);
        let span = near(cast.span());
        let (host, probe) =
            self.holes.through("exact", quote_spanned!(span=> (#host) as #target), span);
        let cuda = format!("convert<{}>({cuda})", self.holes.type_of(&probe));
        let formula = formula.map(|operand| {
            let mut formula = operand.then("cast", quote!(#probe));
            formula.is_primitive = true;
            formula
        });
        Ok(Lowered { host, cuda: self.temporary(cuda), formula })
    }

    fn struct_literal(&mut self, literal: &ExprStruct) -> Result<(TokenStream, String)> {
        let (values, cudas) = self.values(literal.fields.iter().map(|field| &field.expr))?;
        let rest = literal.rest.as_deref().map(|rest| self.value(rest)).transpose()?;
        let members = literal.fields.iter().map(|field| &field.member);
        let (path, span) = (&literal.path, near(literal.span()));
        let rest_host = rest.iter().map(|rest| &rest.host);
        let host = quote_spanned!(span=> #path { #(#members: #values,)* #(..#rest_host)* });
        let (host, probe) = self.holes.see(host, span);
        let blank = format!("{}{{}}", self.holes.type_of(&probe));
        let result = self.temporary(rest.map_or(blank, |rest| rest.cuda));
        for (field, cuda) in literal.fields.iter().zip(cudas) {
            self.emit(format_args!("{result}.{} = {cuda};", cuda_field(&field.member)));
        }
        Ok((host, result))
    }
}

/// Whether `expr` is a number or a `bool`, perhaps after `-` or `!`. `-128i8` must stay in one
/// piece, since `128i8` alone is out of range.
fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_))
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// What to write in place of an expression that a GPU cannot run.
fn advice(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => "a GPU has no text or characters: use numbers, such as `b'a'`",
        Expr::Closure(_) => {
            "portable code cannot hold a closure: write a `for` loop, or a `#[portable]` function"
        }
        Expr::Range(_) => {
            "a range can stand only at the head of a `for` loop: to test one, write \
             `low <= x && x < high`"
        }
        Expr::Try(_) => {
            "portable code cannot use `?`: drop it after an inner loop, which returns no `Result`, and \
             elsewhere write `match`, `let .. else` or `assert!`"
        }
        Expr::Unsafe(_) | Expr::RawAddr(_) => {
            "portable code is always safe code: index a view, or launch a kernel of your own"
        }
        Expr::Const(_) => "make this a `const` outside, and name it here",
        Expr::Let(_) => "`let` can stand only in the condition of an `if` or a `while`",
        _ => "a GPU cannot run this: work it out before the loop, and capture the result",
    }
}
