"""Takes a hook's event to its handler, and puts the answer in the form that the agent reads."""

import json
import logging
from collections.abc import Callable

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.event import parse_event
from mimir.agents.hooks.handoff import Options
from mimir.agents.hooks.on_compaction import on_compaction, pending_compaction
from mimir.agents.hooks.on_prompt import on_prompt
from mimir.agents.hooks.on_session_start import on_session_start
from mimir.agents.hooks.on_subagent_start import on_subagent_start
from mimir.agents.hooks.on_tool_use import on_tool_use
from mimir.contract.agents import AGENTS
from mimir.errors import MimirError

log = logging.getLogger(__name__)
Handler = Callable[[HookCall], str]
# By the event's name in lower case, since Cursor spells the same names with a small first letter.
_HANDLERS: dict[str, tuple[Handler, ...]] = {
    "sessionstart": (on_session_start,),
    "subagentstart": (on_subagent_start,),
    **dict.fromkeys(["userpromptsubmit", "beforeagent"], (pending_compaction, on_prompt)),
    **dict.fromkeys(["posttooluse", "posttoolusefailure", "aftertool"], (pending_compaction, on_tool_use)),
    **dict.fromkeys(["precompact", "precompress"], (on_compaction,)),
}


def answer(options: Options, raw_event: bytes, connect: Callable[[], Client]) -> bytes:
    """What the hook prints, which is usually nothing. Only wrong options raise."""
    agent = options.get("agent")
    if (agent and agent not in AGENTS) or not options.get("budget", "0").isdecimal():
        raise CheckoutError("The hook needs a known agent, and a budget that is a whole number.")
    event = parse_event(raw_event)
    call = HookCall(options, event, connect)
    handlers = _HANDLERS.get(event.name.lower(), ())
    text = "\n\n".join(filter(None, (_run(handler, call) for handler in handlers)))
    if not text:
        return b""
    if agent and (hooks := AGENTS[agent].hooks) and hooks.shape == "cursor":
        text = json.dumps({"additional_context": text})
    elif agent:
        text = json.dumps({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})
    return f"{text}\n".encode(errors="replace")


def _run(handler: Handler, call: HookCall) -> str:
    try:
        return handler(call)
    except MimirError:
        return ""  # the start of the session has said what is wrong with the server or the key
    except Exception as error:
        log.warning("mimir: %s failed with %s", handler.__name__, type(error).__name__)  # its words may quote a prompt
        return ""
