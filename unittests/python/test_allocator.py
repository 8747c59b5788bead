"""PyTorch's full allocator without a GPU: built by the module for PyTorch's real libc10_cuda, which
runs on the stand-in driver. TORCH is the folder with that library, and CALLS is c10/calls.cpp."""

import contextlib
import ctypes
import os
import runpy
import sys
import threading
import unittest
import warnings
from ctypes import c_char_p, c_size_t
from types import SimpleNamespace

import driver
import olmem
from programs import MIB, wait_until

SIZES = 4096, 8 * MIB
CAPACITY = 80 << 30

# ctypes binds every name at once, but the stand-in runtime has only those that are called.
ctypes.CDLL(None).dlopen(os.fsencode(os.environ["CALLS"]), os.RTLD_LAZY)
calls = ctypes.CDLL(os.environ["CALLS"])
calls.last_error.restype = c_char_p
version = SimpleNamespace(**runpy.run_path(f"{os.environ['TORCH']}/version.py"))
sys.modules["torch"] = SimpleNamespace(
    __file__=version.__file__,
    __version__=version.__version__,
    version=version,
    cuda=SimpleNamespace(is_initialized=lambda: False),
)
warnings.simplefilter("error")
olmem.use_in_torch()


class OutOfMemoryError(RuntimeError):
    pass


def c10(name, *arguments):
    function = calls[f"c10_{name}"]
    function.restype = c_size_t
    result = function(*(it if isinstance(it, bytes) else c_size_t(it) for it in arguments))
    if error := calls.last_error().decode():
        kind, message = error.split(" ", 1)
        raise (OutOfMemoryError if kind == "OutOfMemoryError" else RuntimeError)(message)
    return result


assert c10("start")


def figures(*names, device=0):
    return tuple(c10("figure", device, name.encode()) for name in names)


class Tensor:
    data = 0

    def __init__(self, size=0, data=0):
        self.data = data or c10("allocate", size)
        self.address = c10("address_of", self.data)

    def __del__(self):
        c10("free", self.data)


class Stream(driver.Work):
    """One of PyTorch's, or an ExternalStream. It is current inside `with`."""

    def __init__(self, foreign=None, device=0):
        c10("set_device", device)
        self.stream = c10("external_stream", foreign.ptr) if foreign else c10("new_stream")
        c10("set_device", 0)
        super().__init__(device, c10("handle_of", self.stream))

    def __enter__(self):
        self.previous = c10("current_stream")
        c10("set_stream", self.stream)
        return self

    def __exit__(self, *_):
        c10("set_stream", self.previous)


class Allocator(unittest.TestCase):
    pools = iter(range(1, 100))

    def tearDown(self):
        self.doCleanups()
        c10("empty_cache")
        for device in 0, 1:
            self.assertEqual(figures("allocated", "reserved", device=device), (0, 0))
            c10("reset_peaks", device)

    @contextlib.contextmanager
    def private_pool(self, handle=0):
        pool = next(self.pools)
        c10("begin_pool", pool, handle)
        try:
            yield
        finally:
            c10("end_pool", pool)
            c10("release_pool", pool)

    def test_each_device_counts_its_own_tensors(self):
        c10("set_device", 1)
        kept = Tensor(1000), Tensor(0)
        c10("set_device", 0)
        self.assertEqual((kept[0].address % 512, kept[1].address), (0, 0))
        self.assertEqual(figures("allocated", device=1) + figures("allocated"), (1024, 0))
        self.assertEqual((olmem.stats(1).live_bytes, olmem.stats(0).live_bytes), (1000, 0))

    def test_a_side_stream_reuses_with_no_event_for_each_free(self):
        with Stream() as stream, stream.busy():
            for size in SIZES:
                first = Tensor(size).address
                before = olmem.stats().driver_calls
                self.assertEqual({Tensor(size).address for _ in range(100)}, {first})
                self.assertLess(olmem.stats().driver_calls - before, 25)

    def test_a_tensor_is_freed_on_the_stream_of_its_allocation(self):
        for size in SIZES:
            with Stream() as stream:
                tensor = Tensor(size)
            address = tensor.address
            with stream.busy():
                del tensor
                self.assertNotEqual(Tensor(size).address, address)

    def test_record_stream_withholds_the_blocks_of_both_allocators(self):
        foreign = driver.Stream()
        for user in Stream(), Stream(device=1), Stream(foreign):
            for owner in Stream(), Stream(other := driver.Stream()):
                with owner, user.busy():
                    tensor = Tensor(8 * MIB)
                    address = tensor.address
                    c10("record_stream", tensor.data, user.stream)
                    del tensor
                    self.assertNotEqual(Tensor(8 * MIB).address, address)
            del other

    def test_a_tensor_outlives_its_external_stream(self):
        foreign = driver.Stream()
        with Stream(foreign):
            tensor = Tensor(MIB)
        del foreign
        self.assertEqual(figures("allocated"), (MIB,))
        del tensor

    def test_a_private_pool_takes_only_the_streams_that_it_claims(self):
        stream = Stream()
        with self.private_pool(stream.ptr):
            outside = Tensor(1024)
            with stream:
                inside = Tensor(2048)
        self.assertEqual((olmem.stats().live_bytes, figures("allocated")), (1024, (3072,)))
        self.assertTrue(all(c10("has_raw_deleter", it.data) for it in (inside, outside)))

    def test_a_capture_survives_the_frees_and_allocations_around_it(self):
        stream, side = Stream(), Stream()
        with stream:
            older = [Tensor(size) for size in SIZES]
        older += [Tensor(size) for size in SIZES]
        c10("record_stream", older[0].data, side.stream)
        c10("record_stream", older[-1].data, stream.stream)
        with self.private_pool(stream.ptr), stream.capturing():
            older.clear()
            with stream:
                Tensor(MIB)
            with side:
                Tensor(64 * MIB)
                self.assertRaises(OutOfMemoryError, Tensor, CAPACITY)

    def test_a_peak_of_both_allocators_is_not_the_sum_of_their_peaks(self):
        Tensor(64 * MIB)
        c10("empty_cache")
        with self.private_pool():
            kept = Tensor(32 * MIB)
        self.assertEqual(figures("allocated", "reserved"), (32 * MIB,) * 2)
        self.assertEqual(figures("peak_allocated", "peak_reserved"), (64 * MIB,) * 2)
        Tensor(48 * MIB)
        c10("empty_cache")
        self.assertEqual(figures("peak_allocated", "peak_reserved"), (80 * MIB,) * 2)
        c10("reset_peaks", 0)
        self.assertEqual(figures("peak_allocated", "peak_reserved"), (32 * MIB,) * 2)
        self.assertGreaterEqual(olmem.stats().peak_reserved_bytes, 64 * MIB)
        del kept

    def test_a_snapshot_adds_up_and_keeps_the_last_events(self):
        c10("record_history", True, 5)
        self.addCleanup(c10, "record_history", False, 1)
        kept = [Tensor(1000), Tensor(3 * MIB)]
        self.assertEqual(figures("history"), (2,))
        with self.private_pool():
            kept.append(Tensor(MIB))
        Tensor(20 * MIB)
        self.assertEqual(figures("listed", "listed_live"), figures("reserved", "allocated"))
        self.assertEqual(figures("history"), (5,))

    def test_each_allocator_trims_the_other_before_it_fails(self):
        foreign = driver.Stream()
        self.addCleanup(c10, "set_millionths", 1_000_000)
        c10("set_millionths", 1250)  # 102 MiB
        places = [contextlib.nullcontext(), Stream(foreign)]
        for first, second in places, places[::-1]:
            with first:
                Tensor(64 * MIB)
            with second:
                kept = Tensor(64 * MIB)
            (before,) = figures("failures")
            with first, self.assertRaisesRegex(OutOfMemoryError, "^CUDA out of memory.* GPU 0 "):
                Tensor(64 * MIB)
            self.assertEqual(figures("failures", "allocated"), (before + 1, 64 * MIB))
            del kept

    def test_a_mempool_waits_for_what_olmem_has_yet_to_get_back(self):
        self.addCleanup(c10, "set_millionths", 1_000_000)
        c10("set_millionths", 1250)
        with contextlib.ExitStack() as work:
            with Stream() as stream:
                work.enter_context(stream.busy())
                Tensor(64 * MIB)
            (timer := threading.Timer(0.1, work.close)).start()
            self.addCleanup(timer.join)
            with self.private_pool():
                self.assertNotEqual(Tensor(64 * MIB).address, 0)

    def test_a_shared_tensor_is_withheld_until_its_receiver_lets_go(self):
        for size in SIZES:
            tensor = Tensor(size)
            address = tensor.address
            received = Tensor(data=c10("share", tensor.data))
            driver.write(address + size - 4, b"sent")
            del tensor
            self.assertNotEqual(Tensor(size).address, address)
            self.assertEqual(driver.read(received.address + size - 4, 4), b"sent")
        del received
        wait_until(lambda: olmem.empty_cache() or olmem.stats().reserved_bytes == 0)

    def test_threads_free_each_others_tensors(self):
        kept = []

        def allocate():
            with Stream():
                for size in range(1, 300):
                    kept.append(Tensor(size * 100))
                    kept.append(Tensor(512))
                    kept.pop(0)

        threads = [threading.Thread(target=allocate) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(len({tensor.address for tensor in kept}), 4 * 299)
        self.assertEqual(olmem.stats().live_blocks, 4 * 299)


if __name__ == "__main__":
    unittest.main()
