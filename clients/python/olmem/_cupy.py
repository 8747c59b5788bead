"""Installs the compiled allocator, and deals with its failures."""

import ctypes
import functools
import gc
import sys
import threading
from typing import Any

from . import _hooks


class _Allocator:
    def __init__(self, cupy: Any) -> None:
        self.cuda = cuda = cupy.cuda
        self.pool = cupy.get_default_memory_pool()
        self.retrying = threading.local()
        make = ctypes.PyDLL(_hooks.PATH).olm_cupy_make_allocator
        make.argtypes, make.restype = [ctypes.py_object], ctypes.py_object
        parts = (
            cuda.runtime.getDevice,
            cuda.get_current_stream,
            cuda.UnownedMemory,
            cuda.MemoryPointer,
            sys.intern("ptr"),
            0,
            self.retry,
        )
        self.allocate = make(parts)

    def retry(self, size: int, code: int, details: bytes) -> Any:
        error = _hooks.make_error(code, details)
        if not isinstance(error, MemoryError):
            raise error
        if getattr(self.retrying, "is_set", False):
            live = _hooks.stats(self.cuda.runtime.getDevice()).live_bytes
            raise self.cuda.memory.OutOfMemoryError(size, live) from error
        gc.collect()  # arrays in unreachable cycles may hold the memory
        if not self.is_capturing():
            self.pool.free_all_blocks()  # it served the arrays from before olmem
        self.retrying.is_set = True
        try:
            return self.allocate(size)
        finally:
            self.retrying.is_set = False

    def is_capturing(self) -> bool:
        stream = self.cuda.get_current_stream()
        return bool(stream.ptr and stream.is_capturing())


@functools.cache
def _allocator() -> _Allocator:
    import cupy

    return _Allocator(cupy)


def use_in_cupy() -> None:
    """Makes olmem the allocator of all later CuPy arrays."""
    allocator = _allocator()
    allocator.cuda.set_allocator(allocator.allocate)
