"""Lets a call to a model in: its grant, its request and then its reservation."""

import asyncio
from functools import partial

from starlette.requests import Request

from mimir.access.tokens import token_hash
from mimir.contract.errors import InvalidParams, Unauthorized
from mimir.server.gateway.apis import Api
from mimir.server.gateway.outgoing import Outgoing
from mimir.server.gateway.relay import Relay
from mimir.server.gateway.upstream import Upstream
from mimir.server.http.bodies import read_body
from mimir.server.http.threads import in_thread
from mimir.spend.calls import Ticket
from mimir.spend.service import SpendService

_CALL_BYTES = 32 * 2**20  # Anthropic's own limit
_QUICK_BYTES = 128 * 1024  # checked in about the time that handing it to a thread takes
_REMEMBERED_TICKETS = 10_000
_PATHS = {"openai": "/v1/chat/completions or /v1/responses", "anthropic": "/v1/messages"}


class Admission:
    def __init__(self, spend: SpendService) -> None:
        self._config = config = spend.config
        self._upstreams = {name: Upstream(name, lane, config.provider_key(name)) for name, lane in config.lanes.items()}
        self._grants = spend.grants
        self._ledger = spend.ledger
        # Only what never changes: whether a grant is live, and what it has left, is read with each reservation.
        self._tickets: dict[str, Ticket] = {}

    async def admit(self, api: Api, request: Request, secret: str) -> Relay:
        config, digest = self._config, token_hash(secret)
        ticket = self._tickets.get(digest)
        if ticket is None:  # before the body is read: a stranger gets no buffer
            ticket = await in_thread(self._grants.ticket, secret)
            if len(self._tickets) >= _REMEMBERED_TICKETS:
                self._tickets.clear()
            self._tickets[digest] = ticket
        target = config.target(ticket.entry_id, ticket.model)
        if target.lane.format != api.format:
            paths = _PATHS[target.lane.format]
            raise InvalidParams(f"This grant is for {ticket.model}, and formats are not translated. Call {paths}.")
        content = await read_body(request, _CALL_BYTES)
        check = partial(Outgoing, api, target, content, config.options.default_output_tokens)
        outgoing = check() if len(content) <= _QUICK_BYTES else await in_thread(check)
        try:
            reservation = await asyncio.wrap_future(self._ledger.reserve(ticket, outgoing.demand, outgoing.request_id))
        except Unauthorized:
            self._tickets.pop(digest, None)
            raise
        return Relay(api, outgoing, reservation, self._upstreams[target.entry.lane], self._ledger, config.options)

    async def close(self) -> None:
        for upstream in self._upstreams.values():
            await upstream.close()
