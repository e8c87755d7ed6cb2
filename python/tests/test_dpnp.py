"""Arrays in device memory, from dpnp."""

from typing import Any

import numpy as np
import pytest

from mgpu_oneapi import Program


@pytest.fixture
def dpnp(program: Program) -> Any:
    """Comes after `program`, which shows the environment's CPU device to SYCL."""
    return pytest.importorskip("dpnp", reason="dpnp is a large download; pip install dpnp")


class Exporter:
    """Offers an array through DLPack alone."""

    def __init__(self, array: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture(params=["usm", "dlpack"])
def offer(request: pytest.FixtureRequest) -> Any:
    return Exporter if request.param == "dlpack" else lambda array: array


@pytest.mark.parametrize("kind", ["device", "shared", "host"])
def test_a_view_is_used_in_place(program: Program, dpnp: Any, offer: Any, kind: str) -> None:
    expected = np.arange(35, dtype=np.float32).reshape(5, 7)
    whole = dpnp.asarray(expected, usm_type=kind)
    part = np.s_[3::-2, 1::3]
    expected[part] *= -1
    start = whole.__sycl_usm_array_interface__["data"][0]
    assert program.negate(offer(whole[part])) == start + 4 * (3 * 7 + 1)
    np.testing.assert_array_equal(whole.asnumpy(), expected)


def test_queued_work_comes_first(program: Program, dpnp: Any, offer: Any) -> None:
    x, y = dpnp.zeros(1 << 25, dtype="f4"), np.zeros(4, np.float32)
    tail, queue = offer(x[-4:]), x.sycl_queue
    for turn in range(1, 6):
        source = dpnp.full_like(x, turn)
        queue.wait()
        # On a CPU, dpnp's own operations are mostly done when they return. A copy is not.
        queue.memcpy_async(x.get_array().usm_data, source.get_array().usm_data, x.nbytes)
        y[:] = 0
        program.axpy(1, tail, y)
        assert y.tolist() == [turn] * 4
        x += 10
        program.axpy(1, tail, y)
        assert y.tolist() == [2 * turn + 10] * 4


def test_what_would_need_a_copy_is_refused(program: Program, dpnp: Any, offer: Any) -> None:
    x = dpnp.ones(4, dtype="f4")
    with pytest.raises(ValueError, match="never copied"):
        program.fill(offer(x[::2]), 2)
    with pytest.raises(TypeError, match="int32, not float32"):
        program.fill(offer(x.astype("i4")), 2)
    x.flags.writable = False
    with pytest.raises(ValueError, match="read-only"):
        program.fill(offer(x), 2)
