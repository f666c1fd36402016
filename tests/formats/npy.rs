//! .npy files and streams, whole and damaged. `npy_with_numpy.rs` tests them against NumPy.

use std::{
    array::from_fn,
    fmt::Debug,
    fs,
    io::{self, ErrorKind, Read},
};

use stridekit::{
    DenseLayout, Error, Layout, LayoutLeft, LayoutRight, MemSpace, NpyElement, Order, View,
    ViewRef,
    npy::{ElementType, Header},
    step,
};

use crate::{elements, holding};

on_host_and_gpu!(any_view_saves_and_loads, array_elements_save_and_load);

fn any_view_saves_and_loads<M: MemSpace>(space: &M) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("heat.npy");
    let a = holding::<i32, 3, LayoutLeft, M>([3, 4, 5], 0..60, space);
    for part in [a.narrow(0, ..), a.subview((step(.., -2), .., 1..)), a.narrow(1, ..0)] {
        part.save_npy(&path).unwrap();
        let (rows, columns) = (
            View::<i32, 3>::load_npy(&path).unwrap(),
            View::<i32, 3, LayoutLeft>::load_npy(&path).unwrap(),
        );
        assert!(rows.equals(&part).unwrap() && columns == rows && rows.label() == "heat");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

fn array_elements_save_and_load<M: MemSpace>(space: &M) {
    let points = (0..20).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]);
    let a = holding::<[i16; 3], 2, LayoutLeft, M>([4, 5], points, space);
    // Each part has the index in `a` of its first element, and its steps.
    let parts = [
        (a.narrow(0, ..), [0, 0], [1, 1]),
        (a.subview((step(.., -1), step(1.., 2))), [3, 1], [-1, 2]),
    ];
    for (part, first, steps) in parts {
        let mut bytes = Vec::new();
        part.write_npy(&mut bytes).unwrap();
        let numbers = View::<i16, 3>::read_npy(&bytes[..]).unwrap();
        assert_eq!(numbers.extents(), [4, part.extent(1), 3]);
        assert_each(&numbers, |[i, j, c]| {
            let (i, j) = (first[0] + steps[0] * i as i16, first[1] + steps[1] * j as i16);
            3 * (i + 4 * j) + c as i16
        });
        assert!(
            View::<[i16; 3], 2, LayoutLeft>::read_npy(&bytes[..]).unwrap().equals(&part).unwrap()
        );
    }
}

/// Checks every element against its index.
#[track_caller]
pub fn assert_each<T: NpyElement + PartialEq + Debug, const R: usize>(
    view: &ViewRef<T, R, impl Layout>,
    expected: impl Fn([usize; R]) -> T,
) {
    let mut indices = Vec::new();
    View::<(), R>::from_fn(view.extents(), |index| indices.push(index)).unwrap();
    assert_eq!(indices.len(), view.len());
    for index in indices {
        assert_eq!(view[index], expected(index), "at {index:?}");
    }
}

pub fn bytes_of<T: NpyElement, const R: usize>(view: &ViewRef<T, R, impl Layout>) -> Vec<u8> {
    let mut bytes = Vec::new();
    view.write_npy(&mut bytes).unwrap();
    bytes
}

#[test]
fn array_elements_load_from_either_order_into_either_layout() {
    fn check<L: DenseLayout>(bytes: &[u8], [rows, columns]: [usize; 2]) {
        let arrays = View::<[u32; 2], 3, L>::read_npy(bytes).unwrap();
        assert_eq!(arrays.extents(), [rows, columns, 3]);
        assert_each(&arrays, |[i, j, k]| from_fn(|l| value([i, j, k, l])));
        let nested = View::<[[u32; 2]; 3], 2, L>::read_npy(bytes).unwrap();
        assert_eq!(nested.extents(), [rows, columns]);
        assert_each(&nested, |[i, j]| from_fn(|k| from_fn(|l| value([i, j, k, l]))));
        assert_eq!(bytes_of(&nested), bytes_of(&View::<u32, 4>::read_npy(bytes).unwrap()));
    }
    fn value([i, j, k, l]: [usize; 4]) -> u32 {
        (100_000 * i + 100 * j + 10 * k + l) as u32
    }
    for [rows, columns] in [[4, 5], [1, 5], [4, 1], [1, 1], [0, 5], [301, 207]] {
        let extents = [rows, columns, 3, 2];
        let in_c_order = bytes_of(&View::<_, 4>::from_fn(extents, value).unwrap());
        let in_fortran_order =
            bytes_of(&View::<_, 4, LayoutLeft>::from_fn(extents, value).unwrap());
        for bytes in [in_c_order, in_fortran_order] {
            check::<LayoutRight>(&bytes, [rows, columns]);
            check::<LayoutLeft>(&bytes, [rows, columns]);
        }
    }
    let no_components = bytes_of(&View::<[f64; 0], 1>::zeros([7]).unwrap());
    assert_eq!(Header::read(&no_components[..]).unwrap().shape(), [7, 0]);
    assert_eq!(View::<[f64; 0], 1>::read_npy(&no_components[..]).unwrap().extents(), [7]);
}

#[test]
fn a_header_tells_type_shape_and_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    View::<usize, 2, LayoutLeft>::zeros([5, 3]).unwrap().save_npy(&file).unwrap();
    let header = Header::load(&file).unwrap();
    assert_eq!((header.shape(), header.order()), (&[5, 3][..], Order::ColumnMajor));
    assert_eq!(header.element_type().to_string(), format!("uint{}", usize::BITS));
    assert!(header.holds::<usize>() && header.holds::<[usize; 3]>());
    assert!(header.holds::<[[usize; 3]; 5]>() && !header.holds::<[[[usize; 3]; 5]; 1]>());
    assert!(!header.holds::<isize>() && !header.holds::<[usize; 5]>() && !header.holds::<u16>());

    // The data need not be there, nor be of a type that a view can load.
    let header = Header::read(&file_with(">U3", "(1000000,)", &[])[..]).unwrap();
    assert_eq!((header.element_type(), header.descr()), (ElementType::Other, ">U3"));
    assert!(header.shape() == [1_000_000] && !header.holds::<u8>());
}

#[test]
fn a_wrong_type_or_rank_has_its_own_variant() {
    let file = tempfile::NamedTempFile::new().unwrap();
    View::<f64, 2>::zeros([5, 4]).unwrap().save_npy(&file).unwrap();
    let path = file.path().display().to_string();
    for (error, cause) in [
        (View::<f32, 2>::load_npy(&file).unwrap_err(), "(float64), not f32"),
        (View::<[f64; 3], 1>::load_npy(&file).unwrap_err(), "[5, 4], not [f64; 3]"),
    ] {
        assert!(matches!(&error, Error::ElementMismatch { origin, .. } if *origin == path));
        assert!(error.to_string().contains(cause), "{error}");
    }
    for error in [
        View::<f64, 3>::load_npy(&file).unwrap_err(),
        View::<[f64; 4], 2>::load_npy(&file).unwrap_err(),
    ] {
        let Error::RankMismatch { origin, shape, expected } = error else { panic!("{error}") };
        assert_eq!((&origin, &shape[..], expected), (&path, &[5, 4][..], 3));
    }
    let missing = View::<f64, 2>::load_npy(file.path().with_extension("absent"));
    assert!(
        matches!(missing, Err(Error::File { cause, .. }) if cause.kind() == ErrorKind::NotFound)
    );
}

/// A reader that cannot seek, gives a few bytes at a time, and is interrupted at every other call.
struct Trickle<'a> {
    bytes: &'a [u8],
    calls: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.calls += 1;
        match self.calls % 2 {
            0 => Err(ErrorKind::Interrupted.into()),
            _ => self.bytes.by_ref().take(5).read(buffer),
        }
    }
}

#[track_caller]
pub fn io_cause(error: Error) -> io::Error {
    let Error::Io { cause } = error else { panic!("not `Io`: {error}") };
    cause
}

#[test]
fn arrays_follow_one_another_in_a_stream() {
    let matrix = View::<f64, 2, LayoutLeft>::from_fn([3, 4], |[i, j]| (10 * i + j) as f64).unwrap();
    let (empty, scalar) =
        (View::<u8, 2>::zeros([0, 3]).unwrap(), View::<isize, 0>::from_fn([], |_| -7).unwrap());
    let bytes = [bytes_of(&matrix), bytes_of(&empty), bytes_of(&scalar)].concat();
    let mut reader = Trickle { bytes: &bytes, calls: 0 };
    let header = Header::read(&mut reader).unwrap();
    let wrong = View::<f32, 2>::read_npy_data(&header, &mut reader);
    assert!(matches!(wrong, Err(Error::ElementMismatch { .. })));
    assert!(View::<f64, 2>::read_npy_data(&header, &mut reader).unwrap() == matrix);
    assert_eq!(View::<u8, 2>::read_npy(&mut reader).unwrap().extents(), [0, 3]);
    assert_eq!(View::<isize, 0>::read_npy(&mut reader).unwrap()[[]], -7);
    assert_eq!(io_cause(Header::read(&mut reader).unwrap_err()).kind(), ErrorKind::UnexpectedEof);

    // A stream that ends inside an array must not look as if it had ended between two.
    let whole = bytes_of(&matrix);
    for len in 1..whole.len() {
        let cause = io_cause(View::<f64, 2>::read_npy(&whole[..len]).unwrap_err());
        assert_eq!(cause.kind(), ErrorKind::InvalidData, "{len}: {cause}");
    }
}

#[test]
fn bools_and_byte_order_are_right_throughout_a_long_stream() {
    // Both are long enough that their first chunks are read before the view is allocated.
    const LEN: usize = 34_000_001;
    let bytes: Vec<u8> =
        (0..LEN).map(|n| if n % 500_000 == 0 { 254 } else { n as u8 % 2 }).collect();
    let mask =
        View::<bool, 1>::read_npy(&file_with("|b1", &format!("({LEN},)"), &bytes)[..]).unwrap();
    let loaded: &[u8] = bytemuck::cast_slice(mask.as_slice().unwrap());
    assert!(loaded.iter().copied().eq(bytes.iter().map(|&byte| byte.min(1))));

    let big_endian: Vec<u8> = (0..4_400_000u32).flat_map(u32::to_be_bytes).collect();
    let file = file_with(">u4", "(2200, 2000)", &big_endian);
    let columns = View::<u32, 2, LayoutLeft>::read_npy(&file[..]).unwrap();
    assert_each(&columns, |[i, j]| (2000 * i + j) as u32);

    // Threads share a file of this size.
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.npy");
    fs::write(&path, &file).unwrap();
    assert_each(&View::<u32, 2>::load_npy(&path).unwrap(), |[i, j]| (2000 * i + j) as u32);
    fs::write(&path, file_with("|b1", &format!("({LEN},)"), &bytes)).unwrap();
    assert!(View::<bool, 1>::load_npy(&path).unwrap() == mask);
}

#[test]
fn a_huge_claim_in_a_short_stream_is_refused_before_the_view_is_allocated() {
    // No machine has this much, so an attempt would give `OutOfMemory`.
    for present in [0, 16, 3 << 20] {
        let bytes = file_with("<f8", "(1000000000, 1000000000)", &vec![0; present]);
        let cause = io_cause(View::<f64, 2>::read_npy(&bytes[..]).unwrap_err());
        assert!(cause.to_string().contains(&format!("and {present} are there")), "{cause}");
    }
}

#[test]
fn a_writers_failure_is_returned_even_from_its_buffer() {
    let (view, mut room) = (View::<f64, 1>::zeros([10]).unwrap(), [0; 150]);
    let error = view.write_npy(io::BufWriter::new(&mut room[..])).unwrap_err();
    assert_eq!(io_cause(error).kind(), ErrorKind::WriteZero);
}

pub fn file_with(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn bad_files_get_an_error_that_names_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = file_with("<f8", "(1, 2)", &[0; 16]);
    let files = [
        (file_with("<f4", "(1, 2)", &[0; 16]), "holds '<f4' (float32), not f64"),
        (file_with("<M8[ns]", "(1, 2)", &[0; 16]), "holds '<M8[ns]' (datetime64)"),
        (file_with("<m8[D]", "(1, 2)", &[0; 16]), "(timedelta64)"),
        (file_with("<U2", "(1, 2)", &[0; 16]), "(strings)"),
        (file_with("", "(1, 2)", &[0; 16]), "holds ''"),
        (file_with("<f8", &"(".repeat(5000), &[]), "malformed"),
        (file_with("<f8", "(1, 2))", &[]), "malformed"),
        (file_with("<f8", "(1,, 2)", &[]), "malformed"),
        (file_with("<f8'", "(1, 2)", &[]), "malformed"),
        (file_with("<é8", "(1, 2)", &[]), "holds '<é8'"),
        (file_with("<f8", "(0, 2000000000000000000)", &[]), "too large"),
        (b"\x93NUMPY\x04\x00".to_vec(), "version 4.0"),
        (file_with("<f8", "(2,)", &[0; 16]), "not of rank 2"),
        (
            file_with("<f8", "(1000000, 1000000)", &[0; 16]),
            "needs 8000000000000 bytes of data, and 16 are there",
        ),
        (file_with("<f8", "(99999999999, 99999999999)", &[]), "too large"),
        (file_with("<f8', 'x': '))", "(4294967296, 4294967296)", &[]), "too large"),
        (file_with("<f8", "[4294967296, 4294967296]", &[]), "malformed"),
        (file_with("<f8", "(-1, 2)", &[]), "malformed"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (whole[..30].to_vec(), "cut short"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "header of 4294967295 bytes"),
        (b"1,2\n3,4\n".to_vec(), "does not start as a .npy file"),
        (Vec::new(), "does not start as a .npy file"),
    ];
    for (bytes, cause) in files {
        fs::write(&file, bytes).unwrap();
        let error = View::<f64, 2>::load_npy(&file).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        let is_mismatch =
            matches!(error, Error::ElementMismatch { .. } | Error::RankMismatch { .. });
        assert!(is_mismatch || matches!(&error, Error::File { path, .. } if path == file.path()));
    }
}

#[test]
fn other_writers_spellings_load() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let data = bytemuck::cast_slice(&[1.5f64, 2.5]);
    for (descr, shape) in [
        ("=f8", "(1L, 2L)"),
        ("f8", "(1,\n 2,)"),
        ("d", "( 1,2 )"),
        ("float64", "(1, 2), u'descr': u'|f8'"),
    ] {
        fs::write(&file, file_with(descr, shape, data)).unwrap();
        assert_eq!(elements(&View::<f64, 2>::load_npy(&file).unwrap()), [1.5, 2.5], "{descr}");
    }
    for descr in ["?", "|b1", "bool"] {
        fs::write(&file, file_with(descr, "(4,)", &[0, 1, 2, 255])).unwrap();
        let mask = elements(&View::<bool, 1>::load_npy(&file).unwrap());
        assert_eq!(bytemuck::cast_slice::<bool, u8>(&mask), [0, 1, 1, 1]);
    }
    fs::write(&file, file_with(">h", "(1,)", &[1, 2])).unwrap();
    assert_eq!(elements(&View::<i16, 1>::load_npy(&file).unwrap()), [0x102]);
    fs::write(&file, file_with("u1", "(1,)", &[200])).unwrap();
    assert_eq!(elements(&View::<u8, 1>::load_npy(&file).unwrap()), [200]);
}

#[cfg(unix)]
#[test]
fn pipes_load_and_save() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let a =
        View::<u32, 2, LayoutLeft>::from_fn([300, 200], |[i, j]| (1000 * i + j) as u32).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| a.save_npy(&pipe).unwrap());
        assert!(View::<u32, 2>::load_npy(&pipe).unwrap() == a);
    });
    std::thread::scope(|scope| {
        scope.spawn(|| fs::write(&pipe, file_with("<u4", "(3,)", &[0; 5])).unwrap());
        let message = View::<u32, 1>::load_npy(&pipe).unwrap_err().to_string();
        assert!(message.contains("needs 12 bytes of data, and 5 are there"), "{message}");
    });
}

#[cfg(unix)]
#[test]
fn saving_replaces_a_file_whole_or_not_at_all() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("a.npy"), folder.path().join("link.npy"));
    let one = View::<u8, 1, LayoutRight>::from_vec([1], vec![7]).unwrap();
    one.broadcast([3]).unwrap().save_npy(&path).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640))
        .and(symlink(&path, &link))
        .unwrap();
    one.save_npy(&link).unwrap();
    assert!(
        link.is_symlink() && fs::metadata(&path).unwrap().permissions().mode() & 0o777 == 0o640
    );
    assert!(one.broadcast([1 << 60]).unwrap().save_npy(&path).is_err());
    assert!(
        one.save_npy(folder.path()).is_err()
            && one.save_npy(folder.path().join("no/such.npy")).is_err()
    );
    assert!(
        View::<u8, 1>::load_npy(&path).unwrap() == one
            && fs::read_dir(folder.path()).unwrap().count() == 2
    );
}
