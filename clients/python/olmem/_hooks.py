"""The C hooks, and what is the same for every framework."""

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

PATH = str(Path(__file__).resolve().with_name("libolmem-python.so"))
OUT_OF_RESOURCES = 7

library = ctypes.CDLL(PATH)


@dataclass(frozen=True)
class Stats:
    """One GPU's pool of device memory, which all frameworks in the process share."""

    live_bytes: int
    live_blocks: int
    reserved_bytes: int
    peak_reserved_bytes: int
    driver_calls: int


class _CStats(ctypes.Structure):
    _fields_ = [("size", c_size_t), *((field.name, c_uint64) for field in fields(Stats))]


class _CError(ctypes.Structure):
    _fields_ = [("code", c_int), ("details", c_char_p)]


def make_error(code: int, details: bytes) -> Exception:
    kind = MemoryError if code == OUT_OF_RESOURCES else RuntimeError
    return kind(f"olmem: {details.decode(errors='replace')}")


def _raise_error(result: Any, *_: object) -> Any:
    if result:
        raise make_error(result.contents.code, result.contents.details)


def _declare(name: str, *parameters: Any) -> Any:
    function = library[f"olm_hook_{name}"]
    function.argtypes = parameters
    function.restype = POINTER(_CError)
    function.errcheck = _raise_error
    return function


_empty_cache = _declare("empty_cache")
_set_limit = _declare("set_limit", c_int, c_size_t)
_get_stats = _declare("get_stats", c_int, POINTER(_CStats))


def runtime_path() -> str:
    """The libolmem that the hooks are bound to."""
    library.olm_hook_runtime_path.restype = c_char_p
    return os.path.realpath(os.fsdecode(library.olm_hook_runtime_path()))


def _checked(name: str, value: int, c_type: Any) -> int:
    """ctypes would silently wrap a number that does not fit."""
    if value < 0 or c_type(value).value != value:
        raise ValueError(f"olmem: {name} is out of range: {value}")
    return value


def stats(device: int = 0) -> Stats:
    """Returns the statistics of the CUDA device with that number."""
    found = _CStats(size=ctypes.sizeof(_CStats))
    _get_stats(_checked("device", device, c_int), byref(found))
    return Stats(*(getattr(found, field.name) for field in fields(Stats)))


def set_limit(size: int, device: int = 0) -> None:
    """Caps the bytes that are reserved on a device. 0 means no limit."""
    _set_limit(_checked("device", device, c_int), _checked("size", size, c_size_t))


def empty_cache() -> None:
    """Waits for the devices, and gives all memory that is not in use back to the driver."""
    _empty_cache()
