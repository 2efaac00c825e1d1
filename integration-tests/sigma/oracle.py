"""Runs a rule on events with pySigma's SQLite backend."""

import ipaddress
import json
import re
import sqlite3
from datetime import datetime
from typing import Any

from sigma import types
from sigma.backends.sqlite.sqlite import sqliteBackend
from sigma.rule import SigmaRule

from events import Event, tests_of


class Backend(sqliteBackend):
    """With keyword searches, which the backend refuses."""

    def convert_condition_val_str(self, cond: Any, state: Any) -> str:
        like = self.convert_value_str(cond.value, state, no_quote=True)
        return f"EXISTS (SELECT 1 FROM json_each(_event) WHERE value LIKE '%{like}%' ESCAPE '\\')"

    def convert_condition_val_num(self, cond: Any, state: Any) -> str:
        return f"EXISTS (SELECT 1 FROM json_each(_event) WHERE value LIKE '%{cond.value}%')"


class Networks(Backend):
    """`cidr` is about addresses, and the backend compares the beginnings of texts."""

    def convert_condition_field_eq_val_cidr(self, cond: Any, state: Any) -> str:
        return f"in_network({self.escape_and_quote_field(cond.field)}, '{cond.value.cidr}')"


class Weeks(Backend):
    """`week` counts from 1, and SQLite's weeks from 0."""

    def convert_condition_field_eq_val_timestamp_part(self, cond: Any, state: Any) -> Any:
        if cond.value.timestamp_part != types.TimestampPart.WEEK:
            return super().convert_condition_field_eq_val_timestamp_part(cond, state)
        return f"iso_week({self.escape_and_quote_field(cond.field)}) = {cond.value.number}"


class Letters(Backend):
    """Text compares without case, and SQLite knows the cases of ASCII only."""

    def convert_condition_field_eq_val_str(self, cond: Any, state: Any) -> str:
        like = self.convert_value_str(cond.value, state).lower()
        return f"fold({self.escape_and_quote_field(cond.field)}) LIKE {like} ESCAPE '\\'"


# Each mends one way in which the backend departs from the specification.
DEPARTURES: list[type[Backend]] = [Networks, Weeks, Letters]


def in_network(address: str | None, network: str) -> bool:
    try:
        return ipaddress.ip_address((address or "").strip()) in ipaddress.ip_network(network)
    except ValueError:
        return False


def iso_week(time: str | None) -> int | None:
    try:
        return datetime.fromisoformat(time or "").isocalendar().week
    except ValueError:
        return None


def search(regex: str, text: str | None) -> bool:
    return text is not None and re.search(regex, text) is not None


class Table:
    """Columns are text, so that 4625 equals '4625', and numbered, as SQL's names have no case."""

    def __init__(self, events: dict[int, Event]) -> None:
        fields = sorted({field for event in events.values() for field in event})
        self.columns = {field: f"c{number}" for number, field in enumerate(fields)}
        self.database = sqlite3.connect(":memory:")
        self.database.create_function("regexp", 2, search)
        self.database.create_function("in_network", 2, in_network)
        self.database.create_function("iso_week", 1, iso_week)
        self.database.create_function("fold", 1, lambda text: text and str(text).lower())
        declared = "".join(f", {column} TEXT" for column in self.columns.values())
        self.database.execute(f"CREATE TABLE events (_number, _event{declared})")
        for number, event in events.items():
            texts = [it if isinstance(it, str) else json.dumps(it) for it in event.values()]
            columns = "".join(f", {self.columns[field]}" for field in event)
            insert = (
                f"INSERT INTO events (_number, _event{columns}) VALUES (?, ?{', ?' * len(texts)})"
            )
            self.database.execute(insert, [number, json.dumps([*texts, number]), *texts])

    def alerts(self, rule: SigmaRule, kind: type[Backend] = Backend) -> set[int]:
        backend = kind(collate_nocase=True)
        columns = {}
        for condition in rule.detection.parsed_condition:
            for field, value in tests_of(condition.parsed):
                if isinstance(value, types.SigmaFieldReference):
                    columns[value.field] = self.columns.get(value.field, "NULL")
                if field is not None:
                    column = self.columns.get(field, "NULL")
                    is_number = isinstance(value, types.SigmaCompareExpression)
                    columns[field] = f"CAST({column} AS REAL)" if is_number else column
        named = "".join(
            f", {it} AS {backend.escape_and_quote_field(f)}" for f, it in columns.items()
        )
        view = f"WITH logs AS (SELECT _number, _event{named} FROM events) "
        queries = backend.convert_rule(rule)
        return {row[0] for query in queries for row in self.database.execute(view + query)}
