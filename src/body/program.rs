//! The CUDA C++ for a loop's bodies, and for all the types and functions that they use.

use std::{any::TypeId, fmt::Write};

use super::{
    Packer, Portable, Summable, Value,
    capture::Constant,
    methods::{Method, Operator},
    portable::Discrete,
    probe::Probe,
};
use crate::{Error, Result, runtime::Check};

/// A failure's report names its check in 15 bits, and the last number stands for none.
const MAX_CHECKS: usize = (1 << 15) - 1;
/// A loop is unrolled up to this many iterations, and nested loops up to this many in all.
const UNROLLED_TRIPS: u64 = 64;
const UNROLLED_COPIES: u64 = 512;

/// Declarations, each after those that it uses.
#[derive(Default)]
pub struct Program {
    text: String,
    checks: Vec<Check>,
    /// The definitions of the types so far. A type's name is `type` and its place here.
    types: Vec<String>,
    /// Each function so far, with its name once it is defined.
    functions: Vec<(TypeId, Option<String>)>,
    tables: usize,
    /// The types of what the loop packs, in order.
    packed: Vec<String>,
    /// How many operands the loop's sources have described.
    pub(crate) operands: usize,
    pub(super) is_naming_captures: bool,
    /// The next function is the body of the loop itself.
    pub(crate) is_main_next: bool,
    /// About how many statements the compiler meets in one call of each function.
    pub(crate) statements: u64,
    problem: Option<String>,
}

impl Program {
    /// A name with no commas in it, so that it can pass through C++ macros.
    pub(super) fn alias(&mut self, spelled: String) -> String {
        self.declare(spelled, |name, spelled| format!("using {name} = {spelled};"))
    }

    /// A struct with these fields, each a name and a type.
    pub fn structure(&mut self, fields: &[(&str, String)]) -> String {
        let fields: String =
            fields.iter().map(|(name, type_)| format!(" {type_} {name};")).collect();
        self.declare(fields, |name, fields| format!("struct {name} {{{fields} }};"))
    }

    fn declare(&mut self, definition: String, statement: impl Fn(&str, &str) -> String) -> String {
        let known = self.types.iter().position(|known| *known == definition);
        let name = format!("type{}", known.unwrap_or(self.types.len()));
        if known.is_none() {
            _ = writeln!(self.text, "{}", statement(&name, &definition));
            self.types.push(definition);
        }
        name
    }

    /// For a type that a kernel reads straight from a view's memory.
    pub(super) fn require_size(&mut self, name: &str, size: usize) {
        let problem = "the struct in a view cannot have an empty field";
        _ = writeln!(self.text, "static_assert(sizeof({name}) == {size}, {problem:?});");
    }

    /// Defines a function once, by the closure that `#[portable]` has written for it.
    pub fn function<F: FnOnce(&mut Definition)>(&mut self, describe: F) -> String {
        let id = typeid::of::<F>();
        if let Some((_, name)) = self.functions.iter().find(|(known, _)| *known == id) {
            let name = name.clone();
            return name.unwrap_or_else(|| {
                let function = std::any::type_name::<F>();
                self.refuse(format!("a GPU cannot run the recursion in {function}: write a loop"))
            });
        }
        let place = self.functions.len();
        self.functions.push((id, None));
        let name = self.define(false, describe);
        self.functions[place].1 = Some(name.clone());
        name
    }

    /// Defines a function, and gives its name.
    pub(super) fn define(
        &mut self,
        is_proved: bool,
        describe: impl FnOnce(&mut Definition),
    ) -> String {
        let mut definition = Definition {
            is_main: std::mem::take(&mut self.is_main_next),
            copies: 1,
            program: self,
            is_proved,
            parameters: Vec::new(),
            result: String::new(),
            holes: Vec::new(),
            last_call: ("", false),
            name: String::new(),
        };
        describe(&mut definition);
        definition.name
    }

    /// Gives the C++ for the next thing that the loop packs, which is a `T`.
    pub(crate) fn packed<T: Portable>(&mut self) -> String {
        self.is_naming_captures = true;
        let name = T::name(self);
        self.is_naming_captures = false;
        self.packed.push(name);
        format!("p.packed.f_{}", self.packed.len() - 1)
    }

    /// The C++ for a value that is known now.
    fn constant<T: Portable>(&mut self, value: &T) -> String {
        if T::PLACES != 0 {
            return self.refuse("a `static` view must be passed to a portable function".into());
        }
        let (name, mut packer) = (T::name(self), Packer::default());
        value.pack(&mut packer);
        packer.pad(8);
        let word = |bytes: &[u8; 8]| format!("{:#x}ull", u64::from_ne_bytes(*bytes));
        let words: Vec<String> = packer.bytes.as_chunks().0.iter().map(word).collect();
        if let [word] = &words[..] {
            return format!("from_word<{name}>({word})");
        }
        self.tables += 1;
        let (table, words) = (self.tables, words.join(", "));
        _ = writeln!(
            self.text,
            "alignas(16) static __device__ const u64 table{table}[] = {{{words}}};"
        );
        format!("(*reinterpret_cast<const {name}*>(table{table}))")
    }

    fn refuse(&mut self, problem: String) -> String {
        self.problem.get_or_insert(problem);
        String::new()
    }

    /// The declarations, with the struct `Packed` last, and the places in them that can fail.
    pub(crate) fn finish(mut self) -> Result<(String, Vec<Check>)> {
        if self.checks.len() > MAX_CHECKS {
            self.refuse(format!(
                "a loop on a GPU can have {MAX_CHECKS} operations: split it in two"
            ));
        }
        let fields = self.packed.iter().enumerate().map(|(n, name)| format!(" {name} f_{n};"));
        _ = writeln!(self.text, "struct alignas(16) Packed {{{} }};", fields.collect::<String>());
        self.problem
            .map_or(Ok((self.text, self.checks)), |problem| Err(Error::InvalidArgument(problem)))
    }
}

/// One function on its way into a [`Program`]. Most methods fill the next hole of its text.
pub struct Definition<'a> {
    program: &'a mut Program,
    is_proved: bool,
    is_main: bool,
    /// The most times that unrolling repeats any of its code.
    copies: u64,
    parameters: Vec<String>,
    result: String,
    holes: Vec<String>,
    /// The type that the last call was made on, and whether the call takes `&mut self`.
    last_call: (&'static str, bool),
    name: String,
}

impl Definition<'_> {
    pub fn parameter<T: Portable>(&mut self) {
        let name = T::name(self.program);
        self.parameters.push(format!("const {name}& a{}", self.parameters.len()));
    }

    pub fn result<T: Portable>(&mut self) {
        self.result = T::name(self.program);
    }

    /// A body's last parameter, which has the type of what the loop packs last so far.
    pub(super) fn captures(&mut self) {
        let name = self.program.packed.last().expect("the captures are packed");
        self.parameters.push(format!("const {name}& captures"));
    }

    pub fn type_of<T: Portable>(&mut self, _: Probe<T>) {
        self.holes.push(T::name(self.program));
    }

    pub fn literal<T: Portable>(&mut self, _: Probe<T>, value: T) {
        self.constant(&value);
    }

    pub fn constant<T: Portable>(&mut self, value: &T) {
        self.holes.push(self.program.constant(value));
    }

    pub fn pattern<T: Discrete>(&mut self, value: T) {
        self.constant(&value);
    }

    /// `path` is where the capture lies among the others, if it turns out to be a variable.
    pub fn captured_constant<T: Value, F: Fn() -> T>(&mut self, capture: &Constant<F>, path: &str) {
        match Constant::<F>::IS_CONSTANT {
            true => self.constant(&capture.get()),
            false => self.holes.push(path.into()),
        }
    }

    pub fn operator<const KEY: u64, Left: Operator<KEY, Right>, Right>(
        &mut self,
        _: Probe<Left>,
        _: Probe<Right>,
    ) {
        self.holes.push(Left::describe(self.program));
    }

    pub fn method<const KEY: u64, Receiver, Arguments, Output>(
        &mut self,
        _: Probe<Receiver>,
        arguments: Probe<Arguments>,
        output: Probe<Output>,
    ) where
        Receiver: Portable<Base: Method<KEY, Arguments, Output>>,
    {
        self.function::<KEY, Receiver::Base, _, _>(Probe::new(), arguments, output);
    }

    pub fn function<const KEY: u64, Owner: Method<KEY, Arguments, Output>, Arguments, Output>(
        &mut self,
        _: Probe<Owner>,
        _: Probe<Arguments>,
        _: Probe<Output>,
    ) -> &mut Self {
        self.holes.push(Owner::describe(self.program));
        self.last_call = (std::any::type_name::<Owner>(), Owner::MUTATES);
        self
    }

    /// Checks that the last call's struct describes this very function. An ordinary function can hide
    /// a portable one of its name, and leave the struct in sight.
    pub fn naming<F>(&mut self, _: Probe<F>) {
        let [described, called] = [self.last_call.0, std::any::type_name::<F>()]
            .map(|name| name.trim_end_matches("::{{constructor}}").split('<').next());
        if described != called {
            let called = called.unwrap_or_default();
            self.program.refuse(format!("a GPU cannot call `{called}`: mark it `#[portable]`"));
        }
    }

    pub fn last_call_mutates(&mut self) {
        self.holes.push(self.last_call.1.to_string());
    }

    /// The type in which a sum of these items is kept.
    pub fn total_of<T: Summable>(&mut self, _: Probe<T>) {
        self.type_of(Probe::<T::Long>::new());
    }

    /// Which of the loops in `sequences.cuh` suits a `for` loop.
    pub fn loop_kind(&mut self, unrolling: Unrolling) {
        self.copies = self.copies.max(unrolling.copies);
        self.holes.push(if unrolling.is_unrolled { "FOR_UNROLLED" } else { "FOR_ROLLED" }.into());
    }

    /// Adds the function, with `$0$` in `text` replaced by the first hole and so on. With `is_debug`,
    /// integer overflow fails, as it does on the host in a debug build.
    pub fn write(&mut self, text: &str, checks: &[Check], is_debug: bool) {
        let Definition { program, is_proved, is_main, copies, parameters, result, holes, .. } =
            self;
        program.statements += text.lines().count() as u64 * *copies;
        self.name = format!("function{}", program.text.len());
        let parameters: String =
            parameters.iter().map(|parameter| format!(", {parameter}")).collect();
        _ = writeln!(
            program.text,
            "INLINE {result} {}(Site caller{parameters}) {{\n  Thread& thread = caller.thread;\n  \
             constexpr u32 FIRST_CHECK = {};\n  constexpr bool DEBUG = {is_debug}, IS_PROVED = {is_proved}, IS_MAIN = {is_main};",
            self.name,
            program.checks.len()
        );
        for (number, piece) in text.split('$').enumerate() {
            let hole = || &holes[piece.parse::<usize>().expect("a hole is a number")];
            program.text.push_str(if number % 2 == 0 { piece } else { hole() });
        }
        program.text.push_str("  return {};\n}\n");
        program.checks.extend(checks);
    }
}

/// What becomes of a `for` loop.
#[derive(Clone, Copy)]
pub struct Unrolling {
    is_unrolled: bool,
    /// How often the innermost code then stands in the kernel.
    copies: u64,
}

/// Unrolls a loop that wants it, unless that and the `inner` loops would make too much code.
pub fn unrolled(trips: Option<u64>, is_wanted: bool, inner: &[Unrolling]) -> Unrolling {
    let copies = inner.iter().map(|inner| inner.copies).max().unwrap_or(1);
    match trips {
        Some(trips @ ..=UNROLLED_TRIPS) if is_wanted && trips * copies <= UNROLLED_COPIES => {
            Unrolling { is_unrolled: true, copies: trips * copies }
        }
        _ => Unrolling { is_unrolled: false, copies },
    }
}
