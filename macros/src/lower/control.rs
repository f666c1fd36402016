//! Lowers blocks, statements, branches and jumps.
//!
//! In Rust these have values, and in C++ they do not. So each is lowered *into a [`Sink`]*, which
//! says where its value goes. A condition may need statements of its own, and C++ has no labelled
//! `break`, so the CUDA form uses `goto`. With the sink `t1`, `if c { a } else { b }` becomes:
//!
//! ```text
//! {
//!   if (c) { { assign(t1, a); } goto chosen2; }
//!   { assign(t1, b); }
//! } chosen2:;
//! ```

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    BinOp, Block, Expr, ExprIf, ExprMatch, Label, Lifetime, Pat, Result, Stmt, spanned::Spanned,
};

use super::{Lowered, Lowering, Sink};
use crate::tokens::{bare, identity, near, refuse, support};

/// A loop or a labelled block, which `break` can leave.
pub struct JumpTarget {
    label: Option<Lifetime>,
    pub is_loop: bool,
    /// The prefix of its C++ labels: `break` goes to `jump3_end`, and `continue` to `jump3_next`.
    name: String,
    /// Where the value of a `break` goes.
    sink: Sink,
}

impl Lowering {
    /// Lowers an expression whose value goes to `sink`, and returns its host form.
    pub(super) fn lower_into(&mut self, expr: &Expr, sink: &Sink) -> Result<TokenStream> {
        let span = near(expr.span());
        match bare(expr) {
            Expr::If(choice) => self.if_else(choice, sink),
            Expr::Match(choice) => self.match_arms(choice, sink),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block, sink),
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                // `for_loop` writes code that is not heavy twice, which would define this block's
                // C++ label twice.
                self.is_heavy = true;
                let host = self.breakable(label, false, sink, |this, _| this.block(block, sink))?;
                Ok(quote!(#label #host))
            }
            Expr::Loop(repeat) => self.endless_loop(repeat, sink),
            Expr::While(repeat) => self.while_loop(repeat),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Return(jump) => {
                let value = jump
                    .expr
                    .as_ref()
                    .map(|value| self.lower_into(value, &Sink::Return))
                    .transpose()?;
                self.emit("return {};");
                Ok(quote_spanned!(span=> return #value))
            }
            Expr::Break(jump) => {
                let (label, name, sink) = self.target(&jump.label, jump)?;
                let value =
                    jump.expr.as_ref().map(|value| self.lower_into(value, &sink)).transpose()?;
                self.emit(format_args!("goto {name}_end;"));
                let value = value.map(|value| quote_spanned!(span=> (#value)));
                Ok(quote_spanned!(span=> break #label #value))
            }
            Expr::Continue(jump) => {
                let (label, name, _) = self.target(&jump.label, jump)?;
                self.emit(format_args!("goto {name}_next;"));
                Ok(quote_spanned!(span=> continue #label))
            }
            other => {
                let Lowered { host, cuda, .. } = self.value_for(other, sink)?;
                match sink {
                    Sink::Nowhere => {}
                    Sink::Return => self.emit(format_args!("return {cuda};")),
                    Sink::Variable(name) => self.emit(format_args!("assign({name}, {cuda});")),
                }
                Ok(host)
            }
        }
    }

    /// [`value`](Self::value), for an expression that is no part of a larger one. Knowing the sink
    /// lets an `atomic_add` tell that its result is not used.
    pub(super) fn value_for(&mut self, expr: &Expr, sink: &Sink) -> Result<Lowered> {
        let atomic = match bare(expr) {
            Expr::MethodCall(call) => self.atomic(call, Some(sink))?,
            _ => None,
        };
        atomic.map_or_else(|| self.value(expr), Ok)
    }

    /// Lowers code that `break` can leave. `lower` gets the prefix of its C++ labels.
    pub(super) fn breakable(
        &mut self,
        label: &Option<Label>,
        is_loop: bool,
        sink: &Sink,
        lower: impl FnOnce(&mut Self, &str) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        let (label, name) = (label.as_ref().map(|label| label.name.clone()), self.name("jump"));
        self.targets.push(JumpTarget { label, is_loop, name: name.clone(), sink: sink.clone() });
        self.emit("{");
        let host = self.scoped(|this| lower(this, &name));
        self.targets.pop();
        self.emit(format_args!("}} {name}_end:;"));
        host
    }

    /// Finds what a `break` or `continue` leaves: its label as declared, its C++ prefix and its
    /// sink.
    fn target(
        &self,
        label: &Option<Lifetime>,
        jump: impl ToTokens,
    ) -> Result<(Option<Lifetime>, String, Sink)> {
        let is_meant = |target: &&JumpTarget| match label {
            Some(label) => target
                .label
                .as_ref()
                .is_some_and(|own| identity(&own.ident) == identity(&label.ident)),
            None => target.is_loop,
        };
        match self.targets.iter().rfind(is_meant) {
            Some(target) => Ok((
                label.as_ref().and(target.label.clone()),
                target.name.clone(),
                target.sink.clone(),
            )),
            None => refuse(jump, "there is no such loop here: to end one iteration, use `return`"),
        }
    }

    pub(super) fn block(&mut self, block: &Block, sink: &Sink) -> Result<TokenStream> {
        self.emit("{");
        let statements = self.scoped(|this| {
            let last = block.stmts.len().saturating_sub(1);
            let sinks = |number| if number == last { sink } else { &Sink::Nowhere };
            let statements = block.stmts.iter().enumerate();
            statements
                .map(|(number, statement)| this.statement(statement, sinks(number)))
                .collect::<Result<TokenStream>>()
        })?;
        self.emit("}");
        Ok(quote_spanned!(near(block.span())=> { #statements }))
    }

    /// `sink` takes the statement's value, if it has no semicolon.
    fn statement(&mut self, statement: &Stmt, sink: &Sink) -> Result<TokenStream> {
        let (attributes, host) = match statement {
            Stmt::Local(local) => (&local.attrs[..], self.declaration(local)?),
            Stmt::Expr(expr, semicolon) => {
                let host =
                    self.lower_into(expr, if semicolon.is_some() { &Sink::Nowhere } else { sink })?;
                check_leading_attributes(expr)?;
                (&[][..], quote!(#host #semicolon))
            }
            Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                let call = Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: mac.clone() });
                let host = self
                    .lower_into(&call, if semi_token.is_some() { &Sink::Nowhere } else { sink })?;
                (&attrs[..], quote!(#host #semi_token))
            }
            Stmt::Item(item) => return refuse(item, "declare this outside the portable code"),
        };
        check_attributes(attributes)?;
        Ok(quote!(#(#attributes)* #host))
    }

    /// Lowers a `let` in any of its forms: with no value, of scratch, plain, or with `else`.
    fn declaration(&mut self, local: &syn::Local) -> Result<TokenStream> {
        let (pattern, annotation) = match &local.pat {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, Some(quote!(: #ty))),
            plain => (plain, None),
        };
        // C++ needs the type of `let x;` at once. With no value to probe, the host form assigns a
        // made-up one in a branch that never runs.
        let Some(init) = &local.init else {
            let Pat::Ident(syn::PatIdent { ident, by_ref: None, .. }) = pattern else {
                return refuse(pattern, "declare one name at a time here, or give a value at once");
            };
            let (span, probe) = (near(ident.span()), self.holes.probe(ident.span()));
            let (type_name, cuda) = (self.holes.type_of(&probe), self.declare(ident, true, None));
            self.emit(format_args!("{type_name} {cuda}{{}};"));
            let support = support(span);
            return Ok(quote_spanned!(span=>
                let #pattern #annotation;
                if false { #ident = #support::see(#probe, #support::any_value()); #support::stop(&#ident) }
            ));
        };
        if let Some(scratch) = self.scratch(pattern, &init.expr)? {
            return Ok(scratch);
        }
        let Some((_, otherwise)) = &init.diverge else {
            let host = self.initialise(pattern, &init.expr)?;
            return Ok(quote!(let #pattern #annotation = #host;));
        };
        let Lowered { host, cuda, .. } = self.value(&init.expr)?;
        let (pattern, parts) = self.test(pattern, &cuda)?;
        self.emit(format_args!("if (!({}))", parts.condition()));
        let otherwise = self.lower_into(otherwise, &Sink::Nowhere)?;
        self.declare_all(parts, false);
        Ok(quote_spanned!(near(local.span())=> let #pattern #annotation = (#host) else #otherwise;))
    }

    /// Declares the variables of `let pattern = value`, and gives the host form of the value. In
    /// `let (a, b) = (x, y)`, each variable keeps what is known of its own part.
    fn initialise(&mut self, pattern: &Pat, value: &Expr) -> Result<TokenStream> {
        let (is_tuple, pairs): (_, Vec<_>) = match (pattern, bare(value)) {
            (Pat::Tuple(names), Expr::Tuple(parts))
                if names.elems.len() == parts.elems.len()
                    && !names.elems.iter().any(|name| matches!(name, Pat::Rest(_))) =>
            {
                (true, names.elems.iter().zip(&parts.elems).collect())
            }
            _ => (false, vec![(pattern, value)]),
        };
        let mut parts = Vec::new();
        for &(pattern, value) in &pairs {
            let lowered = match pattern {
                Pat::Wild(_) => self.value_for(value, &Sink::Nowhere)?,
                _ => self.value(value)?,
            };
            parts.push((lowered, self.term(value)));
        }
        let mut hosts = Vec::new();
        for ((pattern, value), (Lowered { host, cuda, formula }, term)) in
            pairs.into_iter().zip(parts)
        {
            let bounds = formula.as_ref().map(|formula| formula.code.clone());
            self.bind(pattern, &cuda, formula, matches!(bare(value), Expr::Reference(_)))?;
            term.into_iter().for_each(|term| self.inherit(pattern, term, bounds.clone()));
            hosts.push(host);
        }
        Ok(if is_tuple {
            quote_spanned!(near(value.span())=> (#(#hosts,)*))
        } else {
            quote!(#(#hosts)*)
        })
    }

    /// Lowers the condition of an `if` or a `while`. The C++ opens one `if (..) {` for each link of
    /// a chain such as `let Some(x) = a && x > 0`. Returns the host form, and how many braces the
    /// caller must close after the code that depends on the condition.
    pub(super) fn condition(&mut self, condition: &Expr) -> Result<(TokenStream, usize)> {
        let span = near(condition.span());
        match bare(condition) {
            Expr::Let(test) => {
                let Lowered { host, cuda, .. } = self.scrutinee(&test.expr)?;
                let (pattern, parts) = self.test(&test.pat, &cuda)?;
                self.emit(format_args!("if ({}) {{", parts.condition()));
                self.declare_all(parts, false);
                Ok((quote_spanned!(span=> let #pattern = (#host)), 1))
            }
            Expr::Binary(both) if matches!(both.op, BinOp::And(_)) && has_let(condition) => {
                let (left, outer) = self.condition(&both.left)?;
                let ((right, inner), and) = (self.condition(&both.right)?, both.op);
                Ok((quote!(#left #and #right), outer + inner))
            }
            plain => {
                let Lowered { host, cuda, .. } = self.value(plain)?;
                self.emit(format_args!("if ({cuda}) {{"));
                Ok((quote_spanned!(span=> (#host)), 1))
            }
        }
    }

    fn if_else(&mut self, choice: &ExprIf, sink: &Sink) -> Result<TokenStream> {
        let end = self.name("chosen");
        self.emit("{");
        let (condition, then) = self.scoped(|this| {
            let (condition, braces) = this.condition(&choice.cond)?;
            let then = this.block(&choice.then_branch, sink)?;
            this.emit(format_args!("goto {end}; {}", "}".repeat(braces)));
            Ok((condition, then))
        })?;
        let otherwise =
            choice.else_branch.as_ref().map(|(_, rest)| self.lower_into(rest, sink)).transpose()?;
        self.emit(format_args!("}} {end}:;"));
        let otherwise = otherwise.into_iter();
        Ok(quote_spanned!(near(choice.span())=> if #condition #then #(else #otherwise)*))
    }

    pub(super) fn match_arms(&mut self, choice: &ExprMatch, sink: &Sink) -> Result<TokenStream> {
        let (end, span) = (self.name("chosen"), near(choice.span()));
        self.emit("{");
        let Lowered { host, cuda, .. } = self.scrutinee(&choice.expr)?;
        let mut arms = Vec::new();
        for arm in &choice.arms {
            check_attributes(&arm.attrs)?;
            arms.push(self.scoped(|this| {
                let (pattern, parts) = this.test(&arm.pat, &cuda)?;
                this.emit(format_args!("if ({}) {{", parts.condition()));
                this.declare_all(parts, false);
                let guard =
                    arm.guard.as_ref().map(|(_, guard)| this.condition(guard)).transpose()?;
                let (guard, braces) = guard.unzip();
                let (guard, value) = (guard.into_iter(), this.lower_into(&arm.body, sink)?);
                this.emit(format_args!("goto {end}; {}", "}".repeat(1 + braces.unwrap_or(0))));
                Ok(quote_spanned!(span=> #pattern #(if #guard)* => #value,))
            })?);
        }
        self.emit(format_args!("}} {end}:;"));
        Ok(quote_spanned!(span=> match (#host) { #(#arms)* }))
    }

    /// Lowers the value that a pattern is tested against. That counts as a test of its variables.
    fn scrutinee(&mut self, expr: &Expr) -> Result<Lowered> {
        let value = self.value(expr)?;
        self.tested.extend(value.formula.iter().flat_map(|formula| &formula.variables));
        Ok(value)
    }
}

fn has_let(condition: &Expr) -> bool {
    match bare(condition) {
        Expr::Binary(both) => has_let(&both.left) || has_let(&both.right),
        other => matches!(other, Expr::Let(_)),
    }
}

/// [`check_attributes`] for any kind of syntax. `syn` has no one way to get at the attributes, so
/// this parses them again from the tokens.
pub fn check_leading_attributes(code: &impl ToTokens) -> Result<()> {
    let check = |input: syn::parse::ParseStream| {
        check_attributes(&input.call(syn::Attribute::parse_outer)?)?;
        input.parse::<TokenStream>().map(drop)
    };
    syn::parse::Parser::parse2(check, code.to_token_stream())
}

/// Allows only lint attributes and doc comments. Any other, such as `#[cfg]`, could change the host
/// form without the CUDA form or the proofs knowing.
fn check_attributes(attributes: &[syn::Attribute]) -> Result<()> {
    let is_harmless = |attribute: &&syn::Attribute| {
        ["allow", "expect", "warn", "deny", "doc"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    match attributes.iter().find(|attribute| !is_harmless(attribute)) {
        Some(other) => {
            refuse(other, "portable code takes only lint attributes: for `cfg`, test a `const`")
        }
        None => Ok(()),
    }
}
