import faulthandler
from collections.abc import Iterator
from pathlib import Path

import pytest

import mgpu_oneapi


@pytest.fixture(scope="session")
def program() -> mgpu_oneapi.Program:
    return mgpu_oneapi.compile(Path(__file__).with_name("memrefs.mlir"))


@pytest.fixture(autouse=True)
def bounded() -> Iterator[None]:
    """Ends a hang, even one that holds the GIL."""
    faulthandler.dump_traceback_later(600, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()
