"""Arguments, results and errors of compiled functions."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest

import mgpu_oneapi
from mgpu_oneapi import Error, Program

TENSORS = """
func.func @add(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?x3xf32>) {
  %sum = linalg.add ins(%a, %b : tensor<?x3xf32>, tensor<?x3xf32>)
                    outs(%a : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %sum, %b : tensor<?x3xf32>, tensor<?x3xf32>
}
"""


def numbers(*shape: int) -> np.ndarray[Any, Any]:
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def check_axpy(program: Program, size: int = 5) -> None:
    x, y = numbers(size), numbers(size)
    assert program.axpy(2, x, y) is None
    np.testing.assert_array_equal(y, 3 * x)


@pytest.mark.parametrize("size", [0, 1, 5, 100_000])
def test_a_memref_is_changed_in_place(program: Program, size: int) -> None:
    check_axpy(program, size)


@pytest.mark.parametrize("part", [np.s_[:], np.s_[1:4, 2:], np.s_[::-2, ::3], np.s_[2:3, ::-1]])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_strided_type_takes_a_view_as_it_is(program: Program, part: Any, order: Any) -> None:
    whole, expected = numbers(5, 7).copy(order), numbers(5, 7)
    expected[part] *= -1
    assert program.negate(whole[part]) == whole[part].ctypes.data
    np.testing.assert_array_equal(whole, expected)


def test_a_plain_type_takes_a_view_through_a_copy(program: Program) -> None:
    y = numbers(6)
    program.axpy(10, y[::2], y[::-2])
    assert y.tolist() == [1, 52, 3, 34, 5, 16]


def test_a_field_of_a_packed_record_is_copied(program: Program) -> None:
    records = np.ones((2, 2), dtype=[("tag", "u1"), ("value", "f4")])
    program.negate(records["value"])
    assert records.tolist() == [[(1, -1)] * 2] * 2


def test_one_array_may_be_passed_twice(program: Program) -> None:
    x = numbers(3)
    program.axpy(1, x, x)
    assert x.tolist() == [2, 4, 6]


def test_a_copy_that_would_hide_an_overlap_is_refused(program: Program) -> None:
    x = numbers(4)
    with pytest.raises(ValueError, match="overlap"):
        program.axpy(1, x, x[::-1])


def test_a_read_only_array_is_read_and_never_written(program: Program) -> None:
    ones, y = np.broadcast_to(np.float32(1), 3), numbers(3)
    program.axpy(1, ones, y)
    assert y.tolist() == [2, 3, 4]
    with pytest.raises(ValueError, match="wrote to a read-only array"):
        program.axpy(1, y, ones)
    assert ones.tolist() == [1, 1, 1]


def test_dlpack_from_the_host(program: Program) -> None:
    y = numbers(2)

    class Exporter:
        __dlpack__, __dlpack_device__ = y.__dlpack__, y.__dlpack_device__

    program.axpy(1, numbers(2), Exporter())
    assert y.tolist() == [2, 4]


def test_tensors_are_values() -> None:
    add = mgpu_oneapi.compile(TENSORS).add
    for a in numbers(4, 3), numbers(3, 4).T, numbers(0, 3):
        before, b = a.copy(), 10 * a
        total, same = add(a, b)
        np.testing.assert_array_equal(total, 11 * before)
        np.testing.assert_array_equal(a, before)
        np.testing.assert_array_equal(same, b)
        assert total.dtype == np.float32 and not np.shares_memory(same, b)


def test_a_result_in_device_memory(program: Program) -> None:
    assert [program.count(size).tolist() for size in (4, 0, 2)] == [[0, 1, 2, 3], [], [0, 1]]


def test_an_argument_or_a_global_as_a_result_is_not_freed(program: Program) -> None:
    x = np.array([1.5, -2], pytest.importorskip("ml_dtypes").bfloat16)
    for _ in range(2):
        assert [it.tolist() for it in program.borrowed(x)] == [[1.5, -2], [7, 8, 9]]


def test_scalars(program: Program) -> None:
    integers = True, -128, -300, 2**31 - 1, -(2**63), 2**40, 5
    values = [it for at, number in enumerate(integers) for it in (number, at + 0.5)]
    values += 0.1, -8.25, -9, 1e300
    assert program.echo(*values) == tuple(values)
    assert program.narrow(np.float64(0.1)) == float(np.float32(0.1))
    assert [program.odd(it) for it in (2, np.int8(3), 2**32 - 1)] == [False, True, True]


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("axpy", (1,), TypeError, "takes 3 arguments, not 1"),
        ("axpy", (1, np.ones(2), numbers(2)), TypeError, "argument 1 .* float64, not float32"),
        ("axpy", (1, numbers(2), numbers(2).astype(">f4")), TypeError, "argument 2 .* >f4"),
        ("axpy", (1, [1.0], numbers(1)), TypeError, "is a list, not an array"),
        ("axpy", ("1", numbers(1), numbers(1)), TypeError, "is a str, not a real number"),
        ("axpy", (1, numbers(2, 2), numbers(2)), ValueError, r"the shape \(2, 2\)"),
        ("handshake", (np.ones(3, np.int32),), ValueError, r"the shape \(3,\)"),
        ("odd", (1.0,), TypeError, "not an integer"),
        ("odd", (2**32,), ValueError, "does not fit"),
        ("odd", (-(2**31) - 1,), ValueError, "does not fit"),
        ("assert_on_host", (2,), ValueError, "does not fit"),
    ],
)
def test_bad_arguments(
    program: Program, name: str, arguments: Any, kind: type[Exception], message: str
) -> None:
    with pytest.raises(kind, match=message):
        getattr(program, name)(*arguments)


def test_an_unknown_function(program: Program) -> None:
    with pytest.raises(AttributeError, match=r"no public function @saxpy; it has: .*axpy"):
        program.saxpy()


def test_a_runtime_error_is_an_exception(program: Program) -> None:
    x = np.zeros(1 << 20, np.float32)
    for _ in range(100):
        with pytest.raises(Error, match="1048576") as caught:
            program.fill(x, x.size)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.call == "mgpuLaunchKernel" and error.device and error.advice in str(error)
    assert error.advice
    program.fill(x, 2)
    assert x[:3].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("assert_on_host", "the host objects"), ("assert_in_kernel", "assertion failed in a kernel")],
)
def test_a_failed_assertion_is_an_exception(program: Program, name: str, cause: str) -> None:
    with pytest.raises(Error, match=cause) as caught:
        getattr(program, name)(False)
    assert caught.value.kind == "Assertion"
    getattr(program, name)(True)
    check_axpy(program)


def test_a_call_releases_the_gil(program: Program) -> None:
    words = np.zeros(2, np.int32)
    caller = threading.Thread(target=program.handshake, args=(words,))
    caller.start()
    while not words[0]:
        caller.join(0.001)
    assert caller.is_alive()
    words[1] = 1
    caller.join()


def test_an_error_stays_in_its_thread(program: Program) -> None:
    def work(number: int) -> None:
        if number % 3:
            check_axpy(program, number)
        else:
            with pytest.raises(Error):
                program.fill(numbers(1), 1 << 20)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
