"""The one line that asks the agent to write a note, a few times in a session at most."""

from typing import Literal

from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.handoff import fingerprint
from mimir.agents.hooks.moments import PromptMoment
from mimir.agents.hooks.notes import memory_name
from mimir.contract.recall import Recalled

Moment = PromptMoment | Literal["fix", "compaction"]

_LINES_A_SESSION = 3
_OPENINGS: dict[Moment, str] = {
    "correction": "The user seems to have corrected you. If that will hold beyond this task, save it",
    "remember": "The user wants something remembered. Save it",
    "fix": "A command that failed now passes. If the cause would trip up a teammate, save the error and its fix",
    "compaction": "Your context was compacted. If this session has settled anything that will last, save it",
}


def may_ask(call: HookCall) -> bool:
    """A subagent may not have Mimir's tools, and reports to an agent that has."""
    is_spent = call.session.flags.age(f"asked-{_LINES_A_SESSION - 1}") is not None
    return call.wants("capture") and not call.event.subagent and not is_spent


def related_name(recalled: Recalled) -> str:
    return memory_name(recalled.related.path, recalled.related.project) if recalled.related else ""


def capture_line(call: HookCall, moment: Moment, related: str = "", occasion: str = "") -> str:
    """Asks once for each moment and occasion. `related` names a memory that the note may belong in."""
    flags = call.session.flags
    if not flags.add(fingerprint(call.event.session, moment, occasion)):
        return ""
    if not any(flags.add(f"asked-{number}") for number in range(_LINES_A_SESSION)):
        return ""
    update = f", or update {related} if that is its place" if related else ""
    return (
        f"Mimir: {_OPENINGS[moment]} as a short note with memory_write, citing the file it rests on{update}. "
        "Do so as you work, and leave your final answer as it would have been."
    )
