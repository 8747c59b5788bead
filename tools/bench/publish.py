#!/usr/bin/env python3
"""Turns the JSON of olmem-bench into a Markdown page's tables, and an SVG chart beside the page."""

import argparse
import json
import math
import re
import shlex
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from html import escape
from pathlib import Path

BEGIN = "<!-- results -->"
END = "<!-- end -->"
# A table of the lines that match some patterns, which the main one then leaves out.
EXCERPT = re.compile(r"(<!-- rows: (.*?) -->).*?" + END, re.DOTALL)
# The chart and a short table. Each line of the comment is `LINE'S NAME = what to call it`.
HEADLINES = re.compile(r"(<!-- headlines\n(.*?)-->).*?" + END, re.DOTALL)
OWN = "olmem"
LOCAL_OPTIONS = ("--json", "--modules")

WIDTH, LEFT, RIGHT, TOP, LINE_HEIGHT = 900, 330, 190, 64, 18
TICK_WIDTH = 56  # room for the widest label of the scale
AHEAD, BEHIND = "#3b7fc4", "#d9730d"


@dataclass(frozen=True)
class Line:
    """One figure of one row. A peer's value is a number, or the reason that it failed."""

    name: str
    unit: str
    more_is_better: bool
    values: dict[str, float | str]
    rounds: dict[str, list[float | None]]

    def best(self, *, of_peers: bool) -> tuple[str, float] | None:
        numbers = [
            (peer, value)
            for peer, value in self.values.items()
            if not isinstance(value, str) and not (of_peers and peer == OWN)
        ]
        pick = max if self.more_is_better else min
        return pick(numbers, key=lambda pair: pair[1], default=None)

    def lead(self) -> tuple[str, float] | None:
        """The best peer, and how many times better olmem is."""
        own, best = self.values.get(OWN), self.best(of_peers=True)
        if own is None or isinstance(own, str) or best is None or min(own, best[1]) <= 0:
            return None
        return best[0], self.advantage(own, best[1])

    def advantage(self, own: float, other: float) -> float:
        return own / other if self.more_is_better else other / own

    def spread(self, peer: str) -> tuple[float, float] | None:
        """The least and the greatest of the rounds' leads over that peer."""
        pairs = zip(self.rounds.get(OWN, []), self.rounds.get(peer, []), strict=False)
        leads = [self.advantage(own, other) for own, other in pairs if own and other]
        return (min(leads), max(leads)) if len(leads) > 1 else None


@dataclass(frozen=True)
class Run:
    commands: list[str]
    hardware: str
    titles: dict[str, str]
    lines: list[Line]
    notes: list[str]


def command_text(words: list[str]) -> str:
    """The command, without the paths that mean something only where it ran."""
    kept = [Path(words[0]).name]
    rest = iter(words[1:])
    for word in rest:
        if word in LOCAL_OPTIONS:
            next(rest, None)
        elif word.partition("=")[0] not in LOCAL_OPTIONS:
            kept.append(word)
    return shlex.join(kept)


def read_run(path: Path) -> Run:
    data = json.loads(path.read_text(encoding="utf-8"))
    lines = [
        Line(
            ", ".join(filter(None, (line["row"], line["figure"]))),
            line["unit"],
            line["more_is_better"],
            line["values"],
            line.get("rounds", {}),
        )
        for line in data["results"]
    ]
    peers = data["peers"]
    return Run(
        commands=[command_text(data["command"])],
        hardware=f"{data['device']}, with {data['cores']} CPU cores",
        titles={peer["id"]: peer["title"] for peer in peers},
        lines=lines,
        notes=[f"{peer['title']} was not run in full." for peer in peers if peer["not_run"]],
    )


def add_host_run(run: Run, host: Run) -> Run:
    return replace(
        run,
        commands=run.commands + host.commands,
        titles=run.titles | host.titles,
        lines=run.lines + [replace(line, name=f"host {line.name}") for line in host.lines],
        notes=run.notes + host.notes,
    )


def number_text(value: float, unit: str) -> str:
    decimals = 3 if unit == "over live" else 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}"


def cell_text(line: Line, peer: str) -> str:
    value = line.values.get(peer)
    if value is None:
        return ""
    if isinstance(value, str):
        return "failed"
    best = line.best(of_peers=False)
    text = number_text(value, line.unit)
    return f"**{text}**" if best and best[1] == value and line.best(of_peers=True) else text


def lead_text(line: Line) -> str:
    lead = line.lead()
    if lead is None:
        return ""
    return f"{lead[1]:,.2f}" + (" (behind)" if round(lead[1], 2) < 1 else "")


def spread_text(line: Line) -> str:
    lead = line.lead()
    spread = lead and line.spread(lead[0])
    return " to ".join(number_text(ratio, "") for ratio in spread) if spread else ""


def select(run: Run, lines: list[Line]) -> Run:
    titles = {
        peer: title for peer, title in run.titles.items() if any(peer in x.values for x in lines)
    }
    return replace(run, titles=titles, lines=lines)


def markdown(rows: list[list[str]], text_columns: int) -> list[str]:
    rule = ["---"] * text_columns + ["--:"] * (len(rows[0]) - text_columns)
    escaped = (
        [escape(cell, quote=False).replace("|", r"\|") for cell in row]
        for row in [rows[0], rule, *rows[1:]]
    )
    return ["| " + " | ".join(row) + " |" for row in escaped]


def table(run: Run) -> list[str]:
    rows = [["Row", "Unit", *run.titles.values(), "olmem's lead", "In the rounds"]]
    for line in run.lines:
        cells = [cell_text(line, peer) for peer in run.titles]
        rows.append([line.name, line.unit, *cells, lead_text(line), spread_text(line)])
    return markdown(rows, 2)


def short_table(run: Run) -> list[str]:
    rows = [["Work", "Unit", "Best peer", "Its figure", "olmem", "olmem's lead"]]
    for line in run.lines:
        if lead := line.lead():
            cells = [cell_text(line, peer) for peer in (lead[0], OWN)]
            rows.append([line.name, line.unit, run.titles[lead[0]], *cells, lead_text(line)])
    return markdown(rows, 3)


def section(run: Run) -> str:
    return "\n".join(
        [
            f"One run on {run.hardware}:",
            "",
            *(f"    {command}" for command in run.commands),
            "",
            "The best figure of a row is bold. The lead is how many times better olmem's figure is",
            "than the best peer's, and the last column gives its range over the rounds. An empty",
            "cell does not apply to that peer.",
            *run.notes,
            "",
            *(table(run) if run.lines else []),
        ]
    ).rstrip()


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def chart(run: Run) -> str:
    """A bar for each line that has a peer, on a scale of doublings that starts from a tie."""
    leads = [(line.name, *lead) for line in run.lines if (lead := line.lead())]
    doublings = [math.log2(ratio) for _, _, ratio in leads]
    low, high = math.floor(min([0.0, *doublings])), math.ceil(max([1.0, *doublings]))
    scale = (WIDTH - LEFT - RIGHT) / (high - low)
    tie = LEFT - low * scale
    bottom = TOP + LINE_HEIGHT * len(leads)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<g font-size="15">',
        label(12, 24, f"How many times better olmem is than the best peer ({run.hardware})"),
        "</g>",
    ]
    stride = math.ceil(TICK_WIDTH / scale)
    for power in range(low + -low % stride, high + 1, stride):
        x = tie + power * scale
        colour = "#ddd" if power else "#222"
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(
            label(x, TOP - 12, f"{2**power}×" if power >= 0 else f"1/{2**-power}", "middle")
        )
    for index, (name, peer, ratio) in enumerate(leads):
        y = TOP + index * LINE_HEIGHT
        end = tie + math.log2(ratio) * scale
        parts += [
            label(LEFT - 10, y + 11, name, "end"),
            f'<rect x="{min(tie, end):.1f}" y="{y}" width="{abs(end - tie):.1f}" height="13" '
            f'fill="{AHEAD if ratio >= 1 else BEHIND}"/>',
            label(max(tie, end) + 6, y + 11, f"{ratio:,.2f}× {run.titles[peer]}"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def fill_excerpts(run: Run, text: str) -> tuple[str, list[Line]]:
    """Gives the new text, and the lines that no excerpt has taken."""
    left = list(run.lines)

    def excerpt(match: re.Match[str]) -> str:
        taken = []
        for pattern in match[2].split(";"):
            taken += [line for line in left if fnmatchcase(line.name, pattern.strip())]
            left[:] = [line for line in left if line not in taken]
        return "\n".join([match[1], *table(select(run, taken)), "", END])

    return EXCERPT.sub(excerpt, text), left


def pick_headlines(run: Run, wanted: str) -> Run:
    by_name = {line.name: line for line in run.lines}
    lines = []
    for entry in wanted.strip().splitlines():
        name, _, title = (part.strip() for part in entry.partition("="))
        if name not in by_name:
            raise ValueError(f"the run has no line '{name}' for the page's headlines")
        lines.append(replace(by_name[name], name=title or name))
    return select(run, lines)


def fill_headlines(run: Run, text: str, above: str = "") -> tuple[str, Run | None]:
    """Gives the new text, and the lines that it has picked if it asks for any."""
    match = HEADLINES.search(text)
    if not match:
        return text, None
    picked = pick_headlines(run, match[2])
    summary = "\n".join(short_table(picked))
    return f"{text[: match.end(1)]}\n{above}{summary}\n\n{END}{text[match.end() :]}", picked


def publish(run: Run, page: Path) -> None:
    text, left = fill_excerpts(run, page.read_text(encoding="utf-8"))
    chart_path = page.with_suffix(".svg")
    picture = f"![olmem's lead over the best peer]({chart_path.name})\n\n"
    text, headlines = fill_headlines(run, text, picture)
    before, begin, rest = text.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise ValueError(f"{page} needs a line {BEGIN} and, after it, a line {END}")
    chart_path.write_text(chart(headlines or run), encoding="utf-8")
    results = ("" if headlines else picture) + section(select(run, left))
    page.write_text(f"{before}{BEGIN}\n{results}\n\n{END}{after}", encoding="utf-8")


def summarise(run: Run, page: Path) -> None:
    text, headlines = fill_headlines(run, page.read_text(encoding="utf-8"))
    if not headlines:
        raise ValueError(f"{page} needs a comment <!-- headlines and, after it, a line {END}")
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what olmem-bench --json wrote")
    parser.add_argument("page", type=Path, help=f"its text from {BEGIN} to {END} is replaced")
    parser.add_argument(
        "--host", type=Path, help="results from the host device, whose rows get the prefix 'host'"
    )
    parser.add_argument("--summary", type=Path, help="another page, which gets only its headlines")
    arguments = parser.parse_args()
    try:
        run = read_run(arguments.results)
        if arguments.host:
            run = add_host_run(run, read_run(arguments.host))
        publish(run, arguments.page)
        if arguments.summary:
            summarise(run, arguments.summary)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        sys.exit(f"the results are not the output of olmem-bench --json: {error!r}")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
