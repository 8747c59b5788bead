"""Takes PyTorch's place, and calls the hooks of a pluggable allocator as PyTorch does."""

import ctypes
from ctypes import CFUNCTYPE, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from types import SimpleNamespace

_native = ctypes.CDLL("libc10_cuda.so")
_native.allocate.argtypes = [c_void_p, c_size_t, c_int, c_void_p, c_void_p]
_native.allocate.restype = _native.cache_info.restype = c_char_p


class OutOfMemoryError(RuntimeError):
    pass


def _raise(outcome):
    if outcome:
        kind, message = outcome.decode().split(" ", 1)
        raise (OutOfMemoryError if kind == "OutOfMemoryError" else RuntimeError)(message)


class CUDAPluggableAllocator:
    def __init__(self, path, allocate, free):
        library = ctypes.CDLL(path)
        self._allocate = library[allocate]
        self._free = CFUNCTYPE(None, c_void_p, c_size_t, c_int, c_void_p)((free, library))
        self._live = {}

    def allocator(self):
        return self

    def set_record_stream_fn(self, address):
        self.record_stream = CFUNCTYPE(None, c_void_p, c_void_p)(address)

    def set_reset_fn(self, address):
        self.empty_cache = CFUNCTYPE(None)(address)

    def set_memory_fraction_fn(self, address):
        self.set_memory_fraction = CFUNCTYPE(None, c_double, c_int)(address)

    def allocate(self, size, stream=None, device=0):
        block = c_void_p()
        _raise(_native.allocate(self._allocate, size, device, stream, byref(block)))
        self._live[block.value] = (size, device, stream)
        return block.value

    def free(self, block):
        self._free(block, *self._live.pop(block))

    def cache_info(self):
        largest = c_size_t()
        _raise(_native.cache_info(byref(largest)))
        return largest.value


installed = []
__version__ = "2.9.1+cu130"
version = SimpleNamespace(cuda="13.0", git_version="")
cuda = SimpleNamespace(
    is_initialized=lambda: False,
    memory=SimpleNamespace(
        CUDAPluggableAllocator=CUDAPluggableAllocator, change_current_allocator=installed.append
    ),
)
