"""What the sections share: sizes, a scratch folder, and the tables that they print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .processes import Command, Cost, Failure, measure, replay_command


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
        return self.in_turns([replay_command(patterns, events, threads)], count)[0]

    def in_turns(self, commands: Sequence[Command], count: int, rounds: int = 3) -> list[Cost]:
        """Each command's median run. They take turns, since a shared machine's speed drifts."""
        turns = [(it, self.folder / f"turn-{turn}") for turn, it in enumerate(commands)]
        runs = [[measure(it, count, log, limit=90) for it, log in turns] for _ in range(rounds)]
        return [median(costs) for costs in zip(*runs, strict=True)]

    def matched(self, turn: int = 0) -> int:
        """The matches of one of the last replays that took turns, from its summary."""
        summary = (self.folder / f"turn-{turn}").read_text()
        found = re.search(r"matched (\d[\d,]*)", summary)
        if not found:
            raise Failure(f"the summary gives no count of matches: {summary}")
        return int(found[1].replace(",", ""))

    def at_least(self, what: str, measured: float, goal: float) -> None:
        self.goals.append([what, f"{measured:.2f}", f"≥ {goal:.3g}", verdict(measured >= goal)])

    def at_most(self, what: str, measured: float, goal: float) -> None:
        self.goals.append([what, f"{measured:.2f}", f"≤ {goal:.3g}", verdict(measured <= goal)])


def median(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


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
