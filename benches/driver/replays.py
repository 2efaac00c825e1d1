"""Sequela against itself: more patterns, more of everything, more threads, another format."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from . import inputs
from .bench import COST_COLUMNS, Bench, cells, heading, row
from .processes import (
    SEQUELA,
    Command,
    Failure,
    first_release,
    measure,
    replay_command,
    replay_matches,
)

MILLION = 1_000_000


def many(bench: Bench) -> None:
    columns = ["Patterns", "Binary", *COST_COLUMNS, "Load s", "Matches"]
    heading("Many patterns; rates leave loading out", columns)
    count = bench.size(4 * MILLION)
    for patterns in [100, bench.size(100_000)]:
        file, binaries = inputs.many(patterns), {"0.1.0": first_release(), "this one": SEQUELA}
        loads, wholes = (
            bench.in_turns(
                [replay_command(file, inputs.events(size), binary=it) for it in binaries.values()],
                size,
            )
            for size in (1, count)
        )
        if bench.matched(0) != bench.matched(1):
            raise Failure(f"0.1.0 found {bench.matched(0)} matches, and not {bench.matched(1)}")
        rates = []
        for name, load, whole in zip(binaries, loads, wholes, strict=True):
            seconds, cpu = max(whole.seconds - load.seconds, 1e-3), max(whole.cpu - load.cpu, 1e-3)
            running = replace(whole, seconds=seconds, cpu=cpu)
            found = f"{bench.matched():,}"
            row(f"{patterns:,}", name, *cells(running), f"{load.seconds:.2f}", found)
            rates.append(running.rate)
    bench.at_least(f"{patterns:,} patterns, times 0.1.0", rates[1] / rates[0], 2)
    bench.at_most("Seconds to load them", load.seconds, 10)
    bench.at_most("Their peak memory in GB", whole.peak_bytes / 1e9, 1)


def instructions(bench: Bench) -> None:
    heading("`seq3` from a file, by callgrind", ["Instructions an event"])

    def counted(events: int) -> int:
        out = bench.folder / "callgrind.out"
        command = replay_command(inputs.workload("seq3"), inputs.events(events))
        tool = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={out}"]
        measure([*tool, *command], events, bench.log)
        return int(out.read_text().rpartition("totals:")[2])

    count = bench.size(400_000)
    each = (counted(count) - counted(1)) / count
    row(f"{each:,.0f}")
    bench.at_most("Instructions an event for `seq3`", each, 3500)


def scaling(bench: Bench) -> None:
    columns = ["Keys", "Window", *COST_COLUMNS, "Matches", "CPU ns per event and match"]
    heading("`seq3` with ten times as much", columns)

    def cost(events: int, keys: int, seconds: int) -> tuple[float, int]:
        count = bench.size(events)
        patterns = inputs.varied("seq3", bench.folder, {"9999ms": f"{seconds * 1000 - 1}ms"})
        spent = bench.replay(patterns, inputs.events(count, keys), count)
        each = spent.cpu / (count + bench.matched())
        row(f"{keys:,}", f"{seconds} s", *cells(spent), f"{bench.matched():,}", f"{each * 1e9:.0f}")
        return each, spent.peak_bytes

    base, _ = cost(400_000, 1000, 10)
    for what, (each, _) in [
        ("events", cost(4 * MILLION, 1000, 10)),
        ("keys", cost(400_000, 10_000, 10)),
        ("window", cost(400_000, 1000, 100)),
    ]:
        bench.at_most(f"Cost per event and match, ten times the {what}", each / base, 1.5)
    (_, less), (_, more) = cost(400_000, 10_000, 100), cost(2 * MILLION, 100_000, 1000)
    bench.at_most("Peak memory, ten times the stored events", more / less, 10)


def threads(bench: Bench) -> None:
    heading("`seq3` on two threads", ["Threads", *COST_COLUMNS])
    patterns, count = inputs.workload("seq3"), bench.size(4 * MILLION)
    sample = inputs.events(bench.size(MILLION))
    replay_matches(patterns, sample).must_equal(replay_matches(patterns, sample, 2), "two threads")
    commands = [replay_command(patterns, inputs.events(count), n) for n in (1, 2)]
    one, two = bench.in_turns(commands, count, rounds=5)
    row("1", *cells(one))
    row("2", *cells(two))
    bench.at_least("Two threads over one", two.rate / one.rate, 1.6)


def build_parse_baseline() -> Path:
    target = inputs.CACHE / "parse-baseline"
    manifest = inputs.BENCHES / "parse-baseline/Cargo.toml"
    build = ["cargo", "build", "--quiet", "--locked", "--release", "--manifest-path", str(manifest)]
    subprocess.run(build, env={**os.environ, "CARGO_TARGET_DIR": str(target)}, check=True)
    return target / "release/parse-baseline"


def parsing(bench: Bench) -> None:
    heading("`seq3` against only parsing its input", ["What", "Events/s"])
    count = bench.size(4 * MILLION)
    command = [build_parse_baseline(), inputs.events(count)]
    theirs = count / sorted(float(subprocess.check_output(command)) for _ in range(3))[1]
    ours = bench.replay(inputs.workload("seq3"), inputs.events(count), count).rate
    row("serde_json, from memory into a borrowed struct", f"{theirs:,.0f}")
    row("sequela replay", f"{ours:,.0f}")
    bench.at_least("`seq3` over serde_json's parsing", ours / theirs, 1 / 3)


def avro(bench: Bench) -> None:
    heading("`seq3` on Avro and on JSON", ["Input", *COST_COLUMNS])
    patterns, count = inputs.workload("seq3"), bench.size(MILLION)
    text, binary = inputs.events(count), inputs.avro_events(count)
    replay_matches(patterns, text).must_equal(replay_matches(patterns, binary), "the Avro input")
    commands = [replay_command(patterns, events) for events in (text, binary)]
    on_text, on_binary = bench.in_turns(commands, count, rounds=21)
    row("JSON", *cells(on_text))
    row("Avro", *cells(on_binary))
    bench.at_least("Avro over JSON", on_binary.rate / on_text.rate, 1)


# Events are 1 ms apart, so a window of HELD ms holds HELD events.
ONE_KEY = {
    "A SEQ NOT B": "A SEQ NOT B FROM events AS A, events AS B PARTITION BY id"
    " WHERE B.type = 'Z' WITHIN HELDms SELECT A.ts",
    "A+ with a SUM": "A+ FROM events AS A PARTITION BY id WITHIN HELDms SELECT SUM(A.value) AS sum",
    "A[5] CONSUMING ALL": "A[5] FROM events AS A PARTITION BY id"
    " WITHIN HELDms CONSUMING ALL SELECT LAST(A.ts) AS ts",
    "A[5] SEQ a rare B CONSUMING ALL": "A[5] SEQ B FROM events AS A, events AS B PARTITION BY id"
    " WHERE B.ts % HELD = 0 WITHIN HELDms CONSUMING ALL SELECT B.ts",
    "OVER": "A FROM events AS A PARTITION BY id WHERE A.value > AVG(A.value) OVER HELDms"
    " SELECT MAX(A.value) OVER HELDms AS top",
}


def one_key(bench: Bench) -> None:
    heading("One key that holds many events", ["Pattern", "Held", *COST_COLUMNS, "Matches"])
    count = bench.size(MILLION)
    events, sizes = inputs.events(count, keys=1), [bench.size(2000), bench.size(200_000)]

    def command(text: str, held: int) -> Command:
        pattern = f"PATTERN p := {text} INTO matches".replace("HELD", str(held))
        file = bench.folder / f"one-key-{held}.yaml"
        file.write_text(f"streams:\n  events: {{time: ts}}\npatterns:\n  - {pattern}\n")
        return replay_command(file, events)

    for name, text in ONE_KEY.items():
        costs = bench.in_turns([command(text, held) for held in sizes], count, rounds=9)
        for turn, (held, cost) in enumerate(zip(sizes, costs, strict=True)):
            if bench.matched(turn) == 0:
                raise Failure(f"{name} found no match")
            row(f"`{name}`", f"{held:,}", *cells(cost), f"{bench.matched(turn):,}")
        what = f"Cost per event of `{name}`, a hundred times the events held"
        bench.at_most(what, costs[1].cpu / costs[0].cpu, 1.5)
