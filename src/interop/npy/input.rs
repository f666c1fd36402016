//! A reader that stands at an array, with what is known of its length.
//!
//! Files, streams and members all become an [`Input`]. `header.rs` reads a header from it, and
//! `read.rs` the data.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
};

use super::origin::{Origin, invalid};
use crate::Result;

/// How many bytes an input has in all.
#[derive(Clone, Copy)]
pub(super) enum Length {
    /// A length that a file on disk bears out, so that it is safe to allocate this much.
    Known(u64),
    /// What an archive says that a member will inflate to. It may have less, but never more.
    Claimed(u64),
    /// The length of a stream or a pipe.
    Unknown,
}

pub(super) struct Input<'a> {
    reader: &'a mut dyn Read,
    pub origin: Origin<'a>,
    pub length: Length,
    /// How many bytes have been read.
    pub position: u64,
    /// What `reader` reads from its start, if that is an ordinary file.
    pub file: Option<&'a File>,
}

impl<'a> Input<'a> {
    pub fn new(reader: &'a mut dyn Read, origin: Origin<'a>, length: Length) -> Self {
        Input { reader, origin, length, position: 0, file: None }
    }

    pub fn stream(reader: &'a mut dyn Read) -> Self {
        Input::new(reader, Origin::STREAM, Length::Unknown)
    }

    /// Opens a file or a pipe, and lends it to `read`.
    pub fn with_file<O>(path: &Path, read: impl FnOnce(&mut Input) -> Result<O>) -> Result<O> {
        let origin = Origin::file(path);
        let file = File::open(path).map_err(|cause| origin.error(cause))?;
        let metadata = file.metadata().map_err(|cause| origin.error(cause))?;
        let mut reader = &file;
        let mut input = Input::new(&mut reader, origin, Length::Unknown);
        if metadata.is_file() {
            (input.length, input.file) = (Length::Known(metadata.len()), Some(&file));
        }
        read(&mut input)
    }

    /// The most bytes that can still come, if that is known.
    pub fn bytes_left(&self) -> Option<u64> {
        match self.length {
            Length::Known(all) | Length::Claimed(all) => Some(all.saturating_sub(self.position)),
            Length::Unknown => None,
        }
    }

    /// Reads until `buffer` is full or the input ends, and returns how many bytes came.
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.reader.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // A decompressor reports damage with this kind, which to our callers means that a
                // stream has ended cleanly between two arrays.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    return Err(invalid(format!("it is cut short: {error}")));
                }
                Err(error) => return Err(error),
            }
        }
        self.position += filled as u64;
        Ok(filled)
    }

    /// Reads whatever is left, and drops it.
    pub fn skip_to_end(&mut self) -> Result<()> {
        let skipped = io::copy(self.reader, &mut io::sink());
        self.position += skipped.map_err(|cause| self.origin.error(cause))?;
        Ok(())
    }
}

/// Reads a file from `position` on, whatever other threads read of it meanwhile.
#[cfg(unix)]
pub(super) struct FileFrom<'a> {
    pub file: &'a File,
    pub position: u64,
}

#[cfg(unix)]
impl Read for FileFrom<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
