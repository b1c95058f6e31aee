import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mimir.spend.upkeep import Upkeep


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/hook-secret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_webhook_hears_once_a_period_from_two_replicas(developer, team_services, webhook, now, caplog):
    alice = developer().budget(0.3, "month", "user")
    replicas = [Upkeep(team_services.database, team_services.spend.config.options, webhook.url) for _ in range(2)]

    def heard():
        for each in replicas:
            each.run_once()
        return len(webhook.heard)

    alice.pay(0.237)
    assert heard() == 0
    alice.pay(0.003)
    webhook.status = 500
    assert heard() == heard() == 1
    assert "status 500" in caplog.text
    webhook.status = 204
    now.advance(seconds=301)
    assert heard() == 2
    now.advance(seconds=301)
    assert heard() == 2
    assert webhook.heard[-1]["text"] == "alice has spent 80% of a budget of $0.30. It renews on 2027-04-01."
    now.advance(days=17)
    alice.pay(0.27)
    assert heard() == 3
    assert "hook-secret" not in caplog.text
