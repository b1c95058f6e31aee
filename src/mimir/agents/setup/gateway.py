"""Points an agent's model calls at the gateway. The settings are one person's, so git is kept from committing them."""

import json
import os
import re
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from mimir.agents.client.api import PROBE_SECONDS
from mimir.agents.client.remote import RemoteEndpoint
from mimir.agents.client.servers import Server
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.setup import settings
from mimir.agents.setup.configs import ConfigFile, is_user_file
from mimir.agents.setup.connect import Setup
from mimir.contract.agents import AGENTS
from mimir.contract.agents.agent import GatewayAccess

_NO_ACCESS = GatewayAccess("", "", [""], "")


def labelled_key(key: str, repo: str | None) -> str:
    """Return the key with the repository that its calls are for, which the gateway reads after the @."""
    return f"{key}@{quote(repo)}" if repo else key


def check_gateway(server: Server) -> None:
    """Raise unless the server has a gateway that takes the key, since the agent would then have no model at all."""
    with closing(RemoteEndpoint(server.url, server.key, PROBE_SECONDS)) as endpoint:
        reply = endpoint.models()
    if reply.status != 200:
        why = f"It answered {reply.status}."
        with suppress(ValueError, LookupError, TypeError):
            why = json.loads(reply.body)["error"]["message"]
        raise CheckoutError(f"The gateway at {server.url} cannot be used, so nothing was changed. {why}")


class GatewaySetup:
    """Edits the files of a `Setup`. Call `protect` before they are saved."""

    def __init__(self, setup: Setup) -> None:
        if not setup.agent.gateway:
            able = ", ".join(name for name, agent in AGENTS.items() if agent.gateway)
            raise CheckoutError(f"Mimir cannot set {setup.agent.title} up for the gateway. It can set up {able}.")
        self._setup = setup
        self._gateway = setup.agent.gateway
        self._file_name = (setup.root and self._gateway.project_file) or self._gateway.user_file
        self.is_for_every_folder = is_user_file(self._file_name)

    def add(self, access: GatewayAccess) -> None:
        title, wanted = self._setup.agent.title, self._gateway.settings(access)
        with self._setup.editing(self._file_name) as file:
            is_ours = self._is_ours(file)
            for path, value in wanted.items():
                if not is_ours and _get(file, path) not in (None, value):
                    raise CheckoutError(
                        f"{file.path} sets {'.'.join(path)} already. Take that out, and run this again."
                    )
                _put(file, path, value)
        if required := self._gateway.required:
            with self._setup.editing(required.file) as file:
                if settings.get(file, required.path) is None:
                    settings.put(file, required.path, required.value)
                elif settings.get(file, required.path) != required.value:
                    self._setup.notes.append(f"{title} bypasses the gateway until you {required.remedy}.")
        for variable in filter(os.environ.get, self._gateway.overriding_variables):
            self._setup.notes.append(f"Unset {variable}, which {title} prefers to these settings.")

    def remove(self) -> None:
        with self._setup.editing(self._file_name) as file:
            if self._is_ours(file):
                for path in self._gateway.settings(_NO_ACCESS):
                    _put(file, path, None)

    def protect(self) -> None:
        """Have git ignore the file, and refuse one that it tracks. One with a key becomes private to its user."""
        with self._setup.editing(self._file_name) as file:
            if self._gateway.holds_key:
                file.mode = 0o600
            elif self.is_for_every_folder:
                return
            _keep_out_of_git(file.real)

    def _is_ours(self, file: ConfigFile) -> bool:
        first = next(iter(self._gateway.settings(_NO_ACCESS)))
        return "mimir" in str(_get(file, first))


def _keep_out_of_git(file: Path) -> None:
    checkout = Checkout.find(next(folder for folder in file.parents if folder.is_dir()))
    if not checkout:
        return
    name = file.relative_to(checkout.root).as_posix()
    if checkout.git("ls-files", "--", f":(literal){name}"):
        raise CheckoutError(f"git tracks {file}, which is to hold settings of yours alone. Run: git rm --cached {name}")
    if checkout.git("check-ignore", "--", name, ok=(0, 1)):
        return
    path = checkout.root / checkout.git("rev-parse", "--git-path", "info/exclude").removesuffix("\n")
    exclude = ConfigFile(path, path.parent)
    exclude.text = _with_line(exclude.text, "/" + re.sub(r"[][*?\\]", r"\\\g<0>", name))
    exclude.save()
    if not checkout.git("check-ignore", "--", name, ok=(0, 1)):
        raise CheckoutError(f"A .gitignore with a ! pattern would have git commit {file}. Take that pattern out.")


def _get(file: ConfigFile, path: tuple[str, ...]) -> object:
    if file.path.name != ".env":
        return settings.get(file, path)
    found = _assignment(path[0]).search(file.text)
    return found[1].strip().strip("\"'") if found else None


def _put(file: ConfigFile, path: tuple[str, ...], value: object) -> None:
    """Set a value, or with None take it out."""
    if _get(file, path) == value:
        return
    if file.path.name == ".env":
        rest = _assignment(path[0]).sub("", file.text)
        file.text = rest if value is None else _with_line(rest, f"{path[0]}={value}")
    elif value is None:
        settings.drop(file, path)
    else:
        settings.put(file, path, value)


def _assignment(name: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*(?:export[ \t]+)?{name}[ \t]*=(.*)\n?", re.MULTILINE)


def _with_line(text: str, line: str) -> str:
    return f"{text}{line}\n" if not text or text.endswith("\n") else f"{text}\n{line}\n"
