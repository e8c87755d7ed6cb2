"""`mgpu run` on the CPU device, beside IREE's CPU back end and onnxruntime, in CPU time.

Usage: main.py [NAME]...    such as `matmul` or `resnet_18`; the default is everything
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import iree.runtime
import models
import numpy as np
import onnx
import onnxruntime
import operations

CALLS = 12
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
# Run by a small process, because a child inherits its parent's peak memory.
MEASURE = """
import resource, subprocess, sys, time
began = time.monotonic()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(status)
"""


def measure(command, folder):
    """Its stderr, its wall and CPU seconds, and the most megabytes that one of its processes had."""
    environment = {**os.environ, "MGPU_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stderr, *map(float, done.stdout.split())


def mgpu_command(source, inputs, expected):
    """It fails unless the result is within 1e-4."""
    command = ["mgpu", "run", source, "--device=cpu", "--entry-point=forward"]
    for number, (flag, array) in enumerate(
        [*(("-i", it) for it in inputs), ("--expect", expected)]
    ):
        np.save(source.with_name(f"{number}.npy"), array)
        command += [flag, source.with_name(f"{number}.npy")]
    return command


def time_mgpu(command, folder):
    report = measure([*command, f"--repeat={CALLS}"], folder)[0]
    return float(re.search(r"CPU time.* median ([\d.]+)", report)[1])


def median_milliseconds(call):
    times = []
    for _ in range(CALLS):
        began = time.process_time()
        call()
        times.append((time.process_time() - began) * 1000)
    return statistics.median(times[1:])


def time_iree(source, inputs, expected):
    """A call's milliseconds on one thread, which wastes none, and the compiler's measurements."""
    compiled = source.with_suffix(".vmfb")
    compiling = measure(["iree-compile", *IREE_FLAGS, source, "-o", compiled], source.parent)
    module = iree.runtime.load_vm_flatbuffer(compiled.read_bytes(), driver="local-sync")
    device = iree.runtime.get_device("local-sync")
    arguments = [iree.runtime.asdevicearray(device, array) for array in inputs]
    np.testing.assert_allclose(module.forward(*arguments).to_host(), expected, 1e-3, 1e-3)
    return median_milliseconds(lambda: module.forward(*arguments)), compiling


def time_operation(operation, folder):
    source, times = folder / "program.mlir", {}
    for variant in ["round", "ragged", "dynamic"]:
        text, inputs, expected = operations.program(operation, variant)
        source.write_text(text)
        times[variant] = time_mgpu(mgpu_command(source, inputs, expected), folder)
        if variant == "round":
            theirs, _ = time_iree(source, inputs, expected)
    ours = times["round"]
    print(
        f"{operation.__name__:12} {ours:7.2f} ms, IREE {theirs:7.2f} ms: {ours / theirs:.2f}x;"
        f" ragged {times['ragged'] / ours:.2f}x and dynamic {times['dynamic'] / ours:.2f}x of ours",
        flush=True,
    )


def time_model(make, folder):
    (model, inputs), saved, source = make(), folder / "model.onnx", folder / "model.mlir"
    onnx.save(model, saved)
    models.to_linalg(saved, source)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(saved, options)
    feed = {it.name: array for it, array in zip(session.get_inputs(), inputs, strict=True)}
    expected = session.run(None, feed)[0]
    reference = median_milliseconds(lambda: session.run(None, feed))

    command = mgpu_command(source, inputs, expected)
    first, second = measure(command, folder), measure(command, folder)
    ours, (theirs, compiling) = time_mgpu(command, folder), time_iree(source, inputs, expected)
    print(
        f"{make.__name__:12} {ours:7.2f} ms, IREE {theirs:7.2f} ms: {ours / theirs:.2f}x;"
        f" onnxruntime {reference:.2f} ms\n{'':12} weights {saved.stat().st_size / 1e6:.0f} MB"
    )
    for name, it in [("first run", first), ("second run", second), ("iree-compile", compiling)]:
        print(f"{'':12} {name}: {it[1]:.1f} s, {it[2]:.1f} s of CPU, {it[3]:.0f} MB", flush=True)


def main():
    # On several cores, CPU time would also count threads that spin, or that share a core's units.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    works = [(time_operation, it) for it in operations.OPERATIONS]
    works += [(time_model, it) for it in [models.resnet_18, models.minilm_l6]]
    for run, work in works:
        if work.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                run(work, Path(folder))


if __name__ == "__main__":
    main()
