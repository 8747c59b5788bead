"""A program's own calls of the CUDA driver, real or stand-in."""

import contextlib
import ctypes
from ctypes import byref, c_size_t, c_uint32, c_void_p

NON_BLOCKING = 1
IS_GPU_DIRECT_RDMA_CAPABLE = 15

_driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = _driver[name](*arguments)
    assert status == 0, f"{name} gave {status}"


def write(address, data):
    call("cuMemcpyHtoD_v2", c_void_p(address), data, c_size_t(len(data)))


def read(address, size):
    data = ctypes.create_string_buffer(size)
    call("cuMemcpyDtoH_v2", data, c_void_p(address), c_size_t(size))
    return data.raw


def suits_rdma(address):
    value = c_uint32()
    call("cuPointerGetAttribute", byref(value), IS_GPU_DIRECT_RDMA_CAPABLE, c_void_p(address))
    return bool(value.value)


def enter(device):
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)


class Work:
    """What a test can make a stream do."""

    def __init__(self, device, ptr):
        self.device, self.ptr, self.handle = device, ptr, c_void_p(ptr)

    @contextlib.contextmanager
    def busy(self):
        memory = c_void_p()
        enter(self.device)
        call("cuMemHostAlloc", byref(memory), c_size_t(4), 0)
        gate = c_uint32.from_address(memory.value)
        gate.value = 0
        call("cuStreamWaitValue32_v2", self.handle, memory, 1, 0)
        try:
            yield
        finally:
            gate.value = 1
            enter(self.device)
            call("cuStreamSynchronize", self.handle)

    @contextlib.contextmanager
    def capturing(self):
        graph = c_void_p()
        call("cuStreamBeginCapture_v2", self.handle, 0)
        try:
            yield
        finally:
            call("cuStreamEndCapture", self.handle, byref(graph))
            call("cuGraphDestroy", graph)


class Stream(Work):
    """Destroyed with its last reference, as CuPy's are. The stand-in aborts if it is used then."""

    def __init__(self, device=0):
        handle = c_void_p()
        enter(device)
        call("cuStreamCreate", byref(handle), NON_BLOCKING)
        super().__init__(device, handle.value)
        self._destroy = _driver.cuStreamDestroy_v2

    def __del__(self):
        self._destroy(self.handle)
