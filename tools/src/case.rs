//! One copy, and the index-by-index oracle for it. Nothing here uses the crate.

use std::{io::Read, str::FromStr};

use rayon::prelude::*;

/// What a destination holds before a copy, and what its gaps must still hold after.
pub const POISON: u8 = 0xA5;

pub const COLUMNS: [&str; 7] =
    ["name", "type", "shape", "src_strides", "dst_strides", "src_offset", "dst_offset"];

/// The case files in benches/cases/.
pub const BUILT_IN: [(&str, &str); 4] = [
    ("rank_by_layout", include_str!("../../benches/cases/rank_by_layout.csv")),
    ("transposes", include_str!("../../benches/cases/transposes.csv")),
    ("applications", include_str!("../../benches/cases/applications.csv")),
    ("everyday", include_str!("../../benches/cases/everyday.csv")),
];

/// Strides and offsets are in elements.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub element_size: usize,
    pub shape: Vec<usize>,
    pub src_strides: Vec<isize>,
    pub dst_strides: Vec<isize>,
    pub src_offset: usize,
    pub dst_offset: usize,
}

/// Every index, in row-major order.
pub fn all_indices<const R: usize>(extents: [usize; R]) -> impl Iterator<Item = [usize; R]> {
    let len = if extents.contains(&0) { 0 } else { extents.iter().product() };
    (0..len).map(move |mut rest| {
        let mut index = [0; R];
        for axis in (0..R).rev() {
            (rest, index[axis]) = (rest / extents[axis], rest % extents[axis]);
        }
        index
    })
}

/// Distinct bytes for each element of a source buffer.
fn write_element(position: usize, bytes: &mut [u8]) {
    let mut state = position as u64;
    for word in bytes.chunks_mut(8) {
        state = (state ^ state >> 29).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        // As floats these are normal numbers, which libraries that compute on them keep too.
        let mixed = (state ^ state >> 32) & !0x4000_0000_4000_0000 | 0x2000_0000_2000_0000;
        for (byte, value) in word.iter_mut().zip(mixed.to_le_bytes()) {
            *byte = value;
        }
    }
}

impl Case {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.element_size
    }

    fn buffer_len(&self, strides: &[isize], offset: usize) -> usize {
        let reach = |(&extent, &stride): (&usize, &isize)| {
            extent.saturating_sub(1).saturating_mul(stride.max(0) as usize)
        };
        self.shape
            .iter()
            .zip(strides)
            .map(reach)
            .fold(offset.saturating_add(1), usize::saturating_add)
    }

    /// The source buffer ends with the last element that the copy reads.
    pub fn src_len(&self) -> usize {
        self.buffer_len(&self.src_strides, self.src_offset)
    }

    pub fn dst_len(&self) -> usize {
        self.buffer_len(&self.dst_strides, self.dst_offset)
    }

    /// The byte offsets of element `[0, 0, ..]` in the destination and in the source.
    pub fn first_bytes(&self) -> (usize, usize) {
        (self.dst_offset * self.element_size, self.src_offset * self.element_size)
    }

    pub fn fill_source(&self, buffer: &mut [u8]) {
        let elements = buffer.par_chunks_mut(self.element_size).with_min_len(1 << 14).enumerate();
        elements.for_each(|(position, bytes)| write_element(position, bytes));
    }

    /// Each element's position in the destination buffer and in the source buffer.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut axes: Vec<usize> = (0..self.shape.len()).collect();
        axes.sort_by_key(|&axis| self.dst_strides[axis].unsigned_abs());
        let mut index = vec![0; axes.len()];
        let (mut from, mut to) = (self.src_offset as isize, self.dst_offset as isize);
        (0..self.len()).map(move |_| {
            let pair = (to as usize, from as usize);
            for &axis in &axes {
                let wraps = index[axis] + 1 == self.shape[axis] as isize;
                let step = if wraps { -index[axis] } else { 1 };
                index[axis] += step;
                from += step * self.src_strides[axis];
                to += step * self.dst_strides[axis];
                if !wraps {
                    break;
                }
            }
            pair
        })
    }

    /// The whole destination buffer as the copy must leave it.
    pub fn expected(&self) -> Vec<u8> {
        self.expected_as(self.element_size)
    }

    /// The same if each element is cut, or padded with zeros, to `size` bytes.
    pub fn expected_as(&self, size: usize) -> Vec<u8> {
        let mut buffer = vec![POISON; self.dst_len() * size];
        for (to, from) in self.pairs() {
            let (kept, padding) =
                buffer[to * size..][..size].split_at_mut(size.min(self.element_size));
            write_element(from, kept);
            padding.iter_mut().for_each(|byte| *byte = 0);
        }
        buffer
    }

    /// Names the first wrong element.
    pub fn compare(&self, found: &[u8], expected: &[u8]) -> Result<(), String> {
        if found == expected {
            return Ok(());
        }
        let byte = found.iter().zip(expected).position(|(a, b)| a != b).unwrap_or(0);
        Err(format!(
            "wrong value at position {} of the destination of {self:?}",
            byte / self.element_size
        ))
    }

    /// The case as a row of a case file.
    pub fn to_row(&self) -> String {
        fn list<N: ToString>(numbers: &[N]) -> String {
            numbers.iter().map(N::to_string).collect::<Vec<_>>().join(" ")
        }
        let Case { name, src_offset, dst_offset, .. } = self;
        let (shape, src, dst) =
            (list(&self.shape), list(&self.src_strides), list(&self.dst_strides));
        format!("{name},b{},{shape},{src},{dst},{src_offset},{dst_offset}", 8 * self.element_size)
    }
}

pub fn built_in(name: &str) -> Vec<Case> {
    let (_, text) = BUILT_IN.iter().find(|file| file.0 == name).expect("a built-in case file");
    read_cases(text.as_bytes()).unwrap()
}

/// Reads a case file. benches/cases/README.md has the format.
pub fn read_cases(file: impl Read) -> Result<Vec<Case>, String> {
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(file);
    let header = reader.headers().map_err(|error| error.to_string())?.clone();
    let find = |column: &str| {
        let place = header.iter().position(|title| title.eq_ignore_ascii_case(column));
        place.ok_or(format!(
            "the first line has no column `{column}`: it must be, with commas, {}",
            COLUMNS.join(",")
        ))
    };
    let places = COLUMNS.into_iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let mut cases = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        if record.iter().any(|field| !field.is_empty()) {
            let fields = std::array::from_fn(|i| (COLUMNS[i], record.get(places[i]).unwrap_or("")));
            let line = record.position().map_or(0, |position| position.line());
            cases.push(parse_case(fields).map_err(|problem| format!("line {line}: {problem}"))?);
        }
    }
    Ok(cases)
}

fn parse_case(fields: [(&str, &str); 7]) -> Result<Case, String> {
    fn number<N: FromStr>((column, text): (&str, &str)) -> Result<N, String> {
        text.parse().map_err(|_| format!("{column} needs a whole number in range, not `{text}`"))
    }
    fn numbers<N: FromStr>((column, text): (&str, &str)) -> Result<Vec<N>, String> {
        text.split_whitespace().map(|word| number((column, word))).collect()
    }
    let [name, (_, element), shape, src_strides, dst_strides, src_offset, dst_offset] = fields;
    let bits = element.trim_start_matches(char::is_alphabetic).parse::<usize>().ok();
    let size = bits.filter(|bits| bits % 8 == 0).map(|bits| bits / 8);
    let case = Case {
        name: name.1.into(),
        element_size: size.filter(|size| super::buffers::ELEMENT_SIZES.contains(size)).ok_or(format!(
            "type `{element}` must be letters and a size in bits, as in f64, for one of {:?} bytes",
            super::buffers::ELEMENT_SIZES
        ))?,
        shape: numbers(shape)?,
        src_strides: numbers(src_strides)?,
        dst_strides: numbers(dst_strides)?,
        src_offset: number(src_offset)?,
        dst_offset: number(dst_offset)?,
    };
    let rank = case.shape.len();
    if rank > 32 || case.src_strides.len() != rank || case.dst_strides.len() != rank {
        return Err(
            "shape, src_strides and dst_strides must have equally many numbers, at most 32".into(),
        );
    }
    Ok(case)
}
