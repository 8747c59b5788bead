"""The check of the layers, on small trees with known faults."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def check(files):
    with tempfile.TemporaryDirectory() as root:
        commands = []
        for name, text in files.items():
            file = Path(root, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text + "\n")
            if file.suffix == ".c":
                command = [os.environ.get("CC", "cc"), "-c", str(file), "-o", f"{file}.o"]
                subprocess.run(command, check=True)
                commands.append(
                    {"directory": root, "file": str(file), "command": " ".join(command)}
                )
        Path(root, "compile_commands.json").write_text(json.dumps(commands))
        script = Path(__file__).with_name("layers.py")
        result = subprocess.run(
            [sys.executable, script, root, root], capture_output=True, text=True, check=False
        )
        return result.returncode, result.stdout.strip()


class Layers(unittest.TestCase):
    def assert_found(self, words, files):
        status, output = check(files)
        self.assertEqual(status, 1)
        self.assertIn(words, output)

    def test_a_downward_dependency_passes(self):
        files = {"common/queue/a.h": '#include "base/b.h"', "common/base/b.h": ""}
        self.assertEqual(check(files), (0, ""))

    def test_an_upward_include(self):
        files = {"common/base/b.h": '#include "queue/a.h"', "common/queue/a.h": ""}
        self.assert_found("common/base/b includes queue/a.h, of a higher layer", files)

    def test_an_upward_call_without_an_include(self):
        files = {
            "common/base/b.c": "void high(void); void low(void) { high(); }",
            "common/queue/a.c": "void high(void) {}",
        }
        self.assert_found("common/base/b uses high, of a higher layer", files)

    def test_a_circle_within_a_plugin(self):
        files = {"plugins/cuda/a.h": '#include "b.h"', "plugins/cuda/b.h": '#include "a.h"'}
        self.assert_found("a circle", files)

    def test_a_loose_file(self):
        self.assert_found("common/a is in no layer", {"common/a.h": ""})


if __name__ == "__main__":
    unittest.main()
