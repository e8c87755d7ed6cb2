"""Compiles a program with `mgpu build`, and loads it."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from . import _runtime
from ._files import installed, run_tool, tool_error
from ._function import Function
from ._glue import Glue

# In the header that `mgpu build` writes, each prototype follows a comment with its MLIR type.
_PROTOTYPE = re.compile(r"^/\* (\(.*) \*/\n(?:.*\n)*?.* _mlir_ciface_(\w+)\(", re.MULTILINE)


class Program:
    """A compiled program. Its attributes are its public functions."""

    def __init__(self, glue: Glue, signatures: dict[str, str]) -> None:
        self.__glue = glue
        self.__signatures = signatures

    def __getattr__(self, name: str) -> Function:
        if name.startswith(("__", "_Program__")):
            raise AttributeError(name)
        if name not in self.__signatures:
            known = ", ".join(self.__signatures)
            raise AttributeError(f"the program has no public function @{name}; it has: {known}")
        function = Function(self.__glue, name, self.__signatures[name])
        setattr(self, name, function)
        return function

    def __dir__(self) -> list[str]:
        return list(self.__signatures)

    def __repr__(self) -> str:
        return f"<mgpu_oneapi.Program with {', '.join(self.__signatures)}>"


def compile(
    source: str | bytes | os.PathLike[str],
    *,
    pipeline: str = "auto",
    mlir_opt: str | os.PathLike[str] | None = None,
) -> Program:
    """Compiles MLIR text or bytecode, or the file that `source` names.

    A string is text if it has a brace or a line end, and names no file.
    """
    if isinstance(source, str) and re.search(r"[{\n]", source) and not os.path.isfile(source):
        source = source.encode()
    file, text = ("-", source) if isinstance(source, bytes) else (os.path.abspath(source), b"")
    options = [f"--pipeline={pipeline}"]
    if mlir_opt is not None:
        options.append(f"--mlir-opt={os.fspath(mlir_opt)}")
    with tempfile.TemporaryDirectory(prefix="mgpu-") as name:
        folder = Path(name)
        shutil.copy(installed("include/mgpu.h"), folder)
        glue = shutil.copy(Path(__file__).with_name("glue.c"), folder)
        library = folder / "program.so"
        options += ["--shared", f"--shared-libs={glue}", f"--output={library}"]
        run = run_tool("build", file, *options, text=text)
        if run.returncode != 0:
            raise tool_error("compile", "Compile", run)
        prototypes = _PROTOTYPE.findall(library.with_suffix(".h").read_text())
        _runtime.start()
        return Program(Glue(library), {name: signature for signature, name in prototypes})
