//! The launch of a scan.
//!
//! A whole scan is one launch of the kernel in `scan.cuh`, with one block for each tile. For a
//! million `i32`s, each of 256 threads takes 12 vectors of 4, so there are 82 tiles of up to 12,288
//! items. The blocks pass their totals to later ones through *posts* in zeroed scratch memory,
//! which this file allocates.
//!
//! A scan along an axis is one launch of the kernel in `lines.cuh`, which gives each line to one
//! team.

use bytemuck::{Pod, Zeroable};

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
/// The most vectors that each thread takes. The kernel's code is repeated for each.
const MAX_ROUNDS: usize = 12;
/// Along an axis, each line gets just one thread if at least this many lie side by side in memory,
/// so that neighbouring threads read whole sectors, and if there are `MANY_LINES` to occupy the
/// GPU.
const SIDE_BY_SIDE: usize = 8;
const MANY_LINES: usize = 2048;
/// The threads in a block along an axis, unless one team fills it. Small blocks spread a few lines
/// over more multiprocessors.
const LINE_THREADS: usize = 64;

/// The second argument of a whole scan. It matches `Scan` in `scan.cuh`, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scan {
    posts: usize,
    total: usize,
    dense_tiles: usize,
}

/// Scans all of the nest, or each line along `axis`. If the consumer asks for the last total, this
/// waits for it and returns it. Otherwise it returns `initial` at once.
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

/// Launches a whole scan, in which each thread keeps about `held_bytes` of items.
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
    // The last tile is never dense, since it may be short and has to post the last total.
    let (tiles, dense_tiles) = (
        len.div_ceil(tile),
        if nest.order.is_some() || shape.is_dense(&nest) { (len - 1) / tile } else { 0 },
    );
    Launcher::fetching(request, nest, shape, bodies, fetch, &mut |launcher| {
        // There is a post for each tile and for each node of the tree above them, and those nodes
        // are fewer than a sixteenth of the tiles. A post takes 16 bytes for each 8 of an item.
        let posts = launcher.scratch((tiles + tiles / 16) * item_bytes.div_ceil(8) * 16, true)?;
        let (posts, total) = (posts.expose_provenance(), launcher.result.expose_provenance());
        let scan = Scan { posts, total, dense_tiles };
        // SAFETY: that is the kernel's second parameter, and the tiles cover the nest once.
        unsafe { launcher.launch(0, tiles, bytemuck::bytes_of(&scan)) }
    })
}

/// Launches a scan of each line along `axis`.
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
    // A line is like an inner loop of known length, so its team is as wide as that loop's would be.
    let mut needs = Needs::default();
    needs.longest_nested = extent as u64;
    let is_thread_each = side_by_side >= SIDE_BY_SIDE && lines >= MANY_LINES;
    shape.team = if is_thread_each { 1 } else { teams::width(&needs, lines) };
    shape.threads = if shape.team > teams::WARP { shape.team } else { LINE_THREADS };
    shape.walk = BlockWalk::Along;
    let blocks = lines.div_ceil(shape.threads / shape.team);
    Launcher::with(request, nest, shape, bodies, &mut |launcher| {
        // SAFETY: that is the kernel's second parameter, and each line has one team.
        unsafe { launcher.launch(0, blocks, &(extent as u64).to_ne_bytes()) }
    })
}
