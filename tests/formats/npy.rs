//! .npy files, against real NumPy and against damage.

use std::{fs, path::Path, process::Command};

use stridekit::{
    LayoutLeft, LayoutRight, MemSpace, NpyElement, View, half::f16, num_complex::Complex64, step,
};

use crate::{elements, holding};

on_host_and_gpu!(any_view_saves_and_loads);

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

#[test]
#[ignore = "needs Python with NumPy"]
fn offline_numpy_files() {
    fn round_trip<T: NpyElement + PartialEq>(folder: &Path, code: &str, value: impl Fn(u8) -> T) {
        for form in ["C_little", "C_big", "F_little", "F_big"] {
            let loaded = View::<T, 3>::load_npy(folder.join(format!("{code}_{form}.npy"))).unwrap();
            assert!(
                loaded.extents() == [2, 3, 4]
                    && elements(&loaded).into_iter().eq((0..24).map(&value)),
                "{code} {form}"
            );
            loaded.save_npy(folder.join(format!("{code}_C_ours.npy"))).unwrap();
            loaded
                .copy_as::<LayoutLeft, _>(loaded.space())
                .unwrap()
                .save_npy(folder.join(format!("{code}_F_ours.npy")))
                .unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let numpy = |step| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/npy_files.py");
        assert!(
            Command::new("python3")
                .args([script, step])
                .arg(folder.path())
                .status()
                .unwrap()
                .success()
        );
    };
    numpy("write");
    round_trip(folder.path(), "b1", |n| n > 0);
    round_trip(folder.path(), "u1", |n| n);
    round_trip(folder.path(), "f2", f16::from);
    round_trip(folder.path(), "i4", i32::from);
    round_trip(folder.path(), "f8", f64::from);
    round_trip(folder.path(), "c16", |n| Complex64::new(n.into(), 1.0));
    numpy("check");
    let file = |name: &str| folder.path().join(name);
    assert_eq!(View::<f64, 0>::load_npy(file("scalar.npy")).unwrap()[[]], 2.5);
    assert_eq!(elements(&View::<i64, 1>::load_npy(file("version3.npy")).unwrap()), [0, 1, 2]);
    for (name, cause) in
        [("archive.npz", "zip"), ("records.npy", "structured"), ("objects.npy", "holds '|O'")]
    {
        let message = View::<f64, 1>::load_npy(file(name)).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(name), "{message}");
    }
}

fn file_with(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn bad_files_get_an_error_that_names_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = file_with("<f8", "(1, 2)", &[0; 16]);
    let files = [
        (file_with("<f4", "(1, 2)", &[0; 16]), "holds '<f4' (float32), not '<f8' (f64)"),
        (file_with("<M8[ns]", "(1, 2)", &[0; 16]), "holds '<M8[ns]' (datetime64)"),
        (file_with("<m8[D]", "(1, 2)", &[0; 16]), "(timedelta64)"),
        (file_with("<U2", "(1, 2)", &[0; 16]), "(strings)"),
        (file_with("", "(1, 2)", &[0; 16]), "holds ''"),
        (file_with("<f8", &"(".repeat(5000), &[]), "structured"),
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
        let message = View::<f64, 2>::load_npy(&file).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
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
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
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
