# ruff: noqa: F821 (lit defines `config` and `lit_config`)
"""Gives MLIR's substitutions their usual meaning, with the GPU libraries taken from a prefix."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import lit.formats

ours = Path(lit_config.params["prefix"]) / "lib"
mlir = Path(shutil.which("mlir-runner")).resolve().parent.parent / "lib"

config.name = "drop-in"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.environment = dict(os.environ)
# As docs/swapping.md advises: MLIR 23 would otherwise make a binary for one GPU.
version = subprocess.check_output(["mlir-opt", "--version"], text=True)
needs_format = int(re.search(r"LLVM version (\d+)", version)[1]) >= 23
config.substitutions.append(("%{format}", " binary-format=isa" if needs_format else ""))
for name in ("mlir_sycl_runtime", "mlir_levelzero_runtime"):
    config.substitutions.append((f"%{name}", str(ours / f"lib{name}.so")))
for name in ("mlir_runner_utils", "mlir_c_runner_utils"):
    config.substitutions.append((f"%{name}", str(min(mlir.glob(f"lib{name}.so*")))))
