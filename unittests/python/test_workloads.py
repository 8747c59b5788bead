"""Unchanged programs compute the same with OLMEM_TORCH=1 as on PyTorch's own allocator."""

import importlib.util
import json
import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import skip_without_gpu_and

skip_without_gpu_and("torch")


def run(workload, switch):
    command = [sys.executable, "-B", Path(__file__).with_name("workloads.py"), workload]
    environment = os.environ | {"OLMEM_TORCH": switch}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


class Workloads(unittest.TestCase):
    def compare(self, workload, package="torch"):
        if not importlib.util.find_spec(package):
            self.skipTest(f"{package} is not installed")
        with ThreadPoolExecutor() as threads:
            theirs, ours = threads.map(run, [workload] * 2, "01")
        self.assertEqual(theirs[0], "native")
        self.assertEqual(ours, ["olmem", theirs[1]])

    def test_transformers(self):
        self.compare("transformers", "transformers")

    def test_static_cache(self):
        self.compare("static_cache", "transformers")

    def test_lightning(self):
        self.compare("lightning", "lightning")

    def test_compiled(self):
        self.compare("compiled", "triton")

    def test_graphs_and_ranks(self):
        self.compare("graphs_and_ranks")


if __name__ == "__main__":
    unittest.main()
