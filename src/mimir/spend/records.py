"""What the reports return."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Total(Struct):
    name: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost_microdollars: int
    assumed_microdollars: int  # the part of the cost whose basis is not exact


class Call(Struct, kw_only=True):
    id: str
    time: datetime
    key: str
    model: str
    decision_id: str
    workflow_id: str | None
    step_id: str | None
    request_id: str | None
    repo: str | None
    entry_id: str | None
    state: str
    basis: str
    missing: str | None  # the rates that an unpriced call lacked
    status: int | None
    reserved_microdollars: int
    cost_microdollars: int
    input_tokens: int | None
    output_tokens: int | None
    usage: dict[str, Any] | None


class DecisionSummary(Struct, kw_only=True):
    id: str
    time: datetime
    key: str
    outcome: str
    task_class: str
    model: str | None
    workflow_id: str | None
    step_id: str | None
    repo: str | None
    calls: int
    cost_microdollars: int


class RefusedCall(Struct, kw_only=True):
    """A refusal, and how many `times` it was given in that minute."""

    id: str
    time: datetime
    key: str
    model: str | None
    repo: str | None
    code: str
    message: str
    times: int


class GrantSummary(Struct):
    budget_microdollars: int
    spent_microdollars: int
    reserved_microdollars: int
    expires_at: datetime
    why_over: str | None


class StoredDecision(Struct):
    summary: DecisionSummary
    record: dict[str, Any]  # what `DecisionRecord.replay` takes
    route_log: dict[str, Any] | None  # a direct call has none
    grant: GrantSummary | None


class Capture(Struct):
    request: str
    response: str
