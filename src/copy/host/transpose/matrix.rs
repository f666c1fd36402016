//! The description of one matrix, and the choice of the micro-tile that fits it.
//!
//! The tallest micro-tile writes a whole cache line to each of its columns, and reads one lane from
//! each of its rows. For floats that is 16 rows by 4 columns. A matrix of only 10 rows gets one of
//! 8 by 4, and one of 3 rows gets none, so another kernel must copy it.

use std::ops::Range;

use super::{
    micro_tiles::{Pass, PassKernels, PassStyle},
    starts::{RunStarts, StartTable},
};
use crate::copy::{
    host::simd::{LANE, LINE, SHORTEST_MICRO_TILE, SimdLevel},
    plan::Axis,
};

/// The shape of a matrix, with the vector code that suits it. It holds no pointers to the data.
pub(super) struct Matrix<'a> {
    pub kernels: PassKernels,
    /// The bytes in a word.
    pub word: usize,
    /// The rows in a micro-tile. No pass may have fewer.
    pub height: usize,
    /// The columns in a narrow micro-tile. No pass may have fewer.
    pub width: usize,
    pub rows: usize,
    pub columns: usize,
    /// Where each row starts in the source.
    pub row_starts: RunStarts<'a>,
    /// Where each column starts in the destination.
    pub column_starts: RunStarts<'a>,
    /// The axis along which small matrices repeat, or else a unit axis.
    pub layers: Axis,
}

impl Matrix<'_> {
    /// All of the matrix whose first word is at these pointers, as one pass.
    #[inline(always)]
    pub fn whole(&self, dst: *mut u8, src: *mut u8) -> Pass {
        // Wide micro-tiles of 1- or 2-byte words do not fit the registers. They gain only where
        // lines evict one another, which is for a route to find out.
        let style = if self.word > 2 { PassStyle::Wide } else { PassStyle::Narrow };
        self.pass(dst, src, &(0..self.rows), &(0..self.columns), style)
    }

    /// The pass over these rows and columns of the matrix whose first word is at these pointers.
    #[inline(always)]
    pub fn pass(
        &self,
        dst: *mut u8,
        src: *mut u8,
        rows: &Range<usize>,
        columns: &Range<usize>,
        style: PassStyle,
    ) -> Pass {
        Pass {
            first_row: self
                .row_starts
                .seek(src.wrapping_add(columns.start * self.word), rows.start),
            first_column: self
                .column_starts
                .seek(dst.wrapping_add(rows.start * self.word), columns.start),
            rows: rows.end - rows.start,
            columns: columns.end - columns.start,
            style,
            layers: self.layers,
        }
    }
}

/// A size of micro-tile, with the vector code for it.
#[derive(Clone, Copy)]
pub(super) struct MicroTile {
    /// The first is for rows and columns at equal steps, and the second for those listed in tables.
    kernels: &'static [PassKernels; 2],
    /// Its height: the bytes that it writes to each column.
    bytes: usize,
}

impl MicroTile {
    /// The tallest micro-tile that fits a matrix, if the instruction set has one.
    #[inline(always)]
    pub fn fitting(
        level: &'static SimdLevel,
        word: usize,
        rows: usize,
        columns: usize,
    ) -> Option<MicroTile> {
        if !word.is_power_of_two() || word > LANE {
            return None;
        }
        // A micro-tile is a lane wide, unless it is less than a lane high, and then it is square.
        // So rows that are shorter than a lane limit its height too.
        let room = (rows * word).min(if columns * word < LANE { columns * word } else { LINE });
        let size = (room / SHORTEST_MICRO_TILE).checked_ilog2()?;
        let kernels = level.transpose[size as usize][word.trailing_zeros() as usize].as_ref()?;
        Some(MicroTile { kernels, bytes: SHORTEST_MICRO_TILE << size })
    }

    /// The matrix whose rows, columns and layers are counted by `axes`. If there are `tables`,
    /// they give the starts of the rows and of the columns.
    #[inline(always)]
    pub fn matrix<'a>(
        self,
        word: usize,
        axes: [Axis; 3],
        tables: Option<&'a [StartTable; 2]>,
    ) -> Matrix<'a> {
        Matrix {
            kernels: self.kernels[tables.is_some() as usize],
            word,
            height: self.bytes >> word.trailing_zeros(),
            width: self.bytes.min(LANE) >> word.trailing_zeros(),
            rows: axes[0].extent,
            columns: axes[1].extent,
            row_starts: RunStarts { stride: axes[0].src, table: tables.map(|tables| &tables[0]) },
            column_starts: RunStarts {
                stride: axes[1].dst,
                table: tables.map(|tables| &tables[1]),
            },
            layers: axes[2],
        }
    }

    /// A rough count of the cycles that one matrix takes.
    #[inline]
    pub fn cycles(self, level: &SimdLevel, word: usize, rows: usize, columns: usize) -> usize {
        let (width, lanes) = (self.bytes.min(LANE), self.bytes.div_ceil(LANE));
        let side = width >> word.trailing_zeros();
        // A strip is a row of micro-tiles.
        let strips = (rows * word + self.bytes - 1) >> self.bytes.trailing_zeros();
        let per_strip = (columns * word + width - 1) >> width.trailing_zeros();
        // Each vector takes a load for each of its lanes and a shuffle for each round of zips. A
        // core does two of those in a cycle.
        let vectors = (lanes >> level.lanes.trailing_zeros()).max(1);
        let micro_tile = side * (lanes + vectors * side.trailing_zeros() as usize).max(2) / 2;
        4 + strips * (4 + per_strip * (micro_tile + 2))
    }
}
