"""What the tests of the Python module share."""

import importlib.util
import os
import subprocess
import sys
import time
import unittest
from pathlib import Path

import olmem

PAGES = Path(__file__).resolve().parents[2] / "docs" / "clients"
MIB = 1 << 20


def run_python(*arguments, **settings):
    """Runs a program that must succeed and keep quiet on standard error."""
    result = subprocess.run(
        [sys.executable, "-B", *arguments],
        env=os.environ | settings,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.stdout


def run_example(page):
    program = (PAGES / page).read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    return run_python("-W", "ignore", "-c", program)


def wait_until(condition):
    """For what another thread does."""
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def skip_without_gpu_and(package):
    reason = None if importlib.util.find_spec(package) else f"{package} is not installed"
    try:
        olmem.stats()
    except RuntimeError as error:
        reason = str(error)
    if reason:
        print(f"skipped: {reason}")
        sys.exit(77)


class PoolTest(unittest.TestCase):
    def limit_growth(self, size):
        olmem.empty_cache()
        olmem.set_limit(olmem.stats().reserved_bytes + size)
        self.addCleanup(olmem.set_limit, 0)
