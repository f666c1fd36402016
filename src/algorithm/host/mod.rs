//! Loops on the CPU.
//!
//! A body is compiled as a *kernel*: a loop over rows in which every operand is contiguous. The rest
//! knows no types. It cuts the nest into tiles and shares those between threads. An operand that runs
//! any other way, as a transposed view does, passes through a buffer with the copy engine.

mod copies;
mod direct;
mod lines;
mod reduce;
mod rows;
mod scan;
mod tiles;

pub(super) use self::{
    copies::PrivateCopies,
    lines::scan_lines,
    reduce::{reduce, reduce_axis, reduce_small_axis},
    rows::{Cursor, Rows, vectorised},
    scan::{RunningTotals, scan},
};
use self::{
    direct::Direct,
    tiles::{Stage, Tiling, choose_tile},
};
use super::{
    destination::Slots,
    nest::{Nest, Role},
    run::joined,
    source::Items,
};
use crate::{Result, runtime::threads};

/// Quick elements that make it worth waking one more thread.
const PER_THREAD: usize = 32 << 10;
/// The elements in a tile of an element-wise loop.
const TILE: usize = 8 << 10;
/// With slow elements, each thread gets this many tiles, so that all end at about the same time.
const TILES_PER_THREAD: usize = 16;
/// Up to so many elements, even rows of one are quicker as they lie.
const TINY: usize = 256;

#[inline]
pub(super) fn store<D: Slots<R>, S: Items<R, Item = D::Item>, const R: usize>(
    dst: &D,
    role: Role,
    src: &S,
    is_heavy: bool,
) -> Result<()> {
    let row_loop = |rows: &Rows| {
        vectorised(
            src.is_fast(rows, D::OPERANDS),
            src,
            rows,
            #[inline(always)]
            // SAFETY: the rows hold the destination and then the source, and are this thread's.
            |src, rows, is_fast| unsafe {
                src.for_each(
                    rows,
                    D::OPERANDS,
                    is_fast,
                    #[inline(always)]
                    |mut at, item| D::write(&mut at, item),
                )
            },
        )
    };
    let mut rows = Rows::new();
    let mut direct = Direct::<R>::new(&mut rows);
    dst.join(&mut direct, role)?;
    src.join(&mut direct)?;
    if direct.finish(most_for_one_thread(is_heavy), true).is_some() && rows.is_worth_taking() {
        row_loop(&rows);
        return Ok(());
    }
    store_by_tiles(joined(dst, role, src)?, is_heavy, &row_loop)
}

fn store_by_tiles(mut nest: Nest, is_heavy: bool, row_loop: &(dyn Fn(&Rows) + Sync)) -> Result<()> {
    if nest.len() == 0 {
        return Ok(());
    }
    nest.simplify(Role::Write);
    let Nest { extents, operands, .. } = &nest;
    if nest.len() <= TINY && !is_heavy {
        let parts: Vec<_> = operands.iter().map(rows::OperandPart::whole).collect();
        // SAFETY: the parts are the nest's own operands.
        unsafe { Rows::cover(extents, &parts, extents.len(), &mut |rows| row_loop(rows)) };
        return Ok(());
    }
    let threads = threads_for(nest.len(), is_heavy);
    let elements = match threads {
        2.. if is_heavy => (nest.len() / (TILES_PER_THREAD * threads)).clamp(1, TILE),
        _ => TILE,
    };
    let tiling =
        Tiling::new(extents, operands, choose_tile(extents, operands, elements), extents.len());
    threads::share_loop(tiling.len(), threads, &|claims| {
        let mut stage = Stage::new(&tiling);
        for tile in claims {
            stage.enter(tile)?;
            stage.run(&mut |rows| row_loop(rows));
            stage.leave()?;
        }
        Ok(())
    })
}

/// Stores one item in views of rank 0.
pub(super) fn store_one<D: Slots<R>, const R: usize>(dst: &D, item: D::Item) -> Result<()> {
    let (mut nest, mut rows) = (Nest::default(), Rows::new());
    dst.join(&mut nest, Role::Write)?;
    for (number, output) in nest.operands.iter().enumerate() {
        rows.set(number, rows::OperandRows { start: output.start, step: 0, along: 1 });
    }
    // SAFETY: the rows hold the one element of each view.
    unsafe { D::write(&mut rows.at(0, 0), item) };
    Ok(())
}

/// Stores what `finish` makes of the first values in the elements of the rows, in order.
///
/// # Safety
///
/// The rows begin with the operands of a `D`, and are this thread's.
#[inline(always)]
pub(super) unsafe fn store_all<D: Slots<R, Item: Copy>, const R: usize>(
    rows: &Rows,
    values: &[D::Item],
    finish: impl Fn(D::Item) -> D::Item,
) {
    vectorised(
        true,
        &(&values[..rows.elements()], finish),
        rows,
        #[inline(always)]
        |(values, finish), rows, _| {
            rows.for_each(
                #[inline(always)]
                // SAFETY: the caller's promise, and there is a value for each element.
                |at| unsafe { D::write(&mut { at }, finish(*values.get_unchecked(at.number()))) },
            )
        },
    )
}

/// Writes the items of the rows to `to`, in order.
///
/// # Safety
///
/// The rows hold the operands of a `D` and then the source's, and are this thread's.
/// `to` has room for an item for each element.
#[inline(always)]
unsafe fn collect<D: Slots<R>, S: Items<R>, const R: usize>(
    src: &S,
    rows: &Rows,
    to: *mut S::Item,
) {
    vectorised(
        src.is_fast(rows, D::OPERANDS),
        src,
        rows,
        #[inline(always)]
        // SAFETY: the caller's promise.
        move |src, rows, is_fast| unsafe {
            src.for_each(
                rows,
                D::OPERANDS,
                is_fast,
                #[inline(always)]
                |at, item| to.add(at.number()).write(item),
            )
        },
    )
}

impl Rows {
    /// Whether going through them as they lie is quicker than packing them first.
    #[inline(always)]
    fn is_worth_taking(&self) -> bool {
        self.len >= tiles::SHORT_ROW / 2 || self.elements() <= TINY
    }
}

#[inline(always)]
fn most_for_one_thread(is_heavy: bool) -> usize {
    if is_heavy { 1 } else { 2 * PER_THREAD - 1 }
}

fn threads_for(elements: usize, is_heavy: bool) -> usize {
    if is_heavy { threads::available() } else { threads::worth_using(elements, PER_THREAD) }
}
