"""A compiled function that Python can call."""

import ctypes
import struct
from typing import Any

from . import _results
from ._arguments import Arguments
from ._errors import Error
from ._glue import MAX_ARGUMENTS, OUTCOME, Glue
from ._runtime import take_error
from ._types import Array, Scalar, parse_signature


class Function:
    """One of a program's public functions. A call releases the GIL, and ends when the work has."""

    def __init__(self, glue: Glue, name: str, signature: str) -> None:
        self.name = name
        self.signature = signature
        self._glue = glue
        self._address = glue.address_of(name)
        self._inputs, self._results = parse_signature(signature)
        if len(self._inputs) > MAX_ARGUMENTS:
            raise TypeError(f"@{name} has more than {MAX_ARGUMENTS} parameters")
        self._layout = _results.layout(self._results)
        self._outcome = ctypes.c_int64 * ((OUTCOME.size + self._layout.size + 7) // 8)
        self._returns_in_memory = len(self._results) > 1 or any(
            isinstance(of, Array) for of in self._results
        )
        self._is_warm = False

    def __repr__(self) -> str:
        return f"<mgpu_oneapi.Function @{self.name}{self.signature}>"

    def __call__(self, *values: object) -> Any:
        """Gives None, the one result, or a tuple of the results."""
        if self._is_warm:
            return self._call(values)
        with self._glue.first_call:
            result = self._call(values)
            self._is_warm = True
            return result

    def _call(self, values: tuple[object, ...]) -> Any:
        arguments, outcome = self._bind(values), self._outcome()
        words = arguments.encode()
        if failure := self._glue.call(self._address, words, self._returns_in_memory, outcome):
            raise take_error(failure)
        integer, real, stopped, text, text_bytes = OUTCOME.unpack_from(outcome)
        if stopped:
            message = ctypes.string_at(text, text_bytes).decode(errors="replace").strip()
            cause = message.removeprefix("mgpu: ") or "the program called abort or exit"
            raise Error("Assertion", f"@{self.name}", cause, "pass arguments that it accepts")
        result = self._read_results(outcome, integer, real, arguments) if self._results else None
        arguments.write_back()
        return result

    def _bind(self, values: tuple[object, ...]) -> Arguments:
        if len(values) != len(self._inputs):
            raise TypeError(f"@{self.name} takes {len(self._inputs)} arguments, not {len(values)}")
        arguments = Arguments()
        for position, (of, value) in enumerate(zip(self._inputs, values)):
            try:
                if isinstance(of, Scalar):
                    arguments.add_scalar(of, value)
                else:
                    arguments.add_array(of, value)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"argument {position} of @{self.name} ({of.text}) {error}") from None
        return arguments

    def _read_results(self, outcome: Any, integer: bytes, real: bytes, arguments: Arguments) -> Any:
        first = self._results[0]
        if isinstance(first, Scalar) and not self._returns_in_memory:
            register = real if first.dtypes[0].kind == "f" else integer
            return _results.scalar(first, struct.unpack_from(_results.code(first), register)[0])
        words = self._layout.unpack_from(outcome, OUTCOME.size)
        values = _results.collect(self._glue, self._results, words, arguments.addresses)
        return values[0] if len(values) == 1 else tuple(values)
