"""A Chat Completions server that answers at once: python -m benchmarks.gateway_upstream PORT."""

import asyncio
import json
import sys

import httptools
import uvloop

CHUNKS = 50
USAGE = {"prompt_tokens": 100, "completion_tokens": CHUNKS, "total_tokens": 100 + CHUNKS}
_SHORT_BYTES = 4000  # only the short prompt is streamed, and a long one may quote anything
_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4o"}


def _whole() -> list[bytes]:
    choice = {"index": 0, "message": {"role": "assistant", "content": "word " * CHUNKS}, "finish_reason": "stop"}
    body = json.dumps(_HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()
    return [b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)]


def _streamed() -> list[bytes]:
    frames = [{"choices": [{"index": 0, "delta": {"content": "word "}, "finish_reason": None}]}] * CHUNKS
    frames += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": USAGE}]
    data = [*(json.dumps(_HEAD | {"object": "chat.completion.chunk"} | frame) for frame in frames), "[DONE]"]
    events = [*(f"data: {each}\n\n".encode() for each in data), b""]
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    return [head, *(b"%x\r\n%b\r\n" % (len(event), event) for event in events)]


class Provider(asyncio.Protocol):
    whole, streamed = _whole(), _streamed()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.body = transport, bytearray()
        self.parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self.transport.writelines(
            self.streamed if len(self.body) < _SHORT_BYTES and b"include_usage" in self.body else self.whole
        )
        self.body.clear()


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Provider, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
