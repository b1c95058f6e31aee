"""Serves calls to models: each is tried on the lanes that serve its model, until one answers."""

import asyncio
from collections.abc import Iterator
from contextlib import closing

from starlette.requests import Request
from starlette.types import Send

from mimir.contract.errors import RateLimited, ServiceError, Unauthorized
from mimir.server.gateway import failures, replies
from mimir.server.gateway.admission import Admission, Admitted, sent_key
from mimir.server.gateway.attempt import Attempt, OpenStream
from mimir.server.gateway.formats.base import Endpoint, Format
from mimir.server.gateway.outgoing import Outgoing
from mimir.server.gateway.relay import relay
from mimir.server.gateway.replies import Reply
from mimir.server.gateway.upstream import Upstream
from mimir.server.http.threads import in_thread
from mimir.server.services import Services
from mimir.spend.calls import Payer, Reservation, State, Ticket
from mimir.spend.errors import BudgetReserved

_WAITS_FOR_MONEY = (0.1, 0.2, 0.4, 0.8, 1.5, *[3] * 9)  # seconds, 30 in all


class ModelCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._config = config = services.spend.config
        self._ledger = services.spend.ledger
        self._admission = Admission(services.spend)
        entries = (entry.as_listed(config.router.pricing) for entry in config.router.catalog)
        self._reasoning_entries = {entry.id for entry in entries if "reasoning" in entry.capabilities}
        self._upstreams = {name: Upstream(name, lane, config.provider_key(name)) for name, lane in config.lanes.items()}

    async def call(self, format: Format, endpoint: Endpoint, http: Request, send: Send) -> None:
        """Answer a request. A refusal is raised, and only before anything has been sent."""
        headers = dict(http.headers.items())
        secret, repo = sent_key(headers)
        headers.setdefault("x-mimir-repo", repo)
        holder = await self._authenticate(http, secret, will_reserve=not endpoint.counts_tokens)
        admitted = await self._admission.admit(holder, format, endpoint, http, headers)
        try:
            if endpoint.counts_tokens:
                await (await self._count_tokens(holder, admitted)).send(send)
            else:
                await self._generate(holder, admitted, http, send)
        except Unauthorized:
            self._admission.forget(secret)
            raise

    async def list_models(self, format: Format, http: Request, send: Send) -> None:
        holder = await self._authenticate(http, sent_key(http.headers)[0], will_reserve=False)
        names = [holder.model] if isinstance(holder, Ticket) else self._services.spend.direct.models(format.name)
        await replies.json_reply(200, format.model_list(names)).send(send)

    async def close(self) -> None:
        for upstream in self._upstreams.values():
            await upstream.close()

    async def _authenticate(self, http: Request, secret: str, *, will_reserve: bool) -> Payer | Ticket:
        """Return the holder of the request's key. What no budget limits counts against its rate limit."""
        address = http.client.host if http.client else None
        holder = await self._admission.authenticate(secret, address, may_recall=will_reserve)
        if not will_reserve:
            await in_thread(self._services.rate_limit.spend, holder.key_id)
        return holder

    async def _generate(self, holder: Payer | Ticket, admitted: Admitted, http: Request, send: Send) -> None:
        reply: Reply | None = None
        for outgoing in self._candidates(holder, admitted):
            try:
                reservation = await self._reserve(holder, admitted.ticket(outgoing.target), outgoing, http)
            except ServiceError:
                if reply is None:
                    raise
                continue  # the earlier lane's failure says more than a refusal of its stand-in
            with closing(self._attempt(outgoing, reservation)) as attempt:
                outcome = await attempt.run()
                if isinstance(outcome, OpenStream):
                    return await relay(attempt, outcome, http.receive, send)
            reply = outcome
            if not reply.is_lane_failure or await http.is_disconnected():
                break
        assert reply  # there is always a first candidate, or a refusal
        return await reply.send(send)

    def _attempt(self, outgoing: Outgoing, reservation: Reservation) -> Attempt:
        entry = outgoing.target.entry
        may_reason = entry.id in self._reasoning_entries or "reasoning_effort" in outgoing.request.body
        upstream, options = self._upstreams[entry.lane], self._config.options
        return Attempt(outgoing, reservation, upstream, self._ledger, options, may_reason=may_reason)

    async def _count_tokens(self, holder: Payer | Ticket, admitted: Admitted) -> Reply:
        """Ask the provider, which does this for nothing, so the ledger has no part in it."""
        format = admitted.request.format
        for outgoing in self._candidates(holder, admitted):
            upstream = self._upstreams[outgoing.target.entry.lane]
            try:
                async with await upstream.post(admitted.request, outgoing.path, outgoing.encode_count()) as answer:
                    reply = Reply(answer.status, await upstream.read(answer), upstream.passed_headers(answer))
            except failures.BROKEN:
                reply = failures.broken_reply(format, upstream.name, State.UNREACHABLE)
            else:
                if reply.status >= 300:
                    blame = failures.blame_for_status(format, reply.status, reply.content)
                    reply = failures.error_reply(format, upstream.name, blame, reply)
            if not reply.is_lane_failure:
                break
        return reply

    def _candidates(self, holder: Payer | Ticket, admitted: Admitted) -> Iterator[Outgoing]:
        """Yield the request for each target that may be sent it. If there is none, raise the first one's refusal."""
        refusals = []
        for target in admitted.targets:
            try:
                outgoing = Outgoing(admitted.request, target)
            except ServiceError as error:
                refusals.append(error)
            else:
                yield outgoing
        if len(refusals) == len(admitted.targets):
            self._admission.note_refusal(holder, refusals[0], admitted.request.headers, admitted.request.model)
            raise refusals[0]

    async def _reserve(self, holder: Payer | Ticket, ticket: Ticket, outgoing: Outgoing, http: Request) -> Reservation:
        """Reserve the call's worst case. A Mimir key's call waits for money that its other calls are holding."""
        request, demand = outgoing.request, outgoing.demand(self._config.options.default_output_tokens)
        waits = iter(_WAITS_FOR_MONEY)
        while True:
            try:
                return await asyncio.wrap_future(self._ledger.reserve(ticket, demand, request.request_id))
            except BudgetReserved as error:
                if isinstance(holder, Ticket):
                    raise
                if (seconds := next(waits, None)) is None:
                    self._admission.note_refusal(holder, error, request.headers, request.model)
                    raise RateLimited(str(error), retry_after=5) from None
                await asyncio.sleep(seconds)
                if await http.is_disconnected():  # nobody would read what the money bought
                    raise
