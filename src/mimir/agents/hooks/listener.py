"""Answers hooks from a process that is already running, with its connection to the server or its index warm.

That process is the agent's own bridge. Where there is none, a hook leaves a listener behind for a few minutes.
"""

import functools
import json
import marshal
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mimir.agents.client.api import Client
from mimir.agents.client.logins import logins_file
from mimir.agents.git.checkout import Checkout
from mimir.agents.hooks import handoff
from mimir.agents.hooks.dispatch import answer
from mimir.agents.hooks.handoff import Options
from mimir.agents.hooks.requests import fetch_notes
from mimir.contract.recall import Recall
from mimir.errors import MimirError

_IDLE_SECONDS = 300
_POLL_SECONDS = 1


def open_client(options: Options, embed_in_background: bool = False) -> Client:
    if "data_dir" in options:
        os.environ["MIMIR_DATA_DIR"] = options["data_dir"]
    return Client(
        options.get("url"),
        repo=options.get("repo"),
        project=options.get("project"),
        local="local" in options,
        folder=Path(options["folder"]),
        for_agent=True,
        embed_in_background=embed_in_background,
    )


class Listener:
    """A socket, and a thread for each hook that calls on it until `is_current()` fails."""

    def __init__(self, client: Client, options: Options, is_current: Callable[[], bool]) -> None:
        self._client, self._is_current = client, is_current
        self.last_used = time.monotonic()
        for path in handoff.sockets(options):
            _remove_if_abandoned(path)
        name = f"{handoff.scope(options)}.{os.getpid()}{'.local' if client.local else ''}"
        self.path = Path(handoff.private_folder(), name)
        self._socket = socket.create_server(str(self.path), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, name="mimir-hooks", daemon=True).start()

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._reply, args=(self._socket.accept()[0],), daemon=True).start()

    def _reply(self, connection: socket.socket) -> None:
        # A hook that gets no reply does the work itself, and reports what is wrong with its options.
        with connection, connection.makefile("rb") as source, suppress(OSError, EOFError, MimirError):
            options, event = marshal.loads(source.read())
            if self._is_current():
                self.last_used = time.monotonic()
                connection.sendall(handoff.ANSWERED + answer(options, event, lambda: self._client))
            else:
                self.path.unlink(missing_ok=True)


@contextmanager
def answering_hooks(client: Client, options: Options) -> Iterator[None]:
    """Listens for the length of the block. Where it cannot, hooks are slower but still work."""
    listener = None
    with suppress(OSError):
        listener = Listener(client, options, _repo_check(client.checkout)) if handoff.HAS_SOCKETS else None
    try:
        yield
    finally:
        if listener:
            listener.close()


def _repo_check(checkout: Checkout | None) -> Callable[[], bool]:
    """Tells whether the checkout still stands for the repo that it did. Git is asked only when its settings change."""
    if not checkout:
        return lambda: True

    @functools.lru_cache(maxsize=1)
    def repo_at(_change_time: int | None) -> str | None:
        with suppress(MimirError):
            return Checkout(checkout.root, checkout.git_folder).known_repo
        return None

    settings = [checkout.git_folder / "config"]
    at_start = repo_at(*_change_times(settings))
    return lambda: repo_at(*_change_times(settings)) == at_start


def leave_listener(options: Options) -> None:
    """Starts a listener that outlives this hook."""
    if handoff.HAS_SOCKETS:
        nowhere = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, json.dumps(options)]
        with suppress(OSError):
            subprocess.Popen(command, cwd="/", stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _listen_until_idle(options: Options) -> None:
    """Also ends once another process listens, the socket is removed, or the login or the remote has changed."""
    with open_client(options) as client:
        settings = [logins_file(), *([client.checkout.git_folder / "config"] if client.checkout else [])]
        at_start = _change_times(settings)
        listener = Listener(client, options, lambda: _change_times(settings) == at_start)
        # The server then loads the index before the first prompt needs it.
        threading.Thread(target=fetch_notes, args=(client, Recall()), daemon=True).start()
        try:
            while time.monotonic() - listener.last_used < _IDLE_SECONDS and _change_times(settings) == at_start:
                time.sleep(_POLL_SECONDS)
                if not listener.path.exists() or handoff.sockets(options) != [str(listener.path)]:
                    break
        finally:
            listener.close()


def _change_times(files: list[Path]) -> list[int | None]:
    return [file.stat().st_mtime_ns if file.exists() else None for file in files]


def _remove_if_abandoned(path: str) -> None:
    """A process that was killed leaves its socket behind."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            Path(path).unlink()


if __name__ == "__main__":
    _listen_until_idle(json.loads(sys.argv[1]))
