"""Mimir's command among an agent's hooks."""

import re
from typing import Any

from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile
from mimir.contract.agents.agent import Hook

_Place = tuple[str | int, ...]
_OUR_HOOK = re.compile(r"""\bmimir(?:\.exe)?['"]? hook\b""")
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|<>`$()])++"""
_PLAIN_HOOK = re.compile(rf"{_WORD}(?: -P -m mimir)? hook(?: {_WORD})*+")
_BUDGET = re.compile(r" --budget[ =]\d+")


def add_hook(file: ConfigFile, hook: Hook, command: str) -> None:
    text = file.text if file.text.strip() else "{}\n"
    ours, count = _our_hooks(text, hook)
    for place, old in _plain(ours).items():
        text = jsonc.put(text, (*place, "command"), command + "".join(_BUDGET.findall(old)))
    if not ours:
        if hook.shape == "cursor" and jsonc.get(jsonc.loads(text), ["version"]) is None:
            text = jsonc.put(text, ["version"], 1)
        text = jsonc.put(text, ("hooks", hook.event, count), _hook_item(hook, command))
    file.text = text


def remove_hook(file: ConfigFile, hook: Hook) -> None:
    if not _OUR_HOOK.search(file.text.replace('\\"', '"')):
        return
    for place in reversed(_plain(_our_hooks(file.text, hook)[0])):
        file.text = jsonc.drop(file.text, place)
    if jsonc.loads(file.text) == {"version": 1}:
        file.text = jsonc.drop(file.text, ["version"])


def has_wrapped_hook(file: ConfigFile, hook: Hook) -> bool:
    """Whether the user built a command of their own around `mimir hook`. Such a command is never changed."""
    ours = _our_hooks(file.text, hook)[0] if file.text.strip() else {}
    return _plain(ours) != ours


def _plain(commands: dict[_Place, str]) -> dict[_Place, str]:
    return {place: command for place, command in commands.items() if _PLAIN_HOOK.fullmatch(command)}


def _our_hooks(text: str, hook: Hook) -> tuple[dict[_Place, str], int]:
    """Our commands by their place among the event's hooks, and how many items the event has."""
    items = jsonc.get(jsonc.loads(text), ("hooks", hook.event))
    items = items if isinstance(items, list) else []
    places: dict[_Place, object] = {}
    for index, item in enumerate(items):
        places["hooks", hook.event, index] = item
        if isinstance(group := jsonc.get(item, ["hooks"]), list):
            places |= {("hooks", hook.event, index, "hooks", inner): member for inner, member in enumerate(group)}
    commands = {place: str(jsonc.get(item, ["command"])) for place, item in places.items()}
    return {place: command for place, command in commands.items() if _OUR_HOOK.search(command)}, len(items)


def _hook_item(hook: Hook, command: str) -> dict[str, Any]:
    if hook.shape == "cursor":
        return {"command": command}
    item = {"type": "command", "command": command}
    return {"hooks": [item]} if hook.shape == "grouped" else item
