"""Setting an agent up, and undoing it. Every file is edited in memory first, so one that is broken changes none."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from mimir.agents.errors import CheckoutError
from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile, open_config
from mimir.agents.setup.entries import broken, project_entries, read_entry
from mimir.agents.setup.instructions import with_block, without_block
from mimir.contract.agents import AGENTS, ENTRY_NAME, KEY_PROMPT, Agent, Hook, prompts_for_key, render_entry

_Place = tuple[str | int, ...]
_IMPORT = "@AGENTS.md"
_OUR_HOOK = re.compile(r"""\bmimir(?:\.exe)?['"]? hook\b""")
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|<>`$()])++"""
_PLAIN_HOOK = re.compile(rf"{_WORD}(?: -P -m mimir)? hook(?: {_WORD})*+")
_BUDGET = re.compile(r" --budget[ =]\d+")
_OUR_HEADER = re.compile(r"authorization|x-mimir-.*", re.IGNORECASE)
# Any other field of an existing entry, such as a timeout, is the user's and stays.
_BRIDGE_FIELDS = {"type", "command", "args", "env", "env_vars", "environment", "cwd"}
_HTTP_FIELDS = {"type", "url", "serverUrl", "headers", "http_headers", "bearer_token_env_var", "oauth"}


def program(shared: bool) -> list[str]:
    """How an agent can start this very installation. A file that teammates share gets the bare name if that works."""
    found = shutil.which("mimir")
    script = shutil.which("mimir", path=sysconfig.get_path("scripts"))
    if found and script and Path(found).samefile(script):
        only_while_activated = sys.prefix != sys.base_prefix and Path(found).parent == Path(script).parent
        if shared and not only_while_activated:
            return ["mimir"]
    # Forward slashes work in every shell that Windows may hand a hook to.
    return [Path(script).as_posix()] if script else [Path(sys.executable).as_posix(), "-P", "-m", "mimir"]


def shell_line(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


class Setup:
    """One agent's files, for the checkout at `root` or, without one, for all of a person's repositories."""

    def __init__(self, agent: Agent, root: Path | None) -> None:
        self.agent, self.root = agent, root
        self.entry_file = (root and agent.project_file) or agent.user_file
        self.hook_file = agent.hook and (agent.hook.project_file if root else agent.hook.user_file)
        self.instruction_file = _instruction_file(agent, root) if root else agent.user_instruction_file
        self.notes: list[str] = []
        self._files: dict[Path, ConfigFile] = {}

    @property
    def files(self) -> list[ConfigFile]:
        return list(self._files.values())

    def add(self, entry: dict[str, Any], instructions: str, hook_command: list[str]) -> None:
        self._edit(self.entry_file, lambda file: self._add_entry(file, entry))
        if self.instruction_file:
            self._edit(self.instruction_file, lambda file: self._add_block(file, instructions))
        if self.hook_file and (hook := self.agent.hook):
            self._edit(self.hook_file, lambda file: self._add_hook(file, hook, shell_line(hook_command)))

    def remove(self) -> None:
        self._edit(self.entry_file, self._remove_entry)
        if self.hook_file and (hook := self.agent.hook):
            self._edit(self.hook_file, lambda file: self._remove_hook(file, hook))
        in_use = self._blocks_of_others()
        for name in filter(None, [self.instruction_file, *(self.agent.instruction_rivals if self.root else ())]):
            with suppress(CheckoutError):  # no block was ever written to a file that is out of bounds
                if open_config(name, self.root).real not in in_use:
                    self._edit(name, lambda file: without_block(file.text))

    def save(self) -> None:
        for file in self.files:
            if file.changed:
                file.save()
                if self.root and file.emptied:
                    _remove_empty_folders(file.real, self.root)

    def _edit(self, name: str, change: Callable[[ConfigFile], str]) -> None:
        opened = open_config(name, self.root)
        file = self._files.setdefault(opened.real, opened)
        try:
            file.text = change(file)
        except ValueError as error:
            raise broken(file, error) from None

    def _add_entry(self, file: ConfigFile, entry: dict[str, Any]) -> str:
        existing = read_entry(self.agent, file)
        if existing and not existing.is_ours:
            raise CheckoutError(f"{file.path} has another server named {ENTRY_NAME}. Rename that one first.")
        old = existing.fields if existing else {}
        entry = _with_additions(entry, old, self.agent)
        foreign = _HTTP_FIELDS if "command" in entry else _BRIDGE_FIELDS
        unwanted = [name for name in old if name in foreign and name not in entry]
        if file.path.suffix == ".toml":
            return _add_toml(file, self.agent, entry, unwanted, bool(existing))
        text, place = file.text if file.text.strip() else "{}\n", (self.agent.section, ENTRY_NAME)
        changes = {(*place, name): value for name, value in entry.items() if old.get(name) != value}
        for path, value in (changes if existing else {place: entry}).items():
            text = jsonc.put(text, path, value)
        for name in unwanted:
            text = jsonc.drop(text, (*place, name))
        return _set_key_prompt(text, prompts_for_key(entry)) if self.agent.name == "vscode" else text

    def _remove_entry(self, file: ConfigFile) -> str:
        existing = read_entry(self.agent, file)
        if not existing or not existing.is_ours:
            return file.text
        if file.path.suffix == ".toml":
            return _remove_toml(file.text, self.agent)
        return _set_key_prompt(jsonc.drop(file.text, (self.agent.section, ENTRY_NAME)), False)

    def _add_block(self, file: ConfigFile, instructions: str) -> str:
        rest = without_block(file.text)
        imported = _IMPORT in file.text and _IMPORT not in rest
        if self.root and self.agent.name == "claude-code" and (imported or not rest.strip()):
            shared = self.root / "AGENTS.md"
            # Claude Code reads AGENTS.md only while there is no CLAUDE.md.
            if shared.is_file() and shared.resolve() != file.real:
                instructions = f"{_IMPORT}\n\n{instructions}"
        return with_block(file.text, instructions)

    def _add_hook(self, file: ConfigFile, hook: Hook, command: str) -> str:
        text = file.text if file.text.strip() else "{}\n"
        ours, count = _our_hooks(text, hook)
        for place, old in self._plain_hooks(file, ours).items():
            text = jsonc.put(text, (*place, "command"), command + "".join(_BUDGET.findall(old)))
        if ours:
            return text
        if hook.shape == "cursor" and jsonc.get(jsonc.loads(text), ["version"]) is None:
            text = jsonc.put(text, ["version"], 1)
        return jsonc.put(text, ("hooks", hook.event, count), hook_item(hook, command))

    def _remove_hook(self, file: ConfigFile, hook: Hook) -> str:
        text = file.text
        if not _OUR_HOOK.search(text.replace('\\"', '"')):
            return text
        for place in reversed(self._plain_hooks(file, _our_hooks(text, hook)[0])):
            text = jsonc.drop(text, place)
        return jsonc.drop(text, ["version"]) if jsonc.loads(text) == {"version": 1} else text

    def _plain_hooks(self, file: ConfigFile, commands: dict[_Place, str]) -> dict[_Place, str]:
        """A command that someone built around `mimir hook` is theirs."""
        plain = {place: command for place, command in commands.items() if _PLAIN_HOOK.fullmatch(command)}
        if plain != commands:
            self.notes.append(f"{file.path} runs `mimir hook` within a command of your own, which is left as it is.")
        return plain

    def _blocks_of_others(self) -> set[Path]:
        """The instruction files that other connected agents read."""
        if not self.root:
            return set()
        others = [entry.agent for entry in project_entries(self.root)]
        for agent in AGENTS.values():
            with suppress(CheckoutError):
                if not agent.project_file and read_entry(agent, open_config(agent.user_file, None)):
                    others.append(agent)
        names = [_instruction_file(agent, self.root) for agent in others if agent is not self.agent]
        return {Path(os.path.realpath(self.root / name)) for name in names if name}


def _instruction_file(agent: Agent, root: Path) -> str | None:
    return next((name for name in agent.instruction_rivals if (root / name).is_file()), agent.instruction_file)


def _remove_empty_folders(file: Path, root: Path) -> None:
    with suppress(OSError):
        for folder in file.parents:
            if root not in folder.parents:
                break
            folder.rmdir()


def _add_toml(file: ConfigFile, agent: Agent, entry: dict[str, Any], unwanted: list[str], exists: bool) -> str:
    newline = "\r\n" if "\r\n" in file.text else "\n"
    document = tomlkit.parse(file.text)
    servers = document.get(agent.section)
    if not exists and not isinstance(servers, tomlkit.items.InlineTable):
        gap = "" if not file.text else newline if file.text.endswith("\n") else 2 * newline
        text = file.text + gap + render_entry(agent, entry).replace("\n", newline)
        tomlkit.parse(text)
        return text
    table = document[agent.section].setdefault(ENTRY_NAME, {})
    for name in unwanted:
        del table[name]
    table.update({name: value for name, value in entry.items() if table.get(name) != value})
    return tomlkit.dumps(document)


def _remove_toml(text: str, agent: Agent) -> str:
    """A statement at a time, since tomlkit would drop the comments above the next table along with ours."""
    document = tomlkit.parse(text)
    if isinstance(document[agent.section], tomlkit.items.InlineTable):
        del document[agent.section][ENTRY_NAME]
        return tomlkit.dumps(document)
    kept: list[str] = []
    table: list[str] = []
    for statement, keys in _toml_statements(text):
        if is_header := statement.lstrip().startswith("["):
            table = keys
        if not keys or (keys if is_header else table + keys)[:2] != [agent.section, ENTRY_NAME]:
            kept.append(statement)
        elif is_header and kept and not kept[-1].strip():
            kept.pop()
    return "".join(kept)


def _toml_statements(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each header, assignment, comment or blank line, with its dotted key."""
    statement = ""
    for line in re.split(r"(?<=\n)", text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):  # the value goes on
            value, keys = tomllib.loads(statement), []
            while isinstance(value, dict) and value:
                key, value = next(iter(value.items()))
                keys.append(key)
            yield statement, keys
            statement = ""


def _with_additions(entry: dict[str, Any], old: dict[str, Any], agent: Agent) -> dict[str, Any]:
    """Keeps the variables and headers that a user added. A header may be a credential, so it stays with its address."""
    merged = dict(entry)
    if "env_vars" in entry and isinstance(listed := old.get("env_vars"), list):
        merged["env_vars"] = listed + [name for name in entry["env_vars"] if name not in listed]
    for field in {"headers", "http_headers"} & entry.keys():
        if isinstance(headers := old.get(field), dict) and old.get(agent.url_field) == entry[agent.url_field]:
            merged[field] = entry[field] | {name: headers[name] for name in headers if not _OUR_HEADER.fullmatch(name)}
    return merged


def _set_key_prompt(text: str, wanted: bool) -> str:
    inputs = jsonc.get(jsonc.loads(text), ["inputs"])
    ids = [jsonc.get(item, ["id"]) for item in inputs] if isinstance(inputs, list) else []
    if KEY_PROMPT["id"] in ids:
        return text if wanted else jsonc.drop(text, ("inputs", ids.index(KEY_PROMPT["id"])))
    return jsonc.put(text, ("inputs", len(ids)), KEY_PROMPT) if wanted else text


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


def hook_item(hook: Hook, command: str) -> dict[str, Any]:
    if hook.shape == "cursor":
        return {"command": command}
    item = {"type": "command", "command": command}
    return {"hooks": [item]} if hook.shape == "grouped" else item
