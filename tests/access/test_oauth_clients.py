"""Who may be a client, and where its metadata may be fetched from. Only servers of these tests are ever dialled."""

import json
import socket
import ssl
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mimir.access.caller import Caller
from mimir.access.oauth import documents
from mimir.access.oauth.clients import Client
from mimir.access.oauth.server import Consent, OAuthServer
from mimir.access.users import user_id
from mimir.contract.errors import InvalidParams
from tests.support.harness import Agent, Server, request, require_program
from tests.support.oauth import REDIRECT, OAuthClient, query_of, register
from tests.web.visitor import signed_in


@pytest.mark.parametrize(
    "uri",
    [REDIRECT, "http://localhost:8976/cb", "http://[::1]/cb", "cursor://some.extension/oauth", "com.example.app:/cb"],
)
def test_a_client_registers_as_public_whatever_it_asks(server, uri):
    asked = {"token_endpoint_auth_method": "client_secret_post", "scope": "anything", "logo_uri": None}
    status, client = register(server.port, redirect_uris=[uri], **asked)
    assert (status, client["token_endpoint_auth_method"], "client_secret" in client) == (201, "none", False)


@pytest.mark.parametrize(
    "metadata",
    [
        {"redirect_uris": []},
        {"redirect_uris": REDIRECT},
        {"redirect_uris": [7]},
        {"redirect_uris": ["http://client.example.com/cb"]},
        {"redirect_uris": ["http://localhost@client.example.com/cb"]},
        {"redirect_uris": ["https://client.example.com\\@other.example.com/"]},
        {"redirect_uris": ["javascript://x/%0aalert(1)"]},
        {"redirect_uris": [f"{REDIRECT}#part"]},
        {"redirect_uris": [f"{REDIRECT}/{number}" for number in range(100)]},
        {"client_name": ["a list"]},
    ],
    ids=lambda metadata: str(metadata)[:70],
)
def test_unsafe_or_oversized_metadata_is_refused(server, metadata):
    status, reply = register(server.port, **metadata)
    assert (status, reply["error"] in ("invalid_redirect_uri", "invalid_client_metadata")) == (400, True)


@pytest.mark.parametrize("path", ["/oauth/register", "/oauth/token", "/oauth/revoke"])
@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff\x00", b"[" * 50_000, b"grant_type=a&grant_type=b", b"grant_type=%22"], ids=len
)
def test_a_malformed_body_gets_an_oauth_error(server, path, body):
    status, _, reply = request(server.port, "POST", path, body)
    assert (status in (400, 401), "error" in json.loads(reply)) == (True, True)


def test_only_a_loopback_port_may_vary():
    client = Client("x", redirect_uris=("http://127.0.0.1/cb", "http://localhost:1/cb", "https://a.example.com:1/cb"))
    assert all(map(client.check_redirect_uri, ["http://127.0.0.1:5000/cb", "http://localhost:2/cb"]))
    others = ["http://127.0.0.1:1@a.example.com/cb", "http://127.0.0.1:5000/other", "https://a.example.com:2/cb"]
    assert not any(map(client.check_redirect_uri, others))


def test_a_clients_name_stays_text(server):
    client = OAuthClient(server.port, client_name="<script>alert(1)</script>\u202e")
    page = signed_in(server).get(client.authorization_url())
    assert "<script>alert" not in page.html
    assert "The client chose its own name" in page.text
    assert "client.example.com" in page.text


def answering(*addresses):
    return lambda *_, **__: [(None, None, None, "", (address, 443)) for address in addresses]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "ff0e::1", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::1"),
    ],
)
def test_a_name_with_any_private_address_is_refused(address):
    """Only the resolver's answer is judged here; nothing connects."""
    for answers in ([address], ["1.2.3.4", address]):
        with pytest.raises(InvalidParams, match="not at a public address"):
            documents.public_address("client.example.com", 443, answering(*answers))


@pytest.mark.parametrize("address", ["1.2.3.4", "2a00:1::1"])
def test_a_public_address_passes(address):
    assert documents.public_address("client.example.com", 443, answering(address)) == address


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        named = f"https://{self.headers['host']}/{'other' if self.path == '/misnamed' else self.path[1:]}"
        document = {"client_id": named, "client_name": "Published", "redirect_uris": [REDIRECT]}
        if self.path == "/slow":
            self.server.finished.wait()
            return
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("location", "/client.json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode() + b" " * documents.LARGEST_BYTES * (self.path == "/large"))

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def publisher(tmp_path_factory):
    """An https server on loopback with a certificate for client.test. Its `fetch` takes that for a public address."""
    key, certificate = (tmp_path_factory.mktemp("tls") / name for name in ("key.pem", "certificate.pem"))
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=client.test"
    options += f" -addext subjectAltName=DNS:client.test -keyout {key} -out {certificate}"
    subprocess.run([require_program("openssl"), *options.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as http:
        http.socket = context.wrap_socket(http.socket, server_side=True)
        http.paths, http.finished, http.url = [], threading.Event(), f"https://client.test:{http.server_port}"
        trusting = ssl.create_default_context(cafile=certificate)
        http.fetch = partial(documents.fetch, address_of=lambda *_: "127.0.0.1", verify=trusting, seconds=60)
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.finished.set()
        http.shutdown()


def test_a_client_known_by_its_document_gets_tokens(server, publisher):
    services, client, user = server.services, OAuthClient(server.port), server.agent().user
    client.id = f"{publisher.url}/client.json"
    with services.database.read() as connection:
        caller = Caller(user_id=user_id(connection, user), user=user)
    oauth = OAuthServer(services.audit, services.rate_limit, server.url, None, publisher.fetch)
    fields = list(query_of(client.authorization_url()).items())
    asked = oauth.check(fields, caller)
    assert (asked.client.name, asked.client.publisher) == ("Published", "client.test")
    code = query_of(oauth.answer(fields, caller, Consent(caller, False, [])))["code"]
    tokens = client.refresh(client.redeem(code)[1])[1]
    assert "projects" in Agent(server.port, tokens["access_token"]).call("project_list")
    with pytest.raises(InvalidParams, match="names another client_id"):
        oauth.check(list((dict(fields) | {"client_id": f"{publisher.url}/misnamed"}).items()), caller)


@pytest.mark.parametrize(("path", "cause"), [("/moved", "status 302"), ("/large", "larger than"), ("/slow", "Timeout")])
def test_a_fetch_is_bounded_and_follows_no_redirect(publisher, path, cause):
    publisher.paths.clear()
    with pytest.raises(InvalidParams, match=cause):
        publisher.fetch(publisher.url + path, seconds=0.5 if path == "/slow" else 60)
    assert "/client.json" not in publisher.paths


def test_the_certificate_must_be_for_the_name(publisher):
    with pytest.raises(InvalidParams, match="ConnectError"):
        publisher.fetch(publisher.url.replace("client.test", "other.test") + "/client.json")


def test_the_server_does_not_dial_its_own_machine(tmp_path):
    with (
        Server(tmp_path, embedding_model="none", oauth_client_documents="on") as server,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        visitor, client = signed_in(server), OAuthClient(server.port)
        for host in ("127.0.0.1", "localhost", "[::ffff:127.0.0.1]"):
            client_id = f"https://{host}:{listener.getsockname()[1]}/client.json"
            reply = visitor.get(client.authorization_url(client_id=client_id))
            assert (reply.status, "not at a public address" in reply.text) == (400, True), host
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
