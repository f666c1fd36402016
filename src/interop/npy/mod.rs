//! NumPy's .npy files: a header, and then the elements, which move as one block.

mod header;

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::Path,
};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use self::header::{Header, invalid};
use crate::{
    DenseLayout, Element, Error, Host, Layout, LayoutLeft, LayoutRight, MemSpace, Result, View,
    ViewRef,
};

/// An element type that a .npy file can hold: `bool`, an integer of up to 64 bits, `f16`, `f32`,
/// `f64`, or a complex number.
pub trait NpyElement: Element + AutoSerialize + sealed::Plain {}

mod sealed {
    pub trait Plain {}
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl NpyElement for $type {}
        impl sealed::Plain for $type {}
    )*};
}
elements!(
    bool,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
    half::f16,
    f32,
    f64,
    num_complex::Complex32,
    num_complex::Complex64
);

impl<T: NpyElement, const R: usize, L: DenseLayout> View<T, R, L> {
    /// Reads a .npy file in C or Fortran order and either byte order, from a pipe too. The label is
    /// the file's stem. As in NumPy, a `bool` is true if its byte is not 0.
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
    /// If the file cannot be read, is no .npy file, holds another type or rank, or is shorter than
    /// its header says. For an ordinary file, all that is known before the view is allocated.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let in_file = |cause| Error::File { path: path.into(), cause };
        let mut file = File::open(path).map_err(in_file)?;
        let found = Contents::<R>::read::<T>(&mut file).map_err(in_file)?;
        let mut read = |bytes: *mut u8, len: usize| {
            // SAFETY: a new view of zeros, dense and `len` bytes long, which is dropped unread if
            // this fails. Otherwise its bytes are a `T`'s.
            found
                .read_elements::<T>(&mut file, unsafe {
                    std::slice::from_raw_parts_mut(bytes, len)
                })
                .map_err(in_file)
        };
        let mut view = Self::zeros(found.extents)?;
        let len = view.len() * size_of::<T>();
        if found.order == L::ORDER || R < 2 {
            read(view.as_mut_ptr().cast(), len)?;
        } else {
            let mut other = view.mirror_as::<L::Transposed, _>(&Host)?;
            read(other.as_mut_ptr().cast(), len)?;
            crate::deep_copy(&mut view, &other)?;
        }
        Ok(view.with_label(path.file_stem().unwrap_or_default().to_string_lossy()))
    }
}

/// What a header says, checked against the type, the rank and the file's length.
struct Contents<const R: usize> {
    extents: [usize; R],
    order: crate::Order,
    /// The bytes of each number, if they must be reversed.
    swapped: Option<usize>,
    is_bool: bool,
}

impl<const R: usize> Contents<R> {
    fn read<T: NpyElement>(file: &mut File) -> io::Result<Self> {
        let header = Header::read(file)?;
        let (code, wanted) = (header.type_code(), T::default_dtype().descr());
        if code != wanted.trim_matches(['\'', '<', '>', '|']) {
            let (stored, name) = (header.type_name(), std::any::type_name::<T>());
            return Err(invalid(format!("it holds {stored}, not {wanted} ({name})")));
        }
        let shape = &header.shape[..];
        let extents = shape
            .try_into()
            .map_err(|_| invalid(format!("its shape {shape:?} is not of rank {R}")))?;
        let parts = if code.starts_with('c') { 2 } else { 1 };
        let swapped = header.is_swapped().then_some(size_of::<T>() / parts);
        let found = Contents { extents, order: header.order, swapped, is_bool: code == "b1" };
        // A pipe has no length.
        let metadata = file.metadata()?;
        if metadata.is_file() {
            found.check_length::<T>(metadata.len().saturating_sub(file.stream_position()?))?;
        }
        Ok(found)
    }

    fn check_length<T>(&self, bytes: u64) -> io::Result<()> {
        let shape = self.extents;
        let needed = shape.iter().product::<usize>() as u128 * size_of::<T>() as u128;
        if needed > bytes.into() {
            return Err(invalid(format!(
                "it is cut short: shape {shape:?} needs {needed} bytes of data, and {bytes} are there"
            )));
        }
        Ok(())
    }

    fn read_elements<T>(&self, file: &mut File, bytes: &mut [u8]) -> io::Result<()> {
        fn swap<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|number| number.reverse());
        }
        let mut data = file.take(bytes.len() as u64);
        if let Err(error) = data.read_exact(bytes) {
            let is_short = error.kind() == io::ErrorKind::UnexpectedEof;
            let arrived = bytes.len() as u64 - data.limit();
            return if is_short { self.check_length::<T>(arrived) } else { Err(error) };
        }
        match self.swapped {
            Some(2) => swap::<2>(bytes),
            Some(4) => swap::<4>(bytes),
            Some(8) => swap::<8>(bytes),
            _ => {}
        }
        if self.is_bool {
            bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        Ok(())
    }
}

impl<T: NpyElement, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Writes a .npy file, from any space: in Fortran order if the view is column-major, and else
    /// in C order. The file is renamed into place once it is whole, so a failed save leaves an
    /// older one as it was. A pipe or a device is written directly.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let mapping = &self.raw.mapping;
        match mapping.in_layout::<LayoutRight>().is_none()
            && mapping.in_layout::<LayoutLeft>().is_some()
        {
            true => self.save_in::<LayoutLeft>(path.as_ref(), npyz::Order::Fortran),
            false => self.save_in::<LayoutRight>(path.as_ref(), npyz::Order::C),
        }
    }

    fn save_in<D: DenseLayout>(&self, path: &Path, order: npyz::Order) -> Result<()> {
        let dense = self.borrow_or_copy::<D, _>(&Host)?;
        let write = |file: &mut File| {
            let options = WriteOptions::new_header_only().dtype(T::default_dtype()).order(order);
            let mut header = Vec::new();
            options
                .shape(&self.extents().map(|extent| extent as u64))
                .writer(&mut header)
                .write_header_only()?;
            file.write_all(&header)?;
            file.write_all(bytemuck::cast_slice(dense.as_slice().expect("a dense layout")))
        };
        replace_file(path, write).map_err(|cause| Error::File { path: path.into(), cause })
    }
}

/// Follows a link to the file, and keeps that file's permissions.
fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&target).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let create = |path: &Path| File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    Ok(())
}
