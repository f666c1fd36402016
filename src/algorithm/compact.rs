//! Keeping some items, in order.
//!
//! This is a scan of pairs: how many items have been kept so far, and the latest item. Wherever the
//! count goes up, the count before says where that item belongs. To keep the positive items:
//!
//! ```text
//! items             2        -1        5
//! as pairs        (1, 2)   (0, -1)   (1, 5)
//! totals after    (1, 2)   (1, -1)   (2, 5)
//! written        dst[0] = 2         dst[1] = 5
//! ```

use std::marker::PhantomData;

use super::{
    Body, Source, Value,
    consumer::Consumer,
    destination::Nowhere,
    host::{Rows, RunningTotals},
    native::Native,
    run,
    zip::Map,
};
use crate::{
    Element, Error, Layout, MemSpace, Result, ViewRef,
    body::{Access, Function, LendToWrite, Packer, Portable, Program, Proof, Writing, place_of},
};

/// Copies the items of `src` for which `keep` returns true to the start of `dst`, in their order,
/// and returns how many there are. The rest of `dst` is unchanged. On a GPU, the call waits for the
/// count.
///
/// ```
/// use stridekit::algorithm::{compact, positions};
/// use stridekit::{Host, View, body};
///
/// let energy = View::<f64, 1>::from_vec([4], vec![2.0, 0.0, 0.0, 5.0])?;
/// let mut alive = View::<usize, 1>::zeros([4])?;
/// let count = compact(&mut alive, positions([4], &Host), body!(|p| energy[[p]] > 0.0))?;
/// assert_eq!(alive.subview(..count).to_vec()?, [0, 3]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If `dst` is shorter than `src`, or `src` has more than `u32::MAX` items.
#[doc(alias("copy_if", "filter"))]
pub fn compact<T: Element + Value, L: Layout, M: MemSpace>(
    dst: &mut ViewRef<T, 1, L, M>,
    src: impl Source<1, M, Item = T>,
    keep: impl Body<T, M, Value = bool>,
) -> Result<usize> {
    let [len] = src.extents().ok_or_else(run::no_operands)?;
    if len > dst.len().min(u32::MAX as usize) {
        return Err(Error::InvalidArgument(format!(
            "`compact` takes up to {} items, and needs room for all: {len} are too many for {}",
            u32::MAX,
            dst.erased().described()
        )));
    }
    let op = Native::new(
        #[inline(always)]
        |(p, q): ((u32, T), (u32, T))| (p.0 + q.0, q.1),
        |_, pair| format!("tuple({0}.f_0 + {1}.f_0, {1}.f_1)", pair[0], pair[1]),
    );
    let consumer = (Nowhere(PhantomData), StoreKept(dst.lend()));
    let (count, _) =
        run::scan("compact", consumer, Map(src, Counted(keep.ready())), (0, T::blank()), op)?;
    Ok(count as usize)
}

/// Pairs an item with 1 if it is kept, and else with 0.
struct Counted<F>(F);

impl<T: Value, F: Function<(T,), Value = bool>> Function<(T,)> for Counted<F> {
    type Value = (u32, T);
    const PLACES: u8 = F::PLACES;
    const IS_PORTABLE: bool = F::IS_PORTABLE;

    fn check(&self) -> Result<()> {
        self.0.check()
    }

    #[inline(always)]
    unsafe fn call(&self, (item,): (T,), proof: &Proof) -> (u32, T) {
        // SAFETY: the caller's promise.
        (unsafe { self.0.call((item,), proof) }.into(), item)
    }

    fn is_heavy(&self) -> Option<bool> {
        self.0.is_heavy()
    }

    fn location(&self) -> Option<(&'static str, u32)> {
        self.0.location()
    }

    fn describe(&self, program: &mut Program, items: &[&str], _: bool) -> String {
        let (name, is_kept) = (T::name(program), self.0.describe(program, &["item"], false));
        format!(
            "[&]({name} item) {{ return tuple(u32({is_kept}), item); }}(as<{name}>({}))",
            items[0]
        )
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.0.pack(to)
    }
}

/// The consumer that writes each item that raises the count. The destination is a capture and not
/// an operand, since its index is not the loop's.
struct StoreKept<'a, T, L, M>(Access<'a, T, 1, L, M, Writing>);

impl<T: Element + Value, L: Layout, M: MemSpace> Consumer<(u32, T), 1> for StoreKept<'_, T, L, M> {
    type Slots = Nowhere<T>;
    const PLACES: u8 = place_of::<M>();
    const IS_PORTABLE: bool = true;
    const USES_BEFORE: bool = true;
    const RETURNS_TOTAL: bool = true;
    const WRITES_LITTLE: bool = true;

    unsafe fn take(
        &self,
        rows: &Rows,
        totals: RunningTotals<(u32, T), impl Fn((u32, T)) -> (u32, T)>,
    ) {
        let totals = totals.finished();
        let end = totals[rows.elements()].0;
        let (access, proved) = (self.0, Proof::NONE.of_access(0, 0));
        // To spare a branch, every item is written, and the next one that is kept overwrites it.
        // The places from `totals[0].0` to `end` are these rows' alone.
        for pair in totals.windows(2).take_while(|pair| pair[0].0 < end) {
            *access.element_mut(proved, [pair[0].0 as usize]) = pair[1].1;
        }
    }

    fn describe(&self, program: &mut Program) -> String {
        let dst = program.packed::<Access<T, 1, L, M, Writing>>();
        format!(
            "if (after.f_0 != before.f_0) *address<1>(Site{{thread}}, {dst}, before.f_0) = after.f_1;"
        )
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.0.pack(to)
    }
}
