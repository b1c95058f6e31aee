"""Writing memories out as Markdown files."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from mimir.agents.errors import CheckoutError
from mimir.agents.text import confined, replace_file
from mimir.contract.files import export_name, is_export, render_export
from mimir.contract.results import Memory, Skipped

# A repository's own rules (build/, logs/, dist/) would otherwise hide the memories in folders of those names.
_KEEP_EVERYTHING = b"# Written by `mimir export`: outer ignore rules must not hide a memory.\n!*/\n!*.md\n"


class Outcome(msgspec.Struct):
    exported: int = 0
    skipped: list[Skipped] = []
    left_over: list[str] = []  # files of an earlier export that match no current memory


def export(memories: Iterable[Memory], folder: Path) -> Outcome:
    """Replaces the files of an earlier export, and touches no other."""
    outcome = Outcome()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            replace_file(folder / ".gitignore", _KEEP_EVERYTHING)
    except OSError as error:
        raise CheckoutError(f"{folder} cannot be written: {error.strerror}.") from None
    earlier = set(folder.rglob("*.md"))
    for memory in memories:
        file = folder / export_name(memory.path)
        earlier.discard(file)
        try:
            _write(confined(file, folder), render_export(memory).encode())
            outcome.exported += 1
        except (CheckoutError, OSError) as error:
            outcome.skipped.append(Skipped(path=memory.path, reason=str(error)))
    outcome.left_over = sorted(file.relative_to(folder).as_posix() for file in earlier if _is_export(file))
    return outcome


def _write(file: Path, data: bytes) -> None:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    elif not file.is_file() or file.read_bytes() != data:
        if not _is_export(file):
            raise CheckoutError(f"{file} exists and is no export. Move it, or export to an empty folder.")
        replace_file(file, data)


def _is_export(file: Path) -> bool:
    return file.is_file() and is_export(file.read_text(encoding="utf-8", errors="replace"))
