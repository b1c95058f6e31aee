"""Uploading files as memories, and exporting memories as files."""

import io
from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from starlette.responses import Response

from mimir.access.audit import printable
from mimir.contract import limits
from mimir.contract.arguments import File
from mimir.contract.errors import InvalidParams
from mimir.contract.files import export_name, render_export
from mimir.contract.results import Skipped
from mimir.contract.text import check_encoding, decode_note
from mimir.memory.importing import UPLOAD
from mimir.server.web.downloads import download
from mimir.server.web.page import Page, Visit


def files(visit: Visit, **outcome: object) -> Response:
    return visit.render("files.html", limits=limits, **outcome)


def upload(visit: Visit) -> Response:
    if not visit.uploads:
        raise InvalidParams("Choose at least one file.")
    limits.check_size("The upload", len(visit.uploads), limits.INGEST_FILES, "files")
    encoding = visit.form.text("encoding")
    check_encoding(encoding)
    readable, skipped = [], []
    for name, data in visit.uploads:
        try:
            readable.append(File(name, decode_note(data, encoding), UPLOAD))
        except InvalidParams as error:
            skipped.append(Skipped(path=printable(name, limits.PATH_CHARS), reason=str(error)))
    folder, overwrite = visit.form.text("folder"), "overwrite" in visit.form
    outcome = visit.tool("memory_ingest", files=readable, path_prefix=folder, overwrite=overwrite)
    outcome.skipped += skipped
    visit.project = visit.services.projects.get(visit.caller, visit.project.name)
    return files(visit, outcome=outcome)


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
