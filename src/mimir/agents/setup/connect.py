"""Setting an agent up, and undoing it. Every file is edited in memory first, so one that is broken changes none."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mimir.agents.errors import CheckoutError
from mimir.agents.setup import hooks, jsonc, settings
from mimir.agents.setup.configs import ConfigFile, broken, open_config
from mimir.agents.setup.server_entries import project_entries, read_entry
from mimir.contract.agents import AGENTS
from mimir.contract.agents.agent import SERVER_NAME, Agent, Hooks
from mimir.contract.agents.snippets import prompts_for_key
from mimir.contract.instructions import with_block, without_block
from mimir.contract.recall import FEATURES, Feature

_OUR_HEADER = re.compile(r"authorization|x-mimir-.*", re.IGNORECASE)
# The fields that say how a bridge is started mean nothing in a direct entry.
_PROCESS_FIELDS = {"command", "args", "env", "environment", "cwd"}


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


class Setup:
    """One agent's files, for the checkout at `root` or, without one, for all of a person's repositories.

    With `from_scratch` every file starts empty, so that `files` shows what Mimir adds. Those must not be saved.
    """

    def __init__(self, agent: Agent, root: Path | None, from_scratch: bool = False) -> None:
        self.agent, self.root = agent, root
        self.entry_file = (root and agent.project_file) or agent.user_file
        self.hook_file = agent.hooks and (agent.hooks.project_file if root else agent.hooks.user_file)
        self.instruction_file = _instruction_file(agent, root) if root else agent.user_instruction_file
        self.notes: list[str] = []
        self._from_scratch = from_scratch
        self._files: dict[Path, ConfigFile] = {}

    @property
    def files(self) -> list[ConfigFile]:
        return list(self._files.values())

    @contextmanager
    def editing(self, name: str) -> Iterator[ConfigFile]:
        """Opens a file of the agent's registration. Changes to its text wait for `save`."""
        opened = open_config(self.agent, name, self.root)
        if self._from_scratch:
            opened.text = opened.original = ""
        file = self._files.setdefault(opened.real, opened)
        try:
            yield file
        except ValueError as error:
            raise broken(file, error) from None

    def add_entry(self, entry: dict[str, Any]) -> None:
        """Writes the server entry. Any other field that it has already, such as a timeout, is the user's and stays."""
        agent, place = self.agent, (self.agent.section, SERVER_NAME)
        with self.editing(self.entry_file) as file:
            existing = read_entry(agent, file)
            if existing and not existing.is_ours:
                raise CheckoutError(f"{file.path} has another server named {SERVER_NAME}. Rename that one first.")
            for name, value in agent.default_settings.items():
                if settings.get(file, [name]) is None:
                    settings.put(file, [name], value)
            old = existing.fields if existing else {}
            defaults = {name: old.get(name, value) for name, value in agent.default_fields.items()}
            entry = _with_additions(entry, old, agent) | defaults
            if existing:
                for name, value in entry.items():
                    settings.put(file, (*place, name), value)
                for name in _other_transports_fields(agent, entry) & old.keys() - entry.keys():
                    settings.drop(file, (*place, name))
            else:
                settings.put(file, place, entry)
            self._set_key_prompt(file, prompts_for_key(agent, entry))

    def allow_tools(self, wanted: bool) -> bool:
        """Gives or takes back the permission to call Mimir's tools unasked. Returns whether the agent now has it."""
        allowed = self.agent.allows_by_default
        for name, value in self.agent.allow_fields.items():
            with self.editing(self.entry_file) as file:
                path = (self.agent.section, SERVER_NAME, name)
                if wanted and settings.get(file, path) is None:
                    settings.put(file, path, value)
                elif not wanted and settings.get(file, path) == value:
                    settings.drop(file, path)
                allowed = settings.get(file, path) == value
        if rule := self.agent.allow_rule:
            with self.editing(rule.project_file if self.root else rule.user_file) as file:
                settings.set_listed(file, rule.path, rule.rule, wanted)
            allowed = wanted
        return allowed

    def add_instructions(self, instructions: str) -> None:
        if not self.instruction_file:
            return
        with self.editing(self.instruction_file) as file:
            if self.root and (fallback := self.agent.instruction_fallback):
                line, rest, hidden = f"@{fallback}", without_block(file.text), self.root / fallback
                would_hide = not rest.strip() or (line in file.text and line not in rest)
                if would_hide and hidden.is_file() and hidden.resolve() != file.real:
                    instructions = f"{line}\n\n{instructions}"
            file.text = with_block(file.text, instructions)

    def set_hooks(self, command: list[str], without: Collection[Feature] | None) -> list[Feature]:
        """Has the agent run the command, and returns the features that are on. None keeps the switches as they are."""
        if not self.hook_file or not (registered := self.agent.hooks):
            return []
        with self.editing(self.hook_file) as file:
            without = hooks.switched_off(file) if without is None else without
            hooks.add_hooks(file, registered, command, without)
            self._note_wrapped_hook(file, registered)
        served = {feature for event in registered.events for feature in event.serves}
        return [feature for feature in FEATURES if feature in served and feature not in without]

    def _remove_hooks(self) -> None:
        if self.hook_file and (registered := self.agent.hooks):
            with self.editing(self.hook_file) as file:
                hooks.remove_hooks(file, registered)
                self._note_wrapped_hook(file, registered)

    def _note_wrapped_hook(self, file: ConfigFile, registered: Hooks) -> None:
        if hooks.has_wrapped_hook(file, registered):
            self.notes.append(f"{file.path} runs `mimir hook` within a command of your own, which stays as it is.")

    def remove(self) -> None:
        with self.editing(self.entry_file) as file:
            existing = read_entry(self.agent, file)
            if existing and existing.is_ours:
                settings.drop(file, (self.agent.section, SERVER_NAME))
                self._set_key_prompt(file, False)
                for name, value in self.agent.default_settings.items():
                    if settings.get(file, [name]) == value:
                        settings.drop(file, [name])
        if not existing or existing.is_ours:
            self.allow_tools(False)
        self._remove_hooks()
        in_use = self._blocks_of_others()
        for name in filter(None, [self.instruction_file, *(self.agent.instruction_rivals if self.root else ())]):
            # No block was ever written to a file that is out of bounds.
            with suppress(CheckoutError), self.editing(name) as file:
                if file.real not in in_use:
                    file.text = without_block(file.text)

    def save(self) -> None:
        for file in self.files:
            if file.changed:
                file.save()
                if self.root and file.emptied:
                    _remove_empty_folders(file.real, self.root)

    def _set_key_prompt(self, file: ConfigFile, wanted: bool) -> None:
        if prompt := self.agent.key_prompt:
            inputs = settings.get(file, ["inputs"])
            ours = [
                item for item in (inputs if isinstance(inputs, list) else ()) if jsonc.get(item, ["id"]) == prompt["id"]
            ]
            settings.set_listed(file, ["inputs"], ours[0] if ours else prompt, wanted)

    def _blocks_of_others(self) -> set[Path]:
        """The instruction files that other connected agents read."""
        if not self.root:
            return set()
        others = [entry.agent for entry in project_entries(self.root)]
        for agent in AGENTS.values():
            with suppress(CheckoutError):
                if not agent.project_file and read_entry(agent, open_config(agent, agent.user_file, None)):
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


def _other_transports_fields(agent: Agent, entry: dict[str, Any]) -> set[str]:
    if "command" in entry:
        return {agent.url_field, agent.headers_field, *filter(None, [agent.key_field]), *(agent.http_fields or ())}
    return {*_PROCESS_FIELDS, *agent.bridge_fields}


def _with_additions(entry: dict[str, Any], old: dict[str, Any], agent: Agent) -> dict[str, Any]:
    """Keeps the variables and headers that a user added. A header may be a credential, so it stays with its address."""
    merged = dict(entry)
    for field in agent.bridge_fields.keys() & entry.keys():
        if isinstance(entry[field], list) and isinstance(listed := old.get(field), list):
            merged[field] = listed + [name for name in entry[field] if name not in listed]
    field, headers = agent.headers_field, old.get(agent.headers_field)
    if field in entry and isinstance(headers, dict) and old.get(agent.url_field) == entry[agent.url_field]:
        merged[field] = entry[field] | {name: headers[name] for name in headers if not _OUR_HEADER.fullmatch(name)}
    return merged
