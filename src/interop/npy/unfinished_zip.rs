//! Keeps an archive that is dropped from looking whole. `npz_writer.rs` writes through this.
//!
//! When a `ZipWriter` is dropped, it finishes its archive with whatever members it has, and prints
//! any failure to stderr. It has no way to turn that off. So it writes to an [`Output`], which can
//! be *disconnected*: from then on writes and seeks seem to succeed, and reach nothing.

use std::{
    io::{self, Seek, SeekFrom, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use zipfile::ZipWriter;

use super::{CHUNK_BYTES, origin::from_zip};

pub(super) struct UnfinishedZip<W: Write + Seek> {
    /// Fields are dropped in order, so this must come before `writer`.
    guard: DisconnectOnDrop,
    pub writer: ZipWriter<Output<W>>,
}

impl<W: Write + Seek> UnfinishedZip<W> {
    pub fn new(mut inner: W) -> io::Result<Self> {
        let position = inner.stream_position().map_err(|cause| {
            io::Error::new(cause.kind(), format!("an archive must be able to seek: {cause}"))
        })?;
        let is_connected = Arc::new(AtomicBool::new(true));
        let guard = DisconnectOnDrop(is_connected.clone());
        let output = Output { inner, position, end: position, is_connected };
        Ok(UnfinishedZip { guard, writer: ZipWriter::new(output) })
    }

    /// Writes the directory, and flushes the writer.
    pub fn finish(self) -> io::Result<W> {
        let mut output = self.writer.finish().map_err(from_zip)?;
        if !self.guard.0.load(Ordering::Relaxed) {
            return Err(io::Error::other("a write to the archive failed"));
        }
        output.inner.flush()?;
        Ok(output.inner)
    }
}

struct DisconnectOnDrop(Arc<AtomicBool>);

impl Drop for DisconnectOnDrop {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// The caller's writer. Its first failure disconnects it too.
pub(super) struct Output<W> {
    inner: W,
    /// zip does arithmetic on positions, so they must stay consistent after a disconnection.
    position: u64,
    /// The furthest position that has been written.
    end: u64,
    is_connected: Arc<AtomicBool>,
}

impl<W> Output<W> {
    /// Calls `operation` on the writer, unless that is disconnected.
    fn if_connected(&mut self, operation: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
        if !self.is_connected.load(Ordering::Relaxed) {
            return Ok(());
        }
        operation(&mut self.inner).inspect_err(|_| {
            self.is_connected.store(false, Ordering::Relaxed);
            // zip may have gone back to fill in a size, and when dropped expects to be at the end.
            self.position = self.end;
        })
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // zip adds what each call took to the checksum, and a chunk is then still in the cache.
        let bytes = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.if_connected(|inner| inner.write_all(bytes))?;
        self.position += bytes.len() as u64;
        self.end = self.end.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.if_connected(W::flush)
    }
}

impl<W: Seek> Seek for Output<W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.end.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        if position != self.position {
            self.if_connected(|inner| inner.seek(SeekFrom::Start(position)).map(drop))?;
            self.position = position;
        }
        Ok(position)
    }
}
