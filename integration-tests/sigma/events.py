"""Makes events that hit a rule, and events that just miss it."""

import random
import re
from collections.abc import Iterator
from typing import Any

from rstr.xeger import Xeger
from sigma import types
from sigma.conditions import ConditionAND, ConditionNOT, ConditionOR

Event = dict[str, str | float | bool]
# pySigma's conditions have no common type.
Condition = Any

KEYWORD_FIELD = "Message"
# The project's own rules ask for the first two.
TIMES = ["2025-03-09T23:59:00Z", "2025-03-10T00:00:00Z", "2025-03-09T23:58:59Z"]
LETTERS = "bcdfghjkmpqvwxz"


def tests_of(condition: Condition) -> Iterator[tuple[str | None, types.SigmaType]]:
    """Each value in a condition, with its field. A keyword has none."""
    if isinstance(condition, ConditionAND | ConditionOR | ConditionNOT):
        for part in condition.args:
            yield from tests_of(part)
    elif isinstance(condition.value, types.SigmaExpansion):
        yield from ((getattr(condition, "field", None), it) for it in condition.value.values)
    else:
        yield getattr(condition, "field", None), condition.value


class Generator:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)

    def events(self, conditions: list[Condition], rounds: int) -> Iterator[Event]:
        """Each round gives a likely hit, one that an exclusion catches, and three changed hits."""
        for _ in range(rounds):
            condition = self.random.choice(conditions)
            hit = self.meeting(self.chosen(condition, True, obeys_not=True))
            yield hit
            yield self.meeting(self.chosen(condition, True, obeys_not=False))
            yield from (self.changed(hit) for _ in range(3))

    def chosen(self, condition: Condition, truth: bool, obeys_not: bool) -> list[Condition]:
        """The tests to make true. Those to make false are left to chance."""
        if isinstance(condition, ConditionNOT):
            is_obeyed = obeys_not or self.random.random() < 0.3
            return self.chosen(condition.args[0], truth != is_obeyed, obeys_not)
        if not isinstance(condition, ConditionAND | ConditionOR):
            return [condition] if truth else []
        needs_all = isinstance(condition, ConditionAND) == truth
        parts = condition.args if needs_all else [self.random.choice(condition.args)]
        return [test for part in parts for test in self.chosen(part, truth, obeys_not)]

    def meeting(self, tests: list[Condition]) -> Event:
        event: Event = {}
        texts: dict[str, list[tuple[int, str]]] = {}
        references = []
        for test in tests:
            field, value = self.random.choice(list(tests_of(test)))
            if isinstance(value, types.SigmaString | types.SigmaRegularExpression):
                texts.setdefault(field or KEYWORD_FIELD, []).append(self.text(value))
            elif isinstance(value, types.SigmaFieldReference) and field:
                references.append((field, value.field))
            elif not isinstance(value, types.SigmaNull) and (plain := self.plain(value)) != "":
                event[field or KEYWORD_FIELD] = plain
        for field, pieces in texts.items():
            event[field] = "".join(text for _, text in sorted(set(pieces)))
        for field, other in references:
            event[field] = event.setdefault(other, event.get(field, self.filler()))
        return event

    def text(self, value: types.SigmaString | types.SigmaRegularExpression) -> tuple[int, str]:
        """A text that fits, and its place: at the start (-1), anywhere, or at the end (1)."""
        if isinstance(value, types.SigmaRegularExpression):
            source = str(value.regexp)
            # Xeger fails on a count without an end that is above its limit, such as `{200,}`.
            text = Xeger(self.random, star_plus_limit=8).xeger(
                re.sub(r"\{(\d+),\}", r"{\1}", source)
            )
            return source.endswith("$") - source.startswith("^"), text
        many = types.SpecialChars.WILDCARD_MULTI
        spelt = [it if isinstance(it, str) else self.filler(it is many) for it in value.s]
        return value.startswith(many) - value.endswith(many), "".join(spelt)

    def filler(self, has_any_length: bool = False) -> str:
        length = self.random.choice([0, 1, 4]) if has_any_length else 1
        return "".join(self.random.choices(LETTERS, k=length))

    def plain(self, value: types.SigmaType) -> str | float | bool:
        """Empty for a field that is to be left out."""
        if isinstance(value, types.SigmaTimestampPart):
            return self.random.choice(TIMES)
        if isinstance(value, types.SigmaNumber):
            return self.random.choice([value.number, str(value.number)])
        if isinstance(value, types.SigmaCompareExpression):
            return value.number.number + self.random.choice([-1, 0, 1])
        if isinstance(value, types.SigmaCIDRExpression):
            return str(value.network[self.random.choice([0, -1])])
        if isinstance(value, types.SigmaBool):
            return value.boolean
        return self.filler() if isinstance(value, types.SigmaExists) and value.exists else ""

    def changed(self, hit: Event) -> Event:
        """With one field gone, in another case, or a character longer or shorter."""
        event = dict(hit)
        if not event:
            return event
        field = self.random.choice(sorted(event))
        value = event.pop(field)
        if value in TIMES:
            event[field] = self.random.choice(TIMES)
        elif isinstance(value, str):
            at = self.random.randrange(len(value) + 1)
            choices = [value.swapcase(), "q" + value, value + "0", value[:at] + value[at + 1 :]]
            changed = self.random.choice([*choices, value[1:], value[:-1], None])
            event.update({} if changed is None else {field: changed})
        else:
            event[field] = not value if isinstance(value, bool) else value + 1
        return event
