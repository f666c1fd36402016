//! Loops on the CPU.
//!
//! A body is compiled once, as a kernel over rows in which every operand is contiguous. The rest
//! knows no types: it cuts the nest into tiles, and brings operands that run any other way through
//! buffers, with the copy engine.

mod reduce;
mod rows;
mod scan;
mod tiles;

pub(super) use self::{reduce::reduce, rows::Rows, scan::scan};
use self::{
    rows::Part,
    tiles::{Stage, Tiling},
};
use super::nest::{Nest, Role};
use crate::{
    Result,
    runtime::threads::{self, Claims},
};

/// Elements that make it worth waking one more thread.
pub(super) const PER_THREAD: usize = 32 << 10;
/// The elements in a tile of an element-wise loop.
const TILE: usize = 8 << 10;
const TINY: usize = 128;

/// Runs a body on rows that hold the operands of its nest.
type Kernel<'a> = &'a (dyn Fn(&Rows) + Sync);

pub(super) fn transform(mut nest: Nest, kernel: Kernel) -> Result<()> {
    if nest.len() == 0 || !nest.has_extents() {
        return Ok(());
    }
    nest.simplify(Role::Write);
    if let Some(parts) = parts_if_tiny(&nest) {
        // SAFETY: the parts are the nest's own operands.
        unsafe { Rows::cover(&nest.extents, &parts, &mut |rows| kernel(rows)) };
        return Ok(());
    }
    let tiling = Tiling::new(&nest, TILE, false);
    share(tiling.grid.iter().product(), nest.len(), &|claims| {
        let mut stage = Stage::new(&tiling);
        for tile in claims {
            stage.enter(&tiling.position(tile))?;
            stage.run(&mut |rows| kernel(rows));
            stage.leave()?;
        }
        Ok(())
    })
}

/// The operands as they lie, if the loop would be over before tiles and buffers were set up.
fn parts_if_tiny(nest: &Nest) -> Option<Vec<Part>> {
    let is_tiny = nest.len() <= TINY && nest.operands.iter().all(|each| each.role != Role::Count);
    is_tiny.then(|| nest.operands.iter().map(Part::whole).collect())
}

/// [`threads::share`], for work on so many `elements` that can fail.
fn share(
    items: usize,
    elements: usize,
    work: &(dyn Fn(Claims) -> Result<()> + Sync),
) -> Result<()> {
    threads::share_loop(items, threads::worth_using(elements, PER_THREAD), work)
}
