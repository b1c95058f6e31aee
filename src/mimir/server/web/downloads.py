"""A file that is made while it is sent, so that its size does not bound the server's memory."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from mimir.server.http.threads import in_bulk_thread

# Where a cell could begin: a spreadsheet set up for semicolons or tabs splits at those too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*+[=+\-@＝＋－＠])""")


def download(name: str, media_type: str, chunks: Iterator[bytes]) -> Response:
    async def stream() -> AsyncIterator[bytes]:
        while (chunk := await in_bulk_thread(lambda: next(chunks, None))) is not None:
            yield chunk

    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(stream(), media_type=media_type, headers={"content-disposition": disposition})


def csv_download(name: str, heading: Sequence[str], rows: Iterator[Sequence[object]]) -> Response:
    """A CSV file in which no text can run as a formula."""

    def chunks() -> Iterator[bytes]:
        yield _lines([heading]).encode("utf-8-sig")  # the mark tells Excel that it is UTF-8
        while batch := list(islice(rows, 1000)):
            yield _lines(batch).encode()

    return download(name, "text/csv", chunks())


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
