"""The server's settings, from the environment."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
from msgspec import Meta

from mimir.contract.errors import InvalidParams

_PREFIX = "MIMIR_"
_SECURE_URL = r"^(https://[^/\s?#@]+|http://(localhost|127\.0\.0\.1)(:[0-9]+)?)(/[^\s?#]*)?$"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is read from MIMIR_ and its name in capitals."""

    data_dir: str = msgspec.field(default_factory=lambda: platformdirs.user_data_dir("mimir", appauthor=False))
    database_url: str | None = None
    public_url: Annotated[str, Meta(pattern=r"^https?://[^/\s?#@]+/?$")] | None = None
    rate_limit: Annotated[int, Meta(ge=0, le=10**9)] = 600
    default_access: Literal["private", "read", "write"] = "private"
    embedding_model: str = "ibm-granite/granite-embedding-small-english-r2"
    embedding_url: Annotated[str, Meta(pattern=r"^https?://[^/\s?#]+[^\s?#]*$")] | None = None
    embedding_api_key: Annotated[str, Meta(pattern=r"^[!-~]*$")] = ""
    embedding_query_prompt: str = ""
    embedding_document_prompt: str = ""
    index_memory_mb: Annotated[int, Meta(ge=1)] = 1024
    trusted_proxies: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    config: str | None = None
    passwords: Literal["on", "off"] = "on"
    oauth_client_documents: Literal["on", "off"] = "on"
    oidc_issuer: Annotated[str, Meta(pattern=_SECURE_URL)] | None = None
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_domains: str = ""
    oidc_groups: str = ""
    oidc_groups_claim: str = "groups"
    oidc_scopes: str | None = None
    oidc_recheck_minutes: Annotated[float, Meta(ge=0.01, le=10**5)] = 15
    oidc_grace_hours: Annotated[float, Meta(gt=0, le=10**5)] = 24

    def __post_init__(self) -> None:
        if not self.oidc_issuer:
            if self.passwords == "off" or self.oidc_client_id:
                raise InvalidParams("Single sign-on needs MIMIR_OIDC_ISSUER, and passwords stay on without it.")
            return
        for name in ("public_url", "oidc_client_id", "oidc_client_secret"):
            if not getattr(self, name):
                raise InvalidParams(f"Single sign-on needs {_PREFIX}{name.upper()} too.")
        if not listed(self.oidc_domains) and not listed(self.oidc_groups):
            raise InvalidParams("Name who may use single sign-on, in MIMIR_OIDC_DOMAINS or MIMIR_OIDC_GROUPS.")
        if self.oidc_grace_hours * 60 < 2 * self.oidc_recheck_minutes:
            raise InvalidParams("MIMIR_OIDC_GRACE_HOURS must be at least twice as long as MIMIR_OIDC_RECHECK_MINUTES.")

    @classmethod
    def from_environment(cls) -> "Settings":
        values = {name: value for name in cls.__struct_fields__ if (value := os.environ.get(_PREFIX + name.upper()))}
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).rpartition(" - at `$.")
            name = place.rstrip("`")
            raise InvalidParams(f"{_PREFIX}{name.upper()} is not valid: {_EXPECTED.get(name, problem)}.") from None

    @property
    def data_path(self) -> Path:
        return Path(self.data_dir).expanduser().absolute()

    @property
    def sqlite_path(self) -> Path:
        return self.data_path / "mimir.db"

    @property
    def public_origin(self) -> str | None:
        return self.public_url.rstrip("/").lower() if self.public_url else None


def listed(text: str) -> frozenset[str]:
    """The items of a comma-separated setting."""
    return frozenset(filter(None, map(str.strip, text.split(","))))


_EXPECTED = {
    "passwords": "give on or off",
    "oauth_client_documents": "give on or off",
    "oidc_issuer": "give the provider's https address, such as https://accounts.google.com",
    "public_url": "give the address that users type, with no path, such as https://mimir.example.com",
    "embedding_url": "give the base address that an OpenAI client takes, such as http://localhost:11434/v1",
    "embedding_api_key": "give the key alone, with no spaces or line breaks",
    "rate_limit": "give a whole number of calls a minute, or 0 for no limit",
    "default_access": "give private, read or write",
    "log_level": "give debug, info, warning or error",
    "index_memory_mb": "give a whole number of megabytes",
}
