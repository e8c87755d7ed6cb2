"""Turns what a function returned into Python's numbers and NumPy's arrays."""

import struct
from typing import Any

import numpy as np

from ._glue import Glue
from ._runtime import take_error
from ._types import Array, Scalar
from ._views import span

# What MLIR gives as the allocated pointer of a global.
_GLOBAL = 0xDEADBEEF


def layout(types: list[Scalar | Array]) -> struct.Struct:
    """The structure in which results come back. Native alignment is LLVM's too."""
    codes = (f"{3 + 2 * len(of.shape)}q" if isinstance(of, Array) else code(of) for of in types)
    return struct.Struct("".join(codes))


def code(of: Scalar) -> str:
    return "B" if of.text == "i1" else of.dtypes[0].char


def scalar(of: Scalar, value: Any) -> Any:
    # Only the lowest bit of an i1 is defined.
    return bool(value & 1) if of.text == "i1" else value


def _copy_out(glue: Glue, of: Array, descriptor: tuple[int, ...]) -> np.ndarray[Any, Any]:
    rank, dtype = len(of.shape), of.dtypes[0]
    aligned, offset = descriptor[1:3]
    shape, strides = descriptor[3 : 3 + rank], descriptor[3 + rank :]
    if 0 in shape:
        return np.empty(shape, dtype)
    low, high = span(shape, strides)
    size = dtype.itemsize
    copy = np.empty(high - low, dtype)
    if failure := glue.copy(copy.ctypes.data, aligned + (offset + low) * size, copy.nbytes):
        raise take_error(failure)
    return np.ndarray(shape, dtype, copy, -low * size, [stride * size for stride in strides])


def collect(
    glue: Glue, types: list[Scalar | Array], words: tuple[Any, ...], arguments: list[int]
) -> list[Any]:
    """Reads each result, and frees those that are not a global's or an argument's memory."""
    values, blocks, at = [], set(), 0
    for of in types:
        if isinstance(of, Scalar):
            values.append(scalar(of, words[at]))
            at += 1
        else:
            end = at + 3 + 2 * len(of.shape)
            values.append(_copy_out(glue, of, words[at:end]))
            blocks.add(words[at])
            at = end
    for block in blocks.difference((0, _GLOBAL), arguments):
        if failure := glue.release(block):
            raise take_error(failure)
    return values
