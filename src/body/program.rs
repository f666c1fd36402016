//! Collects the CUDA C++ for a loop's bodies, and for all the types and functions that they use.
//!
//! `algorithm/device/unit.rs` makes one [`Program`] for each kernel, has the loop's bodies describe
//! themselves into it, and puts the text between the headers of `kernels/`. Asking for the C++ name
//! of a type or a function declares it on the way, so each declaration comes before its first use.
//!
//! For `y[[i]] = x[[i - 1]]` on views of `f64`, the text is, without its `static_assert`s:
//!
//! ```text
//! using type0 = View<const f64, 1, 0>;          // x
//! using type1 = View<f64, 1, 0>;                // y
//! using type2 = Tuple<type0, type1>;            // the captures
//! using type3 = Array<u64, 1>;                  // the parameter [i]
//! using type4 = Tuple<>;                        // the result, ()
//! INLINE type4 function323(..) { .. }           // shown in definition.rs
//! struct alignas(16) Packed { type2 f_0; };     // what each launch packs
//! ```
//!
//! The kernel calls the body as `function323(Site{thread}, as<type3>(index), p.packed.f_0)`.

use std::{any::TypeId, fmt::Write};

use super::{Packer, Portable, definition::Definition};
use crate::{Error, Result, runtime::Check};

/// The most places that can fail in one kernel. `Thread::where` in `fault.cuh` has 15 bits for the
/// number of a check, and the highest number means that another thread has failed.
const MAX_CHECKS: usize = (1 << 15) - 1;

/// The C++ declarations for one kernel, each after those that it uses.
#[derive(Default)]
pub struct Program {
    pub(super) text: String,
    /// The places that can fail, in all functions so far. A GPU reports a position in this list.
    pub(super) checks: Vec<Check>,
    /// The definitions of the types so far. A type's name is `type` and its place here.
    types: Vec<String>,
    /// Each portable function so far, by the type of its describing closure. Its name is `None`
    /// while it is being defined, so to meet it in that state is recursion.
    functions: Vec<(TypeId, Option<String>)>,
    /// How many constants have been declared as arrays in device memory.
    tables: usize,
    /// The types of what the loop packs, in order.
    pub(super) packed: Vec<String>,
    /// How many operands the loop's sources have described.
    pub(crate) operands: usize,
    /// Whether the type being named is packed. There a `&mut T` is a copy of the `T`, and no
    /// pointer.
    pub(super) is_naming_captures: bool,
    /// Whether the next function is the body of the loop itself: `IS_MAIN` in `prelude.cuh`.
    pub(crate) is_main_next: bool,
    /// Roughly how many statements all functions have after unrolling. The kernel repeats long code
    /// less often, to save compile time.
    pub(crate) statements: u64,
    /// The first reason why the code cannot run on a GPU. `finish` returns it as an error.
    problem: Option<String>,
}

impl Program {
    /// Declares a short name for a type. It has no commas, so it can be an argument of a C++ macro.
    pub(super) fn alias(&mut self, spelled: String) -> String {
        self.declare(spelled, |name, spelled| format!("using {name} = {spelled};"))
    }

    /// Declares a struct with these fields, each a name and a type, and returns its name.
    pub fn structure(&mut self, fields: &[(&str, String)]) -> String {
        let fields: String =
            fields.iter().map(|(name, type_)| format!(" {type_} {name};")).collect();
        self.declare(fields, |name, fields| format!("struct {name} {{{fields} }};"))
    }

    /// Returns the name of the type with this definition. If it is new, `statement` declares it.
    fn declare(&mut self, definition: String, statement: impl Fn(&str, &str) -> String) -> String {
        let known = self.types.iter().position(|known| *known == definition);
        let name = format!("type{}", known.unwrap_or(self.types.len()));
        if known.is_none() {
            _ = writeln!(self.text, "{}", statement(&name, &definition));
            self.types.push(definition);
        }
        name
    }

    /// Makes the C++ assert that a type has its Rust size. A kernel reads the elements of a view
    /// straight from memory, and a field of size 0 in Rust takes a byte in C++.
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

    /// Adds a field of type `T` to the struct `Packed`, and returns the C++ that reads it. Each
    /// launch must pack its values in the order of these calls.
    pub(crate) fn packed<T: Portable>(&mut self) -> String {
        self.is_naming_captures = true;
        let name = T::name(self);
        self.is_naming_captures = false;
        self.packed.push(name);
        format!("p.packed.f_{}", self.packed.len() - 1)
    }

    /// The C++ for a value that is the same in every launch. It is written as its bits, so no float
    /// is rounded on the way. Up to 8 bytes stand in place, and more go into a table.
    pub(super) fn constant<T: Portable>(&mut self, value: &T) -> String {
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

    /// Notes a problem, and returns an empty name so that the description can run to its end.
    pub(super) fn refuse(&mut self, problem: String) -> String {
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
