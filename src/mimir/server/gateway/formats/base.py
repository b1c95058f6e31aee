"""What the gateway must know of a provider's format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import msgspec

from mimir.server.gateway.fields import Json
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.spend.config import Lane


class Endpoint(NamedTuple):
    """The paths at which the gateway serves something, and its path after a lane's `base_url`.

    A path may hold `{model}`. Otherwise the body names the model, and says whether to stream.
    """

    paths: tuple[str, ...]
    upstream_path: str
    counts_tokens: bool = False
    streams: bool = False


class Destination(NamedTuple):
    """The model that a request is about to be sent to."""

    provider: str
    model_id: str
    lane: Lane


class Format(ABC):
    """One provider API: how to check its requests, read its replies and word its errors."""

    name: ClassVar[str]  # a lane's `format`
    endpoints: ClassVar[tuple[Endpoint, ...]]
    model_list_paths: ClassVar[tuple[str, ...]] = ()
    client_header: ClassVar[str] = ""  # tells this format's clients apart on a path that formats share
    conversation_field: ClassVar[str]
    image_tokens: ClassVar[int]  # the most that any of the provider's models bills for one image
    needs_limit: ClassVar[bool] = False
    thinks_unannounced: ClassVar[bool] = False  # a model may reason before its first text, with no event to say so
    account_errors: ClassVar[re.Pattern[bytes] | None] = None  # a 400 that is about the gateway's own account

    @abstractmethod
    def inspect(self, body: Json, inspection: Inspection) -> None:
        """Apply the format's rules, note what bounds the cost, and limit the provider's web search in `body`."""

    @abstractmethod
    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        """Make a shallow copy of the body into what one lane should get."""

    @abstractmethod
    def limit(self, body: Json, tokens: int, destination: Destination) -> None:
        """Set the output limit in that copy."""

    @abstractmethod
    def headers(self, given: Mapping[str, str], provider_key: str | None, *, is_strict: bool) -> dict[str, str]:
        """Return the headers for the provider: its key, and those of the caller's that may pass."""

    @abstractmethod
    def read(self, frame: Json, progress: Progress) -> None:
        """Report the text, counts and ending in one event of a stream, or in a whole reply."""

    @abstractmethod
    def error(self, status: int, code: str, message: str, field: str | None = None) -> Json:
        """Return an error body in the provider's shape."""

    @abstractmethod
    def model_list(self, names: Sequence[str]) -> Json:
        """Return a list of models in the provider's shape."""

    def error_event(self, status: int, code: str, message: str) -> bytes:
        """Return the event that ends a stream with an error."""
        return b"event: error\ndata: %b\n\n" % msgspec.json.encode(self.error(status, code, message))

    def prepare_count(self, body: Json, destination: Destination) -> None:
        """Like `prepare`, for a request that only counts tokens."""
        body["model"] = destination.model_id

    def billed_searches(self, searches: int, inspection: Inspection, destination: Destination) -> int:
        """Return how many searches the provider charges for, given how many the reply showed."""
        return searches
