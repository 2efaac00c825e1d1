"""Compares sequela's alerts with those of pySigma's SQLite backend, rule for rule.

Each rule meets the events that were made for all the rules of its logsource. It fails if a
difference has no explanation, or if fewer than 99% of the rules load.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml
from sigma.exceptions import SigmaError
from sigma.rule import SigmaRule

from events import Event, Generator
from oracle import DEPARTURES, Table

NUMBER = "_number"


def name_of(rule: SigmaRule) -> str:
    return str(rule.id or rule.title)


def read_rules(folders: list[Path]) -> Iterator[SigmaRule | None]:
    """None for a rule that pySigma can't read."""
    for file in sorted(file for folder in folders for file in folder.rglob("*.yml")):
        for document in yaml.load_all(file.read_text(), yaml.CSafeLoader):
            try:
                yield SigmaRule.from_dict(document)
            except SigmaError as error:
                print(f"{document['title']}: pySigma refuses it: {error}")
                yield None


def replay(
    sequela: Path, folders: list[Path], events: list[Event]
) -> tuple[dict[str, set[int]], list[str]]:
    """The events that each rule alerts on, and the warnings about rules that are skipped."""
    with tempfile.TemporaryDirectory() as scratch:
        patterns, lines = Path(scratch, "sigma.yaml"), Path(scratch, "events.jsonl")
        entry = {"rules": [str(it.resolve()) for it in folders], "from": "e", "into": "alerts"}
        patterns.write_text(json.dumps({"streams": {"e": {"time": NUMBER}}, "sigma": [entry]}))
        numbered = ({**event, NUMBER: number} for number, event in enumerate(events))
        lines.write_text("".join(json.dumps(event) + "\n" for event in numbered))
        checked = subprocess.run([sequela, "check", patterns], capture_output=True, text=True)
        if checked.returncode != 0:
            sys.exit(checked.stderr)
        alerts = defaultdict(set)
        command: list[str | Path] = [sequela, "replay", patterns, "--input", f"e={lines}"]
        with (
            Path(scratch, "log").open("w+") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as child,
        ):
            for alert in map(json.loads, child.stdout or []):
                alerts[alert["rule"]["id"] or alert["rule"]["title"]].add(alert["event"][NUMBER])
        if child.returncode != 0:
            sys.exit(Path(scratch, "log").read_text())
    skipped = re.findall(r"warning: (.* is skipped: .*)\n *--> (.*)", checked.stderr)
    return alerts, [f"{place}: {cause}" for cause, place in skipped]


def main() -> int:
    parser = argparse.ArgumentParser(prog="make sigma-compare", description=__doc__)
    parser.add_argument("sequela", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="of rules")
    parser.add_argument("--rounds", type=int, default=2, help="of five events for each rule")
    arguments = parser.parse_args()
    folders = [folder for folder in arguments.folders if any(folder.rglob("*.yml"))]

    events: list[Event] = []
    by_logsource: dict[str, list[tuple[SigmaRule, range]]] = defaultdict(list)
    rules = 0
    for rule in read_rules(folders):
        rules += 1
        if rule:
            conditions = [condition.parsed for condition in rule.detection.parsed_condition]
            first, source = len(events), rule.logsource
            events.extend(Generator(name_of(rule)).events(conditions, arguments.rounds))
            key = f"{source.product} {source.category} {source.service}"
            by_logsource[key].append((rule, range(first, len(events))))
    ours, skipped = replay(arguments.sequela, folders, events)

    equal = alerts = hit_and_missed = unexplained = 0
    for group in by_logsource.values():
        shared = {number: events[number] for _, own in group for number in own}
        table = Table(shared)
        for rule, own in group:
            name, found = name_of(rule), ours[name_of(rule)] & shared.keys()
            try:
                theirs = table.alerts(rule)
            except SigmaError as error:
                print(f"{name}: pySigma refuses it: {error}")
                continue
            alerts += len(found)
            hit_and_missed += 0 < len(found.intersection(own)) < len(own)
            if found == theirs:
                equal += 1
            elif kind := next((it for it in DEPARTURES if table.alerts(rule, it) == found), None):
                print(f"{name}: {len(found ^ theirs)} events differ, since {kind.__doc__}")
            else:
                unexplained += 1
                number = min(found ^ theirs)
                who = "sequela" if number in found else "pySigma"
                print(f"{name}: UNEXPLAINED: only {who} alerts on {json.dumps(events[number])}")
    print(*skipped, sep="\n")
    print(f"{rules - len(skipped):,} of {rules:,} rules load.")
    print(f"On {len(events):,} events they raise {alerts:,} alerts.")
    print(f"{hit_and_missed:,} rules are both hit and missed by their own events.")
    print(f"{equal:,} rules have equal alerts, and {unexplained:,} differ with no explanation.")
    return 0 if equal > 0 and unexplained == 0 and len(skipped) <= rules / 100 else 1


if __name__ == "__main__":
    sys.exit(main())
