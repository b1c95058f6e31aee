"""A git checkout, and the repo that it stands for."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from mimir.agents.errors import CheckoutError
from mimir.contract.errors import InvalidParams
from mimir.contract.repos import repo_key

_REAL_HOST = re.compile(r"[^/]*\.[a-z0-9]+/|\[")
_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "dev.azure.com", "codeberg.org")
# git sets these for its hooks. They would tie every call to that repository, with any folder given as its root.
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


class NoRepository(CheckoutError):
    """The folder is in no checkout, or there is no git to ask."""


def git(folder: Path, *arguments: str, stdin: str = "", ok: Iterable[int] = (0,)) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    try:
        done = subprocess.run(
            # A clone can hold a folder laid out as a bare repository, whose settings name programs to run.
            ["git", "-c", "safe.bareRepository=explicit", "-C", folder, *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env={**inherited, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"},
            check=False,
        )
    except FileNotFoundError:
        raise NoRepository("git is not installed, or not on the PATH.") from None
    if done.returncode not in ok:
        complaint = " ".join(done.stderr.decode(errors="replace").split())
        outside = re.search("not a git repository|must be run in a work tree|cannot use bare repository", complaint)
        raise (NoRepository if outside else CheckoutError)(f"git failed in {folder}: {complaint}")
    return os.fsdecode(done.stdout)


def records(output: str) -> list[str]:
    """The items of a git command's `-z` output."""
    return [record for record in output.split("\0") if record]


class Checkout:
    def __init__(self, root: Path, git_folder: Path) -> None:
        self.root = root
        self.git_folder = git_folder  # worktrees share it
        self._id_file = git_folder / "mimir-repo"

    @classmethod
    def find(cls, folder: Path | None = None) -> Self | None:
        """The innermost checkout around a folder, so a submodule is a repo of its own."""
        folder = folder or Path()
        try:
            found = git(folder, "rev-parse", "--show-toplevel", "--git-common-dir")
        except NoRepository:
            return None
        root, _, git_folder = found.removesuffix("\n").partition("\n")
        return cls(Path(root).resolve(), (folder / git_folder).resolve())

    def git(self, *arguments: str, stdin: str = "", ok: Iterable[int] = (0,)) -> str:
        return git(self.root, *arguments, stdin=stdin, ok=ok)

    @cached_property
    def repo(self) -> str:
        return self.known_repo or self._store_id()

    @property
    def known_repo(self) -> str | None:
        """`git config mimir.repo`, else the key of the remote, else the random id kept in the git folder."""
        if chosen := self._config.get("mimir.repo"):
            return repo_key(chosen)
        return self.remote[1] if self.remote else self.stored_id()

    @cached_property
    def remote(self) -> tuple[str, str] | None:
        """The name and key of the remote that stands for the project: a fork shares the memory of `upstream`."""
        names = [key.removeprefix("remote.").removesuffix(".url") for key in self._config if key != "mimir.repo"]
        for name in sorted(names, key=lambda name: (name != "upstream", name != "origin")):
            with suppress(InvalidParams):  # a path on this machine names no repo
                return name, self._key_of(name)
        return None

    def superproject(self) -> "Checkout | None":
        """Finds the checkout that this one is a submodule of."""
        found = self.git("rev-parse", "--show-superproject-working-tree").removesuffix("\n")
        return Checkout.find(Path(found)) if found else None

    def could_be(self, repo: str | None) -> bool:
        """False only if `repo` is given and this is plainly a checkout of another."""
        return not repo or not self.remote or repo.startswith("local/") or repo in (self.repo, self.remote[1])

    def stored_id(self) -> str | None:
        with suppress(FileNotFoundError):
            return self._id_file.read_text(encoding="utf-8").partition("\n")[0] or None
        return None

    @cached_property
    def _config(self) -> dict[str, str]:
        found = self.git("config", "-z", "--get-regexp", r"^(remote\..*\.url|mimir\.repo)$", ok=(0, 1))
        config: dict[str, str] = {}
        for record in records(found):
            key, _, value = record.partition("\n")
            if key == "mimir.repo" or key not in config:  # a remote fetches from its first URL
                config[key] = value
        return config

    def _key_of(self, remote: str) -> str:
        """A private nickname for a host must not split a team's memory, so git and ssh are asked what it means."""
        url = self._config[f"remote.{remote}.url"]
        if not _has_real_host(url):
            url = self.git("remote", "get-url", "--", remote, ok=(0, 2)).strip()
            if url.startswith("file:") or (self.root / url).is_dir():
                raise InvalidParams("The remote is a folder.")
        key = repo_key(url)
        host, _, path = key.partition("/")
        if host in _FORGES or url.startswith("http"):
            return key
        meant = _ssh_host(host)
        # `work.github.com` is a nickname, but a company's own host may just have another name for ssh.
        return f"{meant}/{path}" if meant in _FORGES or not _has_real_host(url) else key

    def _store_id(self) -> str:
        name = re.sub(r"[^\w-]+", "-", self._id_file.parent.parent.name).strip("-") or "project"
        try:
            # Processes that race each append a line, and all of them then take the first.
            with self._id_file.open("a", encoding="utf-8") as file:
                file.write(repo_key(f"local/{os.urandom(8).hex()}/{name}") + "\n")
        except OSError as error:
            raise CheckoutError(f"This repo has no remote, and its id cannot be stored: {error}.") from None
        return self._id_file.read_text(encoding="utf-8").split()[0]


def _has_real_host(url: str) -> bool:
    with suppress(InvalidParams):
        return _REAL_HOST.match(repo_key(url)) is not None
    return False


def _ssh_host(nickname: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(["ssh", "-G", "--", nickname], input=b"", capture_output=True, timeout=1, check=False)
        if found := re.search(rb"^hostname (\S+\.[a-z]+)\r?$", done.stdout, re.MULTILINE):
            return repo_key(f"{os.fsdecode(found[1])}/owner/repo").partition("/")[0]
    return nickname
