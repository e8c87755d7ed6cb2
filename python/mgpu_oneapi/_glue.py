"""A compiled program's library, and the functions that glue.c adds to it."""

import ctypes
import struct
import threading
from pathlib import Path
from typing import Any

from ._runtime import take_error

# glue.c's Outcome: the integer and floating-point registers, `stopped`, and the last text.
OUTCOME = struct.Struct("8s8sqQq")
MAX_ARGUMENTS = 512


class Glue:
    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))
        pointer = ctypes.c_void_p
        self.call = self._bind("call", pointer, ctypes.c_char_p, ctypes.c_int, pointer)
        self.copy = self._bind("copy", pointer, pointer, ctypes.c_uint64)
        self.release = self._bind("release", pointer)
        # A function's first call uploads its constants, which two threads must not do at once.
        self.first_call = threading.Lock()
        if failure := self._bind("load_error")():
            raise take_error(failure)

    def _bind(self, name: str, *parameters: Any) -> Any:
        function = self._library[f"_mlir_ciface_mgpu_python_{name}"]
        function.argtypes, function.restype = parameters, ctypes.c_void_p
        return function

    def address_of(self, name: str) -> int | None:
        return ctypes.cast(self._library[f"_mlir_ciface_{name}"], ctypes.c_void_p).value
