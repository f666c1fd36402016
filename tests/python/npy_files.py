"""NumPy's side of tests/formats/npy.rs: `write FOLDER`, and then `check FOLDER`."""

import sys
from pathlib import Path

import numpy as np

step, folder = sys.argv[1], Path(sys.argv[2])
for code in ["b1", "u1", "f2", "i4", "f8", "c16"]:
    values = (np.arange(24) + (1j if code == "c16" else 0)).reshape(2, 3, 4).astype(code)
    for order in ("C", "F"):
        if step == "write":
            for name, mark in [("little", "<"), ("big", ">")]:
                np.save(folder / f"{code}_{order}_{name}.npy", values.astype(mark + code, order))
        else:
            ours = np.load(folder / f"{code}_{order}_ours.npy")
            assert ours.dtype == values.dtype and ours.flags[order] and (ours == values).all()

np.save(folder / "scalar.npy", 2.5)
np.savez(folder / "archive.npz", np.zeros(3))
np.save(folder / "records.npy", np.zeros(3, [("x", "f8")]))
np.save(folder / "objects.npy", np.array([None]))
with open(folder / "version3.npy", "wb") as file:
    np.lib.format.write_array(file, np.arange(3), version=(3, 0))
