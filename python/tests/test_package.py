"""The installed files, the devices, and what fails before a call."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mgpu_oneapi

EMPTY = "func.func @nothing() { return }"


def test_the_installed_files() -> None:
    assert Path(mgpu_oneapi.library_path()).read_bytes().startswith(b"\x7fELF")
    assert "mgpuLaunchKernel" in Path(mgpu_oneapi.include_path(), "mgpu.h").read_text()
    assert Path(mgpu_oneapi.__file__).with_name("py.typed").is_file()


def test_devices() -> None:
    devices = mgpu_oneapi.devices()
    assert {it.backend for it in devices if it.kind == "cpu"} == {"sycl", "opencl"}
    assert sum(it.default for it in devices) == 1


def test_a_program_that_does_not_compile(tmp_path: Path) -> None:
    with pytest.raises(mgpu_oneapi.Error, match=r"2:.*undeclared SSA value"):
        mgpu_oneapi.compile("func.func @f() -> i32 {\n return %x : i32 }")
    with pytest.raises(mgpu_oneapi.Error, match=r"missing\.mlir"):
        mgpu_oneapi.compile(str(tmp_path / "missing.mlir"))


def test_without_mlir(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(mgpu_oneapi.Error, match="install the package mlir-22-tools"):
        mgpu_oneapi.compile(EMPTY)


def test_a_damaged_module() -> None:
    text = """module attributes {gpu.container_module} {
      gpu.binary @kernels [#gpu.object<#spirv.target_env<#spirv.vce<v1.0, [Kernel], []>,
          #spirv.resource_limits<>>, "\\03\\02\\23\\07">]
      func.func @nothing() { return }
    }"""
    with pytest.raises(mgpu_oneapi.Error) as caught:
        mgpu_oneapi.compile(text)
    assert caught.value.kind == "InvalidModule"


def test_the_interpreter_outlives_a_missing_device(tmp_path: Path) -> None:
    script = f"""
import atexit, mgpu_oneapi
atexit.register(print, "at exit")
try:
    mgpu_oneapi.compile({EMPTY!r})
except mgpu_oneapi.Error as error:
    print(error.kind)
"""
    environment = {**os.environ, "MGPU_DEVICE": "opencl:99"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert output == b"NoDevice\nat exit\n"
