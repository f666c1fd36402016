//! Loops on a GPU.
//!
//! A loop's bodies are written out as CUDA C++ once, between the fixed headers of `kernels/algorithm`.
//! That *unit* serves all extents, strides and captured values, since those are the kernel's argument.
//! A launch only packs that argument, and finds the loaded kernel by the Rust types of the loop.

mod launcher;
mod params;
mod reduce;
mod scan;
#[allow(missing_docs, reason = "it is only for the tests")]
pub mod stand_in;
mod teams;
mod unit;
mod walk;

pub use self::stand_in::compile_for_gpu;
use self::{
    launcher::{ErasedBodies, Launcher},
    stand_in::StandIn,
    unit::KernelFamily,
    walk::KernelShape,
};
pub(super) use self::{
    launcher::{check_one_gpu, in_order},
    reduce::{reduce, reduce_into},
    scan::scan,
    stand_in::{is_rehearsing, rehearse},
};
use super::{
    destination::Slots,
    nest::{Nest, Role},
    source::{BodyFacts, Items},
};
use crate::{
    Result,
    body::{Function, Needs, Packer, Program, Value},
};

/// What all loops tell a GPU of themselves.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    /// The public function, for the kernel's name.
    pub name: &'static str,
    pub facts: BodyFacts,
    pub needs: Option<&'a Needs>,
    pub stand_in: Option<&'a dyn StandIn>,
}

impl<'a> Request<'a> {
    #[inline(always)]
    pub fn new<const R: usize>(
        name: &'static str,
        facts: BodyFacts,
        src: &'a impl Items<R>,
        stand_in: Option<&'a dyn StandIn>,
    ) -> Self {
        Request { name, facts, needs: src.needs(), stand_in }
    }
}

pub(super) fn store<'a, D: Slots<R>, S: Items<R>, const R: usize>(
    request: Request,
    nest: Nest<'a>,
    _: &D,
    src: &'a S,
) -> Result<()> {
    let describe = |program: &mut Program| {
        program.operands = D::OPERANDS;
        let (item, split) = (src.describe(program), split::<D, R>());
        format!(
            "INLINE auto produce(Worker& thread, const In& in) {{\n  const Params& p = thread.p;\n  return {item};\n}}\n\
             template <class T> T returned_by(T (*)(Worker&, const In&));\n\
             using Item = decltype(returned_by(produce));\n{split}"
        )
    };
    store_untyped(request, nest, R, ErasedBodies::new(&describe, &|to| src.pack(to)))
}

fn store_untyped<'a>(
    request: Request,
    mut nest: Nest<'a>,
    rank: usize,
    bodies: ErasedBodies<'a, '_>,
) -> Result<()> {
    if nest.len() == 0 {
        return check_one_gpu(&nest.homes);
    }
    nest.simplify(Role::Write);
    let mut shape = KernelShape::new(KernelFamily::Store, &nest, rank, request.facts.is_heavy);
    let tiles = shape.choose_walk(&mut nest, request.needs);
    let blocks = if shape.copied == 0 { tiles } else { tiles.min(teams::BLOCKS_WITH_COPIES) };
    Launcher::with(request, nest, shape, bodies, &mut |launcher| {
        launcher::check_blocks(tiles)?;
        // SAFETY: that is the kernel's second parameter, and its tiles cover the nest once.
        unsafe { launcher.launch(0, blocks, &(tiles as u64).to_ne_bytes()) }
    })
}

/// The C++ that makes an item into the outputs of a `D`.
fn split<D: Slots<R>, const R: usize>() -> String {
    let mut parts = Vec::new();
    D::describe("item", &mut parts);
    split_into(&parts)
}

fn split_into(parts: &[String]) -> String {
    let copies: String = parts
        .iter()
        .enumerate()
        .map(|(k, part)| format!("  transfer(out.f{k}, {part});\n"))
        .collect();
    format!("INLINE Out split(const Item& item) {{\n  Out out;\n{copies}  return out;\n}}\n")
}

/// The C++ that reductions and scans share. [`pack_folding`] packs for it.
fn describe_folding<T: Value, const R: usize>(
    program: &mut Program,
    outputs: usize,
    src: &impl Items<R>,
    op: &impl Function<(T, T)>,
) -> String {
    program.operands = outputs;
    let (type_name, item) = (T::name(program), src.describe(program));
    let (combined, initial) =
        (op.describe(program, &["earlier", "later"], false), program.packed::<T>());
    format!(
        "using Item = {type_name};\n\
         INLINE Item produce(Worker& thread, const In& in) {{\n  const Params& p = thread.p;\n  return as<Item>({item});\n}}\n\
         INLINE Item combine(Worker& thread, const Item& earlier, const Item& later) {{\n  const Params& p = thread.p;\n  return {combined};\n}}\n\
         INLINE Item initial(const Params& p) {{ return {initial}; }}\n"
    )
}

#[inline]
fn pack_folding<'a, T: Value, const R: usize>(
    to: &mut Packer<'a>,
    src: &'a impl Items<R>,
    op: &'a impl Function<(T, T)>,
    initial: &'a T,
) {
    src.pack(to);
    op.pack(to);
    initial.pack(to);
}

/// The size of a `T` in C++.
fn size_on_gpu<T: Value>(value: &T) -> usize {
    let mut packer = Packer::default();
    value.pack(&mut packer);
    packer.bytes.len()
}
