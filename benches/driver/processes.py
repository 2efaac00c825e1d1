"""Runs and measures the contestants. The figures come from Linux's /proc."""

import json
import os
import re
import select
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from .inputs import BENCHES

SEQUELA = Path(os.environ.get("SEQUELA_BIN", BENCHES.parent / "target/release/sequela")).resolve()
Command = Sequence[str | Path]


class Failure(Exception):
    """A contestant failed, or disagreed with another."""


@dataclass(frozen=True)
class Cost:
    """What it took to get through some events."""

    events: float
    seconds: float
    cpu: float
    peak_bytes: int

    @property
    def rate(self) -> float:
        return self.events / self.seconds

    @property
    def cpu_rate(self) -> float:
        return self.events / self.cpu


@dataclass(frozen=True)
class Matches:
    count: int
    checksum: int

    @staticmethod
    def of(lines: Iterable[bytes]) -> "Matches":
        """The same sum as in the peers' Matches.java."""
        count = checksum = 0
        for line in lines:
            value = 0
            for stamp in json.loads(line).values():
                value = (value + stamp) * 0x9E3779B97F4A7C15 % 2**64
                value ^= value >> 29
            count += 1
            checksum += value
        return Matches(count, checksum % 2**64)

    def must_equal(self, other: "Matches", who: str) -> None:
        if self != other or self.count == 0:
            raise Failure(f"{who} found {other}, but `sequela replay` found {self}")


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(
    command: Command, events: int, log: Path, out: IO[bytes] | None = None, limit: float = 600
) -> Cost:
    """Runs a command to its end. Its output is thrown away unless `out` is given."""
    with log.open("wb") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=out or subprocess.DEVNULL, stderr=errors)
    ended = os.pidfd_open(child.pid)
    # The peak that wait4 gives is never below this process's own, so the child's is polled.
    peak = 0
    while not select.select([ended], [], [], 0.01)[0]:
        peak = max(peak, peak_bytes(child.pid))
        if time.perf_counter() - started > limit:
            os.kill(child.pid, 9)
    seconds = time.perf_counter() - started
    os.close(ended)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode != 0:
        raise Failure(f"{command[0]} failed after {seconds:.0f} s:\n{log.read_text()[-3000:]}")
    return Cost(events, seconds, usage.ru_utime + usage.ru_stime, peak or usage.ru_maxrss * 1024)


@cache
def first_release() -> Path:
    """The binary of 0.1.0, which some goals are measured against."""
    script = BENCHES.parent / "integration-tests/releases/build.sh"
    return Path(subprocess.check_output([script, "51d4de4"], text=True).strip())


def replay_command(
    patterns: Path, events: Path, threads: int = 1, binary: Path = SEQUELA
) -> Command:
    return [binary, "replay", patterns, "--input", f"events={events}", "--threads", str(threads)]


def replay_matches(patterns: Path, events: Path, threads: int = 1) -> Matches:
    command = replay_command(patterns, events, threads)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout and child.stderr
        matches = Matches.of(child.stdout)
        complaint = child.stderr.read().decode()
    if child.returncode != 0:
        raise Failure(f"sequela failed:\n{complaint}")
    return matches


@cache
def build_peers() -> None:
    subprocess.run(["mvn", "-B", "-q", "-f", BENCHES / "peers/pom.xml", "compile"], check=True)


def java(module: str, options: Sequence[str], main: str, *arguments: str | Path) -> Command:
    build_peers()
    target = BENCHES / "peers" / module / "target"
    classes = f"{target / 'classes'}:{(target / 'classpath').read_text()}"
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return ["java", quiet, *options, "-cp", classes, f"peers.{main}", *arguments]
