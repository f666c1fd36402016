//! .npz archives, whole and damaged. `npy_with_numpy.rs` tests them against NumPy.

use std::{
    fs,
    io::{self, Cursor, ErrorKind, Seek, SeekFrom, Write},
};

use stridekit::{
    Error, LayoutLeft, MemSpace, View,
    npy::{NpzReader, NpzWriter},
    step,
};
use zipfile::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    holding,
    npy::{assert_each, bytes_of, file_with, io_cause},
};

on_host_and_gpu!(any_view_goes_into_an_archive);

fn any_view_goes_into_an_archive<M: MemSpace>(space: &M) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.npz");
    let a = holding::<i32, 3, LayoutLeft, M>([3, 4, 5], 0..60, space);
    let mut writer = NpzWriter::create(&path).unwrap();
    writer.add("whole", &a).unwrap();
    writer.add_compressed("../part", &a.subview((step(.., -2), 2, 1..))).unwrap();
    writer.add_compressed("größe", &a.narrow(1, ..0)).unwrap();
    writer.finish().unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    let mut reader = NpzReader::open(&path).unwrap();
    assert_eq!(reader.names(), ["whole", "../part", "größe"]);
    assert_eq!(reader.header("größe").unwrap().shape(), [3, 0, 5]);
    let part: View<i32, 2, LayoutLeft> = reader.load("../part").unwrap();
    assert_eq!(part.extents(), [2, 4]);
    assert_each(&part, |[i, k]| (2 - 2 * i + 3 * 2 + 12 * (k + 1)) as i32);
    let whole: View<i32, 3> = reader.load("whole.npy").unwrap();
    assert_eq!((whole.extents(), whole.label()), ([3, 4, 5], "whole"));
    assert_each(&whole, |[i, j, k]| (i + 3 * j + 12 * k) as i32);
}

fn ramp(len: usize) -> View<u32, 1> {
    View::from_fn([len], |[i]| 7 * i as u32).unwrap()
}

/// An archive of any members, which need not be arrays.
fn zip_of(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        let options = SimpleFileOptions::default().compression_method(method).large_file(true);
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

const METHODS: [CompressionMethod; 2] = [CompressionMethod::Stored, CompressionMethod::Deflated];

fn load_ramp(archive: &[u8], name: &str) -> stridekit::Result<View<u32, 1>> {
    NpzReader::new(Cursor::new(archive))?.load(name)
}

#[test]
fn errors_name_the_file_and_the_member() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let array = bytes_of(&ramp(4));
    let members = [("a.npy", &array[..]), ("notes.txt", b"text"), ("short.npy", &array[..130])];
    fs::write(&file, zip_of(CompressionMethod::Stored, &members)).unwrap();
    let (mut reader, path) = (NpzReader::open(&file).unwrap(), file.path().display().to_string());
    let member = format!("member \"a.npy\" of {path}");

    let error = reader.header("b").unwrap_err();
    assert_eq!(
        error.to_string(),
        format!(r#"{path} has no array named "b": its arrays are ["a", "short"]"#)
    );
    assert!(matches!(error, Error::NoSuchArray { present, .. } if *present == ["a", "short"]));
    let wrong_type: Result<View<f32, 1>, _> = reader.load("a");
    assert!(matches!(wrong_type, Err(Error::ElementMismatch { origin, .. }) if origin == member));
    let wrong_rank: Result<View<u32, 2>, _> = reader.load("a");
    assert!(matches!(wrong_rank, Err(Error::RankMismatch { origin, .. }) if origin == member));
    for (name, cause) in [
        ("notes.txt", "member \"notes.txt\": it does not start as a .npy file"),
        ("short", "member \"short.npy\": it is cut short"),
    ] {
        let error = reader.load::<u32, 1, LayoutLeft>(name).unwrap_err();
        assert!(
            matches!(error, Error::File { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(reader.load::<u32, 1, LayoutLeft>("a").unwrap() == ramp(4));
}

#[test]
fn each_listed_name_finds_its_own_array() {
    let members = [("a.npy", &bytes_of(&ramp(1))[..]), ("a.npy.npy", &bytes_of(&ramp(2))[..])];
    let archive = zip_of(CompressionMethod::Stored, &members);
    assert_eq!(NpzReader::new(Cursor::new(&archive)).unwrap().names(), ["a", "a.npy"]);
    assert_eq!(["a", "a.npy"].map(|name| load_ramp(&archive, name).unwrap().len()), [1, 2]);
}

#[test]
fn a_refused_array_leaves_the_archive_usable() {
    let mut writer = NpzWriter::new(Cursor::new(Vec::new())).unwrap();
    writer.add("a", &ramp(3)).unwrap();
    for name in ["a", "a.npy", "b\0c", &"b".repeat(65_532)] {
        assert!(matches!(writer.add(name, &ramp(4)), Err(Error::InvalidArgument(_))));
    }
    let too_large = writer.add("b", &ramp(1).broadcast([1 << 60]).unwrap());
    assert!(matches!(too_large, Err(Error::OutOfMemory { .. })));
    writer.add_compressed("b", &ramp(5)).unwrap();
    let archive = writer.finish().unwrap().into_inner();
    assert!(load_ramp(&archive, "a").unwrap() == ramp(3));
    assert!(load_ramp(&archive, "b").unwrap() == ramp(5));
}

#[test]
fn damage_never_gives_other_values() {
    let array = ramp(50);
    for method in METHODS {
        let whole = zip_of(method, &[("a.npy", &bytes_of(&array))]);
        for len in 0..whole.len() {
            let cause = io_cause(load_ramp(&whole[..len], "a").unwrap_err());
            assert!(cause.to_string().contains("cut short"), "{len}: {cause}");
        }
        let mut checksum_errors = 0;
        for at in 0..whole.len() {
            for bits in [0x01, 0x80] {
                let mut damaged = whole.clone();
                damaged[at] ^= bits;
                match load_ramp(&damaged, "a") {
                    // The byte was of no account, as in a date.
                    Ok(loaded) => assert!(loaded == array, "{at}"),
                    Err(error) => checksum_errors += error.to_string().contains("checksum") as u32,
                }
            }
        }
        assert!(checksum_errors >= 50, "{checksum_errors}");
    }
}

#[test]
fn a_huge_claim_in_a_small_member_is_refused_before_the_view_is_allocated() {
    // No machine has this much, so an attempt would give `OutOfMemory`.
    let member = file_with("<u4", "(1000000000000000000,)", &[0; 1000]);
    for method in METHODS {
        let honest = zip_of(method, &[("a.npy", &member)]);
        // The directory is last, and has the member's inflated size before its stored size.
        let directory = honest.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
        let size = (member.len() as u64).to_le_bytes();
        let at =
            directory + honest[directory..].windows(8).position(|bytes| bytes == size).unwrap();
        let mut lying = honest.clone();
        lying[at..at + 8].copy_from_slice(&(1u64 << 62).to_le_bytes());
        for archive in [honest, lying] {
            let cause = io_cause(load_ramp(&archive, "a").unwrap_err());
            assert!(cause.to_string().contains("and 1000 are there"), "{cause}");
        }
    }
}

#[test]
fn a_member_that_inflates_a_lot_loads() {
    let steps = View::<u32, 1>::from_fn([5_000_000], |[i]| i as u32 / 1000).unwrap();
    let mut writer = NpzWriter::new(Cursor::new(Vec::new())).unwrap();
    writer.add_compressed("a", &steps).unwrap();
    let archive = writer.finish().unwrap().into_inner();
    assert!(archive.len() < 200_000 && load_ramp(&archive, "a").unwrap() == steps);
}

#[test]
fn an_unfinished_archive_replaces_nothing_and_does_not_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.npz");
    fs::write(&path, "older").unwrap();
    let mut writer = NpzWriter::create(&path).unwrap();
    writer.add("a", &ramp(3)).unwrap();
    drop(writer);
    assert_eq!(fs::read(&path).unwrap(), b"older");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert!(matches!(
        NpzWriter::create(folder.path().join("no/such.npz")),
        Err(Error::File { .. })
    ));

    let mut bytes = Cursor::new(Vec::new());
    NpzWriter::new(&mut bytes).unwrap().add_compressed("a", &ramp(3)).unwrap();
    assert!(NpzReader::new(bytes).is_err());

    NpzWriter::create(&path).unwrap().finish().unwrap();
    assert!(NpzReader::open(&path).unwrap().names().is_empty());
}

/// A writer whose `failing_call`th write or seek fails, and whose others succeed.
struct Flaky {
    bytes: Cursor<Vec<u8>>,
    calls: usize,
    failing_call: usize,
}

impl Flaky {
    fn count_call(&mut self) -> io::Result<()> {
        self.calls += 1;
        if self.calls == self.failing_call { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Write for Flaky {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.count_call().and_then(|()| self.bytes.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.count_call()
    }
}

impl Seek for Flaky {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.count_call().and_then(|()| self.bytes.seek(to))
    }
}

#[test]
fn no_failed_write_goes_unnoticed() {
    let array = ramp(40_000);
    for failing_call in 1.. {
        let mut flaky = Flaky { bytes: Cursor::default(), calls: 0, failing_call };
        let Ok(mut writer) = NpzWriter::new(&mut flaky) else { continue };
        // The caller carries on after an error.
        let outcomes = [
            writer.add("a", &array),
            writer.add_compressed("b", &array),
            writer.finish().map(drop),
        ];
        if flaky.calls < failing_call {
            assert!(failing_call > 5 && outcomes.iter().all(Result::is_ok));
            assert!(load_ramp(flaky.bytes.get_ref(), "b").unwrap() == array);
            return;
        }
        assert!(outcomes[2].is_err(), "{failing_call}");
        let first = outcomes.into_iter().find_map(Result::err).unwrap();
        assert_eq!(io_cause(first).kind(), ErrorKind::StorageFull, "{failing_call}");
    }
}
