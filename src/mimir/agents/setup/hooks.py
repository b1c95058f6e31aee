"""Mimir's command among an agent's hooks."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Collection
from importlib.resources import files
from typing import Any

from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile
from mimir.contract.agents.agent import HookEvent, Hooks
from mimir.contract.recall import Feature, features_in

_Place = tuple[str | int, ...]
_OUR_HOOK = re.compile(r"""\bmimir(?:\.exe)?['"]? hook\b""")
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|<>`$()])++"""
_PLAIN_HOOK = re.compile(rf"{_WORD}(?: -P -m mimir)? hook(?: {_WORD})*+")
_BUDGET = re.compile(r" --budget[ =]\d+")
_WITHOUT = re.compile(r"""--without(?:[ =]|", ")([\w,]+)""")
_OUR_PLUGIN = "Written by `mimir connect"


def shell_line(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def add_hooks(file: ConfigFile, hooks: Hooks, command: list[str], without: Collection[Feature]) -> None:
    command = [*command, *(["--without", ",".join(without)] if without else [])]
    if hooks.shape == "plugin":
        _write_plugin(file, command)
        return
    file.text = file.text if file.text.strip() else "{}\n"
    if hooks.shape == "cursor" and jsonc.get(jsonc.loads(file.text), ["version"]) is None:
        file.text = jsonc.put(file.text, ["version"], 1)
    line = shell_line(command)
    for event in hooks.events:
        if not _is_wanted(event, without):
            _remove_from_event(file, event)
        else:
            _add_to_event(file, hooks, event, line)


def remove_hooks(file: ConfigFile, hooks: Hooks) -> None:
    if hooks.shape == "plugin":
        file.text = "" if _OUR_PLUGIN in file.text else file.text
    elif _OUR_HOOK.search(file.text.replace('\\"', '"')):
        for event in hooks.events:
            _remove_from_event(file, event)
        if jsonc.loads(file.text) == {"version": 1}:
            file.text = jsonc.drop(file.text, ["version"])


def switched_off(file: ConfigFile) -> list[Feature]:
    """The features that an earlier `connect` left out."""
    lines = (line for line in file.text.splitlines() if "mimir" in line)
    return features_in(",".join(names for line in lines for names in _WITHOUT.findall(line)))


def lacks_hooks(file: ConfigFile, hooks: Hooks) -> bool:
    """Whether an event that has not been switched off does not run `mimir hook`."""
    if hooks.shape == "plugin" or not file.text.strip():
        return _OUR_PLUGIN not in file.text
    without = switched_off(file)
    return any(not _our_hooks(file.text, event)[0] for event in hooks.events if _is_wanted(event, without))


def has_wrapped_hook(file: ConfigFile, hooks: Hooks) -> bool:
    """Whether the user built a command of their own around `mimir hook`. Such a command is never changed."""
    if hooks.shape == "plugin" or not file.text.strip():
        return False
    return any(_plain(ours := _our_hooks(file.text, event)[0]) != ours for event in hooks.events)


def _is_wanted(event: HookEvent, without: Collection[Feature]) -> bool:
    return not event.serves or not set(event.serves) <= set(without)


def _write_plugin(file: ConfigFile, command: list[str]) -> None:
    if file.text.strip() and _OUR_PLUGIN not in file.text:
        raise ValueError("it is a plugin that Mimir did not write")
    template = files("mimir.agents.hooks").joinpath("opencode.js").read_text(encoding="utf-8")
    file.text = template.replace("COMMAND", json.dumps(command))


def _add_to_event(file: ConfigFile, hooks: Hooks, event: HookEvent, line: str) -> None:
    ours, count = _our_hooks(file.text, event)
    for place, old in _plain(ours).items():
        file.text = jsonc.put(file.text, (*place, "command"), line + "".join(_BUDGET.findall(old)))
    if not ours:
        file.text = jsonc.put(file.text, ("hooks", event.name, count), _hook_item(hooks, event, line))


def _remove_from_event(file: ConfigFile, event: HookEvent) -> None:
    for place in reversed(_plain(_our_hooks(file.text, event)[0])):
        item = jsonc.get(jsonc.loads(file.text), place[:2])[place[2]]
        is_last_of_matcher = "matcher" in item and len(item.get("hooks", ())) == 1
        file.text = jsonc.drop(file.text, place[:3] if is_last_of_matcher else place)


def _plain(commands: dict[_Place, str]) -> dict[_Place, str]:
    return {place: command for place, command in commands.items() if _PLAIN_HOOK.fullmatch(command)}


def _our_hooks(text: str, event: HookEvent) -> tuple[dict[_Place, str], int]:
    """Our commands by their place among the event's hooks, and how many items the event has."""
    items = jsonc.get(jsonc.loads(text), ("hooks", event.name))
    items = items if isinstance(items, list) else []
    places: dict[_Place, object] = {}
    for index, item in enumerate(items):
        places["hooks", event.name, index] = item
        if isinstance(group := jsonc.get(item, ["hooks"]), list):
            places |= {("hooks", event.name, index, "hooks", inner): member for inner, member in enumerate(group)}
    commands = {place: str(jsonc.get(item, ["command"])) for place, item in places.items()}
    return {place: command for place, command in commands.items() if _OUR_HOOK.search(command)}, len(items)


def _hook_item(hooks: Hooks, event: HookEvent, command: str) -> dict[str, Any]:
    if hooks.shape == "cursor":
        return {"command": command}
    item = {"type": "command", "command": command}
    matcher = {"matcher": event.matcher} if event.matcher else {}
    return {**matcher, "hooks": [item]} if hooks.shape == "grouped" else item
