"""The options of `olmem run`, and what it leaves of the program's own."""

import os
import signal
import unittest

from harness import OLMEM, LauncherTest, in_shell, scene

PROGRAM = scene("a_free_waits_for_the_device")


def shell(script):
    return ["sh", "-c", script]


class Program(LauncherTest):
    def test_status_signals_and_arguments_are_its_own(self):
        self.launch([], shell("exit 42"), status=42)
        self.launch([], shell("kill -TERM $$"), status=-signal.SIGTERM)
        words = ["--help", "a b", "", "$HOME", "--stats"]
        result = self.start([OLMEM, "run", "printf", "[%s]", *words])
        self.assertEqual((result.stdout, result.stderr), ("".join(f"[{w}]" for w in words), ""))
        parent = self.launch([], shell("echo $PPID"))
        self.assertEqual(int(parent.stdout), os.getpid())

    def test_one_that_cannot_run(self):
        self.assertIn("'nothing'", self.launch([], ["nothing"], status=127).stderr)
        self.assertIn("Permission denied", self.launch([], [self.folder], status=126).stderr)

    def test_it_runs_without_a_driver(self):
        (self.folder / "libcuda.so.1").write_text("no library", encoding="utf-8")
        broken = {"LD_LIBRARY_PATH": str(self.folder)}
        result = self.launch([], shell("echo $LD_LIBRARY_PATH"), **broken)
        self.assertEqual((result.stdout, result.stderr), (f"{self.folder}\n", ""))
        self.assertIn("no NVIDIA driver", self.launch(["--stats"], ["true"], **broken).stderr)

    def test_nothing_is_printed_unasked(self):
        self.assertEqual(self.launch([], PROGRAM).stderr, "")

    def test_children_and_inner_launchers_are_served(self):
        inner = in_shell([OLMEM, "run", *PROGRAM])
        result = self.launch(["--stats"], shell(f"cd / && {in_shell(PROGRAM)} && {inner}"))
        self.expect(result, device=4)

    def test_a_bad_setting_leaves_it_to_the_driver(self):
        result = self.launch(["--stats"], PROGRAM, OLMEM_SLACK="much")
        self.assertEqual(result.stderr.count("OLMEM_SLACK"), 1)
        self.assertIn("passed on: 2 (4.0 MiB), olmem did not start", result.stderr)

    def test_the_threshold_steers_libomptarget_alone(self):
        result = self.launch([], scene("reuse"), LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD="0")
        self.assertIn("9): 1", result.stdout)


class Links(LauncherTest):
    def test_the_folder_is_used_again(self):
        self.launch([], ["true"])
        self.launch([], ["true"])
        self.assertEqual(len(list((self.folder / "cache").iterdir())), 1)

    def test_a_folder_that_others_can_write_is_not_used(self):
        self.launch([], ["true"])
        next((self.folder / "cache").iterdir()).chmod(0o777)
        spare = self.folder / "spare folder"
        self.expect(self.launch(["--stats"], PROGRAM, TMPDIR=str(spare)), device=2)
        next(spare.iterdir()).chmod(0o777)
        result = self.launch([], ["true"], status=125, TMPDIR=str(spare))
        self.assertIn(str(spare), result.stderr)


class Options(LauncherTest):
    def test_bad_ones_are_named(self):
        for options, part in [
            (["--limit", "much", "true"], "'much'"),
            (["--limit", "101%", "true"], "'101%'"),
            (["--limit"], "needs a value"),
            (["--record", "missing/job.trace", "true"], "No such file"),
            (["--record", ".", "true"], "Is a directory"),
            (["--fast", "true"], "--fast"),
            (["--stats", "--"], "needs a program"),
        ]:
            with self.subTest(options):
                self.assertIn(part, self.start([OLMEM, "run", *options], status=2).stderr)
        self.assertIn("--ipc", self.start([OLMEM, "run", "--help"]).stdout)

    def test_stats_give_the_peak(self):
        result = self.launch(["--stats"], PROGRAM)
        self.assertRegex(result.stderr, r"peak on GPU 0: 4\.0 MiB live, \d+\.0 MiB reserved")

    def test_limit(self):
        result = self.launch(["--stats", "--limit", " 64 MiB"], scene("beyond_64_mib"))
        self.assertRegex(result.stdout, r"MIB: 24\n.*: 2\nthe end")
        self.assertIn("refused: 1 (40.0 MiB), no room within the limit", result.stderr)

    def test_check_names_the_program(self):
        findings = self.launch(["--check"], scene("overrun")).stderr
        site = r"by scenes at 0x\w+( 0x\w+)*"
        self.assertRegex(findings, rf"overrun of 4 bytes .* allocated {site}, freed {site}\n")
        self.assertIn("stale free", findings)
        self.assertIn("leak of 4321 bytes", findings)

    def recordings(self):
        traces = sorted(self.folder.glob("job*"))
        for trace in traces:
            self.assertEqual(trace.read_text(encoding="utf-8").count("\na "), 3)
        return [trace.name for trace in traces]

    def test_a_recording_can_be_reported(self):
        for _ in range(2):
            self.launch(["--record", "job"], shell(f"cd / && {in_shell(PROGRAM)}"))
        self.assertEqual(self.recordings(), ["job"])
        self.assertIn("<svg", self.start([OLMEM, "report", "job", "--device", "sim"]).stdout)

    def test_each_rank_and_each_child_has_its_recording(self):
        ranks = [f"OMPI_COMM_WORLD_RANK={rank} {in_shell(PROGRAM)}" for rank in (0, 1, 1)]
        self.launch(["--record", "job"], shell(" && ".join(ranks)), OMPI_COMM_WORLD_SIZE="2")
        self.assertRegex(" ".join(self.recordings()), r"^job\.0 job\.1 job\.1\.\d+$")

    def test_one_rank_is_no_job_of_several(self):
        self.launch(["--record", "job"], PROGRAM, PMI_SIZE="1", PMI_RANK="0", PMIX_RANK="0")
        self.assertEqual(self.recordings(), ["job"])


if __name__ == "__main__":
    unittest.main()
