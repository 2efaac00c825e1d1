"""How fast a new pattern warms up, and what that does to the alerts of another."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import inputs
from .bench import Bench, heading, row
from .kafka import Session, connected

EVENTS = 10_000_000
LIVE_RATE = 20_000


def rule(stream: str, sink: str) -> str:
    """`seq3`, with a reach that takes in the whole history."""
    text = inputs.workload("seq3").read_text().split("- |")[1]
    text = " ".join(text.split()).replace("seq3", "tuned").replace("events AS", f"{stream} AS")
    return text.replace("SELECT", "SUPPRESS FOR 30 DAYS SELECT").replace("matches", sink)


def has_read(session: Session, stream: str, count: int) -> bool:
    page = session.request("GET", "/metrics").decode()
    read = re.search(rf'^sequela_events_total{{stream="{stream}"}} (\S+)', page, re.MULTILINE)
    return read is not None and float(read[1]) >= count


def write(bench: Bench, streams: dict[str, object], patterns: list[str]) -> Path:
    path = bench.folder / "warm-up.yaml"
    path.write_text(json.dumps({"streams": streams, "patterns": patterns}))
    return path


def backlog_seconds(session: Session, history: dict[str, object], count: int) -> float:
    output = session.topic()
    file = write(session.bench, {"history": history}, [rule("history", output)])
    with session.sequela(file, output) as child:
        started = time.perf_counter()
        session.wait(child, lambda: has_read(session, "history", count))
        return time.perf_counter() - started


def alongside(
    session: Session, history: dict[str, object], count: int, seconds: int, warms: bool
) -> tuple[float, float]:
    """The longest delay of a bystander's alerts in ms, and the seconds that the warm-up took."""
    source, output, unused = session.topic(), session.topic(), session.topic()
    live = {"topic": source, "time": {"field": "ts", "unit": "us"}, "lateness": "0s"}
    bystander = rule("live", output).replace("tuned", "bystander")
    bystander = bystander.replace("SUPPRESS FOR 30 DAYS ", "")
    bystander = bystander.replace("9999ms", f"{9999 * 1_000_000 // LIVE_RATE} MICROSECONDS")
    # The API may only use the topics that the files do.
    reader = f"PATTERN reader := A FROM history AS A WHERE A.value < 0 INTO {unused}"
    file = write(session.bench, {"history": history, "live": live}, [bystander, reader])
    with session.sequela(file, output) as child, ThreadPoolExecutor(1) as pool:
        session.wait(child, lambda: has_read(session, "history", count))
        events = inputs.events(count)
        latency = pool.submit(session.ask, "latency", source, output, events, LIVE_RATE, seconds)
        session.wait(child, lambda: has_read(session, "live", LIVE_RATE * seconds // 3))
        started = time.perf_counter()
        if warms:
            session.call("PUT", "/patterns/tuned", json.dumps({"text": rule("history", unused)}))
            session.wait(
                child, lambda: session.call("GET", "/patterns/tuned")["status"] == "running"
            )
        took = time.perf_counter() - started
        return latency.result()["max"], took


def measure(bench: Bench) -> None:
    count = bench.size(EVENTS)
    columns = ["Backlog events/s", "Warm-up events/s", "Latest alert ms", "Meanwhile ms"]
    heading(f"A warm-up over {count:,} events", columns)
    with connected(bench) as session:
        history: dict[str, object] = {"topic": session.topic(), "time": "ts"}
        session.ask("load", history["topic"], inputs.events(count))
        backlog = backlog_seconds(session, history, count)
        # The warm-up begins after a third of this, and has more than twice the backlog's time.
        seconds = round(4 * backlog) + 6
        usual, _ = alongside(session, history, count, seconds, warms=False)
        meanwhile, warm_up = alongside(session, history, count, seconds, warms=True)
    row(*(f"{it:,.0f}" for it in [count / backlog, count / warm_up, usual, meanwhile]))
    bench.at_least("A warm-up's rate, as a share of a backlog's", backlog / warm_up, 0.5)
    bench.at_most("Seconds by which it delays other alerts", (meanwhile - usual) / 1000, 1)
