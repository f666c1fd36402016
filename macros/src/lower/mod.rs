//! Lowering: one walk over a function's code that writes its host form and its CUDA form.
//!
//! C++ differs from Rust in the order of evaluation, in integer promotion and in shadowing. So the
//! CUDA form has one operation in each statement, calls a function for each operator, and numbers its
//! variables afresh. `kernels/body/` holds all that it calls.

mod assign;
mod calls;
mod control;
mod expr;
mod holes;
mod loops;
mod macros;
mod nested;
mod pattern;
mod place;
mod scope;
mod terms;
mod views;

use std::{collections::BTreeSet, fmt::Write};

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Expr, Pat, Result};

use self::{control::Target, holes::Holes, scope::Local};
use crate::{
    bounds::Formula,
    captures::{Captures, Role, variable},
    tokens::hidden,
};

/// In a [`Formula`], the counters of `for` loops are numbered from here, past any loop variable.
pub const FIRST_COUNTER: usize = 1000;

/// An expression, lowered.
struct Value {
    host: TokenStream,
    /// C++ with no effects, whose value no later statement changes.
    cuda: String,
    formula: Option<Formula>,
}

/// Where the value of a block or a branch goes in the CUDA form.
#[derive(Clone)]
enum Sink {
    Nowhere,
    Return,
    Variable(String),
}

pub struct Lowering {
    /// `None` in a `#[portable]` function, where every free name is a constant.
    captures: Option<Captures>,
    /// The parts of a body's first parameter, if that has the form `[i, j]`.
    loop_variables: Option<Vec<Option<Ident>>>,
    /// How many parallel loops enclose the code, with the body's own.
    level: usize,
    /// Statements that tell the loop's plan about inner loops and scratch.
    planning: TokenStream,
    /// The variables in scope, the innermost last.
    locals: Vec<Local>,
    /// The loops and labelled blocks that enclose the code, the innermost last.
    targets: Vec<Target>,
    /// The variables that the code so far has compared with something. An index near one of them
    /// may well be guarded by that test, so no proof is tried for it.
    tested: BTreeSet<usize>,
    /// The counts of iterations of the loops within the current one that could be unrolled.
    inner_trips: Vec<TokenStream>,
    /// The variables that the code so far has used in an index into an array.
    array_indices: BTreeSet<usize>,
    /// For the innermost `for` loop: the C++ name of its variable, and the start of its own names.
    counter: Option<(String, String)>,
    holes: Holes,
    cuda: String,
    names: usize,
    is_heavy: bool,
}

/// All that a function's expansion needs beside its host form.
pub struct Translation {
    /// Statements that declare the probes.
    pub probes: TokenStream,
    /// Statements that give `__definition` the CUDA text, and fill its holes.
    pub describe: TokenStream,
    /// Statements for `__plan`.
    pub planning: TokenStream,
    pub captures: Captures,
    /// It loops or calls functions, so one iteration may take any time.
    pub is_heavy: bool,
}

impl Lowering {
    pub fn for_function() -> Lowering {
        Lowering {
            captures: None,
            loop_variables: None,
            level: 1,
            planning: TokenStream::new(),
            locals: Vec::new(),
            targets: Vec::new(),
            tested: BTreeSet::new(),
            inner_trips: Vec::new(),
            array_indices: BTreeSet::new(),
            counter: None,
            holes: Holes::default(),
            cuda: String::new(),
            names: 0,
            is_heavy: false,
        }
    }

    pub fn for_body(captures: Captures, first_parameter: Option<&Pat>) -> Lowering {
        let loop_variables = first_parameter.and_then(pattern::loop_variables);
        Lowering { captures: Some(captures), loop_variables, ..Lowering::for_function() }
    }

    pub fn loop_variables(&self) -> Option<Vec<Option<Ident>>> {
        self.loop_variables.clone()
    }

    /// Lowers the parameters, which are `a0`, `a1` and so on in C++, and then the code.
    pub fn function(&mut self, parameters: &[&Pat], code: &Expr) -> Result<TokenStream> {
        for (number, parameter) in parameters.iter().enumerate() {
            self.bind(parameter, &format!("a{number}"), None, true)?;
        }
        if let (Some(_), Some(Pat::Slice(index))) = (&self.loop_variables, parameters.first()) {
            for (axis, part) in index.elems.iter().enumerate() {
                self.name_loop_variable(part, axis, Some(Formula::loop_variable(axis)));
            }
        }
        self.send(code, &Sink::Return)
    }

    /// Marks the variable that `pattern` has just declared as the loop variable with this number.
    fn name_loop_variable(&mut self, pattern: &Pat, number: usize, formula: Option<Formula>) {
        if let Pat::Ident(syn::PatIdent { ident, mutability: None, subpat: None, .. }) = pattern
            && let Some(local) = self.local_mut(ident)
        {
            local.formula = formula;
            local.term.own(number);
        }
    }

    pub fn finish(mut self) -> Translation {
        let captures = self.captures.take().unwrap_or_default();
        let mut text = String::from("  char* free_scratch = thread.scratch;\n");
        for (number, capture) in captures.all.iter().enumerate() {
            let (mut path, held) = (captures.cuda_path(number), variable(number));
            if capture.role == Role::Constant {
                path = self.holes.hole(quote!(captured_constant(#held, #path)), Span::call_site());
            }
            if let Some(copy) = captures.only_added_to().position(|view| view == number) {
                path = format!("or_copy<COPIED, {copy}>(thread, {path})");
            }
            _ = writeln!(text, "  auto&& c{number} = {path};");
        }
        text += &self.cuda;
        let (definition, (probes, fill, checks)) = (hidden("definition"), self.holes.finish());
        let describe = quote!(#fill #definition.write(#text, &[#checks], cfg!(debug_assertions)););
        Translation { probes, describe, planning: self.planning, captures, is_heavy: self.is_heavy }
    }

    fn emit(&mut self, statement: impl std::fmt::Display) {
        _ = writeln!(self.cuda, "  {statement}");
    }

    /// A new C++ name.
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Evaluates C++ now, and gives the name of the result.
    fn temporary(&mut self, cuda: impl std::fmt::Display) -> String {
        let name = self.name("t");
        self.emit(format_args!("auto {name} = {cuda};"));
        name
    }
}
