"""Finds the notes in an upload of files, folders and zips. Nothing is written to disk under a name from it."""

import stat
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from mimir.access.audit import printable
from mimir.contract import limits
from mimir.contract.arguments import File
from mimir.contract.errors import InvalidParams, TooLarge
from mimir.contract.note_files import OPENING_BYTES, why_left_out
from mimir.contract.results import Skipped
from mimir.contract.text import decode_note
from mimir.memory.importing import UPLOAD
from mimir.server.web.forms import Upload

_BATCH_BYTES = 4 * 1024 * 1024
_DAMAGE = (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error)


class Member(NamedTuple):
    """A file of an upload, not yet unpacked."""

    name: str
    size: int
    read: Callable[[int], bytes]  # at most that many bytes
    is_chosen: bool  # by itself, so it is taken whatever its name


def notes_in(uploads: Sequence[Upload], encoding: str) -> tuple[list[Member], dict[str, list[str]]]:
    """The files worth importing, and the names of the others by reason. Refuses an upload that is too large."""
    notes, left_out = [], defaultdict(list)
    for count, member in enumerate((each for upload in uploads for each in _members(upload, encoding)), 1):
        limits.check_size("The upload", count, limits.ZIP_ENTRIES, "files or more")
        if not member.is_chosen and (reason := why_left_out(member.name, partial(_opening, member))):
            left_out[reason].append(printable(member.name, limits.PATH_CHARS))
        else:
            notes.append(member)
    limits.check_size("The upload", len(notes), limits.UPLOAD_NOTES, "notes")
    size = sum(note.size for note in notes if note.size <= limits.FILE_BYTES)
    limits.check_size("The upload", size, limits.UPLOAD_BYTES, "bytes of notes once unpacked")
    return notes, left_out


def batches(notes: Sequence[Member], encoding: str, skipped: list[Skipped]) -> Iterator[list[File]]:
    """Unpacks as many notes at a time as one ingest takes. Those that cannot be read go into `skipped`."""
    batch: list[File] = []
    size = 0
    for note in notes:
        try:
            if note.size > limits.FILE_BYTES:
                limits.check_size("The file", note.size, limits.BODY_BYTES, "bytes")
            batch.append(File(note.name, decode_note(note.read(note.size + 1), encoding), UPLOAD))
            size += note.size
        except (InvalidParams, TooLarge) as error:
            skipped.append(Skipped(path=printable(note.name, limits.PATH_CHARS), reason=error.message))
        if len(batch) == limits.INGEST_FILES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _members(upload: Upload, encoding: str) -> list[Member]:
    is_chosen = "/" not in upload.name  # a browser names a folder's files from that folder
    if not (is_chosen and upload.name.lower().endswith(".zip")):
        return [Member(upload.name, len(upload.data), lambda most: upload.data[:most], is_chosen)]
    try:
        archive = _opened(upload.data, encoding)
    except _DAMAGE:
        raise InvalidParams(f"{printable(upload.name, 200)} is damaged, or is not a zip. Nothing was stored.") from None
    return [
        Member(entry.filename.replace("\\", "/"), entry.file_size, partial(_unzipped, archive, entry), False)
        for entry in archive.infolist()
        if not entry.filename.endswith(("/", "\\"))
    ]


def _opened(data: bytes, encoding: str) -> ZipFile:
    try:
        return ZipFile(BytesIO(data), metadata_encoding="utf-8")  # macOS writes UTF-8 names without saying so
    except UnicodeDecodeError:
        return ZipFile(BytesIO(data), metadata_encoding=encoding or None)


def _unzipped(archive: ZipFile, entry: ZipInfo, most: int) -> bytes:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise InvalidParams("It is a link.")
    if entry.flag_bits & 1:
        raise InvalidParams("It is encrypted. Zip it without a password.")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the others unpack without a bound on memory
        raise InvalidParams("It is not compressed with Deflate. Zip it with the default method.")
    try:
        with archive.open(entry) as opened:
            return opened.read(most)
    except _DAMAGE:
        raise InvalidParams("It is damaged in the zip.") from None


def _opening(member: Member) -> bytes:
    with suppress(InvalidParams):
        return member.read(OPENING_BYTES)
    return b""
