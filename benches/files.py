"""NumPy's side of benches/files.rs: `OPERATION SECONDS FOLDER` prints the best time in seconds."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

operation, seconds, folder = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
source, output = str(folder / "array.npy"), folder / "output"
stored, compressed = str(folder / "stored.npz"), str(folder / "compressed.npz")
array = np.load(source)


def load_stream() -> None:
    with open(source, "rb") as file:
        np.load(file)


def load_member(path: str) -> None:
    with np.load(path) as archive:
        archive["a"]


def save(write: Callable[[BinaryIO], None]) -> None:
    with open(output, "wb") as file:
        write(file)
        if operation.endswith("synced"):
            file.flush()
            os.fsync(file.fileno())


operations: dict[str, Callable[[], object]] = {
    "load": lambda: np.load(source),
    "load stream": load_stream,
    "load npz": lambda: load_member(stored),
    "load npz compressed": lambda: load_member(compressed),
    "save": lambda: save(lambda file: np.save(file, array)),
    "save npz": lambda: save(lambda file: np.savez(file, a=array)),
    "save npz compressed": lambda: save(lambda file: np.savez_compressed(file, a=array)),
}

times: list[float] = []
if operation == "prepare":
    np.save(source, array)
    np.savez(stored, a=array)
    np.savez_compressed(compressed, a=array)
else:
    work, start = operations[operation.removesuffix(" synced")], time.perf_counter()
    while len(times) < 3 or time.perf_counter() - start < seconds:
        output.unlink(missing_ok=True)
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
print(min(times, default=0.0))
