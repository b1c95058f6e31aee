"""Writing memories out as Markdown files."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from mimir.agents.errors import CheckoutError
from mimir.agents.text import confined, replace_file
from mimir.contract import frontmatter
from mimir.contract.arguments import File
from mimir.contract.files import EXPORT_MARK, FileMemory, checksum, export_name, is_export, parse_file, render_export
from mimir.contract.results import Memory, Skipped
from mimir.contract.text import decode_note
from mimir.errors import MimirError

# A repository's own rules (build/, logs/, dist/) would otherwise hide the memories in folders of those names.
_KEEP_EVERYTHING = b"# Written by `mimir export`: outer ignore rules must not hide a memory.\n!*/\n!*.md\n"
_FIELDS = {EXPORT_MARK, *FileMemory.__struct_fields__}


class Outcome(msgspec.Struct):
    exported: int = 0
    skipped: list[Skipped] = []
    left_over: list[str] = []  # files of an earlier export that match no current memory
    set_aside: list[str] = []  # copies of files that have no checksum


def export(memories: Iterable[Memory], folder: Path) -> Outcome:
    """Replaces the files of an earlier export that nobody has edited, and touches no other."""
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
            if kept := _write(confined(file, folder), memory):
                outcome.set_aside.append(kept.name)
            outcome.exported += 1
        except (MimirError, OSError) as error:
            outcome.skipped.append(Skipped(path=memory.path, reason=str(error)))
    outcome.left_over = sorted(file.relative_to(folder).as_posix() for file in earlier if _is_export(file))
    return outcome


def _write(file: Path, memory: Memory) -> Path | None:
    """Gives the copy that it kept of the earlier file, if any."""
    data = render_export(memory).encode()
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return None
    if file.is_file() and file.read_bytes() == data:
        return None
    if not _is_export(file):
        raise CheckoutError(f"{file} exists and is no export. Move it, or export to an empty folder.")
    text, kept = decode_note(file.read_bytes()), None
    earlier = parse_file(File(file.name, text))
    if not earlier.checksum and earlier.updated_at != memory.updated_at:
        kept = file.rename(file.with_name(f"{file.name}.bak"))
    elif _has_unsaved_edit(earlier, memory) or frontmatter.split(text)[0].keys() - _FIELDS:
        raise CheckoutError(f"{file} was edited by hand. Ingest it to keep the edit, or delete it to export it afresh.")
    replace_file(file, data)
    return kept


def _has_unsaved_edit(earlier: FileMemory, memory: Memory) -> bool:
    """Whether some part of the file is neither as it was exported nor as the memory has it now."""
    now = checksum(memory).split("-")
    exported = earlier.checksum.split("-") if earlier.checksum else now
    return any(part not in (*exported, *now) for part in checksum(earlier).split("-"))


def _is_export(file: Path) -> bool:
    return file.is_file() and is_export(file.read_text(encoding="utf-8", errors="replace"))
