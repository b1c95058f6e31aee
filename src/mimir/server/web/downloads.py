"""A file that is made while it is sent, so that its size does not bound the server's memory."""

from collections.abc import AsyncIterator, Iterator
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from mimir.server.http.threads import in_bulk_thread


def download(name: str, media_type: str, chunks: Iterator[bytes]) -> Response:
    async def stream() -> AsyncIterator[bytes]:
        while (chunk := await in_bulk_thread(lambda: next(chunks, None))) is not None:
            yield chunk

    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(stream(), media_type=media_type, headers={"content-disposition": disposition})
