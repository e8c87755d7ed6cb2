"""`mgpu run` on the CPU device, beside IREE's CPU back end and onnxruntime, in CPU time.

Usage: main.py [NAME]...    such as `matmul` or `resnet_18`; the default is everything
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import iree.runtime
import models
import numpy as np
import onnx
import onnxruntime
import operations

CALLS = 12
ROUNDS = 5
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
        np.save(source.with_suffix(f".{number}.npy"), array)
        command += [flag, source.with_suffix(f".{number}.npy")]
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


def best_in_turns(*contenders):
    """The least that each gives. A shared machine has slow phases, which last some seconds."""
    rounds = [[contender() for contender in contenders] for _ in range(ROUNDS)]
    return [min(results) for results in zip(*rounds, strict=True)]


def compile_with_iree(source):
    command = ["iree-compile", *IREE_FLAGS, source, "-o", source.with_suffix(".vmfb")]
    return measure(command, source.parent)[1:]


def iree_timer(source, inputs, expected):
    """It times what was compiled from `source` on one thread, which wastes none."""
    compiled = source.with_suffix(".vmfb").read_bytes()
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")
    device = iree.runtime.get_device("local-sync")
    arguments = [iree.runtime.asdevicearray(device, array) for array in inputs]
    np.testing.assert_allclose(module.forward(*arguments).to_host(), expected, 1e-3, 1e-3)
    return partial(median_milliseconds, lambda: module.forward(*arguments))


def time_operation(operation, folder):
    timers = []
    for variant in ["round", "ragged", "dynamic"]:
        text, inputs, expected = operations.program(operation, variant)
        source = folder / f"{variant}.mlir"
        source.write_text(text)
        if variant == "round":
            compile_with_iree(source)
            timers.append(iree_timer(source, inputs, expected))
        timers.append(partial(time_mgpu, mgpu_command(source, inputs, expected), folder))
    theirs, ours, ragged, dynamic = best_in_turns(*timers)
    print(
        f"{operation.__name__:12} {ours:7.2f} ms, IREE {theirs:7.2f} ms: {ours / theirs:.2f}x;"
        f" ragged {ragged / ours:.2f}x and dynamic {dynamic / ours:.2f}x of ours",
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
    command = mgpu_command(source, inputs, expected)

    def run(is_first):
        if is_first:
            shutil.rmtree(folder / "cache", ignore_errors=True)
        return measure(command, folder)[1:]

    starts = best_in_turns(lambda: run(True), lambda: run(False), lambda: compile_with_iree(source))
    ours, theirs, reference = best_in_turns(
        lambda: time_mgpu(command, folder),
        iree_timer(source, inputs, expected),
        lambda: median_milliseconds(lambda: session.run(None, feed)),
    )
    print(
        f"{make.__name__:12} {ours:7.2f} ms, IREE {theirs:7.2f} ms: {ours / theirs:.2f}x;"
        f" onnxruntime {reference:.2f} ms\n{'':12} weights {saved.stat().st_size / 1e6:.0f} MB"
    )
    for name, it in zip(["first run", "second run", "iree-compile"], starts, strict=True):
        print(f"{'':12} {name}: {it[0]:.1f} s, {it[1]:.1f} s of CPU, {it[2]:.0f} MB", flush=True)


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
