import json
import socket
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.memory.tools import TOOLS
from tests.support.harness import ToolError, fails, request, require_program

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def answer(agent, message, headers=None):
    status, _, body = agent.post(message, headers)
    return status, json.loads(body)


def test_bare_curl(server):
    agent = server.agent()
    agent.write(path="auth/token-rotation", title="Token rotation", body="Tokens rotate daily.")
    message = rpc("tools/call", name="memory_search", arguments={"query": "token rotation", "path_prefix": "auth"})
    headers = [part for name, value in agent.headers.items() for part in ("-H", f"{name}: {value}")]
    curl = [require_program("curl"), "-sS", "--noproxy", "*", f"{server.url}/mcp", *headers, "-d", json.dumps(message)]
    reply = json.loads(subprocess.check_output(curl))
    (match,) = reply["result"]["results"]
    assert 0 < match["score"] <= 1
    expected = {"path": "auth/token-rotation", "title": "Token rotation", "summary": "Tokens rotate daily."}
    assert match == expected | {"score": match["score"], "updated_at": match["updated_at"]}
    content = [{"type": "text", "text": json.dumps([match], separators=(",", ":"))}]
    result = {"results": [match], "structuredContent": {"results": [match]}, "content": content, "isError": False}
    assert reply == {"jsonrpc": "2.0", "id": 1, "result": result}


def test_the_tool_list_is_small_plain_and_the_same_for_every_key(server):
    body = server.agent().post(rpc("tools/list"))[2]
    assert body == server.agent(read_only=True).post(rpc("tools/list"))[2]
    assert len(body) < 8000
    assert len(json.loads(body)["result"]["tools"]) == 12
    for tool in json.loads(body)["result"]["tools"]:
        assert tool["annotations"]["destructiveHint"] is not tool["annotations"]["readOnlyHint"]
    assert not any(word in body for word in (b"anyOf", b"oneOf", b"$ref", b"null", b"with_cites"))


def test_the_handshake(server):
    agent = server.agent()
    offered = {"tools": {"listChanged": False}, "prompts": {"listChanged": False}}
    echoed = [(revision, revision) for revision in ("2025-11-25", "2025-06-18", "2025-03-26")]
    for asked, spoken in [*echoed, ("1999", "2025-11-25"), ([], "2025-11-25")]:
        result = answer(agent, rpc("initialize", protocolVersion=asked))[1]["result"]
        assert (result["protocolVersion"], result["capabilities"]) == (spoken, offered)
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert agent.post(notification)[::2] == (202, b"")
    assert answer(agent, [rpc("ping"), notification]) == (200, [{"jsonrpc": "2.0", "id": 1, "result": {}}])
    assert agent.post([rpc("ping")], {"MCP-Protocol-Version": "2025-06-18"})[0] == 400
    assert agent.post([rpc("ping")] * 21)[0] == 400


def test_an_error_with_no_id_has_none_under_the_modern_revision(server):
    agent, modern = server.agent(), {"MCP-Protocol-Version": "2026-07-28"}
    assert json.loads(agent.post(b"{")[2])["id"] is None
    for body, headers in ((b"{", modern), (rpc("tools/list"), modern | {"Authorization": "Bearer wrong"})):
        assert json.loads(agent.post(body, headers)[2]).keys() == {"jsonrpc", "error"}


def test_arguments_are_taken_where_their_meaning_is_plain(server):
    agent = server.agent()
    agent.write(path="old", body="The port is 80.")
    written = agent.write(path="new", body="The port is 8443.", supersedes="old", cites=["a.py"], kind="Decision")
    memory = agent.read(path="new", level="l1")
    assert (written["superseded"], memory["cites"], memory["kind"]) == (["old"], [{"file": "a.py"}], "decision")
    assert agent.found(8443) == ["new"]
    for cites in ("b.py", {"file": "b.py"}, '["b.py"]'):
        agent.write(path="new", body=9443, cites=cites)
        assert agent.read(path="new")["cites"] == [{"file": "b.py"}]


def test_modern_requests_are_checked_in_order(server):
    agent = server.agent()
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "ping"}
    future = META | {"io.modelcontextprotocol/protocolVersion": "2031-01-01"}
    for message, sent, expected in [
        (rpc("ping"), headers, (400, -32602)),
        (rpc("tools/list", _meta=META), headers, (400, -32020)),
        (rpc("ping", _meta=future), headers | {"MCP-Protocol-Version": "2031-01-01"}, (400, -32022)),
        (rpc("ping", _meta=META), headers, (404, -32601)),
    ]:
        status, reply = answer(agent, message, sent)
        assert (status, reply["error"]["code"]) == expected


def test_http_rules(server):
    agent = server.agent()
    assert [request(server.port, method, "/mcp")[0] for method in ("GET", "DELETE")] == [405, 405]
    assert request(server.port, "POST", "/mcp/", json.dumps(rpc("ping")), agent.headers)[0] == 200
    assert request(server.port, "GET", "/.well-known/oauth-protected-resource")[0] == 200
    assert agent.post(rpc("ping"), {"Origin": "https://elsewhere.example"})[0] == 403
    for sent, cause in [("", "No key"), ("Bearer ${MIMIR_TOKEN}", "unexpanded"), ("Bearer mimir_é", "does not know")]:
        status, headers, body = agent.post(rpc("ping"), {"Authorization": sent})
        reply = json.loads(body)
        assert (status, headers["www-authenticate"].split()[0], reply["id"]) == (401, "Bearer", None)
        assert cause in reply["error"]["message"]


def test_arguments_as_clients_really_send_them(server):
    agent = server.agent()
    unset = {"title": "", "summary": None, "kind": "null", "supersedes": [], "project": "", "clear_cites": "null"}
    agent.write(path="a", body="null", pinned="true", expected_version="0", cites='[{"file": "a.py"}]', **unset)
    memory = agent.read(path="a", version="1", offset="")
    assert (memory["body"], memory["pinned"], memory["cites"]) == ("null", True, [{"file": "a.py"}])
    with fails("invalid_params", "Did you mean `path_prefix`"):
        agent.tree(prefix="a")
    with fails("invalid_params", "`limit`"):
        agent.search(query="a", limit="many")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"jsonrpc": "2.0", ', "not valid JSON"),
        (b'{"a": "\xff"}', "UTF-8"),
        (b'{"a": "\\ud800 x"}', "surrogate"),
        (b"[" * 60_000, "nested"),
        (b'{"a":' * 100_000, "nested"),
        (b"7", "JSON object"),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "ping"}', "`id`"),
        (b'{"jsonrpc": "2.0", "method": "tools/call"}', "`id`"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": []}', "`params`"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_broken_request_gets_its_cause(server, body, cause):
    status, reply = answer(server.agent(), body)
    assert status == 400
    assert cause in reply["error"]["message"]


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: x\r\nContent-Length: 8388609\r\n\r\n")
        assert b"413" in connection.makefile("rb").readline()


def test_chunked_bodies(server):
    agent = server.agent()
    message = json.dumps(rpc("tools/call", name="memory_write", arguments={"path": "a", "body": "whole"})).encode()
    assert agent.post(iter([message[:30], message[30:]]))[0] == 200
    status, reply = answer(agent, iter([message.replace(b"whole", b"other"), *[b" " * 2**20] * 8]))
    assert (status, reply["error"]["data"]["code"]) == (413, "too_large")
    assert agent.read(path="a")["body"] == "whole"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
TEXTS = st.text(st.sampled_from("ab/. \0\n%é'\"\\-:#"), max_size=8) | st.sampled_from(["a", "a/b", "---\na: [\n---\n"])
NESTED_KEYS = st.sampled_from(["path", "body", "file", "quote", "source"])
VALUES = TEXTS | st.integers(-1, 3) | SCALARS | st.lists(TEXTS | st.dictionaries(NESTED_KEYS, TEXTS), max_size=3)
REQUIRED = {"path": "a", "body": "text", "query": "text", "files": [], "paths": [], "verdicts": [], "commit": "abc1234"}


def test_no_argument_makes_a_tool_fail_inside(agent):
    agent.write(path="a", body="text")

    @settings(max_examples=400)
    @given(st.sampled_from(sorted(TOOLS)), st.data())
    def check(tool, data):
        fields = TOOLS[tool].arguments.__struct_fields__ or ("extra",)
        odd = data.draw(st.dictionaries(st.sampled_from(fields), VALUES, max_size=2))
        try:
            agent.call(tool, **{name: REQUIRED[name] for name in fields if name in REQUIRED} | odd)
        except ToolError as error:
            assert (error.status, error.code in ("internal", "unavailable")) == (200, False)

    check()
