"""The vocabulary in which each format lists what a request may not contain."""

import re
from enum import Enum, auto
from typing import NamedTuple

from mimir.server.gateway.fields import Json

STORED = "refers to state stored at the provider, whose account all callers share. Send the content itself."


class Scope(Enum):
    """The models for which something is refused."""

    ALL = auto()
    PAID = auto()
    LOCAL = auto()
    REMOTE = auto()
    OPENAI = auto()
    UNKNOWN_WINDOW = auto()  # paid, with no known context window to bound the input


class Deny(NamedTuple):
    """Refuses a field that is set. `field` may be dotted, and `values` is a regular expression to narrow it by."""

    field: str
    problem: str
    scope: Scope = Scope.ALL
    values: str | None = None

    def matches(self, fields: Json) -> bool:
        value: object = fields
        for name in self.field.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is None or value is False or value == []:
            return False
        return self.values is None or bool(re.fullmatch(self.values, str(value), re.DOTALL))


def stored(field: str, values: str | None = None) -> Deny:
    """Deny what can reach another caller's state."""
    return Deny(field, STORED, Scope.ALL, values)


def unbounded(field: str, why: str, values: str | None = None) -> Deny:
    """Deny, on paid models, what can cost without bound."""
    return Deny(field, f"{why}, so the cost of this call cannot be bounded.", Scope.PAID, values)


class Rules:
    """The rules for one kind of object in a request, such as a message or a tool.

    `denied` holds for every caller. A grant is also held to `fields` (names) and `types` (a regular expression).
    """

    def __init__(self, *denied: Deny, fields: str | None = None, types: str | None = None) -> None:
        self.denied = denied
        self.denied_names = frozenset(deny.field.partition(".")[0] for deny in denied)
        self.fields = frozenset(fields.split()) if fields else None
        self.types = re.compile(types) if types else None
