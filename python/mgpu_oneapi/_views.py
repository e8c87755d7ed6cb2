"""Says where an array's elements are, whichever library made it."""

import ctypes
import sys
from typing import Any, NamedTuple

import numpy as np

_DLPACK_CPU, _DLPACK_ONEAPI = 1, 14
_DLPACK_READ_ONLY, _DLPACK_COPIED = 1, 2
_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_BOOL = 6


class View(NamedTuple):
    # Of the first element.
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    # In elements.
    strides: tuple[int, ...]
    is_writable: bool
    # Keeps the memory alive.
    owner: object


def plain_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size
    return tuple(reversed(strides))


def span(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int]:
    """The offsets of the lowest element and of the one past the highest, if there are any."""
    low, high = 0, 1
    for size, stride in zip(shape, strides):
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return low, high


def foreign(value: Any) -> View | np.ndarray[Any, Any] | None:
    """A view of a device's array, once the work on it is done; or a host's array; or None."""
    if (interface := getattr(value, "__sycl_usm_array_interface__", None)) is not None:
        return _from_usm(value, interface)
    if not hasattr(value, "__dlpack_device__"):
        return None
    kind, index = value.__dlpack_device__()
    if kind == _DLPACK_CPU:
        return np.from_dlpack(value)
    if kind != _DLPACK_ONEAPI:
        raise TypeError(f"is on a device of DLPack type {int(kind)}, which is not a oneAPI device")
    return _from_dlpack(value, index)


def _from_usm(value: object, interface: dict[str, Any]) -> View:
    # The protocol orders nothing itself.
    queue = getattr(value, "sycl_queue", interface["syclobj"])
    if hasattr(queue, "wait"):
        queue.wait()
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    start, is_read_only = interface["data"]
    strides = tuple(interface.get("strides") or plain_strides(shape))
    address = start + interface.get("offset", 0) * dtype.itemsize
    return View(address, dtype, shape, strides, not is_read_only, value)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _export(value: Any, index: int) -> object:
    """Each library has its own idea of a oneAPI stream, so each is waited for in its own way."""
    queue = None
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        sys.modules["torch"].xpu.synchronize(value.device)
    elif "dpctl" in sys.modules:
        queue = sys.modules["dpctl"].SyclQueue(str(index))
    try:
        capsule = value.__dlpack__(stream=queue, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=queue)
    if queue is not None:
        queue.wait()
    return capsule


def _from_dlpack(value: object, index: int) -> View:
    # The capsule is only borrowed, so its own destructor releases the tensor.
    capsule = _export(value, index)
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        tensor, flags = _Tensor.from_address(pointer), 0
    else:
        managed = _VersionedTensor.from_address(pointer)
        if name != b"dltensor_versioned" or managed.version[0] != 1:
            raise TypeError("is exported in an unknown version of DLPack")
        tensor, flags = managed.tensor, managed.flags
    if tensor.lanes != 1 or tensor.code not in (*_DLPACK_KINDS, _DLPACK_BOOL):
        raise TypeError(f"has elements of DLPack type {tensor.code}, which is not supported")
    is_bool = tensor.code == _DLPACK_BOOL
    dtype = np.dtype("bool" if is_bool else f"{_DLPACK_KINDS[tensor.code]}{tensor.bits}")
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else plain_strides(shape)
    is_writable = not flags & (_DLPACK_READ_ONLY | _DLPACK_COPIED)
    return View(tensor.data + tensor.byte_offset, dtype, shape, strides, is_writable, capsule)
