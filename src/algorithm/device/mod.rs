//! Loops on a GPU. `run.rs` calls [`store`], [`reduce()`], [`reduce_into`] and [`scan()`].
//!
//! A loop's bodies are written out as CUDA C++, between the fixed headers of `kernels/algorithm/`,
//! and compiled. Extents, strides and captured values are the kernel's argument, so new ones seldom
//! need a new kernel. They do if they call for another *variant*, such as one with 64-bit offsets,
//! with bounds checks, or with another walk. A later launch only packs the argument, and finds the
//! loaded kernel by the Rust types of the loop and the number of the variant.
//!
//! Take `parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))` with a million indices:
//!
//! ```text
//! store                      wraps the body in two closures, to describe it and to pack it
//! KernelShape::choose_walk   picks 977 tiles, each of 256 threads with 4 indices      walk.rs
//! Launcher::with             packs x, y and the nest into the argument               launcher.rs
//! TranslationUnit::new       the first time only, writes the C++ for NVRTC           unit.rs
//! Launcher::launch           enqueues one block for each tile
//! KERNEL                     gives its block's tile to the walk                      store.cuh
//! AnyStrides::walk           in thread t of block b, takes i = 1 + 1024 b + 256 u + t
//!                            for u in 0..4, and calls `produce` for each             walks.cuh
//! produce                    calls the body                                          generated
//! ```
//!
//! A *walk* is the way in which a block's threads cover one tile. A *team* is the threads that
//! share one iteration of a body with loops inside it. A *vector* is up to 16 bytes of neighbouring
//! elements, which one instruction loads or stores.
//!
//! | File | Job | In `kernels/algorithm/` |
//! | --- | --- | --- |
//! | `mod.rs` | Stores, and the C++ that ties bodies to a kernel | `store.cuh` |
//! | `reduce.rs` | The launches of a reduction | `reduce.cuh`, `fold.cuh` |
//! | `scan.rs` | The launch of a scan | `scan.cuh`, `lines.cuh`, `fold.cuh` |
//! | `walk.rs` | The choice of a walk, and of a kernel's other constants | `walks.cuh` |
//! | `teams.rs` | The width of a team, and which views get private copies | `copies.cuh` |
//! | `params.rs` | The nest, as bytes of the kernel's argument | `operands.cuh` |
//! | `unit.rs` | The text that is compiled | |
//! | `launcher.rs` | Finding the kernel, launching it, and fetching a result | |
//! | `stand_in.rs` | Doing all this without a GPU, for tests | |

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

/// What every kind of loop tells the GPU code, beside its nest and its bodies.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    /// The public function, for the kernel's name.
    pub name: &'static str,
    pub facts: BodyFacts,
    /// What the body asks for, in a loop over a range.
    pub needs: Option<&'a Needs>,
    /// What takes the launches in place of a GPU, if anything does.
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

/// Enqueues a kernel that stores each item of `src`. The nest has the outputs of a `D` and then the
/// source's operands.
pub(super) fn store<'a, D: Slots<R>, S: Items<R>, const R: usize>(
    request: Request,
    nest: Nest<'a>,
    _: &D,
    src: &'a S,
) -> Result<()> {
    // A stored item may have a type with no name in C++ that we know here, so the compiler works it
    // out from `produce`.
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

/// The rest of [`store`], which is compiled only once. `rank` is that of the loop's types.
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
    // With private copies, a block takes several tiles, to make up for clearing and merging those.
    let blocks = if shape.copied == 0 { tiles } else { tiles.min(teams::BLOCKS_WITH_COPIES) };
    Launcher::with(request, nest, shape, bodies, &mut |launcher| {
        launcher::check_blocks(tiles)?;
        // SAFETY: that is the kernel's second parameter, and its tiles cover the nest once.
        unsafe { launcher.launch(0, blocks, &(tiles as u64).to_ne_bytes()) }
    })
}

/// Defines `split` in C++, which makes an `Item` into an `Out`: one field for each view of a `D`.
fn split<D: Slots<R>, const R: usize>() -> String {
    let mut parts = Vec::new();
    D::describe("item", &mut parts);
    split_into(&parts)
}

/// Defines `split` from the C++ for each output's part of `item`.
fn split_into(parts: &[String]) -> String {
    let copies: String = parts
        .iter()
        .enumerate()
        .map(|(k, part)| format!("  transfer(out.f{k}, {part});\n"))
        .collect();
    format!("INLINE Out split(const Item& item) {{\n  Out out;\n{copies}  return out;\n}}\n")
}

/// Defines what the kernels of reductions and scans both call: `Item`, `produce` for the source,
/// `combine` for the operation, and `initial`. The source's operands come after so many `outputs`.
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

/// Packs what the C++ from [`describe_folding`] uses, in the same order.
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

/// The bytes of a `T` in C++, where its fields may lie otherwise than in Rust.
fn size_on_gpu<T: Value>(value: &T) -> usize {
    let mut packer = Packer::default();
    value.pack(&mut packer);
    packer.bytes.len()
}
