"""The real PyTorch on a real GPU."""

import gc
import threading
import unittest
import warnings

import olmem
from programs import MIB, PoolTest, run_example, skip_without_gpu_and

skip_without_gpu_and("torch")
import torch.cuda._memory_viz  # noqa: E402
from driver import Stream, suits_rdma  # noqa: E402

olmem.use_in_torch()
HALF_A_SECOND = 1_000_000_000  # in clock cycles, roughly


def block(size, value=0):
    return torch.full((size,), value, dtype=torch.uint8, device="cuda")


class Tensors(PoolTest):
    def test_a_tensor_is_counted_while_it_lives(self):
        before = olmem.stats().live_bytes
        tensor = block(12345)
        self.assertEqual(olmem.stats().live_bytes, before + 12345)
        del tensor
        self.assertEqual(olmem.stats().live_bytes, before)

    def test_empty_tensors_take_nothing_and_can_grow(self):
        before = olmem.stats().live_blocks
        first, second = block(0), block(0)
        first.record_stream(torch.cuda.Stream())
        self.assertEqual(olmem.stats().live_blocks, before)
        del first
        self.assertEqual(second.resize_(5).fill_(2).sum().item(), 10)

    def test_record_stream_keeps_a_block_from_reuse(self):
        side = torch.cuda.Stream()
        for size in 4096, 64 * MIB:
            source, copy = block(size, 1), block(size)
            torch.cuda.synchronize()
            with torch.cuda.stream(side):
                torch.cuda._sleep(HALF_A_SECOND)
                copy.copy_(source)
            source.record_stream(side)
            address = source.data_ptr()
            del source
            later = [block(size, 2) for _ in range(4)]
            if not side.query():
                self.assertNotIn(address, [tensor.data_ptr() for tensor in later])
            side.synchronize()
            self.assertEqual(copy.max().item(), 1)

    def test_empty_cache_gives_memory_back_to_the_driver(self):
        tensor = block(1024 * MIB)
        held = olmem.stats().reserved_bytes
        del tensor
        torch.cuda.empty_cache()
        self.assertLessEqual(olmem.stats().reserved_bytes, held - 1000 * MIB)

    def test_out_of_memory_is_an_exception_and_work_goes_on(self):
        with self.assertRaisesRegex(torch.OutOfMemoryError, "CUDA out of memory. olmem: "):
            block(1 << 44)
        self.assertEqual(block(3, 1).sum().item(), 3)

    def test_out_of_memory_comes_out_of_a_backward_pass(self):
        weights = torch.ones(64 * MIB, device="cuda", requires_grad=True)
        loss = (weights * 2).sum()
        self.limit_growth(16 * MIB)
        with self.assertRaises(torch.OutOfMemoryError):
            loss.backward()

    def test_the_memory_fraction_is_a_limit(self):
        capacity = torch.cuda.get_device_properties(0).total_memory
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        torch.cuda.set_per_process_memory_fraction(0.1)
        self.assertAlmostEqual(torch.cuda.get_per_process_memory_fraction(), 0.1)
        with self.assertRaises(torch.OutOfMemoryError):
            block(capacity // 8)

    def test_convolutions_can_search_for_their_algorithm(self):
        layer = torch.nn.Conv2d(16, 32, 3)
        images = torch.randn(8, 16, 64, 64)
        expected = layer(images)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            found = layer.cuda()(images.cuda())
            found.sum().backward()
        torch.testing.assert_close(found.cpu(), expected, atol=0.01, rtol=0.01)

    def test_threads_multiply_on_their_own_streams(self):
        sums = []

        def multiply():
            with torch.cuda.stream(torch.cuda.Stream()):
                for size in range(100, 150):
                    ones = torch.ones(size, size, device="cuda")
                    sums.append((ones @ ones).sum().item() == size**3)

        threads = [threading.Thread(target=multiply) for _ in range(4)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # cuBLAS remarks on a new thread's context
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        self.assertEqual(sums, [True] * 200)

    def test_a_tensor_outlives_its_external_stream(self):
        for size in 4096, 64 * MIB:
            foreign = Stream()
            with torch.cuda.stream(torch.cuda.ExternalStream(foreign.ptr)):
                torch.cuda._sleep(HALF_A_SECOND)
                tensor = block(size, 1)
            del foreign, tensor
            later = block(size, 2)
            torch.cuda.synchronize()
            self.assertEqual(later.min().item(), 2)

    def test_raw_blocks_are_olmems(self):
        before = olmem.stats().live_bytes
        address = torch.cuda.caching_allocator_alloc(1000)
        self.assertEqual(olmem.stats().live_bytes, before + 1000)
        torch.cuda.caching_allocator_delete(address)
        self.assertEqual(olmem.stats().live_bytes, before)

    def test_a_tensor_suits_gpudirect_rdma_as_pytorchs_own_does(self):
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            theirs = block(64 * MIB)
        self.assertEqual(suits_rdma(block(64 * MIB).data_ptr()), suits_rdma(theirs.data_ptr()))
        del theirs, pool


class Statistics(PoolTest):
    def setUp(self):
        block(1)
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()

    def test_both_interfaces_count_tensors_and_their_peak(self):
        self.assertEqual(torch.cuda.get_allocator_backend(), "olmem")
        for module in torch.cuda, torch.accelerator:
            module.reset_peak_memory_stats()
            before = module.memory_allocated()
            kept = block(1000)
            block(256 * MIB)
            self.assertEqual(module.memory_allocated() - before, 1024)
            self.assertEqual(module.max_memory_allocated() - before, 1024 + 256 * MIB)
            self.assertEqual(module.memory_reserved(), olmem.stats().reserved_bytes)
            module.empty_cache()
            self.assertLess(module.memory_reserved(), 64 * MIB)
            self.assertGreater(module.max_memory_reserved(), 256 * MIB)
            module.reset_peak_memory_stats()
            self.assertEqual(module.max_memory_reserved(), module.memory_reserved())
            self.assertEqual(module.max_memory_allocated(), module.memory_allocated())
            self.assertGreater(olmem.stats().peak_reserved_bytes, 256 * MIB)
            del kept
        self.assertIn("Allocated memory", torch.cuda.memory_summary())

    def test_a_peak_of_both_allocators_is_not_the_sum_of_their_peaks(self):
        before = torch.cuda.memory_allocated()
        block(256 * MIB)
        torch.cuda.empty_cache()
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            kept = block(128 * MIB)
        self.assertEqual(torch.cuda.memory_allocated() - before, 128 * MIB)
        self.assertEqual(torch.cuda.max_memory_allocated() - before, 256 * MIB)
        self.assertEqual(torch.cuda.memory_reserved() - olmem.stats().reserved_bytes, 128 * MIB)
        self.assertLess(torch.cuda.max_memory_reserved(), 320 * MIB)
        del kept, pool

    def test_a_snapshot_adds_up_and_names_who_allocated(self):
        torch.cuda.memory._record_memory_history(stacks="python")
        self.addCleanup(torch.cuda.memory._record_memory_history, None)
        kept = block(12345)
        gone = block(8 * MIB).data_ptr()
        snapshot = torch.cuda.memory._snapshot()
        segments = snapshot["segments"]
        self.assertEqual(sum(it["total_size"] for it in segments), torch.cuda.memory_reserved())
        allocated = sum(it["allocated_size"] for it in segments)
        self.assertEqual(allocated, torch.cuda.memory_allocated())
        (found,) = (b for it in segments for b in it["blocks"] if b["address"] == kept.data_ptr())
        self.assertEqual((found["requested_size"], found["frames"][0]["name"]), (12345, "block"))
        actions = [it["action"] for it in snapshot["device_traces"][0] if it["addr"] == gone]
        self.assertEqual(actions, ["alloc", "free_requested", "free_completed"])
        self.assertIn("total_allocated", torch.cuda._memory_viz.segsum(snapshot))

    def test_the_profiler_sees_memory(self):
        activities = [torch.profiler.ProfilerActivity.CPU]
        with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
            kept = block(3 * MIB)
        usage = {event.key: event.device_memory_usage for event in profile.key_averages()}
        self.assertEqual(usage["aten::full"], kept.nbytes)

    def test_a_failure_is_counted_and_observed(self):
        sizes = []
        torch._C._cuda_attach_out_of_memory_observer(lambda _, size, *rest: sizes.append(size))
        before = torch.cuda.memory_stats()["num_ooms"]
        with self.assertRaisesRegex(torch.OutOfMemoryError, "GPU 0 has a total capacity of"):
            block(1 << 44)
        self.assertEqual((torch.cuda.memory_stats()["num_ooms"] - before, sizes), (1, [1 << 44]))


class Pools(PoolTest):
    def cap_growth(self, size):
        gc.collect()
        torch.cuda.empty_cache()
        capacity = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / capacity)
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)

    def test_a_graph_keeps_its_temporaries_to_itself(self):
        source, graph = torch.ones(256, 256, device="cuda"), torch.cuda.CUDAGraph()
        source @ source
        with torch.cuda.graph(graph):
            result = (source * 2) @ source + 1
        others = [torch.zeros_like(source) for _ in range(16)]
        source.fill_(2)
        graph.replay()
        self.assertEqual(result.unique().tolist(), [2049])
        self.assertFalse(any(other.any() for other in others))

    def test_other_tensors_come_and_go_during_a_capture(self):
        stream, side, graph = torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            older = [block(size) for size in (4096, 64 * MIB)]
        older += [block(size) for size in (4096, 64 * MIB)]
        for tensor in older[1:]:
            tensor.record_stream(side)
        older[-1].record_stream(stream)
        counter = block(8)
        del tensor
        with torch.cuda.graph(graph, stream=stream):
            counter.add_(1)
            older.clear()
            with torch.cuda.stream(side):
                for size in 4096, 64 * MIB, 256 * MIB:
                    torch.empty(size, dtype=torch.uint8, device="cuda")
            torch.cuda.memory_stats()
        for _ in range(3):
            graph.replay()
        self.assertEqual(counter.sum().item(), 24)

    def test_a_mempool_holds_its_own_tensors(self):
        pool, before = torch.cuda.MemPool(), olmem.stats().live_blocks
        with torch.cuda.use_mem_pool(pool):
            inside = block(MIB, 3)
        outside = block(MIB, 4)
        self.assertEqual(olmem.stats().live_blocks, before + 1)
        self.assertEqual([it["allocated_size"] for it in pool.snapshot()], [MIB])
        self.assertEqual((inside + outside).unique().tolist(), [7])
        del inside

    def test_each_allocator_trims_the_other_before_it_fails(self):
        self.cap_growth(384 * MIB)
        block(256 * MIB)
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            kept = block(256 * MIB)
        self.assertRaises(torch.OutOfMemoryError, block, 256 * MIB)
        del kept, pool
        foreign = Stream()
        with torch.cuda.stream(torch.cuda.ExternalStream(foreign.ptr)):
            block(256 * MIB)
        kept = block(256 * MIB, 1)
        with torch.cuda.stream(torch.cuda.ExternalStream(foreign.ptr)):
            self.assertRaises(torch.OutOfMemoryError, block, 256 * MIB)
        self.assertEqual(kept.min().item(), 1)


def add_one_to_each(tensors, answers):
    answers.put(torch.cuda.get_allocator_backend())
    while (tensor := tensors.get()) is not None:
        tensor.add_(1)
        torch.cuda.synchronize()
        answers.put(tensor.sum().item())
        del tensor


class Sharing(PoolTest):
    def test_a_worker_writes_to_its_parents_tensors(self):
        context = torch.multiprocessing.get_context("spawn")
        tensors, answers = context.Queue(), context.Queue()
        worker = context.Process(target=add_one_to_each, args=(tensors, answers), daemon=True)
        worker.start()
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            pooled = block(1000, 1)
        self.assertEqual(answers.get(timeout=60), "olmem")
        before = olmem.stats().live_blocks
        for tensor in block(1000, 1), block(70 * MIB, 1), block(5000, 1)[100:200], pooled:
            for value in 2, 3:
                tensors.put(tensor)
                self.assertEqual(answers.get(timeout=20), value * len(tensor))
                self.assertEqual(tensor.min().item(), value)
        tensors.put(None)
        worker.join()
        del tensor, pooled, pool
        torch.cuda.ipc_collect()
        self.assertEqual((worker.exitcode, olmem.stats().live_blocks), (0, before))


class Programs(unittest.TestCase):
    def test_the_example_runs_and_exits_with_live_tensors(self):
        output = run_example("pytorch.md")
        self.assertGreaterEqual(int(output.split()[0]), 8 * MIB)


if __name__ == "__main__":
    unittest.main()
