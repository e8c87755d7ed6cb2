"""Checks a call's arguments against its signature, and encodes them for glue.c."""

import ctypes
import functools
import numbers
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ._types import Array, Scalar
from ._views import View, foreign, plain_strides, span

END, INTEGER, FLOAT, ARRAY = range(4)
HostArray = np.ndarray[Any, Any]
# NumPy's C ABI puts the data pointer first. Reading it is much faster than `ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_word_at = ctypes.c_size_t.from_address
_probe = np.empty(1)
if _word_at(id(_probe) + _DATA_OFFSET).value != _probe.ctypes.data:
    raise ImportError("mgpu_oneapi needs CPython, and NumPy's usual layout of an array")


def _fits(of: Array, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...] | None:
    """The strides for the descriptor, or None if the type has another layout."""
    wanted = plain_strides(shape) if of.strides is None else of.strides
    if wanted == strides:
        return strides
    # A stride that leads to no element may be anything.
    if 0 not in shape and any(
        want is not None and want != stride and size > 1
        for want, stride, size in zip(wanted, strides, shape)
    ):
        return None
    return tuple(stride if want is None else want for want, stride in zip(wanted, strides))


def _check(of: Array, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if dtype not in of.dtypes:
        raise TypeError(f"has elements of {dtype}, not {of.dtypes[0]}")
    if len(shape) != len(of.shape) or any(
        it not in (None, size) for it, size in zip(of.shape, shape)
    ):
        raise ValueError(f"has the shape {shape}")


@functools.lru_cache(maxsize=1024)
def _plan(
    of: Array,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    byte_strides: tuple[int, ...],
    is_usable: bool,
) -> tuple[bool, int, int, tuple[int, ...]]:
    """For a host array: whether to copy it, its bytes' start and count, and its extents."""
    _check(of, dtype, shape)
    size, strides = dtype.itemsize, None
    if is_usable and not any(stride % size for stride in byte_strides):
        strides = _fits(of, shape, tuple(stride // size for stride in byte_strides))
    needs_copy = strides is None
    if strides is None and (strides := _fits(of, shape, plain_strides(shape))) is None:
        raise ValueError(f"has the strides {byte_strides}, in bytes")
    low, high = (0, 0) if 0 in shape else span(shape, strides)
    return needs_copy, low * size, (high - low) * size, shape + strides


@functools.cache
def _encoder(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{count}q").pack


class Arguments:
    """The words of one call, and the memory that they point to."""

    __slots__ = ("addresses", "arrays", "owners", "stand_ins", "words")

    def __init__(self) -> None:
        self.words: list[int] = []
        self.addresses: list[int] = []
        self.owners: list[object] = []
        # Each host array that is passed as a memref.
        self.arrays: list[HostArray] = []
        # Positions in `arrays`, with the copy that was passed in the array's place.
        self.stand_ins: list[tuple[int, HostArray]] = []

    def add_scalar(self, of: Scalar, value: Any) -> None:
        first, last = of.dtypes[0], of.dtypes[-1]
        if first.kind == "f":
            if not isinstance(value, (float, numbers.Real)):
                raise TypeError(f"is a {type(value).__name__}, not a real number")
            bits = struct.pack("f4x" if first.itemsize == 4 else "d", value)
            self.words += FLOAT, int.from_bytes(bits, "little", signed=True)
            return
        try:
            number = operator.index(bool(value) if isinstance(value, np.bool_) else value)
        except TypeError:
            raise TypeError(f"is a {type(value).__name__}, not an integer") from None
        width = 1 if first.kind == "b" else 8 * first.itemsize
        low = -(1 << width - 1) if first.kind == "i" else 0
        if not low <= number < 1 << width - (last.kind == "i"):
            raise ValueError(f"is {number}, which does not fit")
        self.words += INTEGER, number if number < 1 << 63 else number - (1 << 64)

    def add_array(self, of: Array, value: object) -> None:
        array = value if isinstance(value, np.ndarray) else foreign(value)
        if not isinstance(array, np.ndarray):
            if array is None:
                raise TypeError(f"is a {type(value).__name__}, not an array")
            self._add_device_array(of, array)
            return
        flags, shape, passed = array.flags, array.shape, array
        is_usable = flags.aligned and (flags.writeable or of.is_tensor)
        needs_copy, low, size, extents = _plan(of, array.dtype, shape, array.strides, is_usable)
        if needs_copy:
            passed = np.array(array, order="C")
        if not of.is_tensor:
            if needs_copy:
                self.stand_ins.append((len(self.arrays), passed))
            self.arrays.append(array)
        address = _word_at(id(passed) + _DATA_OFFSET).value if size else 0
        self._describe(passed, address, low, size, extents)

    def _add_device_array(self, of: Array, view: View) -> None:
        _check(of, view.dtype, view.shape)
        strides = _fits(of, view.shape, view.strides)
        if strides is None:
            raise ValueError(f"has the strides {view.strides}, and a device array is never copied")
        if not (view.is_writable or of.is_tensor):
            raise ValueError("is read-only, and a memref can be written to")
        address = 0 if 0 in view.shape else view.address
        self._describe(view.owner, address, 0, 0, view.shape + strides)

    def _describe(
        self, owner: object, address: int, low: int, size: int, extents: tuple[int, ...]
    ) -> None:
        self.owners.append(owner)
        self.addresses.append(address)
        self.words += ARRAY, 3 + len(extents), address + low, size, address, address, 0
        self.words += extents

    def encode(self) -> bytes:
        for position, _ in self.stand_ins:
            others = self.arrays[:position] + self.arrays[position + 1 :]
            if any(np.shares_memory(self.arrays[position], other) for other in others):
                raise ValueError(
                    "two memref arguments overlap, and one must be copied, since it is read-only "
                    "or has another layout than its type; pass a copy, or give the type strides"
                )
        return _encoder(len(self.words) + 1)(*self.words, END)

    def write_back(self) -> None:
        for position, copy in self.stand_ins:
            array = self.arrays[position]
            if array.flags.writeable:
                array[...] = copy
            elif array.tobytes() != copy.tobytes():
                raise ValueError("the function wrote to a read-only array; the array is unchanged")
