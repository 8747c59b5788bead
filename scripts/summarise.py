"""Counts the results in CTest's JUnit file, with skips apart from passes and with their reasons."""

import sys
from collections import Counter
from xml.etree import ElementTree


def skip_reasons(output: str) -> list[str]:
    marked = [line for line in output.splitlines() if line.lower().startswith("skipped:")]
    return [line.partition(":")[2].strip() for line in marked]


def main(path: str) -> None:
    passed = failed = 0
    reasons: Counter[str] = Counter()
    for test in ElementTree.parse(path).iter("testcase"):
        output = test.findtext("system-out", "").strip()
        skipped = test.find("skipped")
        # One test may run several of cmocka's cases, which are counted one by one.
        passed_cases = output.count("[       OK ]")
        if test.get("status") == "run":
            passed += passed_cases or 1
            reasons.update(skip_reasons(output) if passed_cases else [])
        elif skipped is not None and skipped.get("message", "").startswith("SKIP_"):
            last_line = output.rpartition("\n")[2]
            reasons.update(skip_reasons(output) or [last_line or "no reason was given"])
        else:
            failed += 1
    for reason, count in reasons.most_common():
        print(f"{count:5} skipped: {reason}")
    print(f"{passed} passed, {failed} failed, {sum(reasons.values())} skipped")


if __name__ == "__main__":
    main(sys.argv[1])
