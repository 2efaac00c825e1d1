"""Seeded inputs and pattern files. Large ones are made once and kept."""

import itertools
import json
import os
import random
import string
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("SEQUELA_TEST_CACHE", BENCHES.parent / ".cache")).resolve() / "bench"
FIRST_TIME = 1_700_000_000_000


def cached(name: str, chunks: Iterable[bytes]) -> Path:
    """The file of this name, which is made from `chunks` if it isn't there."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{name}.{os.getpid()}")
        with draft.open("wb") as out:
            out.writelines(chunks)
        draft.rename(path)
    return path


def events(count: int, keys: int = 1000) -> Path:
    """JSON lines of about 120 bytes, 1 ms apart, of four types. A longer file extends a shorter."""

    def lines() -> Iterator[bytes]:
        r = random.Random(42)
        for at in range(count):
            yield (
                f'{{"ts":{FIRST_TIME + at},"type":"{"ABCD"[r.randrange(4)]}",'
                f'"id":"k{r.randrange(keys)}","value":{r.randrange(1000)},'
                f'"lat":{r.uniform(-90, 90):.6f},"lon":{r.uniform(-180, 180):.6f},'
                f'"note":"{"".join(r.choices(string.ascii_lowercase, k=20))}"}}\n'
            ).encode()

    return cached(f"events-{count}-{keys}.jsonl", lines())


def avro_events(count: int) -> Path:
    """The same events as an uncompressed Avro container file."""

    def chunks() -> Iterator[bytes]:
        def long(number: int) -> bytes:
            rest, out = number << 1, bytearray()
            while rest > 0x7F:
                out.append(rest & 0x7F | 0x80)
                rest >>= 7
            return bytes(out) + bytes([rest])

        def text(value: str) -> bytes:
            return long(len(value)) + value.encode()

        def record(line: str) -> bytes:
            it = json.loads(line)
            head = long(it["ts"]) + text(it["type"]) + text(it["id"]) + long(it["value"])
            return head + struct.pack("<dd", it["lat"], it["lon"]) + text(it["note"])

        names = ["ts", "type", "id", "value", "lat", "lon", "note"]
        types = ["long", "string", "string", "int", "double", "double", "string"]
        fields = [{"name": name, "type": kind} for name, kind in zip(names, types, strict=True)]
        schema = json.dumps({"type": "record", "name": "Event", "fields": fields})
        marker = bytes(range(16))
        yield b"Obj\x01" + long(1) + text("avro.schema") + text(schema) + long(0) + marker
        with events(count).open() as lines:
            while block := [record(line) for line in itertools.islice(lines, 1000)]:
                body = b"".join(block)
                yield long(len(block)) + long(len(body)) + body + marker

    return cached(f"events-{count}.avro", chunks())


def many(count: int) -> Path:
    """Subscriptions in the manner of Cayuga's linear templates."""

    def lines() -> Iterator[bytes]:
        r = random.Random(7)
        yield b"streams:\n  events: {time: ts}\npatterns:\n"
        for n in range(count):
            low = r.randrange(991)
            test = "B.value > A.value" if n % 2 else f"B.value > {r.randrange(1000)}"
            yield (
                f"  - PATTERN p{n} := A NEXT B FROM events AS A, events AS B"
                f" WHERE A.id = 'k{r.randrange(1000)}' AND A.type = '{r.choice('ABCD')}'"
                f" AND A.value BETWEEN {low} AND {low + 9}"
                f" AND B.id = 'k{r.randrange(1000)}' AND B.type = '{r.choice('ABCD')}'"
                f" HAVING {test} WITHIN 10s SELECT A.ts AS a, B.ts AS b INTO matches\n"
            ).encode()

    return cached(f"many-{count}.yaml", lines())


def workload(name: str) -> Path:
    return BENCHES / "workloads" / f"{name}.yaml"


def varied(name: str, folder: Path, changes: dict[str, str]) -> Path:
    """A copy of a workload in `folder`, with some of its text replaced."""
    text = workload(name).read_text()
    for old, new in changes.items():
        if old not in text:
            raise ValueError(f"the workload {name} has no `{old}`")
        text = text.replace(old, new)
    path = folder / f"{name}.yaml"
    path.write_text(text)
    return path
