//! Replaces a file whole or not at all, for `save_npy` and `NpzWriter::create`.
//!
//! The bytes go to a temporary file in the same folder. Once they are all on the disk, a rename
//! puts that in the old file's place in one step.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// A file that is being written. Dropping it without [`commit`](Self::commit) removes the temporary
/// file, and leaves the old one as it was.
pub(super) enum Replacement {
    Temporary {
        file: NamedTempFile,
        target: PathBuf,
    },
    /// A pipe or a device, which a rename would destroy.
    Direct(File),
}

impl Replacement {
    /// Follows a link to the file, and keeps that file's permissions.
    pub fn begin(path: &Path) -> io::Result<Replacement> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return File::options().write(true).open(path).map(Replacement::Direct);
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        // tempfile's own way to create a file would let only its owner read it.
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create)?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Replacement::Temporary { file, target })
    }

    pub fn file(&self) -> &File {
        match self {
            Replacement::Temporary { file, .. } => file.as_file(),
            Replacement::Direct(file) => file,
        }
    }

    pub fn commit(self) -> io::Result<()> {
        if let Replacement::Temporary { file, target } = self {
            file.as_file().sync_all()?;
            file.persist(target)?;
        }
        Ok(())
    }
}
