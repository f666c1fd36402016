//! Files that real NumPy wrote, and files that it must read. tests/python/npy_files.py is its side.

use std::{array::from_fn, fmt::Debug, fs::File, path::Path, process::Command};

use stridekit::{
    Error, Host, LayoutLeft, NpyElement, Order, View,
    half::f16,
    npy::{ElementType, Header, NpzReader, NpzWriter},
    num_complex::{Complex32, Complex64},
    step,
};

use crate::{elements, npy::assert_each};

/// Runs one function of the script on the files in `folder`.
fn numpy(function: &str, folder: impl AsRef<Path>) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/npy_files.py");
    let status = Command::new("python3").args([script, function]).arg(folder.as_ref()).status();
    assert!(status.unwrap().success(), "{function}");
}

/// The value at each index of the script's arrays of shape (2, 3, 4).
fn position([i, j, k]: [usize; 3]) -> u8 {
    (12 * i + 4 * j + k) as u8
}

#[test]
#[ignore = "needs Python with NumPy"]
fn offline_numpy_types_in_every_order() {
    fn round_trip<T: NpyElement + PartialEq + Debug>(
        folder: &Path,
        name: &str,
        value: fn(u8) -> T,
    ) {
        let mut stored = NpzReader::open(folder.join("stored.npz")).unwrap();
        let mut compressed = NpzReader::open(folder.join("compressed.npz")).unwrap();
        for form in ["C_little", "C_big", "F_little", "F_big"] {
            let (member, path) =
                (format!("{name}_{form}"), folder.join(format!("{name}_{form}.npy")));
            let header = Header::load(&path).unwrap();
            assert!(header.holds::<T>() && header.shape() == [2, 3, 4], "{member}");
            assert_eq!(header.order() == Order::RowMajor, form.starts_with('C'));
            assert_eq!(compressed.header(&member).unwrap(), header);
            for rows in [View::<T, 3>::load_npy(&path), stored.load(&member)] {
                assert_each(&rows.unwrap(), |index| value(position(index)));
            }
            let columns: View<T, 3, LayoutLeft> = compressed.load(&member).unwrap();
            assert_each(&columns, |index| value(position(index)));
        }
        let rows = View::<T, 3>::from_fn([2, 3, 4], |index| value(position(index))).unwrap();
        let columns = rows.copy_as::<LayoutLeft, _>(&Host).unwrap();
        rows.save_npy(folder.join(format!("{name}_C_ours.npy"))).unwrap();
        columns.save_npy(folder.join(format!("{name}_F_ours.npy"))).unwrap();
        let mut archive = NpzWriter::create(folder.join(format!("{name}_ours.npz"))).unwrap();
        archive.add("C", &rows).unwrap();
        archive.add_compressed("F", &columns).unwrap();
        archive.finish().unwrap();
    }
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    numpy("write_types", folder);
    round_trip(folder, "bool", |n| n % 3 > 0);
    round_trip(folder, "int8", |n| n as i8);
    round_trip(folder, "int16", i16::from);
    round_trip(folder, "int32", i32::from);
    round_trip(folder, "int64", i64::from);
    round_trip(folder, "intp", isize::from);
    round_trip(folder, "uint8", |n| n);
    round_trip(folder, "uint16", u16::from);
    round_trip(folder, "uint32", u32::from);
    round_trip(folder, "uint64", u64::from);
    round_trip(folder, "uintp", usize::from);
    round_trip(folder, "float16", f16::from);
    round_trip(folder, "float32", f32::from);
    round_trip(folder, "float64", f64::from);
    round_trip(folder, "complex64", |n| Complex32::new(n.into(), 1.0));
    round_trip(folder, "complex128", |n| Complex64::new(n.into(), 1.0));

    let value = |index| f64::from(position(index));
    for form in ["C_little", "F_big"] {
        let path = folder.join(format!("float64_{form}.npy"));
        let arrays = View::<[f64; 4], 2, LayoutLeft>::load_npy(&path).unwrap();
        assert_each(&arrays, |[i, j]| from_fn(|k| value([i, j, k])));
        arrays.save_npy(folder.join("arrays_ours.npy")).unwrap();
        let reversed = arrays.subview((.., step(.., -2)));
        reversed.save_npy(folder.join("stepped_arrays_ours.npy")).unwrap();
        let nested = View::<[[f64; 4]; 3], 1>::load_npy(&path).unwrap();
        assert_each(&nested, |[i]| from_fn(|j| from_fn(|k| value([i, j, k]))));
        nested.save_npy(folder.join("nested_arrays_ours.npy")).unwrap();
    }
    numpy("check_types", folder);
}

#[test]
#[ignore = "needs Python with NumPy"]
fn offline_numpy_files_as_users_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    numpy("write_everyday", &folder);

    // The stream has one array in each version of the format.
    let mut theirs = File::open(file("stream.npy")).unwrap();
    let scalar = View::<f64, 0>::read_npy(&mut theirs).unwrap();
    let empty = View::<f32, 2>::read_npy(&mut theirs).unwrap();
    let counts = View::<i64, 1>::read_npy(&mut theirs).unwrap();
    assert_eq!((scalar[[]], empty.extents(), elements(&counts)), (2.5, [0, 3], vec![0, 1, 2]));
    for name in ["positional.npz", "piped.npz"] {
        let mut archive = NpzReader::open(file(name)).unwrap();
        assert_eq!(archive.names(), ["größe", "arr_0", "arr_1"]);
        assert!(archive.load::<f64, 0, LayoutLeft>("arr_0").unwrap() == scalar);
        assert!(archive.load::<f32, 2, LayoutLeft>("arr_1.npy").unwrap() == empty);
        assert!(archive.load::<i64, 1, LayoutLeft>("größe").unwrap() == counts);
    }
    let mut appended = NpzReader::open(file("appended.npz")).unwrap();
    assert_eq!(appended.names(), ["a"]);
    assert!(appended.load::<i64, 1, LayoutLeft>("a").unwrap() == counts);
    assert!(NpzReader::open(file("nothing.npz")).unwrap().names().is_empty());

    for (name, cause) in [
        ("records.npy", "holds the structured type [('x', '<f8'), (\"it's (\", '<i4', (2,))]"),
        ("objects.npy", "holds '|O' (Python objects)"),
        ("strings.npy", "holds '<U2' (strings)"),
        ("dates.npy", "(datetime64)"),
    ] {
        let header = Header::load(file(name)).unwrap();
        assert_eq!((header.element_type(), header.shape()), (ElementType::Other, &[3][..]));
        let error = View::<f64, 1>::load_npy(file(name)).unwrap_err();
        assert!(matches!(&error, Error::ElementMismatch { origin, .. } if origin.ends_with(name)));
        assert!(error.to_string().contains(cause), "{error}");
    }
    for (error, cause) in [
        (View::<f64, 1>::load_npy(file("positional.npz")).unwrap_err(), "NpzReader"),
        (NpzReader::open(file("stream.npy")).unwrap_err(), "load_npy"),
        (NpzReader::open(file("bzip2.npz")).unwrap().header("a").unwrap_err(), "ompression method"),
    ] {
        assert!(
            matches!(error, Error::File { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }

    let mut ours = File::create(file("stream_ours.npy")).unwrap();
    scalar
        .write_npy(&mut ours)
        .and(empty.write_npy(&mut ours))
        .and(counts.write_npy(ours))
        .unwrap();
    let mut ours = NpzWriter::create(file("everyday_ours.npz")).unwrap();
    ours.add("arr_0", &scalar).and(ours.add_compressed("arr_1", &empty)).unwrap();
    ours.add("größe", &counts).and(ours.finish()).unwrap();
    numpy("check_everyday", &folder);
}

#[test]
#[ignore = "needs Python with NumPy, and 5 GB each of memory and disk"]
fn members_over_4_gib() {
    const LEN: usize = (1 << 32) + 5;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.npz");
    for function in ["write_large_stored", "write_large_compressed"] {
        numpy(function, &folder);
        let mut theirs = NpzReader::open(&path).unwrap();
        let after: View<i64, 1> = theirs.load("after").unwrap();
        let large: View<u8, 1> = theirs.load("large").unwrap();
        assert_eq!((large.len(), large[[0]], large[[LEN - 1]], after[[2]]), (LEN, 1, 2, 2));
        drop(theirs);
        std::fs::remove_file(&path).unwrap();

        let mut ours = NpzWriter::new(File::create(&path).unwrap()).unwrap();
        match function.ends_with("stored") {
            true => ours.add("large", &large).unwrap(),
            false => ours.add_compressed("large", &large).unwrap(),
        }
        ours.add("after", &after).and(ours.finish()).unwrap();
        drop(large);
        numpy("check_large", &folder);
    }
}
