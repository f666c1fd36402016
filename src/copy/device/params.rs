//! The kernels' arguments. Each struct mirrors, field by field, the one of the same name in
//! `kernels/copy/`, where the fields are explained. A change to one must be made to both.
//!
//! A `RowsPlan`, `WordsPlan`, `MatrixPlan` or `TilesPlan` is a `Plan` as one kernel wants it: with
//! the addresses filled in, and with every division prepared.

pub(super) use crate::runtime::cuda::VECTOR;
use bytemuck::{Pod, Zeroable};

use crate::copy::plan::Axis;

/// The bytes that the GPU's L2 cache reads and writes as a unit.
pub(super) const SECTOR: usize = 32;
/// The bytes in a line of the GPU's caches: four sectors, or the vectors of eight threads.
pub(super) const CACHE_LINE: usize = 128;
/// The most axes in a kernel's argument. A job cannot have more, since each at least doubles its
/// size.
pub(super) const MAX_DIGITS: usize = 32;
/// The most axes that a line of the tile kernel can have below X.
pub(super) const MAX_LINE_AXES: usize = 12;
/// With up to this many axes, the row kernel takes only the start of a `RowsPlan`. The shorter
/// argument makes the launch quicker.
pub(super) const FEW_DIGITS: usize = 4;
/// How many words each thread of the word kernel moves.
pub(super) const WORDS_PER_THREAD: usize = 8;

/// A divisor, prepared so that a kernel can divide by it with a multiplication and a shift. A GPU
/// has no instruction for integer division. `kernels/stridekit/numbers.cuh` has the other half.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Divisor {
    pub value: u32,
    pub magic: u32,
}

impl Divisor {
    /// Granlund and Montgomery's round-up method, for `value` in `1..=2^31`.
    pub fn new(value: usize) -> Divisor {
        let (value, power) = (value as u64, value.next_power_of_two() as u64);
        Divisor { value: value as u32, magic: (((power - value) << 32) / value + 1) as u32 }
    }
}

/// An axis as one digit of a flat index: its extent is the digit's base. See `common.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Digit {
    extent: Divisor,
    src: i64,
    dst: i64,
}

impl From<&Axis> for Digit {
    fn from(axis: &Axis) -> Digit {
        Digit { extent: Divisor::new(axis.extent), src: axis.src as i64, dst: axis.dst as i64 }
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RowsPlan {
    pub src: u64,
    pub dst: u64,
    pub src_step: i64,
    pub row_bytes: u32,
    pub align_mask: u32,
    pub slots_per_row: Divisor,
    pub slots: u32,
    pub digit_count: u32,
    pub digits: [Digit; MAX_DIGITS],
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WordsPlan {
    pub src: u64,
    pub dst: u64,
    pub src_step: i32,
    pub dst_step: i32,
    pub threads: u32,
    pub digit_count: u32,
    pub long_digit: u32,
    pub long_extent: u32,
    pub digits: [Digit; MAX_DIGITS],
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct MatrixPlan {
    pub src: u64,
    pub dst: u64,
    pub rows: u32,
    pub columns: u32,
    pub from: [i32; 3],
    pub to: [i32; 3],
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LineAxis {
    pub stride: Divisor,
    pub extent: u32,
    pub along_row: i32,
    pub rows: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SharedSectors {
    None,
    Ends,
    Any,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TilesPlan {
    pub src: u64,
    pub dst: u64,
    pub early_windows: Divisor,
    pub y_cuts: Divisor,
    pub late_windows: Divisor,

    pub block: u32,
    pub line_bytes: u32,
    pub window_bytes: u32,
    pub align_mask: u32,
    pub halo: u32,
    pub x_stride: Divisor,
    pub x_last: u32,
    pub x_along_row: i32,
    pub x_rows: u32,

    pub y_tile: u32,
    pub y_last: u32,
    pub y_along_row: i32,
    pub y_lines: u32,

    pub rows: u32,
    pub lines: u32,
    pub row_bytes: u32,
    pub row_start: i32,
    pub row_vectors: Divisor,
    pub row_pitch: u32,
    pub row_skew: u32,

    pub column_period: Divisor,
    pub columns: u32,
    pub tables: u32,

    pub line_axis_count: u32,
    pub row_digits: u32,
    pub line_digits: u32,
    pub digit_count: u32,
    pub shared_sectors: u32,
    pub padding: u32,
    pub line_axes: [LineAxis; MAX_LINE_AXES],
    pub digits: [Digit; MAX_DIGITS],
}
