"""Each scene runs with and without the launcher, and must observe the same."""

import ctypes
import shutil
import sys
import unittest

from harness import HERE, IS_SANITIZED, OLMEM, ON_GPU, SKIPPED, LauncherTest, in_shell, scene, tally

# What must have been served in each scene, and a reason that its account must give.
SCENES = {
    "a_free_waits_for_the_device": ({"device": 2, "pinned": 1}, ""),
    "bad_requests": ({"device": 6, "pinned": 5}, "olmem found no room"),
    "ranges_and_attributes": ({"device": 8}, ""),
    "pinned_memory": ({"pinned": 4}, "write-combined"),
    "free_memory": ({"device": 2}, ""),
    "the_driver_gets_idle_memory": ({"device": 1}, ""),
    "managed_memory": ({"device": 1, "copies": 0}, "managed memory"),
    "threads": ({"device": 64, "ordered": 32, "copies": 4}, ""),
    "a_forked_child": ({"device": 1}, ""),
    "copies_keep_their_order": ({"copies": 5}, ""),
    "other_copies": ({"copies": 1}, "too small"),
    "stream_ordered_memory": ({"ordered": 2}, ""),
    "blocks_outlive_their_stream": ({"ordered": 2}, ""),
    "a_graph_allocates": ({"ordered": 0, "copies": 1}, "being captured"),
    "a_capture_forbids_allocation_and_free": ({"device": 2}, "being captured"),
    "a_free_beside_a_relaxed_capture": ({"device": 2, "ordered": 1}, ""),
    "captures_beside_a_thread_that_frees": ({}, ""),
    "captures_that_are_never_ended": ({"device": 3}, ""),
    "calls_that_wait_for_no_other_stream": ({"device": 2, "ordered": 9, "copies": 2}, ""),
    "idle_memory_stays_while_a_kernel_runs": ({"pinned": 1, "copies": 3}, ""),
    "created_contexts": ({"device": 6, "ordered": 3, "pinned": 3, "copies": 6}, ""),
    "two_contexts_on_one_gpu": ({"device": 4}, "not in the context"),
    "the_last_release_ends_the_context": ({"device": 4}, ""),
    "device_reset": ({"device": 4}, ""),
    "stream_ordered_memory_outlives_its_context": ({"ordered": 4}, ""),
    "one_of_two_gpus_is_reset": ({"device": 4}, ""),
    "a_kernel_faults": ({"device": 2, "copies": 0}, "had an error"),
    "every_way_to_a_function": ({"device": 4, "copies": 8}, ""),
}
if ON_GPU:
    SCENES |= {
        "a_large_pageable_copy_waits_for_its_stream": ({"copies": 2}, ""),
        "hardware_attributes": ({"device": 1, "ordered": 1, "pinned": 1}, ""),
        "the_drivers_pool_is_watched": ({"ordered": 0}, "the driver's pools"),
    }
SETTINGS = {"idle_memory_stays_while_a_kernel_runs": {"OLMEM_DECAY": "0.05"}}
# A whole allocation has the driver's own range and buffer id, and may be larger than its block.
NOT_WITH_IPC = {"ranges_and_attributes", "hardware_attributes"}
SANITIZED_WITH_IPC = {"threads", "device_reset", "idle_memory_stays_while_a_kernel_runs"}


class Scenes(LauncherTest):
    """Gets a test for each scene and mode."""


def add_scene(name, counts, reason, options):
    def test(self):
        launched = self.compare(scene(name), options, **SETTINGS.get(name, {}))
        self.expect(launched, **counts)
        self.assertIn(reason, launched.stderr)

    setattr(Scenes, "_".join(["test", name, *(option[2:] for option in options)]), test)


for name, (counts, reason) in SCENES.items():
    add_scene(name, counts, reason, [])
    if name in SANITIZED_WITH_IPC if IS_SANITIZED else name not in NOT_WITH_IPC:
        add_scene(name, counts | {"ordered": 0}, reason, ["--ipc"])


class Sharing(LauncherTest):
    def send(self, options, **settings):
        """The receiver fails on wrong data."""
        receiver = in_shell(scene("ipc_receiver"))
        result = self.launch(["--stats", *options], scene("ipc"), RECEIVER=receiver, **settings)
        self.expect(result, device=12)
        self.assertEqual(result.stdout.count("received") + result.stdout.count("refused"), 6)
        return result

    def test_a_handle_is_refused_with_one_message(self):
        result = self.send([])
        self.assertEqual(result.stdout.count("refused"), 6)
        self.assertEqual(result.stderr.count("olmem run --ipc"), 1)

    def test_handles_work_with_the_option(self):
        self.assertNotIn("refused", self.send(["--ipc"]).stdout)

    def test_handles_work_among_several_ranks(self):
        self.assertNotIn("refused", self.send([], PMI_SIZE="2", PMI_RANK="1").stdout)

    def test_no_mode_gives_wrong_data(self):
        self.send([], OLMEM_VIRTUAL_MEMORY="0")
        self.send(["--check"])
        self.send(["--check", "--ipc"])


@unittest.skipUnless(shutil.which("nvcc"), "nvcc is not installed")
class RealClients(LauncherTest):
    def test_static_cudart(self):
        for options in ([], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]):
            self.start(["nvcc", "--cudart=static", *options, HERE / "cudart.c", "-o", "cudart"])
            launched = self.compare(["./cudart"])
            self.expect(launched, device=3, ordered=3, pinned=3, copies=6)

    def test_cuda_aware_mpi(self):
        if not shutil.which("ompi_info"):
            self.skipTest("Open MPI is not installed")
        if "cuda_support:value:true" not in self.start(["ompi_info", "-a", "--parsable"]).stdout:
            self.skipTest("Open MPI was built without CUDA")
        self.start(["nvcc", "-ccbin=mpicc", HERE / "halo.c", "-lcuda", "-o", "halo"])
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
        run = [OLMEM, "run", "--stats", "--"]
        for command in ([*mpirun, *run], [*run, *mpirun]):
            result = self.start([*command, "./halo"])
            self.assertEqual(result.stdout, "0 wrong\n" * 2)
            self.assertEqual(tally(result, "device allocations served"), 40)
            self.assertNotRegex(result.stderr, "cuIpc|--ipc")
        pooled = self.start([*mpirun, *run, "./halo"], OLMEM_WHOLE_ALLOCATIONS="0")
        self.assertEqual(pooled.stdout.count("0 wrong\n"), 2)


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


if not ON_GPU:
    del RealClients

if __name__ == "__main__":
    if ON_GPU and not has_gpu():
        print("there is no NVIDIA GPU")
        sys.exit(SKIPPED)
    unittest.main()
