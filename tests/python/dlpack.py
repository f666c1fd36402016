"""Trades DLPack tensors with NumPy and JAX or, given `gpu`, with PyTorch, CuPy and JAX on a GPU.

cargo build --features dlpack --example dlpack_bridge
python tests/python/dlpack.py target/debug/examples/libdlpack_bridge.so [gpu]
"""

import ctypes
import math
import os
import sys
import weakref
from ctypes import c_bool, c_char_p, c_double, c_void_p, py_object
from typing import Any

import numpy as np


class Route(ctypes.Structure):
    """`Route` in dlpack_bridge.rs."""

    _fields_ = [
        (name, c_bool) for name in ("on_gpu", "versioned", "mask", "pinned", "flipped", "writes")
    ]


bridge, api = ctypes.CDLL(sys.argv[1]), ctypes.pythonapi
signatures: list[tuple[Any, Any, list[Any]]] = [
    (bridge.export_ramp, c_void_p, [Route]),
    (bridge.consume, c_double, [c_void_p, Route]),
    (api.PyCapsule_New, py_object, [c_void_p, c_char_p, c_void_p]),
    (api.PyCapsule_GetName, c_char_p, [py_object]),
    (api.PyCapsule_GetPointer, c_void_p, [py_object, c_char_p]),
    (api.PyCapsule_SetName, ctypes.c_int, [py_object, c_char_p]),
]
for function, result, arguments in signatures:
    function.restype, function.argtypes = result, arguments

# A capsule keeps only a pointer to its name.
UNVERSIONED, VERSIONED = b"dltensor", b"dltensor_versioned"
USED = {name: b"used_" + name for name in (UNVERSIONED, VERSIONED)}
RAMP = np.arange(12).reshape(3, 4)
ON_GPU = sys.argv[2:] == ["gpu"]


class Ramp:
    """Our tensor, in the form that its consumer asks for."""

    def __init__(self, on_gpu: bool = ON_GPU, **flags: bool) -> None:
        self.route = Route(on_gpu=on_gpu, **flags)

    def __dlpack__(self, max_version: tuple[int, int] | None = None, **_: object) -> Any:
        self.route.versioned = max_version is not None
        name = VERSIONED if self.route.versioned else UNVERSIONED
        return api.PyCapsule_New(bridge.export_ramp(self.route), name, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2 if self.route.on_gpu else 1, 0)


def consume(array: Any, on_gpu: bool = ON_GPU, **flags: bool) -> float:
    capsule = array.__dlpack__(max_version=(1, 0))
    name = api.PyCapsule_GetName(capsule)
    tensor = api.PyCapsule_GetPointer(capsule, name)
    api.PyCapsule_SetName(capsule, USED[name])
    return float(bridge.consume(tensor, Route(on_gpu=on_gpu, versioned=name == VERSIONED, **flags)))


def checksum(array: Any) -> float:
    values = np.ravel(array.tolist())
    return float(values @ np.arange(len(values)))


def trade(library: Any, theirs: Any) -> None:
    """What holds for every library. `theirs` is its float32 array of shape (6, 10)."""
    assert library.from_dlpack(Ramp()).tolist() == RAMP.tolist()
    assert library.from_dlpack(Ramp(flipped=True)).tolist() == RAMP.tolist()
    assert library.from_dlpack(Ramp(mask=True)).tolist() == (RAMP % 2 == 1).tolist()
    # The checksum comes first, since reading an array waits for the work that makes it.
    part, mask = theirs[1::2, 3:].T, theirs > 17
    assert checksum(part) == consume(part) and checksum(mask) == consume(mask, mask=True)
    assert math.isnan(consume(theirs[0])) and math.isnan(consume(mask))
    print(f"DLPack works both ways with {library.__name__}")


def write_to(theirs: Any) -> None:
    assert consume(theirs[:0]) == 0
    consume(theirs[1::2, 3:].T, writes=True)
    assert theirs[:, 3].tolist() == [3, -1, 23, -1, 43, -1] and (theirs == -1).sum() == 3


def with_numpy() -> None:
    theirs = np.arange(60, dtype="f4").reshape(6, 10)
    trade(np, theirs)
    ramp = np.from_dlpack(Ramp())
    assert ramp.strides == (4, 12) and ramp.flags.writeable
    backwards, repeated = theirs[::-2, 3:].T, np.broadcast_to(theirs[0], (3, 10))
    assert consume(backwards) == checksum(backwards) and consume(repeated) == checksum(repeated)
    assert math.isnan(consume(repeated, writes=True))
    assert math.isnan(consume(np.full((2, 2), 255, "u1").view(bool), mask=True))
    write_to(theirs)
    lent = np.ones((2, 2), "f4")
    watcher = weakref.ref(lent)
    assert consume(lent) == 6
    del lent
    assert watcher() is None, "the tensor was not given back"


def with_jax() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as jnp

    trade(jnp, jnp.arange(60, dtype="float32").reshape(6, 10))


def with_pytorch() -> None:
    import torch

    theirs = torch.arange(60.0, device="cuda").reshape(6, 10)
    trade(torch, theirs)
    assert math.isnan(consume(theirs, on_gpu=False))
    assert math.isnan(consume(theirs[0].expand(3, 10), writes=True))
    write_to(theirs)
    assert torch.from_dlpack(Ramp(on_gpu=False, pinned=True)).tolist() == RAMP.tolist()

    ramp, graph = torch.from_dlpack(Ramp()), torch.cuda.CUDAGraph()
    assert ramp.is_cuda and ramp.stride() == (1, 3)
    with torch.cuda.graph(graph):
        theirs += 1
        del ramp
    graph.replay()
    assert theirs[0, 0] == 1


def with_cupy() -> None:
    import cupy

    theirs = cupy.arange(60, dtype="f4").reshape(6, 10)
    trade(cupy, theirs)
    write_to(theirs)
    assert (cupy.from_dlpack(Ramp(pinned=True)) + 0).tolist() == RAMP.tolist()
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.arange(60, dtype="f4").reshape(6, 10).T
    assert managed.__dlpack_device__()[0] == 13
    assert checksum(managed) == consume(managed) == consume(managed, on_gpu=False)


for check in (with_pytorch, with_cupy, with_jax) if ON_GPU else (with_numpy, with_jax):
    check()
