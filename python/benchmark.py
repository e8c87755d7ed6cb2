"""What a warm call from Python adds to the same compiled function, entered with ready arguments."""

import ctypes
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import mgpu_oneapi

CALLS, ROUNDS = 10, 1001


def microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    axpy = mgpu_oneapi.compile(Path(__file__).parent / "tests/memrefs.mlir").axpy
    x, y = np.ones(16, np.float32), np.ones(16, np.float32)
    axpy(2.0, x, y)
    runtime = ctypes.CDLL(mgpu_oneapi.library_path())
    # Arrays of their own, so that only this side finds its memory registered already.
    kept = [x.copy(), y.copy()]
    for array in kept:
        runtime.mgpuMemHostRegister(ctypes.c_void_p(array.ctypes.data), ctypes.c_uint64(x.nbytes))
    left, right = ((ctypes.c_int64 * 5)(it.ctypes.data, it.ctypes.data, 0, 16, 1) for it in kept)
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_float, ctypes.c_void_p, ctypes.c_void_p)
    bare = prototype(axpy._address or 0)
    rounds = [
        (microseconds(lambda: axpy(2.0, x, y)), microseconds(lambda: bare(2.0, left, right)))
        for _ in range(ROUNDS)
    ]
    ours, plain = (statistics.median(times) for times in zip(*rounds))
    print(
        f"package {ours:.1f} µs, bare {plain:.1f} µs: {ours / plain:.2f}x, {ours - plain:+.1f} µs"
    )


if __name__ == "__main__":
    main()
