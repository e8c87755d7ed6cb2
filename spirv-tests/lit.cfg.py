# ruff: noqa: F821 (lit defines `config` and `lit_config`)
"""Runs real MLIR programs on the device that MGPU_DEVICE names. See docs/contributing/mlir-tests.md."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lit.formats
from lit.TestingConfig import SubstituteCaptures

HERE = Path(__file__).resolve().parent


def find(program: str) -> Path:
    path = shutil.which(program)
    if path is None:
        lit_config.fatal(f'{program} is not on PATH; run: eval "$(./dev env)"')
    return Path(path).resolve()


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lit_config.fatal(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def read_groups() -> dict[str, list[str]]:
    """The tool's own groups of stock passes."""
    text = (HERE.parent / "crates" / "lower" / "passes.txt").read_text()
    groups = re.findall(r"^\[(.+)\]\n((?:.+\n)+)", text, re.MULTILINE)
    return {name: re.findall(r"^[^#\n].*", lines, re.MULTILINE) for name, lines in groups}


GROUPS = read_groups()
# What a user of stock MLIR would run: those groups, with none of the tool's rewrites between them.
KERNELS = "expand attach-xevm kernels-to-llvm addresses control-flow"
HOST = "launches async to-llvm compile"
GENERAL = f"outline {KERNELS} {HOST}"
PIPELINES = {
    "general": GENERAL,
    "async": f"outline async-region {KERNELS} {HOST}",
    "spaces": f"outline {KERNELS} address-spaces {HOST}",
    "linalg": f"bufferize parallel-loops map-loops launch-loops {GENERAL}",
    "sparse": f"prepare-sparse sparse-loops sparse-storage sparse-kernels finish-sparse {GENERAL}",
    "spirv": "attach-spirv kernels-to-spirv expand addresses control-flow bare-launches to-llvm "
    "compile",
}


def passes(name: str) -> str:
    """A pipeline as shell words. Flags can be combined with others, but cannot nest."""
    listed = [each for group in PIPELINES[name].split() for each in GROUPS[group]]
    if name != "spirv" and version > 22:
        listed[-1:] = GROUPS["compile-to-spirv"]
    if name == "spirv":
        return shlex.quote(f"--pass-pipeline=builtin.module({','.join(listed)})")
    bare = (re.sub(r"^[\w.]+\((.*)\)$", r"\1", each) for each in listed)
    return shlex.join("--" + each.replace("{", "=").removesuffix("}") for each in bare)


def command(name: str) -> str:
    """A pattern for `name` where it is a whole word of a RUN line."""
    return rf"(?<!\S){name}(?!\S)"


mgpu = find("mgpu")
mlir_opt = find(lit_config.params.get("mlir-opt", "mlir-opt"))
version = int(re.search(r"LLVM version (\d+)", output_of(mlir_opt, "--version"))[1])
runner = mlir_opt.with_name("mlir-runner" if version >= 20 else "mlir-cpu-runner")
library = os.environ.get("MGPU_LIBRARY") or mgpu.with_name("libmgpu_oneapi.so")
support = [
    min((mlir_opt.parent.parent / "lib").glob(f"libmlir_{name}.so*"))
    for name in ("runner_utils", "c_runner_utils", "async_runtime")
]
wrapper = shlex.split(lit_config.params.get("wrapper", ""))
check_results = lit_config.params.get("results", "on") != "off"

config.name = "mgpu"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest(execute_external=False)
config.test_source_root = str(HERE)
# The folder goes when lit ends, so every run starts with a cold module cache.
lit_config.scratch = tempfile.TemporaryDirectory(prefix="mgpu-lit-")
config.test_exec_root = lit_config.scratch.name
os.environ["MGPU_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
config.environment = dict(os.environ)

survey = json.loads(output_of(*wrapper, mgpu, "devices", "--json"))
device = next(device for device in survey["devices"] if device["default"])
config.available_features = {device["kind"], *device["abilities"]}
config.available_features |= {f"mlir-{older}" for older in range(19, version + 1)}
if version >= 22:
    config.available_features.add("llvm-route")
if check_results:
    # For programs whose host code follows what the device computed.
    config.available_features.add("results")

watch = shlex.join([str(HERE / "watch.sh")])
libraries = ",".join(map(str, [library, *support]))
substitutions = {
    command("refused"): "env EXPECTED_STATUS=1",
    command("mlir-opt"): shlex.quote(str(mlir_opt)),
    command("mlir-runner"): f"{watch} {shlex.join([*wrapper, str(runner)])}",
    "%{python}": shlex.quote(sys.executable),
    "%{version}": str(version),
    "%{libraries}": f"-O0 --entry-point-result=void --shared-libs={shlex.quote(libraries)}",
    "%{spirv-kernels}": passes("spirv").replace(",gpu-module-to-binary", ""),
    "%{general-kernels}": passes("general").rpartition(" ")[0],
    "%{general-unoptimized}": passes("general").replace("attach-target", "attach-target=O=0"),
    "%{spirv-without-bare-pointers}": passes("spirv").replace("kernels=true", "kernels=false"),
}
for pipeline in PIPELINES:
    substitutions[f"%{{{pipeline}}}"] = passes(pipeline)
if wrapper:
    # The wrapper must start the runner itself, so the tool only lowers.
    pattern = r"(?<!\S)(?:env ((?:\S+=\S+ )+))?mgpu run ([^|]*?)( 2>&1)? \|"
    start_runner = f"{watch} {shlex.join([*wrapper, str(runner)])} {substitutions['%{libraries}']}"
    substitutions[pattern] = SubstituteCaptures(
        f"{shlex.quote(str(mgpu))} lower --mlir-opt {shlex.quote(str(mlir_opt))} \\2"
        f" | env \\1{start_runner}\\3 |"
    )
else:
    tool = shlex.join([str(mgpu), "run", "--mlir-opt", str(mlir_opt)])
    substitutions[command("mgpu run")] = f"{watch} {tool}"
if not check_results:
    # Refusals still count: their exit status is checked, and they alone merge stderr.
    substitutions[r"(?<!2>&1 )\| FileCheck %s\S*"] = "| wc --bytes"
config.substitutions = list(substitutions.items())
