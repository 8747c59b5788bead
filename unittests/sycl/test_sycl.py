"""Programs that DPC++ builds, under `olmem run --sycl`. Each class is one test of CTest's."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
DPCPP = Path(os.environ["DPCPP"]).resolve()
BUILD = Path(os.environ["OLMEM_TEST_BUILD"]).resolve()
PROGRAMS = BUILD / "tests/sycl"
OLMEM = BUILD / "bin/olmem"
ADAPTER = BUILD / "lib/libolmem-sycl.so"
SANITIZERS = os.environ.get("SANITIZER_LIBRARIES", "")
SKIPPED = 77
WITH_KERNELS = ("kernels", "globals")


class SyclTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def start(self, command, status=0, **settings):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
            timeout=240,
        )
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def compile(self, name, folder, *options):
        warnings = ["-Wall", "-Wextra", "-Werror"]
        source = HERE / f"{name}.cpp"
        command = [DPCPP / "bin/icpx", "-fsycl", *warnings, *options, source]
        self.start([*command, f"-Wl,-rpath,{DPCPP}/lib", "-o", folder / name])

    def launch(self, command, options=(), status=0, **settings):
        if SANITIZERS:
            # DPC++ keeps some of what it allocates until the process ends, and its loader has an
            # operator delete of its own, which calls free.
            tolerated = "detect_leaks=0:alloc_dealloc_mismatch=0"
            settings |= {"LD_PRELOAD": SANITIZERS, "ASAN_OPTIONS": tolerated}
            settings |= {"TSAN_OPTIONS": f"suppressions='{HERE}/tsan.supp'"}
        return self.start([OLMEM, "run", "--sycl", *options, "--", *command], status, **settings)

    def passes(self, name, device, folder=PROGRAMS, options=(), **settings):
        output = self.launch([folder / name], options, **settings)
        self.assertRegex(output, f"^On .*{device}")
        cases = re.findall(r"^CASE\((\w+)\)", (HERE / f"{name}.cpp").read_text(), re.MULTILINE)
        self.assertEqual(output.splitlines()[1:], [f"ok {case}" for case in cases])


class Compile(SyclTest):
    def test_the_programs_compile(self):
        PROGRAMS.mkdir(exist_ok=True)
        self.compile("memory", PROGRAMS, "-O0")
        for name in WITH_KERNELS if "tsan" not in SANITIZERS else ():
            self.compile(name, PROGRAMS, "-O1")


class Memory(SyclTest):
    """The host and the simulated devices both count as the backend "offload"."""

    def test_on_the_host(self):
        self.passes("memory", "", ONEAPI_DEVICE_SELECTOR="offload:cpu")

    def test_on_two_simulated_devices(self):
        self.passes(
            "memory", "Simulated", OLMEM_SIM_DEVICES="2", ONEAPI_DEVICE_SELECTOR="offload:*"
        )


class StandIn(SyclTest):
    def test_memory(self):
        self.passes("memory", os.environ["DEVICE"])


class LevelZero(SyclTest):
    """The environment has the software driver's two devices, and no variable of SYCL's."""

    def test_memory(self):
        self.passes("memory", "Software")

    def test_kernels(self):
        for name in WITH_KERNELS:
            self.passes(name, "Software")

    def test_a_kernel_on_the_host_throws(self):
        command = [PROGRAMS / "kernels", "reductions_sum"]
        output = self.launch(command, status=1, ONEAPI_DEVICE_SELECTOR="offload:cpu")
        self.assertIn("FAILED reductions_sum: No kernel named", output)

    def test_kernels_leave_checking_mode_nothing_to_report(self):
        self.passes("kernels", "Software", options=["--check"])


class Example(SyclTest):
    def test_the_manuals_example_runs(self):
        page = (HERE / "../../docs/clients/sycl.md").read_text(encoding="utf-8")
        source, script = (
            re.search(f"```{kind}\n(.*?)```", page, re.DOTALL) for kind in ("cpp", "sh")
        )
        (self.folder / "example.cpp").write_text(source[1], encoding="utf-8")
        path = f"{BUILD}/bin:{os.environ['PATH']}"
        self.assertRegex(
            self.start(["bash", "-ec", script[1]], PATH=path), r"^Software.*: 499500\n$"
        )


class Gpu(SyclTest):
    def test_memory_and_kernels(self):
        toolkit = os.environ["OLMEM_TEST_CUDA12"]
        target = "-fsycl-targets=nvptx64-nvidia-cuda"
        self.passes("memory", "NVIDIA")
        for name in WITH_KERNELS:
            self.compile(name, self.folder, "-O1", target, f"--cuda-path={toolkit}")
            self.passes(name, "NVIDIA", self.folder)


class Selection(SyclTest):
    ONE_CASE = (PROGRAMS / "memory", "fills_take_any_pattern")

    def test_sycl_lists_every_device(self):
        listing = self.launch([DPCPP / "bin/sycl-ls", "--verbose"], OLMEM_SIM_DEVICES="3")
        self.assertEqual(len(re.findall(r"^\[offload:gpu\].* olmem ", listing, re.MULTILINE)), 3)
        self.assertEqual(len(re.findall(r"^\[offload:cpu\].* olmem ", listing, re.MULTILINE)), 1)

    def test_the_other_options_apply(self):
        options = ["--record", "job", "--stats"]
        output = self.launch(self.ONE_CASE, options, OLMEM_SIM_DEVICES="1")
        self.assertRegex(
            output, r"olmem: +peak of device memory on .*: 0\.\d MiB live, \d+\.0 MiB reserved"
        )
        self.assertEqual((self.folder / "job").read_text(encoding="utf-8").count("\na "), 3)

    def test_a_bad_setting_is_named(self):
        self.assertIn("OLMEM_LIMIT", self.launch([DPCPP / "bin/sycl-ls"], OLMEM_LIMIT="much"))

    def copy_installation(self, name):
        prefix = self.folder / name
        shutil.copytree(BUILD / "bin", prefix / "bin")
        (prefix / "lib").mkdir()
        for library in (BUILD / "lib").glob("libolmem.so*"):
            shutil.copy(library, prefix / "lib")
        return prefix

    def test_a_program_never_runs_without_the_adapter(self):
        prefix = self.copy_installation("one,two")
        command = [prefix / "bin/olmem", "run", "--sycl", "true"]
        self.assertIn("built without DPC++ 2025.3", self.start(command, status=125))
        shutil.copy(ADAPTER, prefix / "lib")
        self.assertIn("has a comma", self.start(command, status=125))

    def read_table(self, loader):
        return self.launch([sys.executable, __file__, "--read-table", loader])

    def test_no_entry_is_null(self):
        names = re.findall(
            r"^_UR_API\((\w+)", (DPCPP / "include/ur_api_funcs.def").read_text(), re.MULTILINE
        )
        entries = sum(not name.startswith("urLoader") for name in names)
        self.assertEqual(self.read_table(DPCPP / "lib/libur_loader.so.0"), f"{entries} entries\n")

    def test_another_release_is_refused_by_name(self):
        signature = '#ident "Intel(R) oneAPI DPC++/C++ Compiler 2026.2.0 (2026.2.0.20260901)"\n'
        (self.folder / "loader.c").write_text(signature, encoding="utf-8")
        self.start([os.environ["CC"], "-shared", "-Wl,-soname,libur_loader.so.0", "loader.c"])
        self.assertRegex(
            self.read_table(self.folder / "a.out"),
            r"^olmem: .* is for DPC\+\+ 2025\.3, but .* DPC\+\+ 2026\.2\.0 .*\n0 entries\n$",
        )


def read_table(loader):
    """Asks for every part of the table as the loader does, and counts what is filled in."""
    ctypes.CDLL(loader)
    adapter = ctypes.CDLL(str(ADAPTER))
    entries = 0
    for name in set(re.findall(rb"urGet\w+ProcAddrTable", ADAPTER.read_bytes())):
        part = (ctypes.c_void_p * 256)()
        getattr(adapter, name.decode())(0, part)
        entries += sum(map(bool, part))
    print(entries, "entries")


if __name__ == "__main__":
    if "--read-table" in sys.argv:
        read_table(sys.argv[-1])
    elif "Gpu" in sys.argv and "OLMEM_TEST_CUDA12" not in os.environ:
        print("Skipped: it needs an NVIDIA GPU, and CUDA Toolkit 12 in OLMEM_TEST_CUDA12")
        sys.exit(SKIPPED)
    else:
        unittest.main()
