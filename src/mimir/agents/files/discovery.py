"""The files that `mimir ingest` takes, and their text."""

import os
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout, git, records
from mimir.agents.setup.instructions import without_block
from mimir.contract.files import is_export
from mimir.contract.limits import BODY_BYTES, check_size
from mimir.contract.text import decode_note

_NOTE = re.compile(r"\.(?:md|markdown|mdx|mdc|rst|txt)$|(?:^|/)\.(?:cursor|windsurf|cline)?rules$", re.IGNORECASE)
_NO_NOTE = re.compile(
    r"(?:^|/)(?:\.obsidian/|\.trash/|(?:[\w.-]*(?:requirements|constraints)[\w.-]*|CMakeLists|robots)\.txt$)"
)
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_DEPENDENCIES = "node_modules/\n.venv/\nsite-packages/\n"
_LARGEST_FILE = 5 * BODY_BYTES  # room for UTF-32, and for an export's front matter


class Source(NamedTuple):
    """A file or folder named on the command line."""

    path: Path
    base: Path  # files are named from here: the git root or, outside a checkout, the folder given
    checkout: Checkout | None
    cite_prefix: str  # empty in the project's own checkout; any other file must not be looked for there

    @classmethod
    def of(cls, given: Path, own: Checkout | None) -> "Source":
        absolute = Path(os.path.abspath(given))  # noqa: PTH100 (links must not be followed yet)
        # A cloned repository may hold a link to anything, so links in it are kept in sight for `read_note` to refuse.
        path = absolute if own and absolute.is_relative_to(own.root) else absolute.resolve()
        if own and path.is_relative_to(own.root):
            return cls(path, own.root, own, "")
        folder = path if path.is_dir() else path.parent
        checkout = Checkout.find(folder)
        base = checkout.root if checkout else folder
        # Many folders are called `notes`, and pruning one must leave the imports of the others.
        remote = checkout.remote if checkout else None
        origin = remote[1] if remote else f"{base.name}-{sha256(bytes(base)).hexdigest()[:6]}"
        return cls(path, base, checkout, f"outside:{origin}/")

    def names(self) -> Iterator[str]:
        """What git does not ignore. Naming a file or folder outright overrides the rules that would hide it."""
        start = self.path.relative_to(self.base).as_posix()
        if not self.path.is_dir() or self.path != self.path.resolve():
            yield start
            return
        listing = ("ls-files", "-z", "--others", "--exclude-standard")
        hidden = start != "." and git(self.base, "check-ignore", "--no-index", f"./{start}", ok=(0, 1))
        if self.checkout and not hidden:
            found = git(self.path, *listing, "--cached")
        else:
            with TemporaryDirectory() as scratch:
                git(Path(scratch), "init", "--quiet", "--bare", "--template=")
                (Path(scratch) / "info").mkdir()
                (Path(scratch) / "info" / "exclude").write_text(_DEPENDENCIES, encoding="utf-8")
                found = git(self.path, f"--git-dir={scratch}", "--work-tree=.", *listing)
        for name in sorted(set(records(found))):
            if _NOTE.search(name) and not _NO_NOTE.search(name) and os.path.lexists(self.path / name):
                yield name if start == "." else f"{start}/{name}"


def read_note(file: Path) -> str:
    """A note with plain line ends and no block of `mimir connect`; an export exactly as it was written."""
    if _UNDECODED.search(str(file)):
        raise CheckoutError("Its name is not UTF-8. Rename it.")
    try:
        if os.path.realpath(file) != str(file):
            raise CheckoutError("It is a link. Name the file or folder that it leads to, if you want that imported.")
        if not file.is_file():
            raise CheckoutError("It is not a plain file.")
        if (size := file.stat().st_size) > _LARGEST_FILE:
            check_size("The file", size, BODY_BYTES, "bytes")
        text = decode_note(file.read_bytes())
    except OSError as error:
        raise CheckoutError(f"It cannot be read: {error.strerror}.") from None
    return text if is_export(text) else without_block(text)
