"""Finds the files that the wheel installs outside the package."""

import functools
import os
import subprocess
from importlib import metadata
from pathlib import Path

from ._errors import Error


@functools.cache
def installed(name: str) -> Path:
    try:
        listed = metadata.files("mgpu-oneapi") or []
    except metadata.PackageNotFoundError:
        listed = []
    candidates = [Path(str(file.locate())) for file in listed if file.name == Path(name).name]
    # pip install --target moves the files after it has listed them.
    candidates.append(Path(__file__).parents[1] / name)
    for path in candidates:
        if path.is_file():
            return Path(os.path.normpath(path))
    raise Error("NotInstalled", "mgpu_oneapi", f"{name} is missing", "install the wheel again")


def library_path() -> str:
    """The runtime library, for `ExecutionEngine(shared_libs=...)` and `mlir-runner`."""
    return str(installed("lib/libmgpu_oneapi.so"))


def include_path() -> str:
    """The folder that holds mgpu.h."""
    return str(installed("include/mgpu.h").parent)


def run_tool(*arguments: str, text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [installed("bin/mgpu"), *arguments],
        input=text,
        capture_output=True,
        env={**os.environ, "MGPU_LIBRARY": library_path()},
        check=False,
    )


def tool_error(call: str, kind: str, run: subprocess.CompletedProcess[bytes]) -> Error:
    cause = run.stderr.decode(errors="replace").strip().removeprefix("mgpu: ")
    return Error(kind, call, cause or f"mgpu ended with status {run.returncode}")
