"""The context is compacted: a short digest, and a request to save what the session has settled."""

from mimir.agents.hooks import capture
from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.handoff import fingerprint
from mimir.agents.hooks.on_subagent_start import SHORT_DIGEST_TOKENS


def on_compaction(call: HookCall) -> str:
    """For agents whose compaction event can add no text. The next event that can brings it."""
    # Gemini CLI announces an automatic compression before every turn, whether or not one follows.
    if call.event.name != "PreCompress" or call.event.text("trigger") == "manual":
        call.session.flags.add(_flag(call))
    return ""


def pending_compaction(call: HookCall) -> str:
    return after_compaction(call) if call.session.flags.pop(_flag(call)) is not None else ""


def after_compaction(call: HookCall) -> str:
    call.session.seen.clear()
    parts = []
    if call.wants("compaction"):
        parts.append(call.digest(SHORT_DIGEST_TOKENS).text)
    if capture.may_ask(call) and call.recall().may_write:
        parts.append(capture.capture_line(call, "compaction"))
    return "\n\n".join(filter(None, parts))


def _flag(call: HookCall) -> str:
    return f"compacted-{fingerprint(call.event.subagent)}"
