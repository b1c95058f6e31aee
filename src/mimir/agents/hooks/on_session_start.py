"""A session starts: the digest."""

from contextlib import suppress

from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.on_compaction import after_compaction
from mimir.contract.agents import AGENTS
from mimir.errors import MimirError


def on_session_start(call: HookCall) -> str:
    """If there is no digest to be had, one line says why."""
    source = call.event.text("source")
    if source == "compact":
        return after_compaction(call)
    with suppress(OSError):
        call.session.remove_old_sessions()
        if source in ("startup", "clear"):
            call.session.seen.clear()
    budget = int(call.options["budget"]) if "budget" in call.options else None
    agent = AGENTS.get(call.options.get("agent", ""))
    if budget and agent and agent.hooks and agent.hooks.largest_budget:
        budget = min(budget, agent.hooks.largest_budget)
    try:
        digest = call.digest(budget)
    except Exception as error:
        cause = str(error) if isinstance(error, MimirError) else repr(error)
        return f"No Mimir digest for this session: {' '.join(cause.split())}"
    return digest.text or digest.hint or ""
