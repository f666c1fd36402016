//! Turns a view into a header and data.
//!
//! A view that is dense and on the host is written from where it lies. Any other is first copied
//! to one that is.

use std::{
    io::{self, Write},
    path::Path,
};

use super::{Header, NpyElement, origin::Origin, replace::Replacement};
use crate::{DenseLayout, Host, Layout, LayoutLeft, LayoutRight, MemSpace, Result, ViewRef};

impl<T: NpyElement, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Writes a .npy file, from any space: in Fortran order if the view is column-major and its
    /// elements are not arrays, and else in C order. The file is renamed into place once it is
    /// whole, so a failed save leaves an older one as it was. A pipe or a device is written
    /// directly.
    ///
    /// # Errors
    ///
    /// [`File`](crate::Error::File) if the file cannot be written. A view that is not dense or not
    /// on the host is copied first, which can fail as [`copy_as`](Self::copy_as) can.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.with_npy_data(|header, data| {
            let saved = Replacement::begin(path).and_then(|replacement| {
                write_array(&mut replacement.file(), header, data)?;
                replacement.commit()
            });
            saved.map_err(|cause| Origin::file(path).error(cause))
        })
    }

    /// Writes the bytes of [`save_npy`](Self::save_npy) to any writer, and flushes it. With
    /// `&mut writer`, more arrays can follow. [`View::read_npy`](crate::View::read_npy) has an
    /// example.
    ///
    /// # Errors
    ///
    /// As for `save_npy`, with [`Io`](crate::Error::Io) in place of `File`. The writer may then
    /// have taken a part of the array.
    pub fn write_npy(&self, mut writer: impl Write) -> Result<()> {
        self.with_npy_data(|header, data| {
            let written = write_array(&mut writer, header, data).and_then(|()| writer.flush());
            written.map_err(|cause| Origin::STREAM.error(cause))
        })
    }

    /// Lends `write` this view's header and data. Any copy is made first, so that if it fails,
    /// nothing has been written.
    pub(super) fn with_npy_data(
        &self,
        write: impl FnOnce(&Header, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mapping = &self.raw.mapping;
        // An element's components adjoin in memory, which they would not in Fortran order.
        let is_fortran = T::COMPONENT_RANK == 0
            && mapping.in_layout::<LayoutRight>().is_none()
            && mapping.in_layout::<LayoutLeft>().is_some();
        match is_fortran {
            true => self.with_npy_data_in::<LayoutLeft>(write),
            false => self.with_npy_data_in::<LayoutRight>(write),
        }
    }

    fn with_npy_data_in<D: DenseLayout>(
        &self,
        write: impl FnOnce(&Header, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let dense = self.borrow_or_copy::<D, _>(&Host)?;
        let data = bytemuck::cast_slice(dense.as_slice().expect("a dense layout"));
        write(&Header::of_view::<T>(&self.extents(), D::ORDER), data)
    }
}

pub(super) fn write_array(writer: &mut dyn Write, header: &Header, data: &[u8]) -> io::Result<()> {
    writer.write_all(&header.to_bytes())?;
    writer.write_all(data)
}
