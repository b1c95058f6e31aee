"""Works out who pays for a call to a model, what it asks, and which targets may serve it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from starlette.requests import Request

from mimir.access.tokens import token_hash
from mimir.contract.errors import Forbidden, InvalidParams, ServiceError, Unauthorized
from mimir.server.gateway.fields import refuse
from mimir.server.gateway.formats import FORMATS
from mimir.server.gateway.formats.base import Endpoint, Format
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.request import ModelRequest
from mimir.server.http.bodies import read_body
from mimir.server.http.json_size import count_bytes
from mimir.server.http.threads import in_thread
from mimir.spend.calls import Payer, Ticket
from mimir.spend.config import Target
from mimir.spend.grants import PREFIX
from mimir.spend.service import SpendService

_CALL_BYTES = 32 * 2**20  # Anthropic's own limit
# Decoding holds the GIL, so a thread helps only a request that is huge, or that has many objects to inspect.
_QUICK_BYTES, _QUICK_OBJECTS = 4 * 2**20, 20_000
_REMEMBERED_SECRETS = 10_000
_KEY_HEADERS = ("x-api-key", "x-goog-api-key")


class Admitted(NamedTuple):
    request: ModelRequest
    targets: Sequence[Target]  # best first
    ticket: Callable[[Target], Ticket]


class Admission:
    def __init__(self, spend: SpendService) -> None:
        self._spend = spend
        self._config = spend.config
        # Whether a key or grant is still live, and what it has left, is read again with each reservation.
        self._holders: dict[str, Payer | Ticket] = {}

    async def authenticate(self, secret: str, address: str | None, *, may_recall: bool) -> Payer | Ticket:
        """Return a Mimir key's payer, or a grant's ticket. Only a call that goes on to reserve `may_recall` one."""
        digest = token_hash(secret)
        if may_recall and (known := self._holders.get(digest)):
            return known
        if not secret:
            raise Unauthorized("No key was sent. Give a Mimir key where this client takes the provider's API key.")
        holder: Payer | Ticket
        if secret.startswith(PREFIX):
            holder = await in_thread(self._spend.grants.ticket, secret)
        else:
            holder = await in_thread(self._spend.direct.payer, secret, address)
        if len(self._holders) >= _REMEMBERED_SECRETS:
            self._holders.clear()
        self._holders[digest] = holder
        return holder

    def forget(self, secret: str) -> None:
        self._holders.pop(token_hash(secret), None)

    async def admit(
        self, holder: Payer | Ticket, format: Format, endpoint: Endpoint, http: Request, headers: Mapping[str, str]
    ) -> Admitted:
        granted = self._granted_target(holder, format) if isinstance(holder, Ticket) else None
        inspection = Inspection(
            is_strict=bool(granted),
            max_searches=self._config.options.max_searches,
            extra_fields=granted.lane.extra_fields if granted else frozenset(),
        )
        try:
            if endpoint.streams and http.query_params.get("alt") != "sse":
                refuse("alt", "must be sse, since the gateway streams only server-sent events.")
            content = await read_body(http, _CALL_BYTES, holder.user_id)
            decode = partial(
                ModelRequest, format, endpoint, headers, http.path_params.get("model"), content, inspection
            )
            is_quick = len(content) <= _QUICK_BYTES and count_bytes(content, b"{") <= _QUICK_OBJECTS
            request = decode() if is_quick else await in_thread(decode)
            if granted and request.model not in (None, granted.entry.model, granted.entry.model.partition(":")[2]):
                raise Forbidden(f"model: this grant is for {granted.entry.model} alone. Route again for another model.")
            if not (granted or request.model):
                refuse("model", "is missing. GET /v1/models lists the models that this gateway serves.")
        except ServiceError as error:
            self.note_refusal(holder, error, headers)
            raise
        if isinstance(holder, Payer):
            return await self._route(holder, request)
        return Admitted(request, [granted] if granted else [], lambda _: holder)

    def _granted_target(self, ticket: Ticket, format: Format) -> Target:
        target = self._config.target(ticket.entry_id, ticket.model)
        if target.lane.format != format.name:
            paths = " or ".join(each.endpoints[0].paths[0] for each in FORMATS if each.name == target.lane.format)
            raise InvalidParams(f"This grant is for {ticket.model}, and formats are not translated. Call {paths}.")
        return target

    def note_refusal(
        self, holder: Payer | Ticket, error: ServiceError, headers: Mapping[str, str], model: str | None = None
    ) -> None:
        """Record one of the gateway's own refusals for the spend pages. Routing and the ledger record theirs."""
        self._spend.ledger.note_refusal(holder.key_id, error, model, headers.get("x-mimir-repo"))

    async def _route(self, payer: Payer, request: ModelRequest) -> Admitted:
        direct, name = self._spend.direct, request.model or ""
        find = partial(direct.route, payer, name, request.format.name, repo=request.headers.get("x-mimir-repo"))
        if direct.is_task_class(name):
            tokens, conversation = request.estimated_text_tokens // 2, request.conversation
            route = await in_thread(partial(find, needs=request.needs, input_tokens=tokens, conversation=conversation))
        else:
            route = find()
        return Admitted(request, route.targets, route.ticket)


def sent_key(headers: Mapping[str, str]) -> tuple[str, str]:
    """Return the caller's key, and the repository that follows it after an @, if any.

    An SDK may send two keys, one of them from its environment, so the one that is Mimir's is preferred.
    """
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    sent = [token if scheme.lower() == "bearer" else "", *(headers.get(name, "") for name in _KEY_HEADERS)]
    best = max(map(str.strip, sent), key=lambda key: (key.startswith(PREFIX), key.startswith("mimir_"), bool(key)))
    secret, _, repo = best.partition("@")
    return secret, unquote(repo)
