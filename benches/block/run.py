"""Builds block.cu with nvcc, runs it, and prints the speed of each case as a multiple of CUB's.

Usage: python3 benches/block/run.py [FILE.csv]    The file gets the times.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
SIZES = (1, 2, 4, 8, 16)


def build(size: int, folder: str) -> Path:
    program = Path(folder) / f"block{size}"
    options = ["-std=c++17", "-O3", "-arch=native", f"-I{HERE.parents[1] / 'kernels'}"]
    subprocess.run(
        ["nvcc", *options, f"-DELEMENT_BYTES={size}", "-o", program, HERE / "block.cu"], check=True
    )
    return program


def summarise(rows: list[str]) -> None:
    speeds: dict[str, dict[str, dict[tuple[int, int], float]]] = {}
    for row in rows:
        group, name, size, items, ours, cub = row.split(",")
        cases = speeds.setdefault(group, {}).setdefault(name, {})
        cases[int(size), int(items)] = float(cub) / float(ours)
    for group, names in speeds.items():
        print(f"\n{group}: 1, 2, 3, 4, 7 and 8 items of " + " | ".join(f"{s} B" for s in SIZES))
        for name, cases in names.items():
            cells = (
                " ".join(f"{v:.2f}" for (s, _), v in cases.items() if s == size) for size in SIZES
            )
            print(f"{name:24}" + " | ".join(cells))
        every = [(items, v) for cases in names.values() for (_, items), v in cases.items()]
        print(
            f"geometric mean {geometric_mean(v for _, v in every):.2f}, "
            f"with 2 items or more {geometric_mean(v for items, v in every if items > 1):.2f}, "
            f"worst {min(v for _, v in every):.2f}, "
            f"under 0.95: {sum(v < 0.95 for _, v in every)} of {len(every)}"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        programs = list(pool.map(lambda size: build(size, folder), SIZES))
        output = "".join(subprocess.check_output([program], text=True) for program in programs)
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text("group,name,bytes,items,stridekit_ms,cub_ms\n" + output)
    summarise(output.splitlines())


if __name__ == "__main__":
    main()
