"""Runs MLIR programs on Intel devices, with NumPy and device arrays as their arguments."""

from ._devices import Device, devices
from ._errors import Error
from ._files import include_path, library_path
from ._function import Function
from ._program import Program, compile

__all__ = [
    "Device",
    "Error",
    "Function",
    "Program",
    "compile",
    "devices",
    "include_path",
    "library_path",
]
