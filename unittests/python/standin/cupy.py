"""Takes CuPy's place: an allocator, and a current stream that the tests set."""

from types import SimpleNamespace


class OutOfMemoryError(MemoryError):
    pass


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


current = SimpleNamespace(device=0, stream=SimpleNamespace(ptr=0), allocator=None)
cuda = SimpleNamespace(
    MemoryPointer=lambda memory, offset: SimpleNamespace(mem=memory, ptr=memory.ptr + offset),
    UnownedMemory=lambda ptr, size, owner, device: SimpleNamespace(ptr=ptr, owner=owner),
    get_current_stream=lambda device=-1: current.stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(getDevice=lambda: current.device),
    set_allocator=lambda allocator: setattr(current, "allocator", allocator),
)
