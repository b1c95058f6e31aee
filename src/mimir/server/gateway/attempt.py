"""One reserved call to one lane. It sends nothing to the caller, and settles once, however it ends."""

import asyncio
import logging
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from mimir.pricing import Usage
from mimir.server.gateway import failures
from mimir.server.gateway.capture import Capture
from mimir.server.gateway.failures import Blame
from mimir.server.gateway.meter import Meter
from mimir.server.gateway.outgoing import Outgoing
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.replies import Reply
from mimir.server.gateway.upstream import Upstream
from mimir.server.http.threads import in_thread
from mimir.signals import Completion
from mimir.spend.calls import Reservation, Settlement, State
from mimir.spend.config import Options
from mimir.spend.ledger import Ledger

log = logging.getLogger(__name__)


class OpenStream(NamedTuple):
    """A stream that has begun well. `Attempt.next_events` gives the rest of it."""

    headers: dict[str, str]
    first_events: bytes


class Attempt:
    """Call `run` for the outcome, and always `close`."""

    def __init__(
        self,
        outgoing: Outgoing,
        reservation: Reservation,
        upstream: Upstream,
        ledger: Ledger,
        options: Options,
        *,
        may_reason: bool,
    ) -> None:
        request = outgoing.request
        self._outgoing = outgoing
        self._format = request.format
        self._reservation = reservation
        self._upstream = upstream
        self._ledger = ledger
        self.deadline = asyncio.get_running_loop().time() + options.call_seconds
        self._capture = Capture(request.body, upstream.scrub) if options.capture else None
        self.progress = Progress(
            choices=request.inspection.choices if request.streams else 1,
            is_thinking=may_reason and (request.format.thinks_unannounced or not request.streams),
            watch=self._capture.watch if self._capture else None,
        )
        self._output_limit = reservation.output_tokens * request.inspection.choices
        self._meter = Meter(
            request.format,
            self.progress,
            hides_usage=request.inspection.hides_usage,
            output_limit=self._output_limit if outgoing.is_paid else None,
        )
        self._headers = {
            "x-mimir-call-id": reservation.call_id,
            "x-mimir-model": outgoing.target.entry.model,
            "x-mimir-reserved": str(reservation.amount),
        }
        self._reply: aiohttp.ClientResponse | None = None
        self._settlement: Settlement | None = None
        self._is_over = False

    async def run(self) -> Reply | OpenStream:
        """Call the lane, and return a whole reply, or a stream as soon as its first event is not an error."""
        content, is_limited = self._outgoing.encode(self._reservation.output_tokens, self._reservation.searches)
        if is_limited:
            self._headers["x-mimir-output-limit"] = str(self._reservation.output_tokens)
        try:
            async with asyncio.timeout_at(self.deadline):
                self._reply = reply = await self._upstream.post(self._outgoing.request, self._outgoing.path, content)
                if reply.status >= 300:
                    outcome: Reply | OpenStream = await self._read_error(reply)
                elif reply.content_type == "text/event-stream":
                    outcome = await self._open_stream(reply)
                else:
                    outcome = await self._read_whole(reply)
        except failures.BROKEN as error:
            outcome = failures.broken_reply(self._format, self._upstream.name, await self._settle_broken(error))
        if isinstance(outcome, OpenStream):
            return outcome
        cost = {"x-mimir-cost": str(self._settlement.cost)} if self._settlement else {}
        return outcome._replace(headers={**outcome.headers, **self._headers, **cost})

    async def next_events(self) -> bytes | None:
        """Return more of an open stream, or None at its end. If the lane fails, the last event says so."""
        if self._is_over or self._reply is None:
            return None
        try:
            return await self._read_events(self._reply)
        except failures.BROKEN as error:
            self._is_over = True
            return self._last_event(await self._settle_broken(error))

    async def abandon(self, state: State) -> bytes:
        """Settle an open stream that the caller left or that ran out of time, and return its last event."""
        await self._settle(state)
        return self._last_event(state)

    def close(self) -> None:
        if self._reply:
            self._reply.release()  # which drops the connection if the provider is still writing
        if not self._settlement:  # the server is stopping, so do not wait
            self._ledger.settle(self._charge(State.CUT))

    async def _read_whole(self, reply: aiohttp.ClientResponse) -> Reply:
        content = await self._upstream.read(reply)
        if self._capture:
            self._capture.whole_reply = content
        self._meter.read_whole(content)
        if self._meter.is_over_limit and not self.progress.exact_usage:
            await self._settle(State.STOPPED)
            return failures.broken_reply(self._format, self._upstream.name, State.STOPPED)
        await self._settle_ended()
        return Reply(reply.status, content, self._upstream.passed_headers(reply), self._lane_failed_at_once())

    async def _read_error(self, reply: aiohttp.ClientResponse) -> Reply:
        content = b""
        with suppress(*failures.BROKEN):  # the status alone makes it an explicit error
            content = await self._upstream.read(reply)
        self._meter.read_whole(content)  # it may report usage
        blame = failures.blame_for_status(self._format, reply.status, content)
        if self._capture:
            self._capture.whole_reply = b"" if blame is Blame.ACCOUNT else content
        lane_status = {Blame.CALLER: 400, Blame.LANE: reply.status, Blame.ACCOUNT: 502}[blame]
        await self._settle(State.ERROR, lane_status, reply.headers.get("retry-after"))
        passed = Reply(reply.status, content, self._upstream.passed_headers(reply))
        return failures.error_reply(self._format, self._upstream.name, blame, passed)

    async def _open_stream(self, reply: aiohttp.ClientResponse) -> Reply | OpenStream:
        events = b""
        while not (self._meter.events or self._is_over or self.progress.has_ended):  # comments come first, if at all
            events = await self._read_events(reply)
        headers = self._upstream.passed_headers(reply)
        if self._lane_failed_at_once():
            return Reply(reply.status, events, headers, is_lane_failure=True)
        return OpenStream(headers | self._headers | {"x-accel-buffering": "no"}, events)

    async def _read_events(self, reply: aiohttp.ClientResponse) -> bytes:
        meter, progress = self._meter, self.progress
        chunk = await reply.content.readany()
        events = self._upstream.scrub(meter.read_chunk(chunk) if chunk else meter.read_rest())
        must_stop = meter.is_over_limit or self._has_searched_past_reservation()
        self._is_over = not chunk or must_stop
        if must_stop:
            await self._settle(State.STOPPED)
            return events + self._last_event(State.STOPPED)
        if progress.has_ended or (not chunk and progress.has_last_counts):
            await self._settle_ended()
        elif not chunk:
            raise aiohttp.ClientPayloadError
        return events

    def _has_searched_past_reservation(self) -> bool:
        """Say whether a provider that ignores the limit on searches has used up the call's money, and is going on."""
        progress, reservation = self.progress, self._reservation
        if progress.searches <= reservation.searches or progress.has_finished or not self._outgoing.is_paid:
            return False
        usage = self._outgoing.estimated_usage(progress, self._output_limit)
        return reservation.price.high_estimate(usage) > reservation.amount

    def _lane_failed_at_once(self) -> bool:
        error = self.progress.error
        return bool(error and not self.progress.has_written and failures.blame_for_error(error) is Blame.LANE)

    def _last_event(self, state: State) -> bytes:
        if self.progress.has_ended:
            return b""
        return self._format.error_event(*failures.explain(self._upstream.name, state))

    async def _settle_ended(self) -> None:
        error = self.progress.error
        if error is None:
            return await self._settle(State.SETTLED, 200)
        is_whole_reply = self._meter.events == 1 and not self.progress.has_written
        lane_status = 400 if failures.blame_for_error(error.get("error") or error) is Blame.CALLER else 502
        return await self._settle(State.ERROR if is_whole_reply else State.CUT, lane_status)

    async def _settle_broken(self, error: Exception) -> State:
        if not self._settlement:  # the error's own text stays out of the log, since it can quote the request's headers
            log.warning("%s: lane %s: %s", self._reservation.call_id, self._upstream.name, type(error).__name__)
        state = failures.state_after(error)
        await self._settle(state, 504 if state is State.TIMEOUT else 502)
        return state

    async def _settle(self, state: State, lane_status: int | None = None, retry_after: str | None = None) -> None:
        """Settle, unless that is done. `lane_status` is what the lane's health hears, if anything."""
        if self._settlement:
            return
        completion = Completion(self._upstream.name, None, None, lane_status, retry_after) if lane_status else None
        bodies = await in_thread(self._capture.bodies) if self._capture else None
        self._settlement = self._charge(state, completion, bodies)
        # A key's next call waits for money that is on its way back, so its usual reply need not. A grant's is refused.
        if self._reservation.ticket.grant_id or state is not State.SETTLED:
            await asyncio.wrap_future(self._ledger.settle(self._settlement))
        else:
            self._ledger.settle_soon(self._settlement)

    def _charge(
        self, state: State, completion: Completion | None = None, bodies: tuple[str, str] | None = None
    ) -> Settlement:
        exact = self._outgoing.exact_usage(self.progress)
        estimate = None if exact else self._estimate(state)
        status = self._reply.status if self._reply else None
        unpriced = tuple(sorted(self.progress.unpriced))
        return self._reservation.settlement(
            state, exact or estimate, status, completion, bodies, estimated=bool(estimate), unpriced=unpriced
        )

    def _estimate(self, state: State) -> Usage | None:
        """Return None for a failure that is free, and for a call of which nothing is known."""
        progress = self.progress
        has_counts = bool(progress.reported and progress.reported.total_tokens)
        if state is State.UNREACHABLE or (state is State.ERROR and not has_counts) or progress.is_unreadable:
            return None
        # A stream shows how far the model got, even by its silence. A reply that is lost or garbled does not.
        was_watched = self._outgoing.request.streams and self._meter.events == self._meter.frames
        if not (has_counts or progress.has_written or was_watched):
            return None
        return self._outgoing.estimated_usage(progress, self._output_limit)
