"""An agent's files: where they are, and reading and writing them without disturbing what they hold."""

import codecs
import os
import sys
from pathlib import Path
from typing import Any

from mimir.agents.errors import CheckoutError
from mimir.agents.setup import jsonc
from mimir.agents.text import confined, replace_file
from mimir.contract.agents.agent import Agent, Relocation

_LARGEST_FILE = 64 * 1024 * 1024
_XDG = (Relocation("~/.config/", "XDG_CONFIG_HOME"), Relocation("~/.local/share/", "XDG_DATA_HOME"))
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}


class ConfigFile:
    """Change `text`, then `save`. Its encoding, byte-order mark and permissions stay as they are."""

    def __init__(self, path: Path, *folders: Path) -> None:
        self.path = path
        self.mode: int | None = None  # permissions to save it with instead
        self.real = confined(path, *folders)
        try:
            self.existed = self.real.exists()
            if self.existed and (not self.real.is_file() or self.real.stat().st_size > _LARGEST_FILE):
                raise CheckoutError(f"{path} is not a plain file of at most 64 MiB. Move it aside.")
            data = self.real.read_bytes() if self.existed else b""
            self._mark = next(mark for mark in _MARKS if data.startswith(mark))
            self.text = self.original = data[len(self._mark) :].decode(_MARKS[self._mark], "surrogateescape")
        except (OSError, UnicodeError) as error:
            raise CheckoutError(f"{path} cannot be read: {error}.") from None

    @property
    def changed(self) -> bool:
        return self.text != self.original

    @property
    def emptied(self) -> bool:
        return self.text.strip() in ("", "{}") and not self.path.is_symlink()

    def parse(self) -> Any:
        """Raises ValueError."""
        if self.path.suffix != ".toml":
            return jsonc.loads(self.text) if self.text.strip() else {}
        import tomllib

        return tomllib.loads(self.text)

    def save(self) -> None:
        try:
            if self.emptied:
                self.real.unlink()
            else:
                replace_file(self.real, self._mark + self.text.encode(_MARKS[self._mark], "surrogateescape"), self.mode)
        except OSError as error:
            raise CheckoutError(f"{self.path} cannot be written: {error.strerror}.") from None


def open_config(agent: Agent, name: str, root: Path | None) -> ConfigFile:
    """A file as the agent's registration names it: in the user's own folders, or in the checkout at `root`."""
    folder, rest = locate(agent, name, root)
    path = folder / rest
    lists_servers = name in (agent.project_file, agent.user_file)
    if lists_servers and agent.preferred_suffix and path.with_suffix(agent.preferred_suffix).exists():
        path = path.with_suffix(agent.preferred_suffix)
    # A link into one's own dotfiles is fine.
    return ConfigFile(path, folder, *([Path.home()] if is_user_file(name) else []))


def is_user_file(name: str) -> bool:
    return name.startswith(("~/", "{apps}/"))


def locate(agent: Agent, name: str, root: Path | None) -> tuple[Path, str]:
    """The folder that a name of the agent's registration starts from on this machine, and the rest of the name."""
    if not is_user_file(name):
        return root or Path.cwd(), name
    if sys.platform == "win32":
        name = (name == agent.user_file and agent.windows_user_file) or name
        name = name.replace("{apps}", "~/AppData/Roaming")
    name = name.replace("{apps}", "~/Library/Application Support" if sys.platform == "darwin" else "~/.config")
    for start, variable, kept in (*agent.relocations, *_XDG):
        if name.startswith(start) and (folder := os.environ.get(variable)):
            return Path(folder), kept + name.removeprefix(start)
    return Path.home(), name.removeprefix("~/")


def broken(file: ConfigFile, error: Exception) -> CheckoutError:
    return CheckoutError(f"{file.path} cannot be understood: {error}. Mend it first; nothing was changed.")
