"""The olmem command."""

import json
import os
import pty
import re
import subprocess
import unittest
from html.parser import HTMLParser

from harness import BUILD, ENVIRONMENT, TOOLS, ToolTest

MIB = 1 << 20
SMALL = f"a 0 {64 * MIB}\na 1 {32 * MIB}\nf 0\na 2 100\n"


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.text += data.strip() + "|"


class Devices(ToolTest):
    def test_lists_devices_and_why_a_backend_has_none(self) -> None:
        self.assertRegex(self.tool("olmem", "devices").stdout, r"host:0[\s\S]*\n  sim +\S")
        text = self.tool("olmem", "devices", "--json", OLMEM_SIM_DEVICES="2").stdout
        simulated = [d for d in json.loads(text)["devices"] if d["plugin"] == "sim"]
        self.assertEqual([device["ordinal"] for device in simulated], [0, 1])

    def test_names_a_bad_setting(self) -> None:
        result = self.tool("olmem", "devices", status=1, OLMEM_LIMIT="plenty")
        self.assertIn("OLMEM_LIMIT", result.stderr)


class Replay(ToolTest):
    def test_replays_a_real_trace(self) -> None:
        trace = str(TOOLS / "traces" / "resnet_multiscale.trace")
        result = self.tool("olmem", "replay", trace, "--device", "sim", "--passes", "2", "--json")
        report = json.loads(result.stdout)
        self.assertEqual(result.stderr, "")
        self.assertEqual(report["allocations"], 8088)
        self.assertEqual(round(report["peak_live_bytes"] / MIB), 7095)
        self.assertGreaterEqual(report["later_passes"]["reserved_over_live"], 1)
        self.assertGreater(report["first_pass"]["driver_calls_per_1000"], 0)

    def test_prefers_any_device_to_the_host(self) -> None:
        text = self.tool("olmem", "replay", self.write(SMALL)).stdout
        self.assertIn("3 allocations, peak live 96 MiB", text)
        self.assertNotIn("on host:0", text)

    def test_makes_the_recorded_calls(self) -> None:
        trace = self.write("a 1 11 align=8192\na 2 22 kind=host q=5\nf 2 q=6\nf 1\n")
        calls = self.tool("olmem", "replay", trace, "--device=sim", OFFLOAD_TRACE="1").stderr
        self.assertRegex(calls, r"olMemAllocAligned\(.*Size = 11, .Alignment = 8192")
        self.assertRegex(calls, r"olMemAllocAsync\(.*HOST, .Size = 22")
        self.assertIn("olMemFreeAsync(", calls)
        self.assertEqual(calls.count("olCreateQueue("), 2)

    def test_busy_keeps_work_on_every_queue(self) -> None:
        for text, queues in ((SMALL, 1), ("a 1 11 q=5\nf 1 q=6\n", 2)):
            replay = ("olmem", "replay", self.write(text), "--device=sim", "--busy", "--json")
            result = self.tool(*replay, OFFLOAD_TRACE="1")
            self.assertTrue(json.loads(result.stdout)["busy"])
            before_first_block = result.stderr.partition("olMemAlloc")[0]
            loaded = re.findall(r"olLaunchHostFunction\(.Queue = (\w+)", before_first_block)
            self.assertEqual(len(set(loaded)), queues)
            self.assertNotIn("olSyncQueue", result.stderr)

    def test_busy_keeps_to_a_limit_without_a_deadlock(self) -> None:
        trace = self.write(f"a 0 {64 * MIB}\nf 0\n" * 20)
        text = self.tool("olmem", "replay", trace, "--device=sim", "--busy", "--limit=1x").stdout
        self.assertRegex(text, r"later passes .* 64 MiB +1\.000")

    def test_keeps_to_a_limit(self) -> None:
        replay = ("olmem", "replay", self.write(SMALL), "--device=sim")
        for limit, size in (("2x", 192 * MIB), ("25%", 256 * MIB), ("0.5 GiB", 512 * MIB)):
            text = self.tool(*replay, "--json", "--limit", limit, OLMEM_SIM_MEMORY="1G").stdout
            self.assertEqual(json.loads(text)["limit_bytes"], size)
        result = self.tool(*replay, "--json", "--limit=80M", status=1)
        self.assertIn("job.trace:2: ", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_warns_of_a_cut_and_goes_on(self) -> None:
        result = self.tool("olmem", "replay", self.write(SMALL + "a 3"), "--device=host", "--json")
        self.assertIn("job.trace:5: warning", result.stderr)
        self.assertEqual(json.loads(result.stdout)["allocations"], 3)

    def test_draws_progress_on_a_terminal(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = [str(BUILD / "bin" / "olmem"), "replay", "-", "--device=sim"]
        subprocess.check_output(command, input=SMALL.encode(), stderr=terminal, env=ENVIRONMENT)
        os.set_blocking(screen, False)
        self.assertRegex(os.read(screen, 4096), rb"\r\[ +\] +0%")

    def test_explains_a_wrong_command_line(self) -> None:
        trace = self.write(SMALL)
        for arguments, status, cause in (
            (["relay"], 2, "unknown command 'relay'"),
            (["replay"], 2, "needs a trace"),
            (["replay", trace, "other"], 2, "unexpected argument 'other'"),
            (["replay", trace, "--fast"], 2, "unknown option --fast"),
            (["replay", trace, "--limit"], 2, "--limit needs a value"),
            (["replay", trace, "--limit=1,5G"], 2, "not '1,5G'"),
            (["replay", trace, "--limit=0.5"], 2, "not '0.5'"),
            (["replay", trace, "--passes=0"], 2, "not '0'"),
            (["replay", trace, "-o", "x"], 2, "takes no --output"),
            (["replay", trace, "--device=tpu"], 1, "no device 'tpu'"),
            (["replay", "absent"], 1, "absent: cannot open"),
            (["report", trace, "-o", trace], 1, "would overwrite"),
            (["report", trace, "-o", "/dev/full"], 1, "cannot write /dev/full"),
        ):
            with self.subTest(arguments):
                self.assertIn(cause, self.tool("olmem", *arguments, status=status).stderr)


class Recording(ToolTest):
    def test_no_tool_records_over_it(self) -> None:
        trace = self.write(SMALL)
        for command in (
            ("olmem", "devices"),
            ("olmem", "replay", trace, "--device=sim"),
            ("olmem", "report", trace),
            ("olmem-bench", "--device=sim", "--round=1", "--rows=trace job", trace),
        ):
            with self.subTest(command):
                self.tool(*command, OLMEM_RECORD=trace)
                self.assertEqual([path.read_text() for path in self.folder.iterdir()], [SMALL])


class Report(ToolTest):
    def page(self, trace: str, *arguments: str, status: int = 0) -> Page:
        self.tool("olmem", "report", trace, "--device=sim", "-opage", *arguments, status=status)
        return Page((self.folder / "page").read_text(encoding="utf-8"))

    def test_shows_what_was_live_at_the_peak(self) -> None:
        page = self.page(self.write("a 9 5\nf 9\na 1 1024\na 2 4096\na 3 1024\nf 2\na 4 1\n"))
        self.assertIn("Peak live|6 KiB|", page.text)
        self.assertIn("The peak comes at line 5. Blocks live: 3.", page.text)
        self.assertIn("|1|4,096|4 KiB|66.7%|device|0|4|2|1,024|2 KiB|33.3%|device|0|3|", page.text)

    def test_text_stays_text_and_nothing_is_loaded(self) -> None:
        name = "</title></svg><script>alert('x')</script>&amp;"
        page = self.page(self.write(f"d 0 {name}\n{SMALL}", name="<img src=x>.trace"))
        self.assertIn(name, page.text)
        self.assertIn("<img src=x>.trace", page.text)
        self.assertFalse(page.tags & {"script", "img", "link"})
        self.assertFalse(page.attributes & {"src", "href"})

    def test_is_written_when_memory_runs_out(self) -> None:
        page = self.page(self.write(SMALL), "--limit=80M", status=1)
        self.assertIn("The replay stopped at job.trace:2: ", page.text)
        self.assertIn("Peak live|96 MiB|", page.text)


if __name__ == "__main__":
    unittest.main()
