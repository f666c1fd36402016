"""NumPy's side of tests/formats/npy_with_numpy.rs: `FUNCTION FOLDER` runs one function there."""

import io
import os
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"] + [
    f"{sign}int{width}" for sign in ("", "u") for width in (8, 16, 32, 64, "p")
]
EVERYDAY: list[NDArray[Any]] = [np.array(2.5), np.zeros((0, 3), "f4"), np.arange(3, dtype="i8")]
LARGE = 2**32 + 5


def values(name: str) -> NDArray[Any]:
    positions = np.arange(24).reshape(2, 3, 4)
    if name == "bool":
        return positions % 3 > 0
    return (positions + 1j if name.startswith("complex") else positions).astype(name)


def assert_same(ours: NDArray[Any], expected: NDArray[Any]) -> None:
    np.testing.assert_array_equal(ours, expected, strict=True)


def write_types() -> None:
    arrays: dict[str, Any] = {
        f"{name}_{order}_{end}": values(name).astype(np.dtype(name).newbyteorder(end), order)
        for name in TYPES
        for order in ("C", "F")
        for end in ("little", "big")
    }
    for name, array in arrays.items():
        np.save(name, array)
    np.savez("stored.npz", **arrays)
    np.savez_compressed("compressed.npz", **arrays)


def check_types() -> None:
    for name in TYPES:
        archive = np.load(f"{name}_ours.npz")
        methods = [member.compress_type for member in archive.zip.infolist()]
        assert methods == [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]
        for order in ("C", "F"):
            path = f"{name}_{order}_ours.npy"
            for ours in (np.load(path), np.load(path, mmap_mode="r"), archive[order]):
                assert_same(ours, values(name))
                assert ours.flags[order] and ours.flags.aligned
    assert_same(np.load("arrays_ours.npy"), values("float64"))
    assert_same(np.load("nested_arrays_ours.npy"), values("float64"))
    assert_same(np.load("stepped_arrays_ours.npy"), values("float64")[:, ::-2])


class Unseekable(io.BytesIO):
    """Makes zipfile put each member's size after its data, as it does in a pipe."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        raise OSError


def write_everyday() -> None:
    scalar, empty, counts = EVERYDAY
    with open("stream.npy", "wb") as file:
        for major, array in enumerate(EVERYDAY, start=1):
            np.lib.format.write_array(file, array, version=(major, 0))
    np.savez("positional.npz", scalar, empty, größe=counts)
    pipe = Unseekable()
    np.savez_compressed(pipe, scalar, empty, größe=counts)
    Path("piped.npz").write_bytes(pipe.getvalue())
    np.savez("nothing.npz")

    np.save("counts.npy", counts)
    np.savez("appended.npz", a=scalar)
    with zipfile.ZipFile("appended.npz", "a") as archive:
        warnings.filterwarnings("ignore", "Duplicate name")
        archive.write("counts.npy", "a.npy")
        archive.writestr("notes.txt", "not an array")
    assert_same(np.load("appended.npz")["a"], counts)
    with zipfile.ZipFile("bzip2.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write("counts.npy", "a.npy")

    np.save("records.npy", np.zeros(3, [("x", "<f8"), ("it's (", "<i4", 2)]))
    np.save("objects.npy", np.array([None] * 3))
    np.save("strings.npy", np.array(["a", "bc", ""], "<U2"))
    np.save("dates.npy", np.zeros(3, "datetime64[D]"))


def check_everyday() -> None:
    archive = np.load("everyday_ours.npz")
    assert archive.files == ["arr_0", "arr_1", "größe"]
    with open("stream_ours.npy", "rb") as file:
        for name, array in zip(archive.files, EVERYDAY, strict=True):
            assert_same(np.load(file), array)
            assert_same(archive[name], array)
        assert not file.read()


def large_arrays() -> dict[str, Any]:
    large = np.zeros(LARGE, "u1")
    large[[0, -1]] = 1, 2
    return {"large": large, "after": np.arange(3, dtype="i8")}


def write_large_stored() -> None:
    np.savez("large.npz", **large_arrays())


def write_large_compressed() -> None:
    np.savez_compressed("large.npz", **large_arrays())


def check_large() -> None:
    archive = np.load("large.npz")
    large = archive["large"]
    assert large.shape == (LARGE,) and np.count_nonzero(large) == 2
    assert (large[0], large[-1]) == (1, 2)
    assert_same(archive["after"], np.arange(3, dtype="i8"))


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    globals()[sys.argv[1]]()
