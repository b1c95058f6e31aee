"""Finds the checkout from the folders that an editor has open, which MCP calls its roots."""

import queue
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from mimir.agents.client.connection import Connection
from mimir.agents.client.jsonrpc import Json
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout

_REQUEST = {"jsonrpc": "2.0", "id": "mimir-roots", "method": "roots/list"}
_ANSWER_SECONDS = 10


class Roots:
    """With one checkout open, calls go to its project. With none or several, each call has to name a project."""

    def __init__(self, connection: Connection, send: Callable[[Json], None]) -> None:
        self._connection, self._send = connection, send
        self._offered = False
        self._answers: queue.SimpleQueue[Json] = queue.SimpleQueue()

    def notice(self, message: Json) -> bool:
        """Looks at a message from the editor, and returns whether it is time to call `follow`."""
        match message:
            case {"method": "initialize", "params": {"capabilities": {"roots": _}}}:
                self._offered = True
            case {"method": "notifications/initialized" | "notifications/roots/list_changed"}:
                return self._offered
            case _ if message.get("id") == _REQUEST["id"] and "method" not in message:
                self._answers.put(message)
        return False

    def follow(self) -> None:
        """Asks for the roots, and waits for the answer."""
        self._answers = queue.SimpleQueue()  # without an earlier answer that came too late
        self._connection.work_in(None)
        self._send(_REQUEST)
        with suppress(queue.Empty, CheckoutError):
            found = [Checkout.find(folder) for folder in _folders(self._answers.get(timeout=_ANSWER_SECONDS))]
            checkouts = {checkout.root: checkout for checkout in found if checkout}
            if len(checkouts) == 1:
                self._connection.work_in(*checkouts.values())


def _folders(answer: Json) -> Iterator[Path]:
    from urllib.request import url2pathname  # slow to import, and few bridges get here

    match answer:
        case {"result": {"roots": list(roots)}}:
            for root in roots:
                match root:
                    case {"uri": str(uri)} if uri.startswith("file:"):
                        yield Path(url2pathname(urlsplit(uri).path))
