"""A subagent starts, with none of its parent's context: a short digest."""

from mimir.agents.hooks.call import HookCall

SHORT_DIGEST_TOKENS = 400


def on_subagent_start(call: HookCall) -> str:
    if not call.wants("subagents") or call.is_backing_off():
        return ""
    return call.digest(SHORT_DIGEST_TOKENS).text
