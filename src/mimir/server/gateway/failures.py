"""Whose fault a provider's error is, and what the caller is told when a lane fails."""

import logging
import re
from enum import Enum, auto

import aiohttp

from mimir.server.gateway.formats.base import Format
from mimir.server.gateway.meter import Oversized
from mimir.server.gateway.replies import NO_RETRY, Reply, json_reply
from mimir.server.gateway.upstream import NOT_CONNECTED
from mimir.spend.calls import State

log = logging.getLogger(__name__)
BROKEN = (aiohttp.ClientError, TimeoutError, Oversized)
_MODERATION = re.compile(rb"flagged|moderation|content_policy|guardrail", re.IGNORECASE)  # OpenRouter's 403
_CALLERS_ERROR = re.compile(r"invalid_(request|prompt)|context_length|content_policy|INVALID_ARGUMENT|'code': 40[03]")
_EXPLANATIONS = {
    State.UNREACHABLE: (502, "could not be reached. The call cost nothing."),
    State.TIMEOUT: (504, "took too long. The call is charged for what it may have used."),
    State.CUT: (502, "stopped before the reply was whole. The call is charged for what it may have used."),
    State.STOPPED: (502, "went past the limits that the budget had reserved, so its reply was stopped."),
}


class Blame(Enum):
    CALLER = auto()
    LANE = auto()
    ACCOUNT = auto()  # the gateway's own key or address; such replies can quote the key, and are not passed on


def blame_for_status(format: Format, status: int, content: bytes) -> Blame:
    if status == 403 and _MODERATION.search(content):
        return Blame.CALLER
    if status < 400 or status in (401, 402, 403, 407):
        return Blame.ACCOUNT
    if status == 400 and format.account_errors and format.account_errors.search(content):
        return Blame.ACCOUNT
    return Blame.LANE if status in (404, 408, 429) or status >= 500 else Blame.CALLER


def blame_for_error(error: object) -> Blame:
    """Judge an error that came inside a reply with a status of 200."""
    return Blame.CALLER if _CALLERS_ERROR.search(str(error)) else Blame.LANE


def state_after(error: Exception) -> State:
    """Return how a call ended, given one of the `BROKEN` exceptions."""
    if isinstance(error, NOT_CONNECTED):
        return State.UNREACHABLE
    return State.TIMEOUT if isinstance(error, TimeoutError) else State.CUT


def explain(lane: str, state: State) -> tuple[int, str, str]:
    """Return the status, code and message of a failure."""
    status, what = _EXPLANATIONS[state]
    return status, state, f"The lane {lane} {what}"


def broken_reply(format: Format, lane: str, state: State) -> Reply:
    status, code, message = explain(lane, state)
    headers = {} if state is State.UNREACHABLE else NO_RETRY  # each retry of a charged failure would be charged again
    reply = json_reply(status, format.error(status, code, message), headers)
    return reply._replace(is_lane_failure=state is not State.STOPPED)


def error_reply(format: Format, lane: str, blame: Blame, reply: Reply) -> Reply:
    """Return the provider's error as the caller gets it."""
    if blame is Blame.ACCOUNT:
        log.warning("lane %s answered %d: check its base_url, key and account", lane, reply.status)
        message = f"The provider answered {reply.status} to the gateway's own key or address. Tell an admin."
        reply = json_reply(502, format.error(502, "upstream_refused", message), NO_RETRY)
    return reply._replace(is_lane_failure=blame is not Blame.CALLER)
