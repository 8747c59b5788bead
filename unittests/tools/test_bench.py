"""That the benchmark runs, and that its output becomes a page. Nothing here judges speed."""

import json
import re
import subprocess
import sys
import unittest
from itertools import pairwise
from xml.etree import ElementTree

from harness import BUILD, TOOLS, ToolTest

ROWS = "pair 256,pool*256,threads 16,cross-thread,async pair 1M,copy*4K*,*trace job"
QUICKLY = ("--round=1", "--rounds=2", "--json=out.json")
TRACE = "a 0 1073741824\na 1 300\nf 0\na 2 70000\n"


class Bench(ToolTest):
    def bench(self, *arguments: str, status: int = 0, **settings: str) -> str:
        command = ("olmem-bench", *QUICKLY, self.write(TRACE), *arguments)
        return self.tool(*command, status=status, **settings).stdout

    def main_figures(self) -> dict[str, object]:
        results = json.loads((self.folder / "out.json").read_text())["results"]
        return {line["row"]: line["values"]["olmem"] for line in results if not line["figure"]}

    def test_gives_a_figure_for_each_row(self) -> None:
        for device in ("sim", "host"):
            with self.subTest(device):
                self.assertIn("ns a pair", self.bench("--device", device, "--rows", ROWS))
                figures = self.main_figures()
                self.assertEqual(len(figures), 12)
                for value in figures.values():
                    self.assertTrue(isinstance(value, (int, float)) and value > 0, figures)

    def test_gives_a_figure_for_each_row_on_a_stream(self) -> None:
        if not (BUILD / "lib/olmem/bench/cuda.so").exists():
            self.skipTest("the benchmark was built without the CUDA Toolkit")
        standin = str(BUILD / "tests/cuda-standin")
        trace = self.write("a 0 3000000 q=1\na 1 300 q=2\nf 0 q=1\n", "small.trace")
        command = ("olmem-bench", *QUICKLY, "--peers=olmem", trace)
        self.tool(
            *command,
            "--rows=stream pair 1M,announced*,*graph*,beside pair 1M,busy*small",
            LD_LIBRARY_PATH=standin,
        )
        figures = self.main_figures()
        self.assertEqual(len(figures), 10)
        for value in figures.values():
            self.assertTrue(isinstance(value, (int, float)) and value > 0, figures)

    def test_a_failure_loses_one_cell(self) -> None:
        rows = "--rows=trace job,pair 256"
        table = self.bench("--device=sim", rows, status=1, OLMEM_SIM_MEMORY="512M")
        self.assertIn("olmem failed in 'trace job': ", table)
        self.assertIsInstance(self.main_figures()["trace job"], str)
        self.assertNotIsInstance(self.main_figures()["pair 256"], str)

    def test_a_figure_is_the_median_of_its_rounds(self) -> None:
        self.bench("--device=sim", "--rows=pair 256", "--rounds=3")
        (line,) = json.loads((self.folder / "out.json").read_text())["results"]
        rounds = sorted(line["rounds"]["olmem"])
        self.assertEqual((len(rounds), rounds[1]), (3, line["values"]["olmem"]))

    def test_a_churn_gives_its_waste(self) -> None:
        self.bench("--device=sim", "--rows=churn 300 128M")
        results = json.loads((self.folder / "out.json").read_text())["results"]
        (waste,) = (line["values"]["olmem"] for line in results if line["figure"] == "reserved")
        self.assertTrue(0.5 < waste < 2, waste)

    def test_says_which_peer_is_missing(self) -> None:
        table = self.bench("--device=host", "--rows=pair 256", "--modules=.")
        self.assertIn("UMF was not run: ./umf.so", table)

    def publish(self, *peer_values: object, top: str = "Top", options: tuple[str, ...] = ()) -> str:
        self.bench("--device=sim", "--rows=pair 256,pair 1M,pair 64M")
        path = self.folder / "out.json"
        run = json.loads(path.read_text())
        run["peers"].append({"id": "other", "title": "A <peer>", "not_run": None})
        for line, theirs in zip(run["results"], peer_values, strict=True):
            line["values"] = {"olmem": 10, "other": theirs}
            line["rounds"] = {"olmem": [10, 8, 20], "other": [30, 40]} if theirs == 40 else {}
        path.write_text(json.dumps(run))
        page = self.folder / self.write(
            f"{top}\n<!-- results -->\nold\n<!-- end -->\nEnd\n", "p.md"
        )
        for _ in range(2):
            command = [sys.executable, TOOLS / "bench" / "publish.py", path, page, *options]
            subprocess.check_call(command, cwd=self.folder)
        return page.read_text(encoding="utf-8")

    def test_page_shows_wins_and_losses(self) -> None:
        text = self.publish(40, 5, "crashed")
        self.assertRegex(text, r"^Top\n[\s\S]*\nEnd\n$")
        self.assertIn("olmem-bench --round=1 --rounds=2 --device=sim ", text)
        self.assertEqual(
            text.count("| pair 256 | ns a pair | **10.0** | 40.0 | 4.00 | 3.00 to 5.00 |"), 1
        )
        self.assertIn("| pair 1M | ns a pair | 10.0 | **5.00** | 0.50 (behind) |", text)
        self.assertIn("| pair 64M | ns a pair | 10.0 | failed |  |", text)
        chart = "".join(ElementTree.parse(self.folder / "p.svg").getroot().itertext())
        self.assertIn("0.50× A <peer>", chart)

    def test_an_excerpt_takes_its_rows_from_the_main_table(self) -> None:
        text = self.publish(40, 5, 20, top="<!-- rows: *64M; pair 2* -->\nold\n<!-- end -->")
        excerpt, _, main = text.partition("<!-- results -->")
        self.assertEqual(re.findall(r"\| (pair \w+)", excerpt), ["pair 64M", "pair 256"])
        self.assertEqual(re.findall(r"\| (pair \w+)", main), ["pair 1M"])

    def test_headlines_give_the_chart_and_a_short_table(self) -> None:
        text = self.publish(40, 5, 20, top="<!-- headlines\npair 64M = Large\n-->\n<!-- end -->")
        top, _, main = text.partition("<!-- results -->")
        self.assertEqual(top.count("| Large | ns a pair | A &lt;peer&gt; | 20.0 | **10.0** |"), 1)
        self.assertEqual((top.count("(p.svg)"), main.count("(p.svg)")), (1, 0))
        self.assertEqual(len(re.findall(r"\| pair \w+", main)), 3)
        chart = "".join(ElementTree.parse(self.folder / "p.svg").getroot().itertext())
        self.assertTrue("Large" in chart and "pair" not in chart, chart)

    def test_another_page_gets_headlines_of_the_host_too(self) -> None:
        summary = self.write("<!-- headlines\nhost pair 1M = Here\n-->\n<!-- end -->", "r.md")
        text = self.publish(40, 5, 20, options=("--host=out.json", f"--summary={summary}"))
        self.assertEqual(len(re.findall(r"\| (host )?pair", text)), 6)
        self.assertEqual((self.folder / summary).read_text().count("| Here | ns a pair |"), 1)
        self.assertFalse((self.folder / "r.svg").exists())

    def test_labels_of_a_wide_scale_stay_apart(self) -> None:
        self.publish(1, 40, 20000)
        labels = ElementTree.parse(self.folder / "p.svg").findall(".//*[@text-anchor='middle']")
        self.assertIn("1×", [label.text for label in labels])
        places = [int(label.attrib["x"]) for label in labels]
        self.assertGreater(min(right - left for left, right in pairwise(places)), 50)


if __name__ == "__main__":
    unittest.main()
