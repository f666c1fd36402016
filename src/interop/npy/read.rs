//! Turns an array's data into a view.
//!
//! Where the file has the numbers in the view's order, they are read straight into the view.
//! Otherwise they are read into scratch memory, and the copy engine rearranges them. That copy sees
//! numbers and not elements, because Fortran order takes an element's components apart:
//!
//! ```text
//! two elements of [f64; 3], shape (2, 3)   in memory           strides in numbers
//! the view, and a file in C order          x0 y0 z0 x1 y1 z1   [3, 1]
//! a file in Fortran order                  x0 x1 y0 y1 z0 z1   [1, 2]
//! ```

use std::{
    io::{self, Read},
    mem::MaybeUninit,
    path::Path,
    slice,
};

use super::{
    CHUNK_BYTES, ElementType, Header, NpyElement, element,
    input::{Input, Length},
    origin::invalid,
};
use crate::{
    DenseLayout, Element, Host, LayoutRight, MAX_RANK, Order, Result, View,
    copy::{self, plan::Plan},
    element::vectors::with_wide_vectors,
    layout::Mapping,
    space::Contents,
};

/// A header can claim any size. So unless the input's length is known, one part in this many of the
/// data must arrive before the view is allocated. That *sample* is copied once more, so a smaller
/// number costs time. A larger one lets a short input reserve more address space, though not more
/// pages, since a page is touched only when its data is due.
const SAMPLE_DIVISOR: usize = 64;
/// Threads share a large file in parts of this size. It is that of a huge page, so that two of them
/// seldom wait for the system to clear the same one.
#[cfg(unix)]
const PART_BYTES: usize = 2 << 20;

impl<T: NpyElement, const R: usize, L: DenseLayout> View<T, R, L> {
    /// Reads a .npy file in C or Fortran order and either byte order, from a pipe too. The label is
    /// the file's stem. As in NumPy, a `bool` is true if its byte is not 0. Large files use the
    /// current rayon pool.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, View};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("field.npy");
    /// let saved = View::<f32, 2>::from_fn([3, 4], |[i, j]| (i * j) as f32)?;
    /// saved.save_npy(&path)?;
    /// assert!(View::<f32, 2, LayoutLeft>::load_npy(&path)? == saved);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ElementMismatch`](crate::Error::ElementMismatch) or
    /// [`RankMismatch`](crate::Error::RankMismatch) if the file holds another type or rank.
    /// [`File`](crate::Error::File) if it cannot be read, is no .npy file, or is shorter than its
    /// header says. For an ordinary file, all that is known before the view is allocated.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let view: Self = Input::with_file(path, |input| input.read_array())?;
        Ok(view.with_label(path.file_stem().unwrap_or_default().to_string_lossy()))
    }

    /// [`load_npy`](Self::load_npy) from any reader. It reads one array and no byte beyond it, so
    /// with `&mut reader` the next call reads the next array. The view has no label.
    ///
    /// ```
    /// use stridekit::View;
    ///
    /// let mut bytes = Vec::new();
    /// View::<u8, 1>::from_vec([2], vec![4, 5])?.write_npy(&mut bytes)?;
    /// assert_eq!(View::<u8, 1>::read_npy(&bytes[..])?.to_vec()?, [4, 5]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `load_npy`, with [`Io`](crate::Error::Io) in place of `File`. Its cause is of kind
    /// [`UnexpectedEof`](io::ErrorKind::UnexpectedEof) only if the reader had no bytes left at all,
    /// which tells the end of a stream from an array that is cut short.
    pub fn read_npy(mut reader: impl Read) -> Result<Self> {
        Input::stream(&mut reader).read_array()
    }

    /// The rest of [`read_npy`](Self::read_npy), once [`Header::read`] has taken `header` from this
    /// reader. If the type or the rank is wrong it reads nothing, so another can be tried.
    ///
    /// ```
    /// use stridekit::{View, npy::Header};
    ///
    /// # let mut bytes = Vec::new();
    /// # View::<u8, 1>::from_vec([2], vec![4, 5])?.write_npy(&mut bytes)?;
    /// # let mut reader = &bytes[..];
    /// let header = Header::read(&mut reader)?;
    /// assert!(header.holds::<u8>());
    /// assert_eq!(View::<u8, 1>::read_npy_data(&header, &mut reader)?.to_vec()?, [4, 5]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn read_npy_data(header: &Header, mut reader: impl Read) -> Result<Self> {
        Input::stream(&mut reader).read_data(header)
    }
}

impl Input<'_> {
    pub(super) fn read_array<T: NpyElement, const R: usize, L: DenseLayout>(
        &mut self,
    ) -> Result<View<T, R, L>> {
        let header = self.read_header()?;
        self.read_data(&header)
    }

    fn read_data<T: NpyElement, const R: usize, L: DenseLayout>(
        &mut self,
        header: &Header,
    ) -> Result<View<T, R, L>> {
        const { assert!(R + T::COMPONENT_RANK <= MAX_RANK, "an array has at most 32 axes") };
        let origin = self.origin;
        let extents = header.view_extents::<T, R>(origin)?;
        let mut data = Data { header, start: self.position, input: self };
        let sample = data.read_sample().map_err(|cause| origin.error(cause))?;
        // SAFETY: the view is returned only once it is filled. On an error or a panic it is dropped
        // unread.
        let mut view = unsafe { unwritten::<T, R, L>(extents) }?;
        let file_strides = number_strides(header.shape(), header.shape().len(), header.order());
        let view_strides = number_strides(header.shape(), R, L::ORDER);
        if view.is_empty() || file_strides == view_strides {
            // SAFETY: the header holds `T`s, so `read_into` leaves valid ones.
            let bytes = unsafe { bytes_of(&mut view) };
            data.read_into(bytes, sample).map_err(|cause| origin.error(cause))?;
            return Ok(view);
        }
        // SAFETY: the scratch memory is read only after `read_into` has filled it.
        let mut scratch = unsafe { unwritten::<u8, 1, LayoutRight>([header.data_bytes()]) }?;
        // SAFETY: any byte is a `u8`.
        let bytes = unsafe { bytes_of(&mut scratch) };
        data.read_into(bytes, sample).map_err(|cause| origin.error(cause))?;
        let plan = Plan::between(T::NUMBER.size(), header.shape(), &view_strides, &file_strides);
        // SAFETY: these are two new allocations of the data's size, and each set of strides covers
        // its own exactly once. So the copy fills the view, with numbers that are valid in a `T`.
        unsafe { copy::copy(&plan, view.memory(), scratch.memory()) }?;
        Ok(view)
    }
}

/// A new view on the host, whose memory has not been written.
///
/// # Safety
///
/// Every element is written before any is read.
unsafe fn unwritten<T: Element, const R: usize, L: DenseLayout>(
    extents: [usize; R],
) -> Result<View<T, R, L>> {
    let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
    // SAFETY: the mapping is `L`'s, and the caller writes the elements first.
    unsafe { View::allocate(mapping, &Host, "", Contents::Any) }
}

/// # Safety
///
/// The view is not read unless the bytes that were left in it are valid `T`s.
unsafe fn bytes_of<T: Element, const R: usize, L: DenseLayout>(
    view: &mut View<T, R, L>,
) -> &mut [MaybeUninit<u8>] {
    // SAFETY: a dense view on the host owns this many bytes, and it is borrowed exclusively.
    unsafe { slice::from_raw_parts_mut(view.as_mut_ptr().cast(), view.len() * size_of::<T>()) }
}

/// The strides, in numbers, of a dense array whose first `rank` axes lie in `order`. Any further
/// axes are components, which are the fastest and lie in row-major order. An axis of extent 1 gets
/// stride 0, so that two arrays which lie alike have equal strides.
fn number_strides(shape: &[usize], rank: usize, order: Order) -> Vec<isize> {
    let components = (rank..shape.len()).rev();
    let fastest_first = components.chain((0..rank).map(|position| order.axis(position, rank)));
    let (mut strides, mut stride) = (vec![0; shape.len()], 1);
    for axis in fastest_first.filter(|&axis| shape[axis] > 1) {
        strides[axis] = stride as isize;
        stride *= shape[axis];
    }
    strides
}

/// The data of one array, as it is being read.
struct Data<'a, 'input> {
    header: &'a Header,
    input: &'a mut Input<'input>,
    /// The input's position at the first byte of the data.
    start: u64,
}

impl Data<'_, '_> {
    /// Checks that the data is likely to be all there, and returns the chunks that it had to read
    /// to tell. See [`SAMPLE_DIVISOR`].
    fn read_sample(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let bytes = self.header.data_bytes();
        if let Some(left) = self.input.bytes_left().filter(|&left| left < bytes as u64) {
            return Err(self.cut_short(left));
        }
        let chunks = match self.input.length {
            Length::Known(_) => 0,
            Length::Claimed(_) | Length::Unknown => bytes / SAMPLE_DIVISOR / CHUNK_BYTES,
        };
        let mut sample = Vec::new();
        for _ in 0..chunks {
            let mut chunk = bytemuck::allocation::try_zeroed_vec(CHUNK_BYTES)
                .map_err(|()| io::ErrorKind::OutOfMemory)?;
            self.read_chunk(&mut chunk)?;
            sample.push(chunk);
        }
        Ok(sample)
    }

    /// Fills all of `bytes`, which has the data's size: first from `sample`, then from the input.
    fn read_into(&mut self, bytes: &mut [MaybeUninit<u8>], sample: Vec<Vec<u8>>) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(file) = self.input.file
            && crate::runtime::threads::worth_using(bytes.len(), PART_BYTES) > 1
        {
            return self.read_in_parts(file, bytes);
        }
        let mut sample = sample.into_iter();
        for chunk in bytes.chunks_mut(CHUNK_BYTES) {
            // A reader may look at its buffer, so that must be initialised. One chunk at a time,
            // the zeros never leave the cache.
            chunk.fill(MaybeUninit::new(0));
            // SAFETY: the line above has initialised every byte.
            let chunk = unsafe { &mut *(std::ptr::from_mut(chunk) as *mut [u8]) };
            match sample.next() {
                Some(early) => chunk.copy_from_slice(&early),
                None => self.read_chunk(chunk)?,
            }
        }
        Ok(())
    }

    /// [`read_into`](Self::read_into) on the threads of the current rayon pool. When the system has
    /// the file in its cache, reading is a copy to new pages, which one core cannot do at full speed.
    #[cfg(unix)]
    fn read_in_parts(&self, file: &std::fs::File, bytes: &mut [MaybeUninit<u8>]) -> io::Result<()> {
        use rayon::prelude::*;

        let (header, start, origin) = (self.header, self.start, self.input.origin);
        bytes.par_chunks_mut(PART_BYTES).enumerate().try_for_each(|(number, part)| {
            let position = start + (number * PART_BYTES) as u64;
            let mut reader = super::input::FileFrom { file, position };
            let mut input = Input::new(&mut reader, origin, Length::Unknown);
            input.position = position;
            Data { header, input: &mut input, start }.read_into(part, Vec::new())
        })
    }

    /// Fills `chunk` with the next numbers, as valid Rust values in this machine's byte order.
    fn read_chunk(&mut self, chunk: &mut [u8]) -> io::Result<()> {
        if self.input.fill(chunk)? < chunk.len() {
            return Err(self.cut_short(self.input.position - self.start));
        }
        let (number, is_swapped) =
            (self.header.element_type(), element::is_swapped(self.header.descr()));
        with_wide_vectors(
            #[inline(always)]
            || match number {
                ElementType::Bool => normalise_bools(chunk),
                _ if is_swapped => swap_bytes(chunk, number),
                _ => {}
            },
        );
        Ok(())
    }

    fn cut_short(&self, present: u64) -> io::Error {
        let (shape, needed) = (self.header.shape(), self.header.data_bytes());
        invalid(format!(
            "it is cut short: shape {shape:?} needs {needed} bytes of data, and {present} are there"
        ))
    }
}

/// Turns each byte that is not 0 into 1. Few files have any others, and a pass that only reads is
/// the quickest way to find that out.
#[inline(always)]
fn normalise_bools(bytes: &mut [u8]) {
    if bytes.iter().fold(0, |all, byte| all | byte) > 1 {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}

/// Reverses the bytes of each number, or of each half of a complex number.
#[inline(always)]
fn swap_bytes(bytes: &mut [u8], number: ElementType) {
    #[inline(always)]
    fn each<const N: usize>(bytes: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
        bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = swap(*word));
    }
    let is_complex = matches!(number, ElementType::ComplexF32 | ElementType::ComplexF64);
    match number.size() / if is_complex { 2 } else { 1 } {
        2 => each(bytes, |word| u16::from_be_bytes(word).to_le_bytes()),
        4 => each(bytes, |word| u32::from_be_bytes(word).to_le_bytes()),
        8 => each(bytes, |word| u64::from_be_bytes(word).to_le_bytes()),
        _ => {}
    }
}
