"""The real CuPy on a real GPU."""

import unittest
import warnings

import olmem
from programs import MIB, PoolTest, run_example, run_python, skip_without_gpu_and, wait_until

skip_without_gpu_and("cupy")
import cupy  # noqa: E402
from driver import Stream  # noqa: E402

olmem.use_in_cupy()

copy_slowly = cupy.RawKernel(
    """extern "C" __global__ void copy_slowly(const char *from, char *to) {
         for (long long start = clock64(); clock64() - start < 1000000000;) {}
         *to = *(const volatile char *)from;
       }""",
    "copy_slowly",
)


def block(size, value=0):
    return cupy.full(size, value, dtype=cupy.uint8)


class Arrays(PoolTest):
    def test_an_array_is_counted_while_it_lives(self):
        before = olmem.stats().live_bytes
        array = block(12345)
        self.assertEqual(olmem.stats().live_bytes, before + 12345)
        del array
        self.assertEqual(olmem.stats().live_bytes, before)
        self.assertEqual(cupy.get_default_memory_pool().total_bytes(), 0)

    def test_an_empty_array_takes_nothing(self):
        before = olmem.stats().live_blocks
        array = block(0)
        self.assertEqual((array.size, olmem.stats().live_blocks), (0, before))

    def test_a_free_respects_the_stream_of_the_allocation(self):
        side = cupy.cuda.Stream(non_blocking=True)
        for size in 4096, 64 * MIB:
            with side:
                source, copy = block(size, 1), block(1)
                side.synchronize()
                copy_slowly((1,), (1,), (source, copy))
            del source
            later = [block(size, 2) for _ in range(4)]
            side.synchronize()
            self.assertEqual((copy.get()[0], later[0].get()[0]), (1, 2))

    def test_arrays_outlive_their_streams(self):
        before = olmem.stats().live_blocks
        arrays = []
        for value in range(50):
            with cupy.cuda.Stream():
                arrays.append(block(MIB, value))
            arrays = arrays[-3:]
        self.assertEqual([array.get()[-1] for array in arrays], [47, 48, 49])
        del arrays
        self.assertEqual(olmem.stats().live_blocks, before)

    def test_out_of_memory_is_an_exception_and_work_goes_on(self):
        with self.assertRaises(cupy.cuda.memory.OutOfMemoryError):
            block(1 << 44)
        self.assertEqual(list(block(2, 7).get()), [7, 7])

    def test_sorting_and_multiplying_get_their_workspaces(self):
        values = cupy.arange(100_000, 0, -1, dtype=cupy.float32)
        self.assertEqual(cupy.sort(values).get()[0], 1)
        ones = cupy.ones((64, 64), dtype=cupy.float32)
        self.assertEqual((ones @ ones).get()[0, 0], 64)

    def test_transforms_and_solvers_get_theirs(self):
        values = cupy.arange(4096, dtype=cupy.float64)
        self.assertLess(abs(cupy.fft.ifft(cupy.fft.fft(values)) - values).max(), 1e-6)
        self.assertEqual(cupy.linalg.solve(cupy.eye(9) / 2, cupy.ones(9)).sum(), 18)

    def test_an_array_outlives_its_external_stream(self):
        foreign, copy, before = Stream(), block(1), olmem.stats().live_blocks
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            stream = cupy.cuda.ExternalStream(foreign.ptr)
        cupy.cuda.runtime.deviceSynchronize()
        with stream:
            source = block(MIB, 1)
            copy_slowly((1,), (1,), (source, copy))
        self.assertEqual(olmem.stats().live_blocks, before + 1)
        del foreign, source
        later = block(MIB, 2)
        cupy.cuda.runtime.deviceSynchronize()
        self.assertEqual((copy.get()[0], later.get()[0]), (1, 2))

    def test_a_graph_keeps_its_temporaries_until_it_is_destroyed(self):
        for length in 1000, 16 * MIB:
            with cupy.cuda.Stream(non_blocking=True) as stream:
                source = block(length, 1)
                source * 2 + 1  # compiles the kernels
                stream.begin_capture()
                result = source * 2 + 1
                graph = stream.end_capture()
                olmem.empty_cache()
                others = [block(length) for _ in range(8)]
                source.fill(3)
                graph.launch()
                self.assertEqual((result.min(), result.max()), (7, 7))
                self.assertFalse(any(other.any() for other in others))
        del source, result, others, graph
        wait_until(lambda: olmem.empty_cache() or olmem.stats().reserved_bytes < 16 * MIB)


class Programs(unittest.TestCase):
    def test_the_example_runs_and_exits_with_live_arrays(self):
        output = run_example("cupy.md")
        self.assertEqual(output, "the sum is 332833500\n8000 bytes are live\n")

    def test_whole_allocations_have_the_drivers_own_handles(self):
        program = (
            "import cupy, olmem; olmem.use_in_cupy(); array = cupy.empty(1000);"
            "handle = cupy.cuda.runtime.ipcGetMemHandle(array.data.ptr);"
            "print(len(handle), olmem.stats().live_bytes)"
        )
        self.assertEqual(run_python("-c", program, OLMEM_WHOLE_ALLOCATIONS="1"), "64 8000\n")


if __name__ == "__main__":
    unittest.main()
