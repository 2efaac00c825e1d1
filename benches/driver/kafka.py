"""`seq3` from Kafka to Kafka, exactly once, on the broker that SEQUELA_TEST_BROKERS names."""

import json
import os
import re
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import inputs
from .bench import COST_COLUMNS, Bench, cells, heading, median, row
from .processes import (
    SEQUELA,
    Command,
    Cost,
    Failure,
    Matches,
    cpu_seconds,
    first_release,
    java,
    peak_bytes,
    replay_matches,
)

EVENTS = 4_000_000
COMMIT_INTERVAL_MS = 100
# A peer is timed between these shares of its matches. That leaves out its start, most of the
# JVM's compiling, and the wait for its last checkpoint. Sequela is timed from ready to the end.
PEER_SPAN = (0.3, 0.95)


@dataclass
class Backlog:
    topic: str
    events: int
    matches: Matches


class Session:
    def __init__(self, bench: Bench, client: "subprocess.Popen[str]") -> None:
        self.bench = bench
        self.client = client
        self.brokers = os.environ["SEQUELA_TEST_BROKERS"]

    def ask(self, *words: object) -> dict[str, float]:
        """A command of the peers' Client.java."""
        assert self.client.stdin and self.client.stdout
        print(*words, sep="\t", file=self.client.stdin, flush=True)
        if not (answer := self.client.stdout.readline()):
            raise Failure(f"the Kafka client failed at `{words[0]}`")
        return dict(json.loads(answer))

    def topic(self) -> str:
        name = f"bench-{uuid.uuid4().hex[:8]}"
        self.ask("create", name)
        return name

    def backlog(self, count: int, is_keyed: bool = True) -> Backlog:
        topic, events = self.topic(), inputs.events(count)
        self.ask("load" if is_keyed else "scatter", topic, events)
        return Backlog(topic, count, replay_matches(inputs.workload("seq3"), events))

    @contextmanager
    def running(self, command: Command) -> Iterator["subprocess.Popen[bytes]"]:
        with self.bench.log.open("wb") as log:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        with child:
            try:
                yield child
            finally:
                child.kill()

    def wait(self, child: "subprocess.Popen[bytes]", is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 300
        while not is_done():
            if child.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"the run ended or stalled:\n{self.bench.log.read_text()[-3000:]}")
            time.sleep(0.025)

    def written(self, topic: str) -> float:
        return self.ask("written", topic)["records"]

    def verify(self, who: str, output: str, backlog: Backlog) -> None:
        answer = self.ask("committed", output, backlog.matches.count)
        backlog.matches.must_equal(Matches(int(answer["matches"]), int(answer["checksum"])), who)

    @contextmanager
    def sequela(
        self,
        patterns: Path,
        output: str,
        more: dict[str, Any] | None = None,
        binary: Path = SEQUELA,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """The service, with default settings but for `more`, once it is ready."""
        settings = self.bench.folder / "sequela.yaml"
        kafka, http = {"bootstrap_servers": self.brokers}, {"listen": "127.0.0.1:0"}
        given = {"application_id": f"{output}-app", "patterns": str(patterns), **(more or {})}
        settings.write_text(json.dumps({**given, "kafka": kafka, "http": http}))
        with self.running([binary, "run", "--config", settings]) as child:
            self.wait(child, self.is_ready)
            yield child

    def request(self, method: str, path: str, body: str | None = None) -> bytes:
        url = re.search(r"serving on (http://[\d.:]+)", self.bench.log.read_text())
        if not url:
            raise ConnectionError("the service isn't serving yet")
        data, headers = body.encode() if body else None, {"content-type": "application/json"}
        request = urllib.request.Request(url[1] + path, data, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request) as answer:
            return bytes(answer.read())

    def call(self, method: str, path: str, body: str | None = None) -> dict[str, Any]:
        """A call of the running service's API."""
        try:
            return dict(json.loads(self.request(method, f"/api/v1{path}", body)))
        except urllib.error.HTTPError as refusal:
            raise Failure(f"{method} {path} was refused: {refusal.read().decode()}") from refusal

    def is_ready(self) -> bool:
        try:
            self.request("GET", "/readyz")
        except OSError:
            return False
        return True

    def time_sequela(self, backlog: Backlog, binary: Path = SEQUELA) -> Cost:
        output = self.topic()
        changes = {"{time: ts}": f"{{time: ts, topic: {backlog.topic}}}", "matches": output}
        patterns = inputs.varied("seq3", self.bench.folder, changes)
        with self.sequela(patterns, output, binary=binary) as child:
            started = time.perf_counter()
            self.wait(child, lambda: self.written(output) >= backlog.matches.count)
            seconds = time.perf_counter() - started
            cost = Cost(backlog.events, seconds, cpu_seconds(child.pid), peak_bytes(child.pid))
            self.verify("sequela run", output, backlog)
        return cost

    def time_peer(self, who: str, backlog: Backlog, module: str, main: str, *job: str) -> Cost:
        output = self.topic()
        places = [self.brokers, backlog.topic, output, str(self.bench.folder / output)]
        with self.running(java(module, self.bench.jvm, main, *job, *places)) as child:

            def at(share: float) -> tuple[float, float, float]:
                self.wait(child, lambda: self.written(output) >= share * backlog.matches.count)
                done = self.written(output) / backlog.matches.count * backlog.events
                return done, time.perf_counter(), cpu_seconds(child.pid)

            start, end = at(PEER_SPAN[0]), at(PEER_SPAN[1])
            # A tiny input can pass both marks at once.
            events, seconds, cpu = (max(b - a, 1e-3) for a, b in zip(start, end, strict=True))
            cost = Cost(events, seconds, cpu, peak_bytes(child.pid))
            self.verify(who, output, backlog)
        return cost


@contextmanager
def connected(bench: Bench) -> Iterator[Session]:
    if "SEQUELA_TEST_BROKERS" not in os.environ:
        raise Failure("this section needs a broker: run it through `make bench`")
    options = ["-Xmx1g", "-XX:+UseSerialGC"]
    command = java("streams", options, "Client", os.environ["SEQUELA_TEST_BROKERS"])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        try:
            yield Session(bench, it)
        finally:
            it.kill()


def agree(bench: Bench) -> None:
    with connected(bench) as session:
        backlog = session.backlog(bench.size(EVENTS // 4))
        session.time_peer("Flink", backlog, "flink", "FlinkKafka", "joins")
        session.time_peer("Kafka Streams", backlog, "streams", "StreamsSeq3")
        session.time_sequela(backlog)
    print(f"On Kafka, Flink, Kafka Streams and sequela agree on {backlog.matches.count:,} matches")


def throughput(bench: Bench) -> None:
    heading("`seq3` from Kafka to Kafka, exactly once", ["Engine", *COST_COLUMNS])
    with connected(bench) as session:
        whole, part = (session.backlog(bench.size(count)) for count in (EVENTS, EVENTS // 4))
        costs = {}
        for who, backlog, job in [
            ("FlinkCEP", part, ["flink", "FlinkKafka", "seq3"]),
            ("Flink joins", whole, ["flink", "FlinkKafka", "joins"]),
            ("Kafka Streams, by hand", whole, ["streams", "StreamsSeq3"]),
        ]:
            costs[who] = session.time_peer(who, backlog, *job)
            row(who, *cells(costs[who]))
        ours = median([session.time_sequela(whole) for _ in range(3)])
        row("sequela", *cells(ours))
    by_hand = costs["Kafka Streams, by hand"]
    bench.at_least("On Kafka, times the hand-written processor", ours.rate / by_hand.rate, 1.5)
    bench.at_least("The same, per CPU second", ours.cpu_rate / by_hand.cpu_rate, 2)


def shuffled(bench: Bench) -> None:
    heading("`seq3` from Kafka to Kafka, in random partitions", ["Engine", *COST_COLUMNS])
    with connected(bench) as session:
        backlog = session.backlog(bench.size(EVENTS), is_keyed=False)
        theirs = session.time_peer("Flink joins", backlog, "flink", "FlinkKafka", "joins")
        row("Flink joins", *cells(theirs))
        ours = median([session.time_sequela(backlog) for _ in range(3)])
        row("sequela", *cells(ours))
    bench.at_least("In random partitions, times Flink's joins", ours.rate / theirs.rate, 6)


def latency(bench: Bench) -> None:
    columns = ["0.1.0's top events/s", "Sent events/s", "Matches", "p50 ms", "p99 ms", "Most ms"]
    heading("From a match's last event to its commit", columns)
    with connected(bench) as session:
        backlog = session.backlog(bench.size(EVENTS))
        top = median([session.time_sequela(backlog, first_release()) for _ in range(3)]).rate
        # The sender and the broker share the cores, so a lower rate shows the delay without queues.
        for share in [10, 4, 2]:
            rate, source, output = round(top / share), session.topic(), session.topic()
            # Times are the wall clock's, so the window shrinks to hold as many events as before.
            stream = f"{{time: {{field: ts, unit: us}}, lateness: 0s, topic: {source}}}"
            window = f"{9999 * 1_000_000 // rate} MICROSECONDS"
            changes = {"{time: ts}": stream, "9999ms": window, "matches": output}
            with session.sequela(inputs.varied("seq3", bench.folder, changes), output):
                events, seconds = inputs.events(bench.size(EVENTS)), max(bench.size(24), 3)
                found = session.ask("latency", source, output, events, rate, seconds)
            row(*(f"{it:,.0f}" for it in [top, *found.values()]))
    in_intervals = found["p99"] / COMMIT_INTERVAL_MS
    bench.at_most("p99 latency in commit intervals, at half of 0.1.0's top rate", in_intervals, 3)
    bench.at_least("Share of that rate that was sent meanwhile", found["rate"] / top, 0.49)
