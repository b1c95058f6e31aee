"""The same dispatcher in process, on the local data folder, for one person with no server and no key."""

from collections.abc import Mapping
from typing import Self

from mimir.contract.errors import ServiceError
from mimir.contract.limits import REQUEST_BYTES, check_size
from mimir.server.mcp.dispatcher import Dispatcher
from mimir.server.mcp.replies import Reply, refusal
from mimir.server.services import Services
from mimir.server.settings import Settings


class LocalEndpoint:
    def __init__(self, background: bool = False) -> None:
        self._services = Services(is_local=True)
        self._dispatcher = Dispatcher(self._services)
        if background:
            self._services.memory.workers.start()

    @staticmethod
    def exists() -> bool:
        settings = Settings.from_environment()
        return bool(settings.database_url) or settings.sqlite_path.exists()

    def post(self, body: bytes, headers: Mapping[str, str], repeatable: bool = False) -> Reply:
        try:
            check_size("The request", len(body), REQUEST_BYTES, "bytes")
            return self._dispatcher.post(self._services.users.local_caller(), body, headers)
        except ServiceError as error:
            return refusal(error)

    def has_model(self) -> bool:
        return self._services.memory.components.model.get() is not None

    def pending_embeddings(self) -> int:
        components = self._services.memory.components
        components.model.get()
        return components.backlog.pending()

    def embed_some(self) -> bool:
        return self._services.memory.embed_some()

    def close(self) -> None:
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
