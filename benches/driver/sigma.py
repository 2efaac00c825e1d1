"""SigmaHQ's rules, against rsigma."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

from . import inputs, sysmon
from .bench import COST_COLUMNS, Bench, cells, heading, row
from .processes import Command, Failure, measure, replay_command

RSIGMA_VERSION = "0.23.0"
PIPELINE = inputs.BENCHES.parent / "config/sigma/sysmon.yml"
# rsigma's indexes are optional, and which is fastest depends on the rules.
RSIGMA_OPTIONS = [[], ["--cross-rule-ac"], ["--bloom-prefilter"]]


def build_rsigma() -> Path:
    if given := os.environ.get("RSIGMA_BIN"):
        return Path(given)
    root = inputs.CACHE / "rsigma"
    features = ["--no-default-features", "--features", "daachorse-index,rsigma-runtime"]
    install = ["cargo", "install", "--quiet", "--locked", f"rsigma@{RSIGMA_VERSION}", *features]
    subprocess.run([*install, "--root", str(root)], check=True)
    return root / "bin/rsigma"


def alerts(bench: Bench, command: Command) -> set[tuple[str, int]]:
    """Each as its rule's id and its event's number."""
    with (bench.folder / "alerts").open("w+b") as out:
        measure(command, 1, bench.log, out)
        out.seek(0)
        return {
            (it.get("rule_id") or it["rule"]["id"], it["event"]["EventRecordID"])
            for it in map(json.loads, out)
        }


def rules(bench: Bench) -> None:
    if not os.environ.get("SIGMA"):
        print("\nsigma is left out: set SIGMA to a checkout of SigmaHQ/sigma")
        return
    checkout, count = Path(os.environ["SIGMA"]).resolve(), bench.size(100_000)
    events, one_event = bench.folder / "sysmon.jsonl", bench.folder / "one.jsonl"
    events.write_bytes(b"".join(sysmon.lines(count, checkout)))
    one_event.write_bytes(b"".join(sysmon.lines(1, checkout)))

    def ours(folders: list[Path], file: Path) -> Command:
        entry = {"rules": list(map(str, folders)), "pipelines": str(PIPELINE)}
        text = {
            "streams": {"events": {"time": "UtcTime"}},
            "sigma": [{**entry, "from": "events", "into": "alerts"}],
        }
        patterns = bench.folder / f"sigma-{len(folders)}.yaml"
        patterns.write_text(json.dumps(text))
        return replay_command(patterns, file)

    def theirs(options: list[str], file: Path) -> Command:
        files: Command = ["--rules", windows, "--pipeline", PIPELINE, "--event", f"@{file}"]
        output = ["--include-event", "--input-format", "json"]
        return ["env", "RAYON_NUM_THREADS=1", rsigma, "engine", "eval", *files, *output, *options]

    rsigma, windows = build_rsigma(), checkout / "rules/windows"
    found, expected = alerts(bench, ours([windows], events)), alerts(bench, theirs([], events))
    if found != expected or not found:
        differing = Counter((rule, (rule, at) in found) for rule, at in found ^ expected)
        raise Failure(f"these alerts differ, by rule and whether they are ours: {differing}")

    title = f"The Windows rules on one thread, {len(found):,} alerts; rates leave loading out"
    heading(title, ["Engine", *COST_COLUMNS, "Load s"])
    names = ["sequela", *(" ".join([f"rsigma {RSIGMA_VERSION}", *it]) for it in RSIGMA_OPTIONS)]
    loads, wholes = (
        bench.in_turns([ours([windows], it), *(theirs(o, it) for o in RSIGMA_OPTIONS)], count)
        for it in (one_event, events)
    )
    rates = []
    for name, load, whole in zip(names, loads, wholes, strict=True):
        seconds, cpu = max(whole.seconds - load.seconds, 1e-3), max(whole.cpu - load.cpu, 1e-3)
        running = replace(whole, seconds=seconds, cpu=cpu)
        row(name, *cells(running), f"{load.seconds:.2f}")
        rates.append(running.rate)
    folders = [it for it in sorted(checkout.glob("rules*")) if any(it.rglob("*.yml"))]
    load = bench.in_turns([ours(folders, one_event)], 1)[0]
    print(f"\nAll the rules load in {load.seconds:.2f} s and {load.peak_bytes / 1e6:,.0f} MB.")
    bench.at_least("Sigma rules, over rsigma at its fastest", rates[0] / max(rates[1:]), 3)
    bench.at_most("Seconds to load all Sigma rules", load.seconds, 5)
    bench.at_most("Their peak memory in GB", load.peak_bytes / 1e9, 0.5)
