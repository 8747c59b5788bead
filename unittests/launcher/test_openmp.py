"""The real OpenMP runtimes move mapped arrays through the launcher, on the stand-in driver."""

import ctypes.util
import os
import shutil
import unittest
from pathlib import Path

from harness import BUILD, HERE, LauncherTest

# maps.c has seven arrays. Two are large enough for their three copies to be served.
ARRAYS = 7


class Runtimes(LauncherTest):
    def check(self, *compiler):
        self.start(
            [*compiler, "-O1", "-Wall", "-Werror", "-fopenmp", HERE / "maps.c", "-o", "maps"]
        )
        launched = self.compare(["./maps"], ["--record", "maps.trace"])
        self.expect(launched, device=ARRAYS, copies=6)
        trace = (self.folder / "maps.trace").read_text(encoding="utf-8")
        self.assertEqual((trace.count("\na "), trace.count("\nf ")), (ARRAYS, ARRAYS))
        self.expect(self.compare(["./maps"], ["--ipc"]), device=ARRAYS, copies=6)

    def test_libomptarget(self):
        # scripts/test installs the first beside the build trees.
        folders = [str(BUILD.parent / "cuda_12.2/bin"), os.environ["PATH"], "/usr/local/cuda/bin"]
        assembler = shutil.which("ptxas", path=os.pathsep.join(folders))
        if not shutil.which("clang-22") or not assembler:
            self.skipTest("clang-22 and the CUDA Toolkit's ptxas are not both installed")
        tools = Path(assembler).resolve().parent
        target = ["--offload-arch=sm_90", "--cuda-feature=+ptx78", "-nogpulib"]
        self.check("clang-22", *target, f"--cuda-path={tools.parent}", f"-B{tools}")

    def test_libgomp(self):
        if not ctypes.util.find_library("gomp-plugin-nvptx"):
            self.skipTest("libgomp-plugin-nvptx1 is not installed")
        self.check("gcc", "-foffload=disable")


if __name__ == "__main__":
    unittest.main()
