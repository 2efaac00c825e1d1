"""File to matches, against FlinkCEP and Flink's interval joins."""

import json
import statistics
import subprocess
from collections.abc import Sequence

from . import inputs
from .bench import COST_COLUMNS, Bench, cells, heading, row
from .processes import Cost, Failure, Matches, java, measure, replay_matches

WORKLOADS = ["seq2", "seq3", "rare_last", "next", "nseq", "absence", "iter3"]
EVENTS = 1_000_000
HEAPS_IN_MB = [192, 128, 96, 64, 48]


def run_flink(
    bench: Bench, job: str, count: int, options: Sequence[str], limit: float = 600
) -> tuple[Cost, Matches]:
    """The first third of the events warms the JVM up, and is not timed."""
    warm = count // 3
    arguments = [job, str(inputs.events(count)), str(inputs.FIRST_TIME + warm)]
    with (bench.folder / "answer").open("w+b") as out:
        whole = measure(
            java("flink", options, "FlinkFile", *arguments), count, bench.log, out, limit
        )
        out.seek(0)
        answer = json.load(out)
    cost = Cost(count - warm, answer["seconds"], max(answer["cpu"], 0.01), whole.peak_bytes)
    return cost, Matches(answer["matches"], answer["checksum"])


def compare(bench: Bench, workload: str, job: str, peer: str, count: int) -> float:
    """Sequela's throughput over the peer's, which may get only the first `count` events."""
    patterns = inputs.workload(workload)
    theirs, matches = run_flink(bench, job, count, bench.jvm)
    replay_matches(patterns, inputs.events(count)).must_equal(matches, f"{peer} on {workload}")
    ours = bench.replay(patterns, inputs.events(bench.size(EVENTS)), bench.size(EVENTS))
    ratio = ours.rate / theirs.rate
    row(f"`{workload}`", peer, *cells(theirs), f"{matches.count:,}", "", "")
    row("", "sequela", *cells(ours), "", f"{ratio:.1f}", f"{ours.cpu_rate / theirs.cpu_rate:.1f}")
    return ratio


COLUMNS = ["Workload", "Engine", *COST_COLUMNS, "Matches agreed", "Times", "Times per CPU s"]


def agree(bench: Bench) -> None:
    jobs, count = [*WORKLOADS, "joins"], bench.size(EVENTS)
    command = java("flink", bench.jvm, "FlinkFile", ",".join(jobs), inputs.events(count), "0")
    for job, line in zip(jobs, subprocess.check_output(command).splitlines(), strict=True):
        answer = json.loads(line)
        ours = replay_matches(inputs.workload(job.replace("joins", "seq3")), inputs.events(count))
        ours.must_equal(Matches(answer["matches"], answer["checksum"]), f"Flink on {job}")
        print(f"Flink agrees on {ours.count:,} matches of {job}")


def cep(bench: Bench) -> None:
    heading("File to matches, against FlinkCEP", COLUMNS)
    ratios = {}
    for name in WORKLOADS:
        # FlinkCEP would need minutes for all of rare_last.
        count = min(bench.size(EVENTS), 75_000 if name == "rare_last" else EVENTS)
        ratios[name] = compare(bench, name, name, "FlinkCEP", count)
    bench.at_least("Times FlinkCEP, geometric mean", statistics.geometric_mean(ratios.values()), 32)
    bench.at_least("Times FlinkCEP, the least", min(ratios.values()), 15)


def joins(bench: Bench) -> None:
    heading("File to matches, against Flink's interval joins", COLUMNS)
    compare(bench, "seq3", "joins", "Flink joins", bench.size(4 * EVENTS))


def memory(bench: Bench) -> None:
    heading("`seq3`, against Flink's joins in their smallest heap", ["Engine", *COST_COLUMNS])
    count = bench.size(EVENTS)
    patterns, events = inputs.workload("seq3"), inputs.events(count)
    expected = replay_matches(patterns, events)
    peaks: list[int] = []
    for heap in HEAPS_IN_MB:
        options = [f"-Xmx{heap}m", "-XX:MaxDirectMemorySize=256m", "-XX:+UseSerialGC"]
        try:
            theirs, matches = run_flink(
                bench, "joins", count, [*options, "-XX:+ExitOnOutOfMemoryError"], limit=30
            )
        except Failure:
            if not peaks:
                raise
            row(f"Flink, {heap} MB heap", "out of memory, or over 30 s", "", "", "", "")
            break
        expected.must_equal(matches, "Flink's joins")
        row(f"Flink, {heap} MB heap", *cells(theirs))
        peaks.append(theirs.peak_bytes)
    ours = bench.replay(patterns, events, count)
    row("sequela", *cells(ours))
    bench.at_most("Peak memory over Flink's on `seq3`", ours.peak_bytes / min(peaks), 0.1)
