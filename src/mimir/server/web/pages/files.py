"""Uploading files as memories, and exporting memories as files."""

import io
from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from starlette.responses import Response

from mimir.contract import limits
from mimir.contract.errors import InvalidParams
from mimir.contract.files import export_name, render_export
from mimir.contract.note_files import NOTE
from mimir.contract.results import Ingested
from mimir.contract.text import check_encoding
from mimir.server.web import unpacking
from mimir.server.web.downloads import download
from mimir.server.web.page import Page, Visit

_MOST_LISTED = 200


def files(visit: Visit, **outcome: object) -> Response:
    return visit.render("files.html", limits=limits, note_names=NOTE.pattern, most_listed=_MOST_LISTED, **outcome)


def upload(visit: Visit) -> Response:
    if not visit.uploads:
        raise InvalidParams("Choose at least one file, or a folder that holds notes.")
    check_encoding(encoding := visit.form.text("encoding"))
    folder, overwrite = visit.form.text("folder"), "overwrite" in visit.form
    notes, left_out = unpacking.notes_in(visit.uploads, encoding)
    outcome = Ingested(written=0, unchanged=0, skipped=[])
    for batch in unpacking.batches(notes, encoding, outcome.skipped):
        part = visit.tool("memory_ingest", files=batch, path_prefix=folder, overwrite=overwrite)
        outcome.written += part.written
        outcome.unchanged += part.unchanged
        outcome.skipped += part.skipped
        outcome.redacted += part.redacted
    visit.project = visit.services.projects.get(visit.caller, visit.project.name)
    return files(visit, outcome=outcome, left_out=left_out)


def export(visit: Visit) -> Response:
    return download(f"{visit.project.name}.zip", "application/zip", _zipped(visit))


class _Pipe(io.RawIOBase):
    """It cannot seek, so ZipFile never goes back to what has been sent."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def drain(self) -> bytes:
        written, self._written = self._written, bytearray()
        return bytes(written)


def _zipped(visit: Visit) -> Iterator[bytes]:
    pipe, cursor = _Pipe(), ""
    with ZipFile(pipe, "w", ZIP_DEFLATED) as archive:
        while cursor is not None:
            page = visit.tool("memory_list", cursor=cursor, with_bodies=True)
            for memory in page.memories:
                archive.writestr(export_name(memory.path), render_export(memory))
            cursor = page.next_cursor
            yield pipe.drain()
    yield pipe.drain()


PAGES = [
    Page("GET", "/projects/{project}/files", files, "read"),
    Page("POST", "/projects/{project}/files", upload, "write", files, "bulk"),
    Page("GET", "/projects/{project}/export.zip", export, "read"),
]
