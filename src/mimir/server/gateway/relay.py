"""One reserved call: forward it, pass the reply on as it arrives, and settle once, however it ends."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

import aiohttp
from starlette.types import Receive, Send

from mimir.server.gateway import replies
from mimir.server.gateway.apis import Api
from mimir.server.gateway.capture import Capture
from mimir.server.gateway.meter import MOST_BYTES, Meter, Oversized
from mimir.server.gateway.outgoing import Outgoing
from mimir.server.gateway.upstream import NOT_CONNECTED, Upstream
from mimir.server.http.threads import in_thread
from mimir.signals import Completion
from mimir.spend.calls import Reservation, Settlement, State
from mimir.spend.config import Options
from mimir.spend.ledger import Ledger

log = logging.getLogger(__name__)
_PASSED_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "retry-after-ms", "x-should-retry")
_ABOUT_OUR_ACCOUNT = (401, 402, 403, 407)  # these replies quote the provider's key, or speak of its account
_FAREWELL_SECONDS = 5
# state -> status, and what the caller is told
_FAILURES = {
    State.UNREACHABLE: (502, "could not be reached. The call cost nothing."),
    State.TIMEOUT: (504, "took too long. The call stays charged at its reservation."),
    State.CUT: (502, "stopped before the reply was whole. Without usage, the call stays charged at its reservation."),
}


class Relay:
    def __init__(
        self,
        api: Api,
        outgoing: Outgoing,
        reservation: Reservation,
        upstream: Upstream,
        ledger: Ledger,
        options: Options,
    ) -> None:
        self._api = api
        self._outgoing = outgoing
        self._reservation = reservation
        self._upstream = upstream
        self._ledger = ledger
        self._seconds = options.call_seconds
        self._capture = Capture(api, outgoing.body, upstream.scrub) if options.capture else None
        survey = outgoing.survey
        watch = self._capture.watch if self._capture else None
        self._meter = Meter(hides_usage=survey.hides_usage, choices=survey.choices, watch=watch)
        self._headers = {"x-mimir-call-id": reservation.call_id, "x-mimir-reserved": str(reservation.amount)}
        self._status: int | None = None
        self._is_streaming = False
        self._is_settled = False
        self._caller_left = False

    async def run(self, given_headers: Mapping[str, str], receive: Receive, send: Send) -> None:
        content, is_limited = self._outgoing.encode(self._reservation.output_tokens)
        if is_limited:
            self._headers["x-mimir-output-limit"] = str(self._reservation.output_tokens)
        try:
            try:
                async with asyncio.timeout(self._seconds) as deadline:
                    async with await self._upstream.post(self._api, given_headers, content) as reply:
                        self._status = reply.status
                        if reply.status == 200 and reply.content_type == "text/event-stream":
                            await self._stream(reply, deadline, receive, send)
                        else:
                            await self._whole(reply, send)
            except NOT_CONNECTED as error:
                await self._fail(State.UNREACHABLE, error, send)
            except TimeoutError as error:
                if self._caller_left:
                    await self._settle(State.CUT)
                else:  # a reader too slow for the deadline says nothing of the lane
                    await self._fail(State.TIMEOUT, error, send, is_lanes=not (deadline.expired() and self._status))
            except (aiohttp.ClientError, Oversized) as error:
                await self._fail(State.CUT, error, send)
        finally:
            if not self._is_settled:  # the server is stopping, so do not wait
                self._ledger.settle(self._settlement(State.CUT))

    async def _whole(self, reply: aiohttp.ClientResponse, send: Send) -> None:
        """Goes on if the caller leaves: the provider bills it anyway, and its usage is less than the reservation."""
        status = reply.status
        if status >= 300:
            return await self._refused(reply, send)
        content = await self._read(reply)
        self._meter.read_whole(content)
        cost = await self._settle_ended()
        return await replies.send_bytes(send, status, content, self._passed(reply) | {"x-mimir-cost": str(cost)})

    async def _refused(self, reply: aiohttp.ClientResponse, send: Send) -> None:
        content = b""
        with suppress(aiohttp.ClientError, Oversized):  # the status alone makes it an explicit error
            content = await self._read(reply)
        is_ours = reply.status in _ABOUT_OUR_ACCOUNT or reply.status < 400
        if is_ours and self._capture:
            self._capture.whole_reply = b""
        await self._settle(State.ERROR, 502 if is_ours else reply.status, reply.headers.get("retry-after"))
        if is_ours:
            log.warning("lane %s answered %d: check its base_url, key and account", self._upstream.name, reply.status)
            message = f"The provider answered {reply.status} to the gateway's own key or address. Tell an admin."
            error = self._api.error(502, "upstream_refused", message)
            await replies.send_json(send, 502, error, self._headers | replies.NO_RETRY)
        else:
            await replies.send_bytes(send, reply.status, content, self._passed(reply))

    async def _read(self, reply: aiohttp.ClientResponse) -> bytes:
        chunks, size = [], 0
        while chunk := await reply.content.readany():
            size += len(chunk)
            if size > MOST_BYTES:
                raise Oversized
            chunks.append(chunk)
        content = self._upstream.scrub(b"".join(chunks))
        if self._capture:
            self._capture.whole_reply = content
        return content

    async def _stream(
        self, reply: aiohttp.ClientResponse, deadline: asyncio.Timeout, receive: Receive, send: Send
    ) -> None:
        """`send` waits for a slow reader, and aiohttp then stops reading, so nothing piles up here."""

        async def stop_when_the_caller_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self._caller_left = True
            if not deadline.expired():
                deadline.reschedule(0)

        self._is_streaming = True
        await replies.start(send, 200, self._passed(reply) | {"x-accel-buffering": "no"})
        watcher = asyncio.create_task(stop_when_the_caller_leaves())
        try:
            while chunk := await reply.content.readany():
                await self._forward(self._meter.read_chunk(chunk), send)
            await self._forward(self._meter.read_rest(), send)
        finally:
            watcher.cancel()
        if not self._meter.has_ended and self._meter.usage is None:
            raise aiohttp.ClientPayloadError
        await self._settle(State.NO_USAGE, 200)
        await send({"type": "http.response.body"})

    async def _forward(self, events: bytes, send: Send) -> None:
        # Before the caller sees the end, so that its next call finds the money back, whichever process takes it.
        if self._meter.has_ended:
            await self._settle_ended()
        if events:
            await send({"type": "http.response.body", "body": self._upstream.scrub(events), "more_body": True})

    async def _fail(self, state: State, error: Exception, send: Send, *, is_lanes: bool = True) -> None:
        status, what = _FAILURES[state]
        message = f"The lane {self._upstream.name} {what}"
        if not self._meter.has_ended:
            # The error's own text stays out: it can quote the request's headers.
            log.warning("%s: lane %s: %s", self._reservation.call_id, self._upstream.name, type(error).__name__)
        await self._settle(state, status if is_lanes else None)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                if self._is_streaming:
                    event = b"" if self._meter.has_ended else self._api.error_event(status, state, message)
                    await send({"type": "http.response.body", "body": event})
                else:  # each retry of a charged failure would be charged again
                    headers = self._headers | ({} if state is State.UNREACHABLE else replies.NO_RETRY)
                    await replies.send_json(send, status, self._api.error(status, state, message), headers)

    async def _settle_ended(self) -> int:
        meter = self._meter
        if meter.error is None:
            return await self._settle(State.NO_USAGE, 200)
        is_callers = "invalid_request" in str(meter.error.get("error"))
        is_free = meter.is_refusal and meter.usage is None
        return await self._settle(State.ERROR if is_free else State.CUT, 400 if is_callers else 502)

    async def _settle(self, state: State, lane_status: int | None = None, retry_after: str | None = None) -> int:
        """Gives the cost. `lane_status` is what lane health hears, if anything."""
        if self._is_settled:
            return 0
        completion = Completion(self._upstream.name, None, None, lane_status, retry_after) if lane_status else None
        bodies = await in_thread(self._capture.bodies) if self._capture else None
        settlement = self._settlement(state, completion, bodies)
        self._is_settled = True
        await asyncio.wrap_future(self._ledger.settle(settlement))
        return settlement.cost

    def _settlement(
        self, state: State, completion: Completion | None = None, bodies: tuple[str, str] | None = None
    ) -> Settlement:
        usage = self._meter.usage
        usage = usage and self._outgoing.as_asked(usage)
        return self._reservation.settlement(state, usage, self._status, completion, bodies)

    def _passed(self, reply: aiohttp.ClientResponse) -> dict[str, str]:
        given = ((name, reply.headers.get(name)) for name in _PASSED_HEADERS)
        return {
            name: self._upstream.scrub(text.encode("ascii", "replace")).decode() for name, text in given if text
        } | (self._headers)
