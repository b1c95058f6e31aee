"""Memories as files: what `mimir export` writes and what an ingest reads."""

import re
from datetime import datetime
from hashlib import sha256
from typing import Any, Protocol

import msgspec

from mimir.contract import frontmatter
from mimir.contract.arguments import Cite, File, Kind
from mimir.contract.errors import InvalidParams
from mimir.contract.note_kinds import kind_of, pin_of
from mimir.contract.paths import normalize_path, path_of_file
from mimir.contract.results import Memory

EXPORT_MARK = "mimir_export"
_FILE_NAME = re.compile(r"[^\s:@][^:,\n]*")


class Described(Protocol):
    """A memory in any of its shapes."""

    @property
    def title(self) -> str | None: ...
    @property
    def summary(self) -> str | None: ...
    @property
    def body(self) -> str | None: ...
    @property
    def kind(self) -> Kind | None: ...
    @property
    def pinned(self) -> bool | None: ...
    @property
    def cites(self) -> list[Cite]: ...


class FileMemory(msgspec.Struct, kw_only=True):
    """The memory that a file stands for."""

    path: str
    body: str
    title: str | None = None
    summary: str | None = None
    kind: Kind | None = None
    pinned: bool | None = None
    cites: list[Cite] = []
    imported: bool = True
    updated_at: datetime | None = None
    source: str | None = None
    checksum: str | None = None  # of an export, as it was written
    is_export: bool = False


def render_export(memory: Memory) -> str:
    fields: dict[str, Any] = {EXPORT_MARK: 1}
    for name in ("path", "title", "summary", "kind", "pinned", "imported", "source", "cites", "updated_at"):
        if (value := getattr(memory, name)) is not None:  # every scalar is read back as text, null included
            fields[name] = msgspec.to_builtins(value)
    return frontmatter.join(fields | {"checksum": checksum(memory)}, memory.body or "")


def text_hash(text: str) -> str:
    """Identifies a text whatever its line ends."""
    return sha256(re.sub("\r\n?", "\n", text).encode(errors="replace")).hexdigest()[:16]


def checksum(memory: Described) -> str:
    """The hashes of the body, the summary and the rest, which show what a hand has changed in an export."""
    rest = (memory.title or "", memory.kind, bool(memory.pinned), [(cite.file, cite.quote) for cite in memory.cites])
    return "-".join(map(text_hash, (memory.body or "", memory.summary or "", msgspec.json.encode(rest).decode())))


def is_export(text: str) -> bool:
    return EXPORT_MARK in text and EXPORT_MARK in frontmatter.split(text)[0]


def export_name(path: str) -> str:
    """A relative file name for a path that every common file system takes. The true path is in the front matter."""
    return "/".join(_portable(segment) for segment in path.split("/")) + ".md"


def parse_file(file: File, prefix: str = "") -> FileMemory:
    fields, rest = frontmatter.split(file.body)
    if EXPORT_MARK in fields:
        return _parse_export(fields, rest, prefix)
    fields = frontmatter.split_all(file.body)[0]
    cites = _cites(fields.get("cites"))
    if file.source and Cite(file.source) not in cites:
        cites.insert(0, Cite(file.source))
    return FileMemory(
        path=path_of_file(file.path, prefix),
        body=file.body,
        kind=kind_of(f"{prefix}/{file.path}", fields, file.body),
        pinned=pin_of(fields),
        cites=cites,
        source=file.source or file.path.replace("\\", "/").removeprefix("./"),
    )


def _parse_export(fields: dict[str, Any], body: str, prefix: str) -> FileMemory:
    try:
        memory = msgspec.convert(
            {"imported": False, **fields, "body": body, "is_export": True}, FileMemory, strict=False
        )
    except msgspec.ValidationError as error:
        raise InvalidParams(f"The front matter of this exported file is broken: {error}.") from None
    memory.path = normalize_path(f"{prefix}/{normalize_path(memory.path)}")
    return memory


def _cites(value: object) -> list[Cite]:
    """Reads citations of files, and passes over the papers and links that other tools list under this key."""
    cites = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and _FILE_NAME.fullmatch(item):
            cites.append(Cite(item))
        elif isinstance(item, dict) and "file" in item:
            try:
                cites.append(msgspec.convert(item, Cite))
            except msgspec.ValidationError as error:
                raise InvalidParams(f"`cites` in the front matter takes {{file, quote}} pairs: {error}.") from None
    return cites


_RESERVED = {"con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(1, 10))}


def _portable(segment: str) -> str:
    safe = "".join("_" if char in '<>:"|?*~' else char for char in segment).strip(".")
    safe = safe.encode()[:200].decode(errors="ignore")
    # A folder named x.md would collide with the file of the memory x.
    if (
        safe == segment
        and safe == safe.casefold()
        and safe.partition(".")[0] not in _RESERVED
        and not safe.endswith(".md")
    ):
        return segment
    return f"{sha256(segment.encode()).hexdigest()[:8]}~{safe}".replace(".", "_")
