//! The launch of a scan.

use super::{
    Request, describe_folding,
    launcher::{ErasedBodies, Fetch, Launcher, check_one_gpu, room_for_result},
    pack_folding, size_on_gpu, split, teams,
    unit::KernelFamily,
    walk::{BlockWalk, KernelShape},
};
use crate::{
    Result,
    algorithm::{
        consumer::Consumer,
        destination::Slots,
        nest::{Nest, Role},
        source::Items,
    },
    body::{Function, Needs, Packer, Program, Unpacker, Value},
};

/// The bytes of items that each thread keeps in registers. More make for larger tiles, and so for
/// less waiting between blocks, but then a multiprocessor holds fewer blocks. `scan.cuh` has the
/// same number in its launch bounds.
const HELD_BYTES: usize = 192;
/// The most vectors that each thread takes. The kernel's bodies is repeated for each.
const MAX_ROUNDS: usize = 12;

/// Scans all of the nest, or each line along `axis`. Returns the last total if the consumer asks for it, and else `initial`.
pub fn scan<'a, T: Value, C: Consumer<T, R>, const R: usize>(
    request: Request,
    nest: Nest<'a>,
    axis: Option<usize>,
    consumer: &'a C,
    src: &'a impl Items<R>,
    initial: &'a T,
    op: &'a impl Function<(T, T)>,
) -> Result<T> {
    let mut total = room_for_result(size_on_gpu(initial))?;
    if nest.len() == 0 {
        return check_one_gpu(&nest.homes).map(|()| *initial);
    }
    let describe = |program: &mut Program| {
        let folding = describe_folding(program, C::Slots::OPERANDS, src, op);
        format!(
            "{folding}{}constexpr bool USES_BEFORE = {}, RETURNS_TOTAL = {};\n\
             INLINE Out consume(Worker& thread, const In& in, const Item& before, const Item& after) {{\n  \
             const Params& p = thread.p;\n  Out out;\n  {}\n  return out;\n}}\n",
            split::<C::Slots, R>(),
            C::USES_BEFORE,
            C::RETURNS_TOTAL,
            consumer.describe(program)
        )
    };
    let pack = |to: &mut Packer<'a>| {
        pack_folding(to, src, op, initial);
        consumer.pack(to);
    };
    let (bytes, bodies) = (total.len(), ErasedBodies::new(&describe, &pack));
    match axis {
        Some(axis) => run_lines(request, nest, (R, axis), bodies)?,
        None => run(
            request,
            nest,
            R,
            bytes,
            // A scan that writes little spends its time on waiting, which larger tiles cut.
            if C::WRITES_LITTLE { 2 * HELD_BYTES } else { HELD_BYTES },
            bodies,
            C::RETURNS_TOTAL.then_some(Fetch { bytes: &mut total, is_last: false }),
        )?,
    }
    Ok(if C::RETURNS_TOTAL { T::unpack(&mut Unpacker::new(&total)) } else { *initial })
}

fn run<'a>(
    request: Request,
    mut nest: Nest<'a>,
    rank: usize,
    item_bytes: usize,
    held_bytes: usize,
    bodies: ErasedBodies<'a, '_>,
    fetch: Option<Fetch>,
) -> Result<()> {
    nest.simplify(Role::Write);
    let mut shape = KernelShape::new(KernelFamily::Scan, &nest, rank, request.facts.is_heavy);
    if !request.facts.is_heavy {
        shape.rounds = (held_bytes / (shape.vector * item_bytes.max(4))).clamp(1, MAX_ROUNDS);
    }
    let (len, tile) = (nest.len(), shape.threads * shape.rounds * shape.vector);
    let (tiles, dense_tiles) = (
        len.div_ceil(tile),
        if nest.order.is_some() || shape.is_dense(&nest) { (len - 1) / tile } else { 0 },
    );
    Launcher::fetching(request, nest, shape, bodies, fetch, &mut |launcher| {
        // All the levels above the tiles hold fewer nodes than a sixteenth of them. A `Post` takes 16
        // bytes for each 8 of an item.
        let posts = launcher.scratch((tiles + tiles / 16) * item_bytes.div_ceil(8) * 16, true)?;
        let scan = [posts.expose_provenance(), launcher.result.expose_provenance(), dense_tiles];
        // SAFETY: these are the fields of `Scan` in `scan.cuh`, and the tiles cover the nest once.
        unsafe { launcher.launch(0, tiles, bytemuck::bytes_of(&scan)) }
    })
}

fn run_lines<'a>(
    request: Request,
    mut nest: Nest<'a>,
    (rank, axis): (usize, usize),
    bodies: ErasedBodies<'a, '_>,
) -> Result<()> {
    let axis = nest.sort_around(axis);
    let (extent, side_by_side) =
        (nest.extents[axis], nest.extents[..axis].iter().product::<usize>());
    let lines = nest.len() / extent;
    nest.move_last(axis);
    let mut shape = KernelShape::new(KernelFamily::Lines, &nest, rank + 1, request.facts.is_heavy);
    let mut needs = Needs::default();
    needs.longest_nested = extent as u64;
    // Where lines lie side by side, neighbouring threads should have neighbouring lines.
    shape.team = if side_by_side >= 8 && lines >= 2048 { 1 } else { teams::width(&needs, lines) };
    (shape.walk, shape.threads) = (BlockWalk::Along, if shape.team > 32 { shape.team } else { 64 });
    let blocks = lines.div_ceil(shape.threads / shape.team);
    Launcher::with(request, nest, shape, bodies, &mut |launcher| {
        // SAFETY: that is the kernel's second parameter, and each line has one team.
        unsafe { launcher.launch(0, blocks, &(extent as u64).to_ne_bytes()) }
    })
}
