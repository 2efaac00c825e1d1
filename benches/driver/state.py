"""Long windows: totals in place of events, the size of a stored event, and state on disk."""

import json
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import inputs, kafka
from .bench import COST_COLUMNS, Bench, cells, heading, row
from .processes import Cost, Matches, cpu_seconds, java, peak_bytes, replay_command

MILLION = 1_000_000
MIB = 1 << 20
MONTH_MS = 30 * 86_400_000

AGGREGATE = "E+ FROM events AS E PARTITION BY id SELECT COUNT(E) AS n, SUM(E.value) AS sum WITHIN"
CONDENSED = {
    "Tumbling, a day": f"{AGGREGATE} TUMBLING 1 DAY",
    "Sliding, a week each day": f"{AGGREGATE} SLIDING 7 DAYS EVERY 1 DAY",
    "`OVER 30 DAYS STEP 1 DAY`": "E FROM events AS E PARTITION BY id SELECT id"
    " WHERE E.value > 1.99 * AVG(E.value) OVER 30 DAYS STEP 1 DAY",
    "First seen in 30 days": "NOT Before FOR 30 DAYS SEQ E FROM events AS Before, events AS E"
    " PARTITION BY id SELECT id",
}


def month(count: int) -> Path:
    """Events of three small fields and 3,000 keys, spread over thirty days."""

    def chunks() -> Iterator[bytes]:
        draw = random.Random(3).random
        for start in range(0, count, 10_000):
            yield "".join(
                f'{{"ts":{inputs.FIRST_TIME + at * MONTH_MS // count},'
                f'"id":"user-{int(draw() * 3000)}","value":{int(draw() * 1000)},'
                f'"ip":"10.0.{at % 251}.{at % 241}"}}\n'
                for at in range(start, min(start + 10_000, count))
            ).encode()

    return inputs.cached(f"month-{count}.jsonl", chunks())


def replay(bench: Bench, body: str, count: int) -> Cost:
    patterns = bench.folder / "state.yaml"
    file = {"streams": {"events": {"time": "ts"}}, "patterns": [f"PATTERN p := {body} INTO out"]}
    patterns.write_text(json.dumps(file))
    return bench.in_turns([replay_command(patterns, month(count))], count, rounds=1)[0]


def totals(bench: Bench) -> None:
    heading("A month of totals", ["Pattern", *COST_COLUMNS, "Matches"])
    for name, body in CONDENSED.items():
        peaks = []
        for count in [bench.size(2 * MILLION), bench.size(20 * MILLION)]:
            cost = replay(bench, body, count)
            row(name, *cells(cost), f"{bench.matched():,}")
            peaks.append(cost.peak_bytes)
        bench.at_most(f"{name}: peak MB, at either size", max(peaks) / 1e6, 64)
        bench.at_most(f"{name}: peak at ten times the events, times", peaks[1] / peaks[0], 1.1)


def rows(bench: Bench) -> None:
    heading("Stored events of three small fields", ["Window", *COST_COLUMNS])
    count, peaks = bench.size(2 * MILLION), []
    for window in ["1ms", "31d"]:
        body = (
            "A SEQ B FROM events AS A, events AS B PARTITION BY id WHERE B.value < 0"
            f" WITHIN {window} SELECT A.value, A.ip"
        )
        cost = replay(bench, body, count)
        row(window, *cells(cost))
        peaks.append(cost.peak_bytes)
    bench.at_most("Bytes of a stored event", (peaks[1] - peaks[0]) / count, 128)


SPILLED_EVENTS = 5 * MILLION
EVENTS_A_KEY = 25
LOCALITIES: dict[str, Callable[[random.Random, int, int], int]] = {
    # Keys come one after another. One event in twenty is of any key so far.
    "recent": lambda r, at, _: (
        r.randrange(at // EVENTS_A_KEY + 1)
        if r.random() < 0.05
        else at // EVENTS_A_KEY + r.randrange(2000)
    ),
    "alike": lambda r, _, keys: r.randrange(keys),
}


def long_events(locality: str, count: int, keys: int) -> Path:
    """Nine in ten are stored, and the tenth searches all of its key's."""

    def lines() -> Iterator[bytes]:
        r, key = random.Random(5), LOCALITIES[locality]
        for at in range(count):
            yield (
                f'{{"ts":{inputs.FIRST_TIME + at},"type":"{"A" if r.random() < 0.9 else "B"}",'
                f'"id":"k{key(r, at, keys)}","value":{int(r.random() * 1000)}}}\n'
            ).encode()

    return inputs.cached(f"long-{locality}-{count}-{keys}.jsonl", lines())


class Long:
    """The workload `long` on one backlog."""

    def __init__(self, session: kafka.Session, events: Path, count: int) -> None:
        self.session, topic = session, session.topic()
        session.ask("load", topic, events)
        command = replay_command(inputs.workload("long"), events)
        lines = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
        self.backlog = kafka.Backlog(topic, count, Matches.of(lines))
        # For each match, how many events have been read when it is found.
        self.reached = sorted(json.loads(line)["b"] - inputs.FIRST_TIME for line in lines)

    def run(self, memory: int, kill_at: float | None = None) -> tuple[Cost, int]:
        """Its cost, and its state's bytes in memory at the end. A SIGKILL comes at a share of the
        matches, and then only the peak means anything."""
        session, output = self.session, self.session.topic()
        changes = {"{time: ts}": f"{{time: ts, topic: {self.backlog.topic}}}", "matches": output}
        patterns = inputs.varied("long", session.bench.folder, changes)
        settings = {"limits": {"memory": memory}, "state_dir": str(session.bench.folder)}
        peak = 0
        for share in [kill_at, 1] if kill_at else [1]:
            with session.sequela(patterns, output, settings) as child:
                started, wanted = time.perf_counter(), share * self.backlog.matches.count
                session.wait(child, lambda: session.written(output) >= wanted)  # noqa: B023
                seconds, cpu = time.perf_counter() - started, cpu_seconds(child.pid)
                if share == 1:
                    session.verify("sequela run", output, self.backlog)
                peak = max(peak, peak_bytes(child.pid))
                metrics = session.request("GET", "/metrics").decode()
        state = re.search(r"^sequela_state_bytes\S* (\S+)", metrics, re.MULTILINE)
        return Cost(self.backlog.events, seconds, cpu, peak), int(float(state[1])) if state else 0

    def run_flink(self, memory: int) -> Cost:
        session, output = self.session, self.session.topic()
        places = [session.brokers, self.backlog.topic, output, str(session.bench.folder / output)]
        command = java("flink", session.bench.jvm, "FlinkKafka", "long", *places, str(memory))
        with session.running(command) as child:

            def at(share: float) -> tuple[float, float, float]:
                session.wait(child, lambda: session.written(output) >= share * len(self.reached))
                done = self.reached[min(int(session.written(output)), len(self.reached)) - 1]
                return done, time.perf_counter(), cpu_seconds(child.pid)

            start, end = at(kafka.PEER_SPAN[0]), at(kafka.PEER_SPAN[1])
            events, seconds, cpu = (max(b - a, 1e-3) for a, b in zip(start, end, strict=True))
            cost = Cost(events, seconds, cpu, peak_bytes(child.pid))
            session.verify("Flink on RocksDB", output, self.backlog)
        return cost


def spill(bench: Bench) -> None:
    heading("State of fifteen times `limits.memory`, on Kafka", ["Keys", "Run", *COST_COLUMNS])
    count = bench.size(SPILLED_EVENTS)
    with kafka.connected(bench) as session:
        for locality, goal in [("recent", 1 / 2), ("alike", 1 / 5)]:
            keys = max(count // EVENTS_A_KEY, 1)
            whole = Long(session, long_events(locality, count, keys), count)
            held, state = whole.run(8 << 30)
            row(locality, f"in memory: {state / MIB:.0f} MiB", *cells(held))
            memory = max(state // 15, MIB)
            spilled, _ = whole.run(memory)
            row(locality, f"in {memory / MIB:.0f} MiB", *cells(spilled))
            bench.at_least(
                f"Keys {locality}: speed over that in memory", spilled.rate / held.rate, goal
            )
            part = Long(session, long_events(locality, count // 5, keys), count // 5)
            flink = part.run_flink(memory)
            row(locality, "Flink on RocksDB", *cells(flink))
            bench.at_least(f"Keys {locality}: times Flink on RocksDB", spilled.rate / flink.rate, 1)
        killed, _ = whole.run(memory, kill_at=0.8)
        row(locality, "through a SIGKILL", "", "", "", "", cells(killed)[-1])
        excess = max(killed.peak_bytes, spilled.peak_bytes) - memory
        bench.at_most("Peak MiB past the budget, through a SIGKILL", excess / MIB, 256)
