//! Loops on the CPU. `run.rs` calls [`store`], [`reduce()`] and [`scan()`], and their forms along
//! an axis.
//!
//! Only the innermost loop is compiled for each body. We call it the *row loop*: it goes through
//! [`Rows`], in which every operand is contiguous, so that the compiler can vectorise it. All the
//! rest knows no types. It cuts the nest into tiles, shares those between threads, and presents
//! each tile as rows. An operand that is not contiguous along them, such as a transposed view, is
//! copied through a buffer.
//!
//! Take `parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))` with a million indices:
//!
//! ```text
//! store                      finds it too large for one thread, and so builds a nest
//! store_by_tiles             cuts it into 122 tiles of up to 8,256 indices
//! threads::share_loop        shares their numbers between this thread and its rayon pool
//! Stage::enter, Stage::run   make tile 1 into one row, whose counter starts at 8,257
//! the row loop in `store`    calls `OverRange::for_each` (over.rs), compiled for AVX2
//! Rows::for_each_index       calls the body for each i in 8257..16513
//! ```
//!
//! With fewer than 65,536 indices, `store` makes them one row and runs the row loop at once.
//!
//! | File | Job |
//! | --- | --- |
//! | `rows.rs` | Rows, and the cursor with which a row loop reads and writes them |
//! | `direct.rs` | Rows for a small loop, with no nest and no tiles |
//! | `tiles.rs` | The choice of a tile, and each thread's buffers |
//! | `reduce/` | Reductions, whole and along an axis |
//! | `scan.rs`, `lines.rs` | Scans, whole and along an axis |
//! | `copies.rs` | Private copies of the views that a body only adds to |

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

/// A loop that is not heavy gets one thread for each so many elements. With fewer, waking the
/// thread would take longer than its share of the work.
const PER_THREAD: usize = 32 << 10;
/// The elements in a tile of a store. Smaller tiles spend more time on finding their rows. Larger
/// ones share out less evenly, and their buffers leave the cache.
const TILE: usize = 8 << 10;
/// A heavy loop has smaller tiles, about this many for each thread, so that all threads end at
/// about the same time.
const TILES_PER_THREAD: usize = 16;
/// Up to this many elements, a loop takes its operands as they lie, even if each row is then one
/// element. Setting up buffers would take longer.
const TINY: usize = 256;

/// Stores each item of `src` in `dst`.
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
    // A small loop whose operands are rows already needs no nest.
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

/// Calls `row_loop`, which was made for this nest, on rows that cover the nest once. This is not
/// generic, so it is compiled only once.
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

/// Stores `finish(values[k])` in element number `k` of the rows. There must be a value for each
/// element, and any more are ignored.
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
    /// Whether these rows are long enough, or few enough, that looping over them is quicker than
    /// packing them into longer ones.
    #[inline(always)]
    fn is_worth_taking(&self) -> bool {
        self.len >= tiles::SHORT_ROW / 2 || self.elements() <= TINY
    }
}

/// The most elements for which [`threads_for`] would never use a second thread.
#[inline(always)]
fn most_for_one_thread(is_heavy: bool) -> usize {
    if is_heavy { 1 } else { 2 * PER_THREAD - 1 }
}

/// How many threads should share a loop of so many elements.
fn threads_for(elements: usize, is_heavy: bool) -> usize {
    if is_heavy { threads::available() } else { threads::worth_using(elements, PER_THREAD) }
}
