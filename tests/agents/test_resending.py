"""What the client does when a connection that it reuses drops after the server has the request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mimir.agents import Client
from mimir.contract.errors import Unavailable
from tests.support.harness import request


@pytest.fixture
def flaky(server):
    """A client behind a proxy that forwards everything, but drops the reply to each connection's second request."""
    forwarded, agent = [], server.agent()

    class Proxy(BaseHTTPRequestHandler):
        protocol_version, served = "HTTP/1.1", 0

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            forwarded.append(json.loads(body)["params"]["name"])
            status, _, reply = request(server.port, "POST", "/mcp", body, agent.headers)
            self.served += 1
            self.close_connection = self.served == 2
            if not self.close_connection:
                self.wfile.write(f"HTTP/1.1 {status} OK\r\ncontent-length: {len(reply)}\r\n\r\n".encode() + reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        with Client(f"http://127.0.0.1:{proxy.server_port}", "key", repo=agent.repo, unscoped=True) as client:
            client.write("a", "First.")
            forwarded.clear()
            yield client, forwarded
        proxy.shutdown()


@pytest.mark.parametrize(
    "change",
    [lambda client: client.write("a", "Second.", expected_version=1), lambda client: client.delete("a")],
    ids=["write", "delete"],
)
def test_a_change_is_sent_once_and_its_outcome_is_called_unknown(flaky, change):
    client, forwarded = flaky
    with pytest.raises(Unavailable, match="may have been made"):
        change(client)
    assert len(forwarded) == 1


def test_a_read_is_sent_again(flaky):
    client, forwarded = flaky
    assert client.read("a").body == "First."
    assert forwarded == ["memory_read"] * 2
