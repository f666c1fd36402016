//! Lays values out in memory as CUDA C++ does, to pass them to a kernel and to read its results.
//!
//! Rust may reorder the fields of a tuple or a struct, so values travel number by number, each
//! aligned to its size. `Portable::pack` and `Value::unpack` do that through the two types here.
//!
//! ```text
//! (u8, f64, u16)    u8 at 0, f64 at 8, u16 at 16, and zeros up to 24
//!
//! a view of rank 2, with 32-bit offsets:
//! 0         8           16          24       28        32
//! | address | 2 extents | 2 strides | label  | padding |
//! ```
//!
//! A view's label is needed only to report a bad index. The labels follow all the values, and the
//! view holds the position of its own.

use super::Portable;
use crate::{runtime::cuda::Queue, space::Place, view::Erased};

/// The greatest offset or extent, in elements, for which a kernel computes in 32 bits. It stops
/// short of `i32::MAX`, since the last tile of a loop may reach past the end.
const NARROW_LIMIT: usize = i32::MAX as usize - (1 << 20);
/// The bytes of a label that fit `Report::label` in `fault.cuh`, before its closing zero.
const LONGEST_LABEL: usize = 95;
/// The most bytes of all labels together. `Thread::where` has 12 bits for a position among them.
const MOST_LABEL_BYTES: usize = 1 << 12;

/// Builds a kernel's argument.
#[derive(Default)]
pub struct Packer<'a> {
    pub(crate) bytes: Vec<u8>,
    /// The home streams of the views.
    pub(crate) homes: Vec<&'a Queue>,
    /// Whether this packs extents and strides in 64 bits, for a kernel whose `Offset` has that
    /// many.
    pub(crate) is_wide: bool,
    /// Whether some view so far needs 64 bits. If so and not `is_wide`, the launcher packs again.
    pub(crate) needs_wide: bool,
    /// After a bad index, a kernel reads the view's first element. An empty view has none, so it is
    /// packed with this address in place of its own.
    spare_element: usize,
    /// How many bytes must be readable there: the size of the largest element of an empty view.
    pub(crate) needs_spare_bytes: usize,
    /// The views' labels, each after a zero byte.
    labels: Vec<u8>,
    /// The latest label and its position, so that a run of views with one label stores it once.
    last_label: (&'a str, u32),
    /// How many views have been packed.
    views: usize,
}

impl<'a> Packer<'a> {
    pub(crate) fn new(is_wide: bool, spare_element: usize) -> Self {
        Packer { bytes: Vec::with_capacity(1024), is_wide, spare_element, ..Packer::default() }
    }

    /// Writes a struct of type `T`, with the padding before and after its `fields`. An empty one
    /// takes a byte, as in C++.
    #[inline]
    pub fn aligned<T: Portable>(&mut self, fields: impl FnOnce(&mut Self)) {
        self.pad(T::ALIGN);
        let start = self.bytes.len();
        fields(self);
        self.bytes.resize(self.bytes.len().max(start + 1).next_multiple_of(T::ALIGN), 0);
    }

    /// Writes the low `size` bytes of `value`, which is an enum's discriminant.
    #[inline]
    pub fn integer(&mut self, size: usize, value: i128) {
        self.number(&value.to_le_bytes()[..size]);
    }

    #[inline]
    pub(crate) fn number(&mut self, bytes: &[u8]) {
        self.pad(bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub(crate) fn pad(&mut self, align: usize) {
        if self.bytes.len() & (align - 1) != 0 {
            self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
        }
    }

    /// Writes a `View` of `views.cuh`.
    pub(super) fn view(&mut self, view: Erased<'a>) {
        if let Place::Device(home) = view.place
            && !self.homes.iter().any(|&known| std::ptr::eq(known, home))
        {
            self.homes.push(home);
        }
        let is_empty = view.extents.contains(&0);
        if is_empty {
            self.needs_spare_bytes = self.needs_spare_bytes.max(view.element.size());
        }
        self.needs_wide |= needs_wide_offsets(view.extents, view.strides, 0);
        let start = if is_empty { self.spare_element } else { view.start.expose_provenance() };
        let label = self.label(view.label);
        // C++ has no empty arrays, so rank 0 has room for one axis.
        let (rank, size) = (view.extents.len().max(1), if self.is_wide { 8 } else { 4 });
        let at = self.bytes.len().next_multiple_of(8);
        // The 16 bytes are the address, and the label with its padding.
        self.bytes.resize(at + 16 + 2 * rank * size, 0);
        let (address, rest) = self.bytes[at..].split_at_mut(8);
        let (axes, rest) = rest.split_at_mut(2 * rank * size);
        address.copy_from_slice(&(start as u64).to_le_bytes());
        rest[..4].copy_from_slice(&label.to_le_bytes());
        let words =
            view.extents.iter().map(|&n| n as i64).chain(view.strides.iter().map(|&n| n as i64));
        match self.is_wide {
            true => axes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(words)
                .for_each(|(to, n)| *to = n.to_le_bytes()),
            false => axes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(words)
                .for_each(|(to, n)| *to = (n as i32).to_le_bytes()),
        }
    }

    /// Stores a view's label, and returns where it starts among all labels. Position 0 holds the
    /// empty label, which also stands for one that finds no room.
    fn label(&mut self, label: &'a str) -> u32 {
        self.views += 1;
        let text = &label.as_bytes()[..label.len().min(LONGEST_LABEL)];
        if label.is_empty() {
            return 0;
        }
        if label != self.last_label.0 {
            let fits = self.labels.len() + text.len() + 2 <= self.label_bytes();
            self.last_label = (label, if fits { self.labels.len() as u32 + 1 } else { 0 });
            if fits {
                self.labels.push(0);
                self.labels.extend(text);
            }
        }
        self.last_label.1
    }

    /// The room for labels. It depends only on the number of views, since it is part of the
    /// kernel's text, and a new label must not need a new kernel.
    pub(crate) fn label_bytes(&self) -> usize {
        if self.views == 0 { 8 } else { (128 + 8 * self.views).min(MOST_LABEL_BYTES) }
    }

    /// The fields `packed` and `labels` of `Params` in `operands.cuh`.
    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.bytes.resize(self.bytes.len().max(1).next_multiple_of(16), 0);
        let end = self.bytes.len() + self.label_bytes();
        self.bytes.extend(&self.labels);
        self.bytes.resize(end, 0);
        self.bytes
    }
}

/// Whether an index into these extents, or an element's offset plus `first`, may not fit 32 bits.
pub(crate) fn needs_wide_offsets(extents: &[usize], strides: &[isize], first: usize) -> bool {
    let reach = extents.iter().zip(strides).fold(first, |reach, (&extent, stride)| {
        reach.saturating_add(stride.unsigned_abs().saturating_mul(extent.saturating_sub(1)))
    });
    extents.iter().fold(reach, |most, &extent| most.max(extent)) > NARROW_LIMIT
}

/// Reads what a kernel wrote. Past the end of its bytes, it reads zeros.
pub struct Unpacker<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Unpacker<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Unpacker { bytes, at: 0 }
    }

    /// The reverse of [`Packer::aligned`].
    #[inline]
    pub fn aligned<T: Portable>(&mut self, fields: impl FnOnce(&mut Self) -> T) -> T {
        self.at = self.at.next_multiple_of(T::ALIGN);
        let (start, value) = (self.at, fields(self));
        self.at = self.at.max(start + 1).next_multiple_of(T::ALIGN);
        value
    }

    #[inline]
    pub(super) fn number(&mut self, size: usize) -> &[u8] {
        self.at = self.at.next_multiple_of(size) + size;
        self.bytes.get(self.at - size..self.at).unwrap_or(&[0; 16][..size])
    }

    /// Which of an enum's discriminants the next integer is.
    pub fn position_among(&mut self, size: usize, discriminants: &[i128]) -> Option<usize> {
        let found = self.number(size);
        discriminants.iter().position(|known| known.to_le_bytes()[..size] == *found)
    }
}

/// The alignment of a struct whose fields have these.
pub const fn largest(aligns: &[usize]) -> usize {
    let (mut most, mut next) = (1, 0);
    while next < aligns.len() {
        most = if aligns[next] > most { aligns[next] } else { most };
        next += 1;
    }
    most
}
