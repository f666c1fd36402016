//! How one part of a view gets to or from MPI.

use mpi::{datatype::UserDatatype, ffi, traits::*};

use super::block::Block;
use crate::copy::{
    batch::Batch,
    plan::{Offsets, Side},
};

/// MPI counts in 31 bits, so longer messages go in pieces.
const PIECE: usize = 1 << 30;
/// From rows of this many bytes on, MPI's own gathering beats a further pass through staging.
const LONG_ROW: usize = 512;

pub(super) enum Route {
    /// The part is dense, in the message's order.
    InPlace,
    /// The part is long rows, which MPI walks itself.
    Rows(UserDatatype),
    /// The part is copied to or from this place in the staging buffer.
    Staged(usize),
}

pub(super) struct Message {
    pub peer: i32,
    pub bytes: usize,
    /// Where the part starts in the view.
    pub in_view: isize,
    pub route: Route,
}

/// What one call of MPI moves.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: usize,
    pub count: i32,
    pub datatype: ffi::MPI_Datatype,
}

impl Piece {
    pub fn bytes(offset: usize, count: usize) -> Piece {
        Piece { offset, count: count as i32, datatype: u8::equivalent_datatype().as_raw() }
    }
}

impl Message {
    /// `side` says which of the two parts is this rank's. A staged part takes the next bytes of
    /// `staging`, and adds to `copies`, whose memories are a destination and a source.
    pub fn new(
        peer: usize,
        side: Side,
        (dst, src): (&Block, &Block),
        offset: isize,
        (staging, copies): (&mut usize, &mut Batch),
    ) -> Message {
        // The receiver's order if it can then receive in place, or else the sender's.
        let packed = dst.packed_strides();
        let wire = if dst.lies_as(&packed) { packed } else { src.packed_strides() };
        let own = if side == Side::Src { src } else { dst };
        let bytes = own.len() * own.kind.element_size;
        let in_view = offset * own.kind.element_size as isize;
        let route = if own.lies_as(&wire) {
            Route::InPlace
        } else if let Some(rows) = long_rows(own, &wire) {
            Route::Rows(rows)
        } else {
            let place = *staging;
            *staging = place.saturating_add(bytes.next_multiple_of(256));
            let (plan, dst, src) = match side {
                Side::Src => (own.plan(&wire, &own.strides), place as isize, in_view),
                Side::Dst => (own.plan(&own.strides, &wire), in_view, place as isize),
            };
            copies.push(&plan, (0, 1), Offsets { dst, src });
            Route::Staged(place)
        };
        Message { peer: peer as i32, bytes, in_view, route }
    }

    /// With `in_view` false, the pieces are plain bytes whatever the route.
    pub fn pieces(&self, in_view: bool) -> impl Iterator<Item = Piece> {
        (0..self.bytes).step_by(PIECE).map(move |offset| match &self.route {
            Route::Rows(rows) if in_view => Piece { offset, count: 1, datatype: rows.as_raw() },
            _ => Piece::bytes(offset, (self.bytes - offset).min(PIECE)),
        })
    }
}

/// The part's bytes in the order of `wire`, if they are long rows on the host and make one piece.
fn long_rows(part: &Block, wire: &[isize]) -> Option<UserDatatype> {
    if part.kind.on_host == 0 || part.len() * part.kind.element_size > PIECE {
        return None;
    }
    let mut axes = part.axes_by(wire).into_iter().filter(|&axis| part.extents[axis] > 1).peekable();
    let mut row = part.kind.element_size;
    while let Some(axis) = axes.next_if(|&axis| part.strides[axis] == wire[axis]) {
        row *= part.extents[axis] as usize;
    }
    // Open MPI takes a stride of -1 to mean no gap, so rows that overlap are packed instead.
    let is_apart = |axis: usize| part.strides[axis].unsigned_abs() * part.kind.element_size >= row;
    (row >= LONG_ROW && axes.clone().all(is_apart)).then(|| {
        axes.fold(
            UserDatatype::contiguous(row as i32, &u8::equivalent_datatype()),
            |inner, axis| {
                let stride = part.strides[axis] * part.kind.element_size as isize;
                UserDatatype::heterogeneous_vector(part.extents[axis] as i32, 1, stride, &inner)
            },
        )
    })
}
