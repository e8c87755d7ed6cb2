"""Builds the library and the tool with cargo, and puts them in the wheel.

They are installed in the environment's own lib and bin, beside what Intel's wheels install.
"""

import json
import os
import platform
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SYCL = "intel-sycl-rt"
SYCL_VERSION = "2026.2.1"
LIBRARY = "libmgpu_oneapi.so"


def installed_sycl_root() -> Path:
    for file in metadata.files(SYCL) or []:
        if file.match("include/sycl/sycl.hpp"):
            return Path(str(file.locate())).resolve().parents[2]
    raise RuntimeError(f"{SYCL} has no headers; set MGPU_SYCL_ROOT to a oneAPI compiler folder")


def build(root: Path) -> dict[str, Path]:
    """Gives cargo's products by their names."""
    cargo = shutil.which("cargo") or shutil.which("cargo", path=Path.home() / ".cargo/bin")
    if cargo is None:
        raise RuntimeError("cargo is missing: install Rust with rustup, or install a built wheel")
    sycl = os.environ.get("MGPU_SYCL_ROOT") or str(installed_sycl_root())
    messages = subprocess.run(
        [cargo, "build", "--release", "--locked", "--message-format=json-render-diagnostics"],
        cwd=root,
        env={**os.environ, "MGPU_SYCL_ROOT": sycl},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout.splitlines()
    files = (Path(file) for line in messages for file in json.loads(line).get("filenames", []))
    return {file.name: file for file in files}


def platform_tag(files: list[Path]) -> str:
    """Names the newest glibc that the files ask for."""
    minors = (re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes()) for file in files)
    return f"manylinux_2_{max(int(minor) for found in minors for minor in found)}_x86_64"


class CargoHook(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        return [] if os.environ.get("MGPU_SYCL_ROOT") else [f"{SYCL}=={SYCL_VERSION}"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise RuntimeError("mgpu-oneapi supports only Linux on x86-64")
        root = Path(self.root)
        products = build(root)
        tool, library = products["mgpu"], products[LIBRARY]
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag([tool, library])}"
        build_data["shared_scripts"][str(tool)] = "mgpu"
        build_data["shared_data"][str(library)] = f"lib/{LIBRARY}"
        build_data["shared_data"][str(root / "ffi/mgpu.h")] = "include/mgpu.h"
        build_data["shared_data"][str(root / "examples")] = "share/doc/mgpu-oneapi/examples"
