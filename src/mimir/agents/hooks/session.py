"""What hooks remember of a session, as small files: creating one is atomic, and an agent runs hooks side by side."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from mimir.agents.hooks.handoff import fingerprint, private_folder

_KEPT_SECONDS = 14 * 24 * 3600


class Flags:
    """A set of names, each with an optional short value. Neither ever holds a prompt, a command or an error."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, name: str, value: str = "") -> bool:
        """False if the name was there already."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            with (self._folder / name).open("x", encoding="utf-8") as file:
                file.write(value)
        except FileExistsError:
            return False
        return True

    def pop(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            value = (self._folder / name).read_text(encoding="utf-8")
            (self._folder / name).unlink()
            return value
        return None

    def age(self, name: str) -> float | None:
        """Seconds since the name was added."""
        with suppress(FileNotFoundError):
            return time.time() - (self._folder / name).stat().st_mtime
        return None

    def names(self) -> list[str]:
        return [file.name for file in self._folder.glob("*")]

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class Session:
    def __init__(self, scope: str, session: str, subagent: str) -> None:
        self._all = Path(private_folder(), "sessions")
        folder = self._all / fingerprint(scope, session)
        self.flags = Flags(folder / "flags")
        self.seen = Flags(folder / fingerprint(subagent))  # the memories in this context: a subagent has its own

    def remove_old_sessions(self) -> None:
        for folder in self._all.glob("*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(folder)
