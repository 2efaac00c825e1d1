"""The parts of the language whose cost could grow with their data: medians, and large tables."""

import math
import random
import string
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from . import inputs
from .bench import COST_COLUMNS, Bench, cells, heading, row
from .processes import Command, Failure, replay_command

MILLION = 1_000_000


def medians(bench: Bench) -> None:
    heading("`MEDIAN ... OVER` on one key", ["Held", *COST_COLUMNS, "Matches"])
    count = bench.size(MILLION)
    events = inputs.events(count, keys=1)
    sizes = [max(bench.size(2000), 2), max(bench.size(200_000), 200)]

    def command(held: int) -> Command:
        # Events are 1 ms apart, and nearly every `lat` is distinct.
        file = bench.folder / f"median-{held}.yaml"
        file.write_text(
            "streams:\n  events: {time: ts}\npatterns:\n"
            "  - PATTERN p := A FROM events AS A PARTITION BY id"
            f" WHERE A.lat > 85 + MEDIAN(A.lat) OVER {held}ms SELECT A.ts INTO matches\n"
        )
        return replay_command(file, events)

    costs = bench.in_turns([command(held) for held in sizes], count, rounds=5)
    for turn, (held, cost) in enumerate(zip(sizes, costs, strict=True)):
        if bench.matched(turn) == 0:
            raise Failure("the median found no match")
        row(f"{held:,}", *cells(cost), f"{bench.matched(turn):,}")
    bench.at_most(
        "Cost per event of `MEDIAN ... OVER`, a hundred times the events held",
        costs[1].cpu / costs[0].cpu,
        math.log(sizes[1]) / math.log(sizes[0]),
    )


def address(r: random.Random, first: int) -> str:
    return f"{first}.{r.randrange(256)}.{r.randrange(256)}.{r.randrange(256)}"


def word(r: random.Random, least: int, most: int) -> str:
    return "".join(r.choices(string.ascii_lowercase, k=r.randint(least, most)))


# For each `match`: a key, a text that a given key fits, and a text that no key fits.
Make = Callable[[random.Random], str]
KINDS: dict[str, tuple[Make, Callable[[random.Random, str], str], Make]] = {
    "cidr": (
        lambda r: f"{address(r, r.randrange(128))}/{r.randint(20, 32)}",
        lambda _, key: key.split("/")[0],
        lambda r: address(r, r.randrange(128, 224)),
    ),
    "contains": (
        lambda r: f"{word(r, 3, 20)}.{r.choice(['com', 'net', 'org'])}",
        lambda r, key: f"https://www.{key}/{word(r, 20, 40)}",
        # The digit keeps it from holding a key such as `www.net`.
        lambda r: f"https://www.1{word(r, 3, 20)}.dev/{word(r, 20, 40)}",
    ),
}


def table_and_events(kind: str, rows: int, count: int) -> tuple[Path, Path]:
    """Every other event fits a key, drawn from the whole table."""
    key, hit, miss = KINDS[kind]
    r = random.Random(11)
    keys = [key(r) for _ in range(rows)]

    def table() -> Iterator[bytes]:
        yield b"key,row\n"
        yield from (f"{it},{at}\n".encode() for at, it in enumerate(keys))

    def events() -> Iterator[bytes]:
        for at in range(count):
            text = miss(r) if at % 2 else hit(r, r.choice(keys))
            yield f'{{"ts":{inputs.FIRST_TIME + at},"text":"{text}"}}\n'.encode()

    name = f"{kind}-{rows}"
    return inputs.cached(f"{name}.csv", table()), inputs.cached(f"{name}-{count}.jsonl", events())


def tables(bench: Bench) -> None:
    heading("Large tables; rates leave loading out", ["`match`", "Rows", *COST_COLUMNS, "Load s"])
    count = 2 * bench.size(2 * MILLION)
    for kind in KINDS:
        costs = []
        for rows in [bench.size(1000), bench.size(MILLION)]:
            table, events = table_and_events(kind, rows, count)
            file = bench.folder / f"{kind}-{rows}.yaml"
            file.write_text(
                "streams:\n  events: {time: ts}\n"
                f"tables:\n  t: {{file: {table}, key: key, match: {kind}}}\npatterns:\n"
                "  - PATTERN p := A FROM events AS A WHERE LOOKUP(t, A.text) IS NOT NULL"
                " SELECT A.ts INTO matches\n"
            )
            commands = [replay_command(file, it) for it in (events, inputs.events(1))]
            whole, load = bench.in_turns(commands, count)
            if bench.matched() != count // 2:
                raise Failure(f"{kind} found {bench.matched()} of {count // 2} rows")
            seconds, cpu = max(whole.seconds - load.seconds, 1e-3), max(whole.cpu - load.cpu, 1e-3)
            running = replace(whole, seconds=seconds, cpu=cpu)
            row(f"`{kind}`", f"{rows:,}", *cells(running), f"{load.seconds:.2f}")
            costs.append(cpu)
        what = f"Cost per event of a `{kind}` table, a thousand times the rows"
        bench.at_most(what, costs[1] / costs[0], 3)
