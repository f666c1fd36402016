//! Names the file and the member in an error.
//!
//! The code that moves bytes returns `io::Error`s whose messages call the array "it". An [`Origin`]
//! puts the names in front: `run.npz: member "u.npy": it is cut short`.

use std::{fmt, io, path::Path};

use zipfile::result::ZipError;

use crate::Error;

/// Where an array is read from or written to.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    /// `None` for a caller's own reader or writer.
    pub path: Option<&'a Path>,
    pub member: Option<&'a str>,
}

impl<'a> Origin<'a> {
    pub const STREAM: Origin<'static> = Origin { path: None, member: None };

    pub fn file(path: &'a Path) -> Self {
        Origin { path: Some(path), member: None }
    }

    pub fn error(self, cause: io::Error) -> Error {
        let cause = match self.member {
            Some(member) => io::Error::new(cause.kind(), format!("member {member:?}: {cause}")),
            None => cause,
        };
        match self.path {
            Some(path) => Error::File { path: path.into(), cause },
            None => Error::Io { cause },
        }
    }
}

/// The subject of a sentence such as "... holds float32".
impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path, self.member) {
            (Some(path), Some(member)) => write!(f, "member {member:?} of {}", path.display()),
            (Some(path), None) => write!(f, "{}", path.display()),
            (None, Some(member)) => write!(f, "member {member:?} of the archive"),
            (None, None) => f.write_str("the stream"),
        }
    }
}

/// The error for input that is damaged, or is not of the format.
pub(super) fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

/// Keeps a failure of the reader or the writer as it is, so that callers can see its kind.
pub(super) fn from_zip(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(cause) => cause,
        other => other.into(),
    }
}
