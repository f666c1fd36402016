//! Filling ghost cells from the neighbouring blocks.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use mpi::{
    topology::{CartesianCommunicator, SimpleCommunicator},
    traits::*,
};

use super::{
    block::{Block, Point, check_types, disagreement, point},
    collective::{duplicate, from_all, on_all},
    exchange::{Exchange, InFlight, Staging},
};
use crate::{
    Element, Error, Layout, MemSpace, Result, Strided, Subview, ViewRef, layout::slicing::Cut,
    runtime::threads,
};

/// The most periodic images of the array that a halo may reach into.
const MAX_IMAGES: usize = 10_000;

/// A planned halo exchange, to be run at each step. Its buffers are allocated once.
///
/// Each rank's field is its own block with `widths[axis]` ghost cells at both ends of each axis. The
/// communicator's dimensions are the field's first axes, and further axes are not divided. Blocks
/// may be uneven, and narrower than the halo. Edges and corners are filled too. Ghost cells beyond a
/// boundary that is not periodic are left alone.
///
/// ```no_run
/// use stridekit::{View, mpi::{Halo, rsmpi::{self, traits::*}}};
///
/// let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
/// let grid = universe.world().create_cartesian_communicator(&[2, 2], &[true, false], true).unwrap();
/// let mut field = View::<f64, 2>::zeros([100 + 2, 80 + 2])?;
/// let mut halo = Halo::new(&grid, &field, [1, 1])?;
/// let total = halo.exchange_while(&mut field, |own| Ok(own.iter().sum::<f64>()))?;
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct Halo<T, const R: usize> {
    communicator: SimpleCommunicator,
    exchange: Exchange,
    staging: Staging,
    field: Block,
    widths: [usize; R],
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Declared {
    field: Block,
    widths: Point,
}

impl<T: Element + Pod, const R: usize> Halo<T, R> {
    /// Plans for fields with the extents, strides and kind of space of `field`. Every rank of `grid`
    /// must call this.
    ///
    /// # Errors
    ///
    /// On all ranks, if they differ in type, rank or widths, if their blocks do not line up, or if
    /// a field is smaller than its ghost cells.
    pub fn new(
        grid: &CartesianCommunicator,
        field: &ViewRef<T, R, impl Layout, impl MemSpace>,
        widths: [usize; R],
    ) -> Result<Self> {
        let communicator = duplicate(grid)?;
        let own = Declared { field: Block::of(field, [0; R]), widths: point(widths) };
        let declared = from_all(&communicator, own);
        let mut fields: Vec<Block> = declared.iter().map(|each| each.field).collect();
        check_types(&fields)?;
        if let Some(rank) = declared.iter().position(|each| each.widths != declared[0].widths) {
            let (first, other) = (&declared[0].widths[..R], &declared[rank].widths[..R]);
            return Err(disagreement(format!(
                "rank 0 has widths {first:?}, and rank {rank} has {other:?}"
            )));
        }
        let (blocks, periods) = place_blocks(grid, &mut fields, &own.widths)?;

        let mut exchange = Exchange::default();
        for shift in images(&periods, &own.widths)? {
            exchange.add_all(grid.rank() as usize, &fields, &blocks, &shift, shift != [0; _]);
        }
        let mut staging = Staging::default();
        on_all(&communicator, staging.reserve(exchange.staging_bytes, [field.space().place(); 2]))?;
        Ok(Halo { communicator, exchange, staging, field: own.field, widths, element: PhantomData })
    }

    /// Fills the ghost cells. Every rank must call this or [`exchange_while`](Self::exchange_while).
    ///
    /// # Errors
    ///
    /// If `field` is not what was planned for: here, and on the ranks that expected data from here.
    pub fn exchange(
        &mut self,
        field: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        self.run(field, |_, _| Ok(()))
    }

    /// Fills the ghost cells, and runs `work` on the rank's own cells while messages are under way.
    /// The messages are waited for even if `work` fails or panics.
    ///
    /// MPI moves data only inside its calls. So this thread keeps calling it, and `work` runs on a
    /// thread of the rayon pool. `work` may itself call MPI only under `Threading::Multiple`.
    pub fn exchange_while<O: Send, M: MemSpace>(
        &mut self,
        field: &mut ViewRef<T, R, impl Layout, M>,
        work: impl FnOnce(Subview<T, R, Strided, M>) -> Result<O> + Send,
    ) -> Result<O> {
        self.run(field, |cells, messages| {
            threads::while_polling(move || work(cells), || messages.advance())
        })
    }

    fn run<O, M: MemSpace>(
        &mut self,
        field: &mut ViewRef<T, R, impl Layout, M>,
        meanwhile: impl FnOnce(Subview<T, R, Strided, M>, &mut InFlight) -> Result<O>,
    ) -> Result<O> {
        let inside =
            |axis: usize| Cut::range(self.widths[axis]..field.extent(axis) - self.widths[axis], 1);
        let own = Block::of(field, [0; R])
            .check_is(&self.field)
            .and_then(|()| field.cut(std::array::from_fn(inside)));
        // SAFETY: the field's own cells, which nothing writes during this call.
        let own = own.map(|own| unsafe { Subview::new(own) });
        let cells = own.as_ref().ok().copied();
        let views = own.map(|_| (field.memory(), cells.as_ref().expect("it is there").memory()));
        // SAFETY: the field is as planned and exclusively borrowed, only ghost cells are written,
        // and any bytes are a `T`.
        unsafe {
            self.exchange.run(&self.communicator, &self.staging, views, |messages| {
                meanwhile(cells.expect("views are there"), messages)
            })
        }
    }
}

/// Sets each field's global start. Returns the blocks without their ghost cells, and the global
/// extent of each periodic axis.
fn place_blocks(
    grid: &CartesianCommunicator,
    fields: &mut [Block],
    widths: &Point,
) -> Result<(Vec<Block>, Point)> {
    let (layout, rank) = (grid.get_layout(), fields[0].kind.rank);
    if layout.dims.len() > rank {
        return Err(Error::InvalidArgument(format!(
            "a grid of {:?} has more axes than {}",
            layout.dims, fields[0]
        )));
    }
    let places: Vec<Vec<i32>> =
        (0..grid.size()).map(|each| grid.rank_to_coordinates(each)).collect();
    let (mut blocks, mut periods) = (fields.to_vec(), [0; _]);
    for axis in 0..rank {
        let place = |each: usize| places[each].get(axis).map_or(0, |&place| place as usize);
        // The first rank at each place along the axis speaks for all that are there.
        let mut speakers = vec![None; layout.dims.get(axis).map_or(1, |&count| count as usize)];
        for (each, field) in fields.iter().enumerate() {
            let speaker = *speakers[place(each)].get_or_insert(each);
            blocks[each].extents[axis] = field.extents[axis] - 2 * widths[axis];
            if blocks[each].extents[axis] < 0 {
                return Err(Error::InvalidArgument(format!(
                    "rank {each}'s {field} is smaller than its ghost cells along axis {axis}"
                )));
            } else if field.extents[axis] != fields[speaker].extents[axis] {
                return Err(disagreement(format!(
                    "along axis {axis}, rank {each}'s {field} does not line up with rank {speaker}'s {}",
                    fields[speaker]
                )));
            }
        }
        let mut starts = vec![0];
        speakers
            .iter()
            .flatten()
            .for_each(|&each| starts.push(starts[starts.len() - 1] + blocks[each].extents[axis]));
        for each in 0..fields.len() {
            blocks[each].start[axis] = starts[place(each)];
            fields[each].start[axis] = starts[place(each)] - widths[axis];
        }
        periods[axis] =
            if layout.periods.get(axis) == Some(&true) { starts[starts.len() - 1] } else { 0 };
    }
    Ok((blocks, periods))
}

/// The shifts of the array's periodic images that ghost cells can reach, with no shift among them.
fn images(periods: &Point, widths: &Point) -> Result<Vec<Point>> {
    let mut shifts = vec![[0; _]];
    for (axis, &period) in periods.iter().enumerate().filter(|&(_, &period)| period > 0) {
        let turns = (widths[axis] + period - 1) / period;
        if shifts.len().saturating_mul(2 * turns as usize + 1) > MAX_IMAGES {
            return Err(Error::InvalidArgument(format!(
                "the halo reaches more than {MAX_IMAGES} periodic images"
            )));
        }
        let moved = |mut shift: Point| {
            (-turns..=turns).map(move |turn| {
                shift[axis] = turn * period;
                shift
            })
        };
        shifts = shifts.into_iter().flat_map(moved).collect();
    }
    Ok(shifts)
}

impl<T, const R: usize> std::fmt::Debug for Halo<T, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Halo")
            .field("field", &format_args!("{}", self.field))
            .field("widths", &self.widths)
            .finish_non_exhaustive()
    }
}
