"""Splits a reply into frames as it passes, and has its format read each one."""

import re

from mimir.server.gateway.fields import NOT_JSON, Json, decode_object
from mimir.server.gateway.formats.base import Format
from mimir.server.gateway.progress import Progress

MOST_BYTES = 64 * 2**20  # of a whole reply, or of one event
_EVENT_END = re.compile(rb"\n\r?\n|\r\r")


class Oversized(Exception):
    """The upstream sent more than `MOST_BYTES` in one piece."""


class Meter:
    """Reads one reply into `progress`. It passes on no event once the text is certainly over `output_limit`."""

    def __init__(
        self, format: Format, progress: Progress, *, hides_usage: bool = False, output_limit: int | None = None
    ) -> None:
        self.progress = progress
        self.events = 0  # with data, readable or not
        self.frames = 0  # the readable ones
        self.is_over_limit = False
        self._format = format
        self._hides_usage = hides_usage
        self._output_limit = output_limit
        self._partial = bytearray()

    def read_whole(self, content: bytes) -> None:
        self._read_frame(content)
        self.progress.finish()
        self.progress.has_ended = True

    def read_chunk(self, chunk: bytes) -> bytes:
        """Return the events that this chunk completes, to forward. A client can use nothing less than an event."""
        searched = max(0, len(self._partial) - 2)
        self._partial += chunk
        ends = [found.end() for found in _EVENT_END.finditer(self._partial, searched)]
        if not ends:
            if len(self._partial) > MOST_BYTES:
                raise Oversized
            return b""
        events = [bytes(self._partial[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
        del self._partial[: ends[-1]]
        return b"".join([event for event in events if not self.is_over_limit and self._read_event(event)])

    def read_rest(self) -> bytes:
        """Return a last event that lacks its blank line. One that was cut short is dropped."""
        frames, had_ended = self.frames, self.progress.has_ended
        rest = self.read_chunk(b"\n\n") if self._partial.strip() else b""
        return rest if (frames, had_ended) != (self.frames, self.progress.has_ended) else b""

    def _read_event(self, event: bytes) -> bool:
        """Read one event, and say whether the caller gets it."""
        data = b"\n".join([line[5:] for line in event.splitlines() if line.startswith(b"data:")]).strip()
        if data == b"[DONE]":
            self.progress.has_ended = True
            return True
        if not data and event.lstrip().startswith(b"{"):  # Gemini sends an error as bare JSON
            data = event
        frame = self._read_frame(data) if data else {}
        is_usage = self._hides_usage and frame.get("usage") and not frame.get("choices") and not frame.get("error")
        return not (is_usage or self.is_over_limit)

    def _read_frame(self, data: bytes) -> Json:
        self.events += 1
        try:
            frame = decode_object(data)
        except NOT_JSON:
            return {}
        self.frames += 1
        progress = self.progress
        if frame.get("error") or frame.get("type") == "error":
            progress.error, progress.has_ended = frame, True
        try:
            self._format.read(frame, progress)
        except (TypeError, AttributeError):  # a frame of the wrong shape
            progress.is_unreadable = True
        if self._output_limit is not None and progress.has_written_more_than(self._output_limit):
            self.is_over_limit = progress.exact_usage is None  # a reply that is over and counted is simply billed
        return frame
