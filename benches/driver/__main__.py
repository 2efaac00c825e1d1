"""Runs sequela and its peers on the same inputs, and prints Markdown tables.

It fails when a contestant fails or the matches differ. A missed goal is only reported.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from . import edits, flink, inputs, kafka, language, replays, sigma, state, warm_up
from .bench import Bench, heading, row
from .processes import SEQUELA, Failure, build_peers, first_release


def prepare(bench: Bench) -> None:
    """Builds the peers and makes the inputs, so that a later run does nothing but measure."""
    build_peers()
    first_release()
    replays.build_parse_baseline()
    for count, keys in [(4000, 1000), (400, 1000), (400, 10_000), (2000, 100_000), (1000, 1)]:
        inputs.events(bench.size(count * 1000), keys)
    inputs.avro_events(bench.size(1_000_000))
    inputs.many(bench.size(100_000))


def agree(bench: Bench) -> None:
    """Only checks that all engines find the same matches."""
    flink.agree(bench)
    kafka.agree(bench)


SECTIONS = {
    "parsing": replays.parsing,
    "instructions": replays.instructions,
    "threads": replays.threads,
    "avro": replays.avro,
    "scaling": replays.scaling,
    "one-key": replays.one_key,
    "median": language.medians,
    "tables": language.tables,
    "totals": state.totals,
    "rows": state.rows,
    "spill": state.spill,
    "many": replays.many,
    "sigma": sigma.rules,
    "kafka": kafka.throughput,
    "shuffled": kafka.shuffled,
    "latency": kafka.latency,
    "edits": edits.among_many,
    "warm-up": warm_up.measure,
    "joins": flink.joins,
    "memory": flink.memory,
    "cep": flink.cep,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"prepare, agree, or: {', '.join(SECTIONS)}")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the size of inputs")
    arguments = parser.parse_args()
    known = {**SECTIONS, "prepare": prepare, "agree": agree}
    if unknown := set(arguments.sections) - set(known):
        parser.error(f"no section is named {', '.join(unknown)}")

    print(f"{SEQUELA}, {os.cpu_count()} cores, scale {arguments.scale:g}")
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.scale)
        for name in arguments.sections or SECTIONS:
            started = time.monotonic()
            try:
                known[name](bench)
            except Failure as failure:
                print(f"\n{name} failed: {failure}")
                failed.append(name)
            print(f"\n({name}: {time.monotonic() - started:.0f} s)", flush=True)
    # The goals are for the full size.
    if bench.goals and arguments.scale >= 1:
        heading("Goals", ["What", "Measured", "Goal", "Verdict"])
        for goal in bench.goals:
            row(*goal)
    if failed:
        print(f"\nFailed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
