"""Exchanges DLPack tensors with NumPy or, given `gpu`, with PyTorch on a GPU.

cargo build --features dlpack --example dlpack_bridge
python tests/python/dlpack.py target/debug/examples/libdlpack_bridge.so [gpu]
"""

import ctypes
import math
import sys
import weakref
from ctypes import c_bool, c_char_p, c_double, c_void_p, py_object

import numpy as np

bridge, api = ctypes.CDLL(sys.argv[1]), ctypes.pythonapi
on_gpu = sys.argv[2:] == ["gpu"]
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
for function, result, arguments in [
    (bridge.export_ramp, c_void_p, [c_bool]),
    (bridge.consume, c_double, [c_void_p, c_bool, c_bool]),
    (api.PyCapsule_New, py_object, [c_void_p, c_char_p, c_void_p]),
    (api.PyCapsule_GetPointer, c_void_p, [py_object, c_char_p]),
    (api.PyCapsule_SetName, ctypes.c_int, [py_object, c_char_p]),
]:
    function.restype, function.argtypes = result, arguments


class Ramp:
    def __dlpack__(self, **_):
        return api.PyCapsule_New(bridge.export_ramp(on_gpu), FRESH, None)

    def __dlpack_device__(self):
        return (2 if on_gpu else 1, 0)


def consume(array, writes=False, as_gpu=on_gpu):
    capsule = array.__dlpack__(max_version=(1, 0))
    tensor = api.PyCapsule_GetPointer(capsule, FRESH)
    api.PyCapsule_SetName(capsule, USED)
    return bridge.consume(tensor, as_gpu, writes)


def checksum(array):
    values = np.ravel(array.tolist())
    return values @ np.arange(len(values))


if on_gpu:
    import torch

    ramp = torch.from_dlpack(Ramp())
    assert ramp.is_cuda and ramp.stride() == (1, 3)
    theirs = torch.arange(60.0, dtype=torch.float64, device="cuda").reshape(6, 10)
    part, repeated = theirs[1::2, 3:].T, theirs[0].expand(3, 10)
    single = theirs.float()
    torch.cuda.synchronize()
    assert math.isnan(consume(theirs, as_gpu=False))
else:
    ramp = np.from_dlpack(Ramp())
    assert ramp.strides == (8, 24) and ramp.flags.writeable
    theirs = np.arange(60.0).reshape(6, 10)
    part, repeated = theirs[::-2, 3:].T, np.broadcast_to(theirs[0], (3, 10))
    single = theirs.astype("f4")
    lent = np.ones((2, 2))
    watcher = weakref.ref(lent)
    assert consume(lent) == 6
    del lent
    assert watcher() is None, "the tensor was not given back"

assert ramp.tolist() == np.arange(12).reshape(3, 4).tolist()
del ramp
assert consume(part) == checksum(part) and consume(repeated) == checksum(repeated)
assert math.isnan(consume(repeated, writes=True)) and math.isnan(consume(single))
assert consume(theirs[:0]) == 0 and math.isnan(consume(theirs[0]))
consume(part, writes=True)
assert theirs[:, 3].tolist() == [3, -1, 23, -1, 43, -1] and (theirs == -1).sum() == 3
print("DLPack works both ways")
