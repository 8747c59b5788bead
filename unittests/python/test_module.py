"""The module and its hooks, with stand-ins for the driver, PyTorch and CuPy."""

import gc
import os
import tempfile
import threading
import unittest
import warnings
import weakref
from unittest import mock

import cupy
import olmem
import torch
from driver import Stream, Work
from programs import MIB, PoolTest, run_python

with warnings.catch_warnings(record=True) as FALLBACK:
    olmem.use_in_torch()
olmem.use_in_cupy()
SIZES = 4096, 8 * MIB
CAPACITY = 80 << 30


class Clean(PoolTest):
    def tearDown(self):
        olmem.empty_cache()
        for device in 0, 1:
            self.assertEqual(olmem.stats(device).reserved_bytes, 0)


class Torch(Clean):
    hooks = torch.installed[0]

    def next_address(self, size, stream=None):
        block = self.hooks.allocate(size, stream)
        self.hooks.free(block)
        return block

    def test_a_release_that_is_not_served_is_named_in_a_warning(self):
        (warning,) = FALLBACK
        self.assertRegex(str(warning.message), r"serves PyTorch 2.10 to .* 2.9.1\+cu130. Falling")

    def test_each_device_counts_its_own_blocks(self):
        block = self.hooks.allocate(1000, device=1)
        found = olmem.stats(1)
        self.assertEqual((found.live_bytes, found.live_blocks), (1000, 1))
        self.assertGreaterEqual(found.peak_reserved_bytes, found.reserved_bytes)
        self.assertEqual(olmem.stats(0).live_blocks, 0)
        self.hooks.free(block)

    def test_size_zero_takes_nothing(self):
        block = self.hooks.allocate(0)
        self.assertIsNone(block)
        self.hooks.record_stream(block, None)
        self.hooks.free(block)

    def test_the_default_stream_reuses_with_no_event_for_each_free(self):
        for size in SIZES:
            first = self.next_address(size)
            calls = olmem.stats().driver_calls
            self.assertEqual({self.next_address(size) for _ in range(100)}, {first})
            self.assertLess(olmem.stats().driver_calls - calls, 25)

    def test_only_its_own_stream_reuses_a_block_at_once(self):
        stream = Stream()
        for size in SIZES:
            with stream.busy():
                block = self.next_address(size, stream.ptr)
                self.assertNotEqual(self.next_address(size), block)
                self.assertEqual(self.next_address(size, stream.ptr), block)

    def test_record_stream_withholds_a_block(self):
        for stream in Stream(), Stream(device=1):
            for size in SIZES:
                block = self.hooks.allocate(size)
                with stream.busy():
                    self.hooks.record_stream(block, stream.ptr)
                    self.hooks.free(block)
                    self.assertNotEqual(self.next_address(size), block)

    def test_record_stream_ignores_foreign_memory(self):
        self.hooks.record_stream(id(self), None)
        self.assertEqual(olmem.stats().live_blocks, 0)

    def test_empty_cache_releases_what_is_free(self):
        kept = self.hooks.allocate(4 * MIB)
        self.next_address(64 * MIB)
        self.hooks.empty_cache()
        self.assertEqual(olmem.stats().reserved_bytes, 4 * MIB)
        self.hooks.free(kept)

    def test_out_of_memory_has_the_type_that_torch_catches(self):
        with self.assertRaisesRegex(torch.OutOfMemoryError, "^CUDA out of memory. olmem: "):
            self.hooks.allocate(CAPACITY + 1)

    def test_the_memory_fraction_is_a_limit(self):
        self.addCleanup(olmem.set_limit, 0)
        for fraction in 0, 0.001:
            self.hooks.set_memory_fraction(fraction, 0)
            self.assertRaises(torch.OutOfMemoryError, self.hooks.allocate, 100 * MIB)
        self.assertIsNotNone(self.next_address(60 * MIB))

    def test_the_search_for_an_algorithm_learns_what_is_left(self):
        block = self.hooks.allocate(MIB)
        self.assertEqual(self.hooks.cache_info(), CAPACITY - MIB)
        self.hooks.free(block)

    def test_a_graph_keeps_what_it_has_allocated_and_freed(self):
        stream = Stream()
        older = self.hooks.allocate(MIB, stream.ptr)
        with stream.capturing():
            temporary = self.next_address(MIB, stream.ptr)
            self.hooks.free(older)
            self.assertNotIn(self.next_address(MIB), (older, temporary))

    def test_threads_share_the_default_stream(self):
        blocks = []

        def allocate():
            blocks.extend([self.hooks.allocate(512) for _ in range(200)])

        threads = [threading.Thread(target=allocate) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(len(set(blocks)), 800)
        for block in blocks:
            self.hooks.free(block)

    def test_a_forked_child_can_drop_its_tensors(self):
        block = self.hooks.allocate(MIB)
        child = os.fork()
        if child == 0:
            self.hooks.free(block)
            os._exit(0)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.hooks.free(block)

    def test_a_second_call_changes_nothing(self):
        olmem.use_in_torch()
        self.assertEqual(torch.installed, [self.hooks])


class CuPy(Clean):
    allocate = staticmethod(cupy.current.allocator)

    def on(self, stream):
        return mock.patch.object(cupy.current, "stream", stream)

    def test_memory_lives_on_the_current_device_as_long_as_its_pointer(self):
        with mock.patch.object(cupy.current, "device", 1):
            pointer, empty = self.allocate(1000), self.allocate(0)
        self.assertEqual((olmem.stats(1).live_bytes, empty.ptr), (1000, 0))
        del pointer, empty
        self.assertEqual(olmem.stats(1).live_blocks, 0)

    def test_a_free_respects_both_streams(self):
        first, second = Stream(), Stream()
        for size in SIZES:
            for busy, idle in (first, second), (second, first):
                with self.on(first):
                    pointer = self.allocate(size)
                address = pointer.ptr
                olmem.empty_cache()  # olmem now knows that the allocation itself has passed
                with busy.busy():
                    with self.on(second):
                        del pointer
                    with self.on(idle):
                        self.assertNotEqual(self.allocate(size).ptr, address)

    def test_a_stream_lives_as_long_as_its_blocks(self):
        with self.on(Stream()):
            stream = weakref.ref(cupy.current.stream)
            cycle = [self.allocate(MIB)]
        cycle.append(cycle)
        self.allocate(1)  # the hook holds on to the latest stream
        self.assertIsNotNone(stream())
        del cycle
        gc.collect()
        self.assertIsNone(stream())

    def test_each_thread_has_a_per_thread_stream_of_its_own(self):
        per_thread, addresses = Work(0, 2), []
        with self.on(per_thread), per_thread.busy():
            mine = self.allocate(MIB).ptr
            other = threading.Thread(target=lambda: addresses.append(self.allocate(MIB).ptr))
            other.start()
            other.join()
            self.assertEqual((mine in addresses, self.allocate(MIB).ptr), (False, mine))

    def test_an_array_outlives_its_external_stream(self):
        for size in SIZES:
            foreign = Stream()
            with self.on(Work(0, foreign.ptr)):
                pointer = self.allocate(size)
            del foreign, pointer
            self.assertEqual(olmem.stats().live_blocks, 0)

    def test_a_free_on_another_stream_respects_the_default_one(self):
        for size in SIZES:
            pointer, side = self.allocate(size), Stream()
            address = pointer.ptr
            olmem.empty_cache()
            with Work(0, 0).busy(), self.on(side):
                del pointer
                self.assertNotEqual(self.allocate(size).ptr, address)

    def test_a_bad_size_is_an_exception(self):
        self.assertRaises(OverflowError, self.allocate, -1)
        self.assertRaises(TypeError, self.allocate, "1")

    def test_out_of_memory_comes_after_a_collection(self):
        self.limit_growth(16 * MIB)
        cycle = [self.allocate(12 * MIB)]
        cycle.append(cycle)
        with self.assertRaises(cupy.OutOfMemoryError) as caught:
            self.allocate(12 * MIB)
        self.assertIn("limit", str(caught.exception.__cause__))
        del cycle
        self.assertNotEqual(self.allocate(12 * MIB).ptr, 0)


class Programs(unittest.TestCase):
    def error_of(self, statements, **settings):
        program = f"import olmem, torch\ntry: {statements}\nexcept RuntimeError as e: print(e)"
        return run_python("-W", "ignore", "-c", program, **settings)

    def test_a_late_call_is_refused(self):
        late = "torch.cuda.is_initialized = lambda: True; olmem.use_in_torch()"
        self.assertIn("before PyTorch first uses a GPU", self.error_of(late))

    def test_a_build_without_cuda_is_refused(self):
        self.assertIn(
            "not for CUDA", self.error_of("torch.version.cuda = None; olmem.use_in_torch()")
        )

    def test_a_compiler_that_is_missing_or_fails_leaves_the_fallback(self):
        program = (
            "import olmem, torch, warnings; torch.__version__ = '2.11.0a0+git12'\n"
            "with warnings.catch_warnings(record=True) as caught: olmem.use_in_torch()\n"
            "print(len(torch.installed), caught[0].message)"
        )
        with tempfile.TemporaryDirectory() as cache:
            for compiler, reason in ("no-such-c++", "No such file"), ("false", "false failed"):
                output = run_python("-c", program, CXX=compiler, XDG_CACHE_HOME=cache)
                self.assertRegex(output, f"^1 olmem: the full allocator .*{reason}")
            self.assertEqual(os.listdir(f"{cache}/olmem"), [])

    def test_the_setting_reaches_pytorch_through_its_entry_point(self):
        program = (
            "import torch; from importlib.metadata import entry_points\n"
            "try: entry_points(group='torch.backends')['olmem'].load()()\n"
            "except ValueError as error: print(error)\n"
            "else: print(len(torch.installed))"
        )
        expected = {"": "0", "0": "0", "1": "1", " On ": "1", "2": "olmem: OLMEM_TORCH must be"}
        for value, start in expected.items():
            output = run_python("-W", "ignore", "-c", program, OLMEM_TORCH=value)
            self.assertRegex(output, f"^{start}")

    def test_nccl_is_kept_from_registering_memory_that_moves(self):
        name = "TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK"
        statements = f"import os; olmem.use_in_torch(); print(os.environ['{name}'])"
        self.assertEqual(self.error_of(statements, **{name: "True"}), "0\n")

    def test_a_bad_setting_fails_the_first_allocation(self):
        first = "olmem.use_in_torch(); torch.installed[0].allocate(1)"
        self.assertIn("OLMEM_LIMIT", self.error_of(first, OLMEM_LIMIT="much"))

    def test_a_missing_gpu_is_explained(self):
        hidden = {"LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": "-1"}
        program = "import olmem\ntry: olmem.stats()\nexcept RuntimeError as e: print(e)"
        self.assertRegex(run_python("-c", program, **hidden), r"^olmem: no CUDA device: \w")

    def test_bad_numbers_are_refused(self):
        self.assertRaisesRegex(RuntimeError, "no CUDA device has that number", olmem.stats, 2)
        self.assertRaises(ValueError, olmem.stats, 1 << 32)
        self.assertRaises(ValueError, olmem.set_limit, -1)

    def test_exit_with_live_arrays_is_quiet(self):
        program = (
            "import cupy, driver, olmem; olmem.use_in_cupy();"
            "cupy.current.stream = driver.Stream(); kept = cupy.current.allocator(100);"
            "print(olmem.stats().live_bytes)"
        )
        self.assertEqual(run_python("-c", program), "100\n")


if __name__ == "__main__":
    unittest.main()
