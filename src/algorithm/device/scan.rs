//! The launch of a scan.

use super::{
    Request, describe_folding,
    launcher::{Code, Fetch, Launcher, check_one_gpu, room_for_result},
    pack_folding, size_on_gpu, split,
    unit::Family,
    walk::Shape,
};
use crate::{
    Result,
    algorithm::{
        destination::Slots,
        nest::{Nest, Role},
        run::Consumer,
        source::Items,
    },
    body::{Function, Packer, Program, Unpacker, Value},
};

/// Returns the last total if the consumer asks for it, and else `initial`.
pub fn scan<'a, T: Value, C: Consumer<T, R>, const R: usize>(
    request: Request,
    nest: Nest<'a>,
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
            "{folding}{}constexpr bool USES_BEFORE = {};\n\
             INLINE Out consume(Worker& thread, const In& in, const Item& before, const Item& after) {{\n  \
             const Params& p = thread.p;\n  Out out;\n  {}\n  return out;\n}}\n",
            split::<C::Slots, R>(),
            C::USES_BEFORE,
            consumer.describe(program)
        )
    };
    let pack = |to: &mut Packer<'a>| {
        pack_folding(to, src, op, initial);
        consumer.pack(to);
    };
    let bytes = total.len();
    run(
        request,
        nest,
        R,
        bytes,
        Code::new(&describe, &pack),
        C::RETURNS_TOTAL.then_some(&mut total),
    )?;
    Ok(if C::RETURNS_TOTAL { T::unpack(&mut Unpacker::new(&total)) } else { *initial })
}

fn run<'a>(
    request: Request,
    mut nest: Nest<'a>,
    rank: usize,
    item_bytes: usize,
    code: Code<'a, '_>,
    fetch: Fetch,
) -> Result<()> {
    nest.simplify(Role::Write);
    let shape = Shape::new(Family::Scan, &nest, rank, request.facts.is_heavy, item_bytes);
    let (len, tile) = (nest.len(), shape.threads * shape.rounds * shape.vector);
    let (tiles, dense_tiles) = (
        len.div_ceil(tile),
        if nest.order.is_some() || shape.is_dense(&nest) { len / tile } else { 0 },
    );
    Launcher::fetching(request, nest, shape, code, fetch, &mut |launcher| {
        // All the levels above the tiles hold fewer nodes than a sixteenth of them. A `Post` takes 16
        // bytes for each 8 of an item.
        let posts = launcher.scratch((tiles + tiles / 16) * item_bytes.div_ceil(8) * 16, true)?;
        let scan = [posts.expose_provenance(), launcher.result.expose_provenance(), dense_tiles];
        // SAFETY: these are the fields of `Scan` in `scan.cuh`, and the tiles cover the nest once.
        unsafe { launcher.launch(0, tiles, bytemuck::bytes_of(&scan)) }
    })
}
