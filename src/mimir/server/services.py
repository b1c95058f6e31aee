"""Builds the services that one process shares between its edges."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from mimir.access.audit import Audit
from mimir.access.credentials import Credentials
from mimir.access.keys import Keys
from mimir.access.projects import Projects
from mimir.access.rate_limit import RateLimit
from mimir.access.requests import AccessRequests
from mimir.access.teams import Teams
from mimir.access.users import Users
from mimir.server.settings import Settings, listed
from mimir.storage.database import Database, connect, sqlite_url
from mimir.storage.schema import migrate

if TYPE_CHECKING:
    from mimir.access.logins import Logins
    from mimir.access.sso.accounts import SingleSignOn
    from mimir.memory.service import MemoryService
    from mimir.spend.service import SpendService


def open_database(settings: Settings) -> Database:
    """Not yet migrated."""
    return connect(settings.database_url or sqlite_url(settings.sqlite_path))


class Services:
    def __init__(self, settings: Settings | None = None, *, is_local: bool = False) -> None:
        self.settings = settings or Settings.from_environment()
        self.database = open_database(self.settings)
        migrate(self.database)
        self.audit = Audit(self.database)
        self.users = Users(self.audit)
        self.credentials = Credentials(self.audit)
        self.keys = Keys(self.audit)
        self.projects = Projects(self.audit, self.settings.default_access)
        self.teams = Teams(self.audit)
        self.access_requests = AccessRequests(self.audit)
        self.rate_limit = RateLimit(self.database, self.settings.rate_limit)
        self.hook_rate_limit = RateLimit(self.database, self.settings.rate_limit, "hooks")
        self.users.create_first()
        self._is_local = is_local

    @cached_property
    def memory(self) -> "MemoryService":
        """Built on first use, so that the admin commands import no search library."""
        from mimir.memory.indexing.embedding_model import EmbeddingModel
        from mimir.memory.service import MemoryService
        from mimir.search.embedder import ModelOptions

        settings = self.settings
        options = ModelOptions(
            url=settings.embedding_url or "",
            api_key=settings.embedding_api_key,
            query_prompt=settings.embedding_query_prompt,
            document_prompt=settings.embedding_document_prompt,
        )
        return MemoryService(
            self.audit,
            self.projects,
            model=EmbeddingModel(settings.embedding_model, options),
            index_bytes=self.settings.index_memory_mb * 1024 * 1024,
            is_local=self._is_local,
        )

    @cached_property
    def logins(self) -> "Logins":
        from mimir.access.logins import Logins

        return Logins(self.audit, has_passwords=self.settings.passwords == "on")

    @cached_property
    def sso(self) -> "SingleSignOn | None":
        if not (settings := self.settings).oidc_issuer:
            return None
        from mimir.access.sso.accounts import Admission, SingleSignOn
        from mimir.access.sso.provider import Provider

        provider = Provider(
            settings.oidc_issuer,
            settings.oidc_client_id,
            settings.oidc_client_secret,
            scopes=settings.oidc_scopes,
            groups_claim=settings.oidc_groups_claim,
        )
        domains = listed(settings.oidc_domains.lower().replace("@", ""))
        return SingleSignOn(self.audit, provider, Admission(domains, listed(settings.oidc_groups)))

    @cached_property
    def spend(self) -> "SpendService":
        from mimir.spend.service import SpendService

        return SpendService(self.audit, self.settings.config)

    def close(self) -> None:
        if "spend" in vars(self):
            self.spend.close()
        if "memory" in vars(self):
            self.memory.close()
        self.audit.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
