"""Times PyTorch, CuPy, nvmath and JAX on case files, beside stridekit, in one run.

    cargo build --release --example bandwidth
    python benches/gpu_peers.py target/release/examples/bandwidth benches/cases/transposes.csv

Prints CSV: microseconds for each library, empty where it cannot do the case. The method is the
bandwidth example's: events, L2 flushed before each run, the median of 7, every output compared.
JAX runs on a stream of its own, so it is timed by the clock, and only on large dense permutations.
"""

import csv
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import torch
from cuda.core import Device
from nvmath.internal.ndbuffer import NDBuffer

RUNS = 7
JAX_FROM_BYTES = 90_000_000
TYPES = {1: "int8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


@dataclass
class Side:
    strides: list[int]
    offset: int


@dataclass
class Case:
    name: str
    size: int
    shape: list[int]
    src: Side
    dst: Side

    @staticmethod
    def parse(row: dict[str, str]) -> "Case":
        def numbers(column: str) -> list[int]:
            return [int(word) for word in row[column].split()]

        src, dst = (Side(numbers(f"{s}_strides"), int(row[f"{s}_offset"])) for s in ("src", "dst"))
        bits = int("".join(filter(str.isdigit, row["type"])))
        return Case(row["name"], bits // 8, numbers("shape"), src, dst)

    def buffer(self, side: Side) -> cupy.ndarray:
        """Random bytes that are finite as doubles, in a buffer that holds the side."""
        reach = sum(max(s, 0) * (n - 1) for s, n in zip(side.strides, self.shape, strict=True))
        values = torch.randint(
            64, [(side.offset + reach + 1) * self.size], dtype=torch.int8, device="cuda"
        )
        return cupy.from_dlpack(values).view(TYPES[self.size])

    def view(self, side: Side, flat: cupy.ndarray) -> cupy.ndarray:
        strides = [stride * self.size for stride in side.strides]
        return cupy.ndarray(self.shape, flat.dtype, flat.data + side.offset * self.size, strides)

    def dense_order(self, side: Side) -> list[int] | None:
        """The axes from slowest to fastest, if the side has no gap."""
        order = sorted(range(len(self.shape)), key=lambda axis: -side.strides[axis])
        dense = [math.prod(self.shape[a] for a in order[i + 1 :]) for i in range(len(order))]
        return order if dense == [side.strides[a] for a in order] and side.offset == 0 else None


def by_events(copy: Callable[[], object], evicted: torch.Tensor) -> float:
    times = []
    for _ in range(RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # Long enough to hide Python's own time between the events.
        evicted.max()
        start.record()
        copy()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end))
    return float(statistics.median(times))


def by_jax(case: Case, src: cupy.ndarray, expected: cupy.ndarray) -> float | None:
    src_order, dst_order = case.dense_order(case.src), case.dense_order(case.dst)
    if src_order is None or dst_order is None or src.nbytes < JAX_FROM_BYTES:
        return None
    torch.cuda.synchronize()
    array = jax.numpy.from_dlpack(src.reshape([case.shape[axis] for axis in src_order]))
    transpose = jax.jit(lambda a: a.transpose([src_order.index(axis) for axis in dst_order]))
    assert (cupy.from_dlpack(transpose(array).block_until_ready()).ravel() == expected).all(), case
    start = time.perf_counter()
    for _ in range(4 * RUNS):
        result = transpose(array)
    result.block_until_ready()
    return 1e6 * (time.perf_counter() - start) / (4 * RUNS)


def time_peers(case: Case, evicted: torch.Tensor) -> list[float | None]:
    if case.size not in TYPES:
        return [None] * 4
    src, blank = case.buffer(case.src), case.buffer(case.dst)
    dst, expected = blank.copy(), blank.copy()
    cupy.copyto(case.view(case.dst, expected), case.view(case.src, src))

    def checked(copy: Callable[[], object]) -> float:
        dst[...] = blank
        copy()
        assert (dst == expected).all(), case
        return by_events(copy, evicted)

    views = case.view(case.dst, dst), case.view(case.src, src)
    by_torch = None
    if min(case.src.strides + case.dst.strides) >= 0:
        to, source = (
            torch.from_dlpack(flat).as_strided(case.shape, side.strides, side.offset)
            for flat, side in ((dst, case.dst), (src, case.src))
        )
        by_torch = checked(lambda: to.copy_(source))
    buffers, stream = [NDBuffer.from_cupy(view) for view in views], Device().default_stream
    return [
        by_torch,
        checked(lambda: cupy.copyto(*views)),
        checked(lambda: buffers[0].copy_(buffers[1], stream=stream, blocking=False)),
        by_jax(case, src, expected),
    ]


def time_stridekit(bandwidth: str, path: Path) -> dict[str, list[float | None]]:
    """Microseconds for memcpy and for stridekit, by case."""
    command = [bandwidth, str(path), "--spaces", "device", "--csv"]
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = csv.DictReader(table.splitlines())
    return {row["name"]: [float(row["flat_us"]), float(row["us"])] for row in rows}


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    Device().set_current()
    evicted = torch.zeros(200_000_000, dtype=torch.int32, device="cuda")
    print("set,name,memcpy,stridekit,torch,cupy,nvmath,jax")
    for path in map(Path, sys.argv[2:]):
        ours = time_stridekit(sys.argv[1], path)
        for row in csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()):
            case = Case.parse(row)
            times = ours[case.name] + time_peers(case, evicted)
            cells = ["" if us is None else f"{us:.2f}" for us in times]
            print(",".join([path.stem, case.name, *cells]), flush=True)


if __name__ == "__main__":
    main()
