"""The bodies of one call, redacted, for when capture is on."""

from collections import defaultdict
from collections.abc import Callable

import msgspec

from mimir import redact
from mimir.server.gateway.fields import NOT_JSON, Json

_KEPT_BYTES = 256 * 1024  # of each body


class Capture:
    """Keeps a stream as the texts that it wrote, since no pattern would find a secret split between events."""

    def __init__(self, request: Json, scrub: Callable[[bytes], bytes]) -> None:
        self._request = request
        self._scrub = scrub
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._room = 2 * _KEPT_BYTES  # so that a secret at the cut is still whole when it is looked for
        self.whole_reply: bytes | None = None

    def watch(self, name: str, text: str) -> None:
        if self._room > 0:
            self._texts[name].append(text)
            self._room -= len(text)

    def bodies(self) -> tuple[str, str]:
        """Return the request and the reply as they are stored. This is slow for large ones, so use a thread."""
        reply: object = {name: "".join(pieces) for name, pieces in self._texts.items()}
        if self.whole_reply is not None:
            try:
                reply = msgspec.json.decode(self.whole_reply)
            except NOT_JSON:
                reply = self.whole_reply
        request, response = redact.payloads(self._request, reply, True)
        return self._stored(request), self._stored(response)

    def _stored(self, body: object) -> str:
        return redact.truncate(self._scrub(msgspec.json.encode(body)).decode(), _KEPT_BYTES)
