//! Keeps compiled kernels on disk, so that only a program's first run pays for NVRTC.
//!
//! `Modules::load` calls [`image`], which hashes the source with its headers, options, target and
//! compiler version. That hash is the [`Key`], and it names one file in `STRIDEKIT_CACHE_DIR` or
//! else in the user's cache folder:
//!
//! ```text
//! ~/.cache/stridekit/<the key, as 64 hex digits>.stridekit
//!     32 bytes   SHA-256 of the key and the image
//!     the rest   the image
//! ```
//!
//! The cache is only ever a short cut. If a file is missing, damaged or cannot be written, the
//! kernel is compiled again and the caller sees no error.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use sha2::{Digest, Sha256};

use super::nvrtc::{self, NvrtcInput, Target};
use crate::Result;

/// The most files that the cache keeps. Past this or `MAX_BYTES`, those written first are deleted.
const MAX_ENTRIES: usize = 1024;
const MAX_BYTES: u64 = 256 << 20;
/// Marks the files that are ours to delete, half-written ones too.
const SUFFIX: &str = ".stridekit";

/// A hash of everything that decides an image.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 32]);

impl Key {
    pub fn new(source: NvrtcInput, target: Target, compiler: (i32, i32)) -> Key {
        let mut hash = Sha256::new();
        let setting = format!("{} {compiler:?} {}", target.option(), source.headers.len());
        let headers = source.headers.iter().flat_map(|&(name, text)| [name, text]);
        let parts = [&setting, source.name, source.text].into_iter().chain(headers);
        for part in parts.chain(source.options.iter().copied()) {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Key(hash.finalize().into())
    }

    /// Covers the key too, so that a sound file under the wrong name is also rejected.
    fn checksum(&self, image: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(image).finalize().into()
    }
}

/// The image for `source`, from the cache or from NVRTC. A source that may include files from disk
/// is always compiled, because the key cannot see those files change.
pub(super) fn image(source: NvrtcInput, target: Target) -> Result<Vec<u8>> {
    let key = Key::new(source, target, target.compiler()?.version);
    let folder = std::env::var_os("STRIDEKIT_CACHE_DIR").filter(|path| !path.is_empty());
    let folder = folder.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("stridekit")));
    match folder.filter(|_| !source.reads_files()) {
        Some(folder) => Cache { folder }.get_or_make(key, || nvrtc::compile(source, target)),
        None => nvrtc::compile(source, target),
    }
}

struct Cache {
    folder: PathBuf,
}

impl Cache {
    fn get_or_make(&self, key: Key, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if let Some(image) = self.load(key) {
            return Ok(image);
        }
        let image = make()?;
        if let Err(error) = self.store(key, &image).and_then(|()| self.prune()) {
            tracing::debug!(%error, folder = %self.folder.display(), "kernel not cached");
        }
        Ok(image)
    }

    fn path(&self, key: Key) -> PathBuf {
        let name: String = key.0.iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(name + SUFFIX)
    }

    /// `None` if the file is missing, unreadable or fails its checksum.
    fn load(&self, key: Key) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let (checksum, image) = entry.split_first_chunk()?;
        (*checksum == key.checksum(image)).then(|| image.to_vec())
    }

    /// Renames a whole file into place, so that readers and other writers never see a part.
    fn store(&self, key: Key, image: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&key.checksum(image))?;
        file.write_all(image)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Deletes the oldest entries, until the rest are within `MAX_ENTRIES` and `MAX_BYTES`.
    fn prune(&self) -> io::Result<()> {
        let ours = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().ends_with(SUFFIX);
        let time_len_path = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> =
            fs::read_dir(&self.folder)?.flatten().filter(ours).filter_map(time_len_path).collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut bytes = 0;
        for (newer_entries, (_, len, path)) in entries.into_iter().enumerate() {
            bytes += len;
            if newer_entries >= MAX_ENTRIES || bytes > MAX_BYTES {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: NvrtcInput =
        NvrtcInput { name: "a.cu", text: "a", headers: &[("h", "b")], options: &["-DX"] };

    fn key(text: &str) -> Key {
        Key::new(NvrtcInput { text, ..SOURCE }, Target::Cubin(90), (13, 0))
    }

    fn fetch(cache: &Cache, key: Key, fresh: &[u8]) -> Vec<u8> {
        cache.get_or_make(key, || Ok(fresh.to_vec())).unwrap()
    }

    #[test]
    fn the_key_covers_all_that_decides_the_image() {
        let keys = [
            key("a"),
            key("b"),
            Key::new(NvrtcInput { headers: &[("h", "c")], ..SOURCE }, Target::Cubin(90), (13, 0)),
            Key::new(NvrtcInput { options: &["-DY"], ..SOURCE }, Target::Cubin(90), (13, 0)),
            Key::new(SOURCE, Target::Cubin(80), (13, 0)),
            Key::new(SOURCE, Target::Ptx(90), (13, 0)),
            Key::new(SOURCE, Target::Cubin(90), (13, 1)),
        ];
        assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("new") };
        assert_eq!(fetch(&cache, key("a"), b"first"), b"first");
        assert_eq!(fetch(&cache, key("a"), b"unused"), b"first");
        let whole = fs::read(cache.path(key("a"))).unwrap();
        let flipped = [&whole[..whole.len() - 1], b"?"].concat();
        for damaged in [&[][..], &whole[..20], &whole[..whole.len() - 1], &flipped] {
            fs::write(cache.path(key("a")), damaged).unwrap();
            assert_eq!(fetch(&cache, key("a"), b"again"), b"again");
            assert_eq!(fetch(&cache, key("a"), b"unused"), b"again");
        }
        fs::write(cache.path(key("b")), whole).unwrap();
        assert_eq!(fetch(&cache, key("b"), b"other"), b"other");
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_failure() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: file.path().join("under-a-file") };
        assert_eq!(fetch(&cache, key("a"), b"image"), b"image");
    }

    #[test]
    fn racing_writers_leave_whole_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into() };
        let image = vec![7; 100_000];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for _ in 0..10 {
                        cache.store(key("a"), &image).unwrap();
                        assert_eq!(cache.load(key("a")).as_ref(), Some(&image));
                    }
                });
            }
        });
    }

    #[test]
    fn pruning_bounds_our_entries_and_spares_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into() };
        fs::write(folder.path().join("notes.txt"), "mine").unwrap();
        for index in 0..MAX_ENTRIES + 5 {
            cache.store(key(&index.to_string()), b"image").unwrap();
        }
        cache.prune().unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), MAX_ENTRIES + 1);
        assert!(folder.path().join("notes.txt").exists());
    }
}
