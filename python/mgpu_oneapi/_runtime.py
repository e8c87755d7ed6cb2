"""Calls the runtime library so that its errors become exceptions."""

import ctypes
import functools

from ._errors import Error
from ._files import library_path


class _Failure(ctypes.Structure):
    _fields_ = (
        ("number", ctypes.c_int32),
        *((name, ctypes.c_char_p) for name in ("kind", "call", "cause", "device", "advice")),
    )


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(library_path())
    loaded.mgpuTryCall.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
    loaded.mgpuTryCall.restype = ctypes.c_void_p
    loaded.mgpuErrorDestroy.argtypes = (ctypes.c_void_p,)
    loaded.mgpuErrorDestroy.restype = None
    return loaded


def take_error(address: int) -> Error:
    """Turns an `mgpuError *` into an exception, and frees it."""
    failure = _Failure.from_address(address)
    kind, call, cause, advice, device = (
        (text or b"").decode(errors="replace")
        for text in (failure.kind, failure.call, failure.cause, failure.advice, failure.device)
    )
    library().mgpuErrorDestroy(address)
    return Error(kind, call, cause, advice, device or None)


def call(name: str, *arguments: int) -> int:
    """Calls a function of mgpu.h that takes integers and pointers."""
    words = (ctypes.c_uint64 * max(len(arguments), 1))(*arguments)
    if failure := library().mgpuTryCall(getattr(library(), name), words, len(arguments)):
        raise take_error(failure)
    return int(words[0])


def start() -> None:
    """Picks the device. A program's constructors must not be the first to ask for one."""
    call("mgpuStreamDestroy", call("mgpuStreamCreate"))
