"""What the sections share: sizes, a scratch folder, and the tables that they print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .processes import Cost, Failure, measure, replay_command


@dataclass
class Bench:
    folder: Path
    scale: float
    goals: list[list[str]] = field(default_factory=list)

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def jvm(self) -> list[str]:
        """A run too small to measure anything may as well start quickly."""
        if self.scale < 0.1:
            return ["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"]

    def size(self, full: int) -> int:
        return max(round(full * self.scale), 1)

    def replay(self, patterns: Path, events: Path, count: int, threads: int = 1) -> Cost:
        """The median of three whole runs of the process, with its output thrown away."""
        command = replay_command(patterns, events, threads)
        runs = [measure(command, count, self.log, limit=90) for _ in range(3)]
        return sorted(runs, key=lambda cost: cost.seconds)[1]

    def matched(self) -> int:
        """The matches of the last replay, from its summary."""
        summary = self.log.read_text()
        found = re.search(r"matched (\d[\d,]*)", summary)
        if not found:
            raise Failure(f"the summary gives no count of matches: {summary}")
        return int(found[1].replace(",", ""))

    def at_least(self, what: str, measured: float, goal: float) -> None:
        self.goals.append([what, f"{measured:.2f}", f"≥ {goal:.3g}", verdict(measured >= goal)])

    def at_most(self, what: str, measured: float, goal: float) -> None:
        self.goals.append([what, f"{measured:.2f}", f"≤ {goal:.3g}", verdict(measured <= goal)])


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


COST_COLUMNS = ["Events", "Events/s", "CPU s", "Events/CPU s", "Peak MB"]


def cells(cost: Cost) -> list[str]:
    counts = [f"{cost.events:,.0f}", f"{cost.rate:,.0f}"]
    return [*counts, f"{cost.cpu:.2f}", f"{cost.cpu_rate:,.0f}", f"{cost.peak_bytes / 1e6:,.0f}"]


def heading(title: str, columns: Sequence[str]) -> None:
    """Starts a Markdown table."""
    print(f"\n## {title}\n")
    row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1), flush=True)


def row(*values: str) -> None:
    print("| " + " | ".join(values) + " |", flush=True)
