"""Reads the MLIR types of a function's signature."""

import importlib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

Extents = tuple[int | None, ...]

_FLOATS = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_SMALL_FLOATS = {"bf16": "bfloat16", "f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2"}


@dataclass(frozen=True)
class Scalar:
    text: str
    # A signless integer has two. Results have the first.
    dtypes: tuple[np.dtype[Any], ...]


# Compared by identity, which makes it a cheap key.
@dataclass(frozen=True, eq=False)
class Array:
    """A tensor or a memref. None stands for a `?`, and for the strides of a plain layout."""

    text: str
    dtypes: tuple[np.dtype[Any], ...]
    shape: Extents
    strides: Extents | None
    is_tensor: bool


def _split(text: str) -> list[str]:
    """Splits at the commas outside all brackets."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"->|[][(){}<>,]", text):
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def _dtypes(element: str) -> tuple[np.dtype[Any], ...]:
    if element == "i1":
        return (np.dtype(bool),)
    if element in _FLOATS:
        return (np.dtype(_FLOATS[element]),)
    if element in _SMALL_FLOATS:
        try:
            return (
                np.dtype(getattr(importlib.import_module("ml_dtypes"), _SMALL_FLOATS[element])),
            )
        except ImportError:
            raise TypeError(f"arrays of {element} need the package ml_dtypes") from None
    integer = re.fullmatch(r"([su]?)i(8|16|32|64)", "i64" if element == "index" else element)
    if not integer:
        raise TypeError(f"NumPy has no type for {element}")
    names = {"": ("int", "uint"), "s": ("int",), "u": ("uint",)}[integer[1]]
    return tuple(np.dtype(name + integer[2]) for name in names)


def _extents(texts: list[str]) -> Extents:
    return tuple(None if text == "?" else int(text) for text in texts)


def _parse(text: str) -> Scalar | Array:
    array = re.fullmatch(r"(tensor|memref)<((?:(?:\d+|\?)x)*)(.*)>", text)
    if not array:
        return Scalar(text, _dtypes(text))
    element, *attributes = _split(array[3])
    strides = None
    for attribute in attributes:
        if layout := re.fullmatch(r"strided<\[(.*)\](?:, offset: \?)?>", attribute):
            strides = _extents(_split(layout[1]))
        elif not re.fullmatch(r"\d+( : i\d+)?|#gpu.address_space<global>", attribute):
            raise TypeError(f"no array can be passed as {text}, because of its {attribute}")
    shape = _extents(array[2].split("x")[:-1])
    return Array(text, _dtypes(element), shape, strides, array[1] == "tensor")


def parse_signature(text: str) -> tuple[list[Scalar | Array], list[Scalar | Array]]:
    """The types of the parameters, and of the results."""
    # An affine map has an arrow too, but inside brackets.
    arrows = (mark.start() for mark in re.finditer(r"\) -> ", text))
    end = next(at for at in arrows if text.count("(", 0, at) == text.count(")", 0, at + 1))
    results = text[end + len(") -> ") :]
    results = results[1:-1] if results.startswith("(") else results
    return [_parse(it) for it in _split(text[1:end])], [_parse(it) for it in _split(results)]
