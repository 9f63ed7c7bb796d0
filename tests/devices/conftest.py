"""The GPU tests run on a real GPU where there is one, and otherwise on a double."""

import os
import shutil
import sys
from contextlib import suppress

import pytest

from flowscope import executor as tf
from flowscope.kernels import cuda
from support import double

with suppress(ImportError):
    import cupy

    double.real = cupy


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def doubled(monkeypatch):
    """The double, whose transfers and launches can be counted."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler to run CUDA sources on the host")
    monkeypatch.setitem(sys.modules, "cupy", double)
    cuda.cupy.cache_clear()
    cuda.cupy()
    double.counts.clear()
    yield double
    cuda.cupy.cache_clear()


@pytest.fixture
def gpu(request):
    """The array module. With FLOWSCOPE_GPU set, it must be the real one."""
    try:
        return cuda.cupy()
    except cuda.NoGpu:
        if os.environ.get("FLOWSCOPE_GPU"):
            raise
        return request.getfixturevalue("doubled")


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    cuda.cupy.cache_clear()
    yield
    cuda.cupy.cache_clear()
