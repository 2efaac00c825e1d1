"""What an edit costs a service that runs 100,000 patterns."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

from . import inputs
from .bench import Bench, heading, row
from .kafka import Session, connected

PATTERNS = 100_000
ROUNDS = 5
# An edit is followed by the versions that settle it. After this many seconds of none, it is over.
QUIET = 4


class Editor:
    def __init__(self, session: Session, child: "subprocess.Popen[bytes]", catalog: str) -> None:
        self.session, self.child, self.catalog = session, child, catalog

    def version(self) -> int:
        return int(self.session.call("GET", "/application")["catalog_version"])

    def await_running(self, name: str, version: int) -> None:
        def runs() -> bool:
            if self.version() < version:
                return False
            return bool(self.session.call("GET", f"/patterns/{name}")["status"] == "running")

        self.session.wait(self.child, runs)

    def cost(self, name: str, edit: Callable[[], object]) -> tuple[float, float]:
        """The seconds until the edited pattern runs, and the bytes that the catalog gained."""
        version, end = self.version(), self.session.ask("stored", self.catalog, 0)["end"]
        started = time.perf_counter()
        edit()
        self.await_running(name, version + 1)
        seconds = time.perf_counter() - started
        added, before = self.session.ask("stored", self.catalog, int(end)), None
        while added != before:
            time.sleep(QUIET)
            added, before = self.session.ask("stored", self.catalog, int(end)), added
        return seconds, added["bytes"]


def shown(what: str, costs: list[tuple[float, float]]) -> list[tuple[float, float]]:
    seconds, added = zip(*costs, strict=True)
    row(what, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}", f"{max(added):,.0f}")
    return costs


def among_many(bench: Bench) -> None:
    count = bench.size(PATTERNS)
    heading(f"An edit among {count:,} patterns", ["Edit", "Median s", "Most s", "Most bytes"])
    with connected(bench) as session:
        source, output = session.topic(), session.topic()
        session.ask("load", source, inputs.events(bench.size(100_000)))
        text = inputs.many(count).read_text().replace("INTO matches", f"INTO {output}")
        text = text.replace("{time: ts}", f"{{time: ts, topic: {source}}}")
        file = bench.folder / "many.yaml"

        def save(old: str, new: str) -> None:
            nonlocal text
            text = text.replace(old, new, 1)
            file.with_suffix(".draft").write_text(text)
            file.with_suffix(".draft").rename(file)

        def put(threshold: int) -> None:
            pattern = (
                "PATTERN tuned := A NEXT B FROM events AS A, events AS B WHERE A.id = 'k1'"
                f" AND B.id = 'k2' AND B.value > {threshold} WITHIN 10s SELECT B.ts INTO {output}"
            )
            session.call("PUT", "/patterns/tuned", json.dumps({"text": pattern}))

        save("", "")
        with session.sequela(file, output) as child:
            editor = Editor(session, child, f"{output}-app-catalog")
            editor.await_running("p0", 1)
            one_set = session.ask("stored", editor.catalog, 0)["bytes"]
            api = [editor.cost("tuned", partial(put, it)) for it in range(ROUNDS)]
            slowest = max(seconds for seconds, _ in shown("A pattern, through the API", api))
            bench.at_most("Seconds until an edit through the API runs", slowest, 2)
            edit = partial(save, "WITHIN 10s", "WITHIN 11s")
            pattern = shown("A pattern, in the file", [editor.cost("p0", edit)])
            edit = partial(save, "{time:", "{fields: {value: integer}, time:")
            stream = shown("The stream that all of them read", [editor.cost("p0", edit)])
            held = session.ask("stored", editor.catalog, 0)["bytes"]
    print(f"\nOne set takes {one_set:,.0f} bytes in the catalog topic.")
    most = max(it[1] for it in api + pattern + stream)
    bench.at_most("KB that an edit adds to the catalog", most / 1000, 100)
    bench.at_most("The catalog after those edits, in sets", held / one_set, 3)
