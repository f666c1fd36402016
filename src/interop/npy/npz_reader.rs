//! Finds a member of a .npz archive by name, and hands it to `read.rs` as an `Input`.
//!
//! The `zip` crate reads the archive's directory, inflates members and checks their checksums. A
//! name is only ever compared with other names, and never becomes a path.

use std::{
    fmt,
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use zipfile::{ZipArchive, result::ZipError};

use super::{
    Header, MEMBER_SUFFIX, NpyElement,
    header::MAGIC,
    input::{Input, Length},
    origin::{Origin, from_zip, invalid},
};
use crate::{DenseLayout, Error, Result, View};

/// Reads arrays by name from a .npz archive, such as `numpy.savez` or `savez_compressed` writes.
///
/// ```
/// use stridekit::{View, npy::{NpzReader, NpzWriter}};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("state.npz");
/// # let mut writer = NpzWriter::create(&path)?;
/// # writer.add("density", &View::<f64, 2>::zeros([3, 4])?)?;
/// # writer.finish()?;
/// let mut archive = NpzReader::open(&path)?;
/// assert_eq!(archive.names(), ["density"]);
/// assert_eq!(archive.header("density")?.shape(), [3, 4]);
/// let density: View<f64, 2> = archive.load("density")?;
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// A name may be given with or without `.npy`. Of two members with one name the later counts, as in
/// NumPy.
pub struct NpzReader<S = File> {
    zip: ZipArchive<BufReader<S>>,
    /// The size of the whole archive.
    archive_bytes: u64,
    path: Option<PathBuf>,
}

impl NpzReader {
    /// Opens an archive, and reads only its list of members.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read, is no zip archive, or is cut short.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let opened = File::open(path).and_then(|file| Self::read_directory(file, Some(path)));
        opened.map_err(|cause| Origin::file(path).error(cause))
    }
}

impl<S: Read + Seek> NpzReader<S> {
    /// [`open`](NpzReader::open) for any reader that can seek, such as an [`io::Cursor`]. Errors
    /// are then [`Error::Io`] in place of [`Error::File`].
    pub fn new(reader: S) -> Result<Self> {
        Self::read_directory(reader, None).map_err(|cause| Origin::STREAM.error(cause))
    }

    fn read_directory(mut reader: S, path: Option<&Path>) -> io::Result<Self> {
        let mut start = [0; MAGIC.len()];
        Input::stream(&mut reader).fill(&mut start)?;
        if start == MAGIC {
            return Err(invalid("it is a single .npy array, not a .npz archive: use `load_npy`"));
        }
        let archive_bytes = reader.seek(SeekFrom::End(0))?;
        let zip = ZipArchive::new(BufReader::new(reader)).map_err(|error| match error {
            ZipError::InvalidArchive(detail) => {
                invalid(format!("it is no zip archive, or is cut short or damaged ({detail})"))
            }
            error => from_zip(error),
        })?;
        Ok(NpzReader { zip, archive_bytes, path: path.map(Path::to_owned) })
    }

    /// The names of the arrays, without `.npy`, in the archive's order. Members whose names do not
    /// end with `.npy` are left out.
    pub fn names(&self) -> Vec<String> {
        let members = self.zip.file_names().flatten();
        members.filter_map(|member| member.strip_suffix(MEMBER_SUFFIX).map(String::from)).collect()
    }

    /// Reads the header of one array, and not its data.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchArray`] if there is none of this name, and else as for [`Header::load`].
    pub fn header(&mut self, name: &str) -> Result<Header> {
        self.with_member(name, |input| input.read_header())
    }

    /// Loads one array as [`View::load_npy`] does, and verifies its checksum. The label is the
    /// array's name. After an error, the other arrays can still be loaded.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchArray`] if there is none of this name, and else as for `load_npy`.
    pub fn load<T: NpyElement, const R: usize, L: DenseLayout>(
        &mut self,
        name: &str,
    ) -> Result<View<T, R, L>> {
        self.with_member(name, |input| {
            let view: View<T, R, L> = input.read_array()?;
            // zip compares the checksum only when a read meets the member's end.
            input.skip_to_end()?;
            let member = input.origin.member.unwrap_or(name);
            Ok(view.with_label(member.strip_suffix(MEMBER_SUFFIX).unwrap_or(member)))
        })
    }

    fn with_member<O>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Input) -> Result<O>,
    ) -> Result<O> {
        // The longer name comes first, so that each of `names()` finds its own array even if the
        // archive has both "a.npy" and "a.npy.npy".
        let found = [format!("{name}{MEMBER_SUFFIX}"), name.into()]
            .into_iter()
            .find_map(|member| Some((self.zip.index_for_name(&member)?, member)));
        let Some((index, member)) = found else {
            let path = self.path.as_ref().map(|path| path.display().to_string());
            let origin = path.unwrap_or_else(|| "the archive".into());
            return Err(Error::NoSuchArray {
                origin,
                name: name.into(),
                present: self.names().into(),
            });
        };
        let origin = Origin { path: self.path.as_deref(), member: Some(&member) };
        let mut reader = self.zip.by_index(index).map_err(|error| origin.error(from_zip(error)))?;
        let length = match reader.size() {
            bytes if bytes <= self.archive_bytes => Length::Known(bytes),
            bytes => Length::Claimed(bytes),
        };
        read(&mut Input::new(&mut reader, origin, length))
    }
}

impl<S: Read + Seek> fmt::Debug for NpzReader<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NpzReader").field("path", &self.path).field("names", &self.names()).finish()
    }
}
