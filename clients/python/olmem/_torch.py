"""PyTorch calls the compiled allocator directly, so Python only installs it."""

import ctypes
import functools
import os
import warnings
from typing import Any

from ._hooks import PATH, library


def _install_allocator(torch: Any) -> str | None:
    """Returns why it cannot be done, if so."""
    from ._build import BuildError, build_allocator

    try:
        install = ctypes.CDLL(str(build_allocator(torch))).olm_torch_install
    except (BuildError, OSError) as error:
        return str(error)
    install.restype = ctypes.c_char_p
    refusal = install()
    return str(refusal.decode()) if refusal else None


def _address(name: str) -> int | None:
    return ctypes.cast(library[name], ctypes.c_void_p).value


def _install_pluggable_hooks(torch: Any) -> None:
    memory = torch.cuda.memory
    allocator = memory.CUDAPluggableAllocator(PATH, "olm_torch_allocate", "olm_torch_free")
    hooks = allocator.allocator()
    hooks.set_record_stream_fn(_address("olm_torch_record_stream"))
    hooks.set_reset_fn(_address("olm_torch_empty_cache"))
    hooks.set_memory_fraction_fn(_address("olm_torch_set_memory_fraction"))
    memory.change_current_allocator(allocator)
    library.olm_torch_answer_cache_info()


def _keep_nccl_from_registering_all_tensors() -> None:
    """NCCL would hold on to memory that olmem moves. PyTorch does this for expandable segments."""
    for prefix in "TORCH_", "":
        name = f"{prefix}NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK"
        if os.environ.get(name, "0").lower() not in ("0", "n", "no", "f", "false"):
            warnings.warn(f"olmem: {name} is turned off", RuntimeWarning, stacklevel=3)
            os.environ[name] = "0"


@functools.cache
def use_in_torch() -> None:
    """Makes olmem the allocator of CUDA tensors. Call it before PyTorch first uses a GPU."""
    import torch

    if torch.version.cuda is None:
        raise RuntimeError("olmem: this build of PyTorch is not for CUDA")
    if use_in_torch.cache_info().currsize:
        return  # importing torch has just done it, for OLMEM_TORCH
    if torch.cuda.is_initialized():
        raise RuntimeError("olmem: call use_in_torch() before PyTorch first uses a GPU")
    _keep_nccl_from_registering_all_tensors()
    reason = _install_allocator(torch)
    if reason:
        warnings.warn(
            f"olmem: the full allocator cannot be used: {reason}. Falling back to PyTorch's "
            "pluggable allocator, which has no statistics, snapshots, MemPool or sharing.",
            RuntimeWarning,
            stacklevel=2,
        )
        _install_pluggable_hooks(torch)


def autoload() -> None:
    """PyTorch calls this at the end of its import, in every process."""
    value = os.environ.get("OLMEM_TORCH", "")
    switch = value.strip().lower()
    if switch in ("1", "on", "true", "yes"):
        use_in_torch()
    elif switch not in ("", "0", "off", "false", "no"):
        raise ValueError(f"olmem: OLMEM_TORCH must be 0 or 1, not {value!r}")
