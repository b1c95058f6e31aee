"""The files that `mimir ingest` takes, and their text."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout, git, records
from mimir.contract.limits import BODY_BYTES, FILE_BYTES, check_size
from mimir.contract.note_files import NOT_A_NOTE, OPENING_BYTES, why_left_out
from mimir.contract.text import decode_note

UNTRACKED = "untracked"
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_DEPENDENCIES = "node_modules/\n.venv/\nsite-packages/\n"


class Source(NamedTuple):
    """A file or folder named on the command line."""

    path: Path
    base: Path  # files are named from here: the git root or, outside a checkout, the folder given
    checkout: Checkout | None
    cite_prefix: str  # empty in the project's own checkout; any other file must not be looked for there
    is_named: bool = True  # false for `.` and for the whole checkout, which single nothing out

    @classmethod
    def of(cls, given: Path, own: Checkout | None) -> "Source":
        absolute = Path(os.path.abspath(given))  # noqa: PTH100 (links must not be followed yet)
        # A cloned repository may hold a link to anything, so links in it are kept in sight for `read_note` to refuse.
        path = absolute if own and absolute.is_relative_to(own.root) else absolute.resolve()
        is_named = given.name not in ("", "..")
        if own and path.is_relative_to(own.root):
            return cls(path, own.root, own, "", is_named and path != own.root)
        folder = path if path.is_dir() else path.parent
        checkout = Checkout.find(folder)
        base = checkout.root if checkout else folder
        # Many folders are called `notes`, and pruning one must leave the imports of the others.
        remote = checkout.remote if checkout else None
        origin = remote[1] if remote else f"{base.name}-{sha256(bytes(base)).hexdigest()[:6]}"
        return cls(path, base, checkout, f"outside:{origin}/", is_named)

    def files(self, untracked: bool = False) -> Iterator[tuple[str, str | None]]:
        """Lists each file with the reason to leave it out, or None. Naming a file or folder overrides what hides it.

        An ignored folder is listed once, with a closing slash.
        """
        start = self.path.relative_to(self.base).as_posix()
        if not self.path.is_dir() or self.path != self.path.resolve():
            yield start, None
            return
        hidden = start != "." and git(self.base, "check-ignore", "--no-index", f"./{start}", ok=(0, 1))
        if self.checkout and not hidden:
            tracked = set(records(git(self.path, "ls-files", "-z", "--cached")))
            others, ignored = _untracked(self.path)
            # Before the first `git add`, being untracked says nothing about a file.
            takes_others = untracked or self.is_named or not (tracked or self.checkout.git("ls-files"))
        else:
            with TemporaryDirectory() as scratch:
                git(Path(scratch), "init", "--quiet", "--bare", "--template=")
                (Path(scratch) / "info").mkdir()
                (Path(scratch) / "info" / "exclude").write_text(_DEPENDENCIES, encoding="utf-8")
                others, ignored = _untracked(self.path, f"--git-dir={scratch}", "--work-tree=.")
            tracked, takes_others = set(), True
        for name in sorted(tracked | others | ignored):
            if os.path.lexists(self.path / name):
                reason = "ignored by git" if name in ignored else _why_no_note(self.path, name)
                if not (reason or takes_others or name in tracked):
                    reason = UNTRACKED
                yield name if start == "." else f"{start}/{name}", reason


def _untracked(folder: Path, *options: str) -> tuple[set[str], set[str]]:
    """Lists the untracked files that git does not ignore, and those that it does."""
    listing = (*options, "ls-files", "-z", "--others", "--exclude-standard")
    return set(records(git(folder, *listing))), set(records(git(folder, *listing, "--ignored", "--directory")))


def _why_no_note(folder: Path, name: str) -> str | None:
    reason = why_left_out(name, lambda: _opening(folder / name), folder.name)
    return "another repository" if reason == NOT_A_NOTE and os.path.lexists(folder / name / ".git") else reason


def _opening(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                return opened.read(OPENING_BYTES)
    return b""


def read_note(file: Path, encoding: str | None = None) -> str:
    """Reads a note with plain line ends and no block of `mimir connect`, or an export exactly as it was written."""
    if _UNDECODED.search(str(file)):
        raise CheckoutError("Its name is not UTF-8. Rename it.")
    try:
        if os.path.realpath(file) != str(file):
            raise CheckoutError("It is a link. Name the file or folder that it leads to, if you want that imported.")
        if not file.is_file():
            raise CheckoutError("It is not a plain file.")
        if (size := file.stat().st_size) > FILE_BYTES:
            check_size("The file", size, BODY_BYTES, "bytes")
        return decode_note(file.read_bytes(), encoding)
    except OSError as error:
        raise CheckoutError(f"It cannot be read: {error.strerror}.") from None
