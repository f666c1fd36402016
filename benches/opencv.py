"""Times OpenCV's transpose on the matrices of a case file, on one thread.

    python benches/opencv.py benches/cases/everyday.csv

Prints CSV: the best microseconds of many batches. A case that is no dense transpose of a matrix of
up to 10 MB is left out. The times include Python's call, so the first row gives that alone.
"""

import csv
import sys
import timeit
from pathlib import Path

import cv2
import numpy as np

TYPES = {8: np.uint8, 16: np.uint16, 32: np.float32, 64: np.float64}


def microseconds(rows: int, columns: int, bits: int) -> float:
    src = np.random.default_rng(0).integers(256, size=(rows, columns)).astype(TYPES[bits])
    dst = np.zeros((columns, rows), src.dtype)
    times = 1 + 10_000_000 // max(src.nbytes, 10_000)
    best = min(timeit.repeat(lambda: cv2.transpose(src, dst), number=times, repeat=15))
    assert (dst == src.T).all()
    return 1e6 * best / times


def main() -> None:
    cv2.setNumThreads(1)
    print(f"name,opencv\ncall,{microseconds(1, 1, 8):.2f}")
    for case in csv.DictReader(Path(sys.argv[1]).read_text().splitlines()):
        bits = int("".join(filter(str.isdigit, case["type"])))
        shape = [int(word) for word in case["shape"].split()]
        if len(shape) != 2 or bits not in TYPES or shape[0] * shape[1] * bits > 80_000_000:
            continue
        if (case["src_strides"], case["dst_strides"]) == (f"1 {shape[0]}", f"{shape[1]} 1"):
            print(f"{case['name']},{microseconds(shape[1], shape[0], bits):.2f}")


if __name__ == "__main__":
    main()
