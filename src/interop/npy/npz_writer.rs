//! Adds members to a .npz archive, and finishes it.
//!
//! The `zip` crate deflates each member, goes back to put its size and checksum before it, and at
//! the end writes the *directory*, the list of members without which no reader opens an archive.

use std::{
    collections::HashSet,
    fmt,
    fs::File,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use zipfile::{CompressionMethod, write::SimpleFileOptions};

use super::{
    MEMBER_SUFFIX, NpyElement,
    origin::{Origin, from_zip},
    replace::Replacement,
    unfinished_zip::UnfinishedZip,
    write::write_array,
};
use crate::{Error, Layout, MemSpace, Result, ViewRef};

/// The zip format keeps the length of a member's name in 16 bits.
const LONGEST_NAME: usize = u16::MAX as usize - MEMBER_SUFFIX.len();

/// Writes views by name to a .npz archive, which `numpy.load` reads.
///
/// ```
/// use stridekit::{View, npy::NpzWriter};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("state.npz");
/// let mut archive = NpzWriter::create(&path)?;
/// archive.add("density", &View::<f64, 2>::zeros([3, 4])?)?;
/// archive.add_compressed("mask", &View::<bool, 1>::zeros([1000])?)?;
/// assert!(!path.exists());
/// archive.finish()?;
/// assert!(path.exists());
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// Only [`finish`](Self::finish) completes the archive. Dropping the writer abandons it, so an
/// early return never leaves one that looks whole and lacks arrays.
#[must_use = "an archive is abandoned unless `finish` is called"]
pub struct NpzWriter<W: Write + Seek = File> {
    zip: UnfinishedZip<W>,
    /// The names so far, without any `.npy` at their ends.
    names: HashSet<String>,
    /// Whether a write has failed, and may have left half a member.
    is_broken: bool,
    /// For an archive from `create`: its path, and the temporary file that `zip` writes to.
    destination: Option<(PathBuf, Replacement)>,
}

impl NpzWriter {
    /// Starts an archive in a temporary file beside `path`, which [`finish`](Self::finish) renames
    /// into place. Until then, and after any failure, an older file stays as it was.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be made, or cannot seek, as a pipe cannot.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let started = Replacement::begin(path).and_then(|replacement| {
            Self::start(replacement.file().try_clone()?, Some((path.into(), replacement)))
        });
        started.map_err(|cause| Origin::file(path).error(cause))
    }
}

impl<W: Write + Seek> NpzWriter<W> {
    /// Starts an archive in any writer that can seek, such as an [`io::Cursor`]. Errors are then
    /// [`Error::Io`] in place of [`Error::File`].
    pub fn new(writer: W) -> Result<Self> {
        Self::start(writer, None).map_err(|cause| Origin::STREAM.error(cause))
    }

    fn start(writer: W, destination: Option<(PathBuf, Replacement)>) -> io::Result<Self> {
        let zip = UnfinishedZip::new(writer)?;
        Ok(NpzWriter { zip, names: HashSet::new(), is_broken: false, destination })
    }

    /// Adds a view of any layout and space as the member `{name}.npy`, uncompressed, as
    /// `numpy.savez` does.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the name is taken or a zip archive cannot hold it. After that,
    /// or a failure to copy the view to the host, the archive is as it was. After a failure to
    /// write, every further call fails too.
    pub fn add<T: NpyElement, const R: usize>(
        &mut self,
        name: &str,
        view: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        self.add_with(CompressionMethod::Stored, name, view)
    }

    /// [`add`](Self::add) with deflate compression, as `numpy.savez_compressed` does.
    pub fn add_compressed<T: NpyElement, const R: usize>(
        &mut self,
        name: &str,
        view: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        self.add_with(CompressionMethod::Deflated, name, view)
    }

    /// Completes the archive, and returns the writer, flushed. An archive from
    /// [`create`](NpzWriter::create) is then on the disk under its path.
    ///
    /// # Errors
    ///
    /// If this or an earlier write failed.
    pub fn finish(mut self) -> Result<W> {
        let (path, replacement) = self.destination.take().unzip();
        let finished = self.check_unbroken().and_then(|()| self.zip.finish()).and_then(|writer| {
            replacement.map_or(Ok(()), Replacement::commit)?;
            Ok(writer)
        });
        finished.map_err(|cause| Origin { path: path.as_deref(), member: None }.error(cause))
    }

    fn add_with<T: NpyElement, const R: usize>(
        &mut self,
        method: CompressionMethod,
        name: &str,
        view: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        // NumPy answers to "a.npy" with the array "a", if there is one, so the two are one name.
        let stem = name.trim_end_matches(MEMBER_SUFFIX);
        if self.names.contains(stem) {
            return Err(Error::InvalidArgument(format!(
                "the archive already has an array named {stem:?}"
            )));
        }
        if name.len() > LONGEST_NAME || name.contains('\0') {
            return Err(Error::InvalidArgument(format!(
                "an array's name must have at most {LONGEST_NAME} bytes, and no NUL among them"
            )));
        }
        let member = format!("{name}{MEMBER_SUFFIX}");
        // Like NumPy, this always leaves room for Zip64's 64-bit sizes.
        let options = SimpleFileOptions::default().compression_method(method).large_file(true);
        view.with_npy_data(|header, data| {
            let written = self.check_unbroken().and_then(|()| {
                // This stays set if the writer fails or panics.
                self.is_broken = true;
                let zip = &mut self.zip.writer;
                zip.start_file(&member, options).map_err(from_zip)?;
                write_array(zip, header, data)?;
                self.is_broken = false;
                Ok(())
            });
            written
                .map_err(|cause| Origin { path: self.path(), member: Some(&member) }.error(cause))
        })?;
        self.names.insert(stem.into());
        Ok(())
    }

    fn check_unbroken(&self) -> io::Result<()> {
        match self.is_broken {
            true => Err(io::Error::other("an earlier write to the archive failed")),
            false => Ok(()),
        }
    }

    fn path(&self) -> Option<&Path> {
        self.destination.as_ref().map(|(path, _)| path.as_path())
    }
}

impl<W: Write + Seek> fmt::Debug for NpzWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NpzWriter").field("path", &self.path()).field("names", &self.names).finish()
    }
}
