"""Runs programs with and without `olmem run`, on the stand-in driver or on a GPU."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["OLMEM_TEST_BUILD"]).resolve()
PROGRAMS = BUILD / "tests/launcher"
OLMEM = BUILD / "bin/olmem"
ON_GPU = "OLMEM_TEST_HARDWARE" in os.environ
IS_SANITIZED = bool(os.environ.get("OLMEM_TEST_SANITIZE"))
SKIPPED = 77


def scene(name):
    return [PROGRAMS / "scenes", BUILD / "tests/cuda-images/kernels.ptx", name]


def in_shell(command):
    return shlex.join(map(str, command))


def tally(result, what):
    """The count on a line of the account, such as "copies served"."""
    return sum(map(int, re.findall(rf"^olmem:   {what}: (\d+) ", result.stderr, re.MULTILINE)))


class LauncherTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("OLMEM_")}
        self.environment["XDG_CACHE_HOME"] = str(self.folder / "cache")
        if not ON_GPU:
            self.environment["LD_LIBRARY_PATH"] = str(BUILD / "tests/cuda-standin")

    def start(self, command, status=0, **settings):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | settings,
            capture_output=True,
            encoding="utf-8",
            check=False,
            timeout=120,
        )
        if result.returncode == SKIPPED:
            self.skipTest(result.stdout.strip())
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def launch(self, options, command, status=0, **settings):
        return self.start([OLMEM, "run", *options, "--", *command], status, **settings)

    def compare(self, command, options=(), **settings):
        """Gives the launched run, in which olmem must have served something."""
        launched = self.launch(["--stats", *options], command, **settings)
        self.assertIn("the end", launched.stdout)
        # A sanitizer is slow, and has nothing of olmem's to look at in the other run.
        if not IS_SANITIZED:
            self.assertEqual(self.start(command, **settings).stdout, launched.stdout)
        self.assertGreater(tally(launched, r"[\w -]+ served"), 0, launched.stderr)
        self.assertEqual(launched.stderr.count("olmem: account of"), 1)
        return launched

    def expect(self, result, **counts):
        """device=2 stands for "device allocations served: 2"."""
        names = {
            "device": "device allocations",
            "ordered": "stream-ordered allocations",
            "pinned": "pinned allocations",
            "copies": "copies",
        }
        found = {kind: tally(result, f"{names[kind]} served") for kind in counts}
        self.assertEqual(found, counts, result.stderr)
