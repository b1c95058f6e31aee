"""The official SDK, under the old protocol and the new, direct and behind a bare nginx."""

import asyncio
import json
from contextlib import asynccontextmanager, nullcontext

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support.nginx import nginx


@asynccontextmanager
async def connected(agent, mode):
    async with (
        httpx2.AsyncClient(headers=agent.headers, timeout=60) as http,
        Client(streamable_http_client(f"http://127.0.0.1:{agent.port}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def drive_every_tool(agent, mode, revision):
    async with connected(agent, mode) as client:
        called = set()

        async def call(tool, **arguments):
            called.add(tool)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error
            return json.loads(result.content[0].text)

        assert client.protocol_version == revision
        assert "memory_digest" in client.instructions
        assert (await call("memory_write", path="auth/rotation", body="Tokens rotate daily."))["created"]
        assert (await call("memory_ingest", files=[{"path": "db.md", "body": "# Database"}]))["written"] == 1
        assert (await call("memory_search", query="token rotation"))[0]["path"] == "auth/rotation"
        assert (await call("memory_read", path="db"))["title"] == "Database"
        assert (await call("memory_digest"))["shown"] == 2
        assert (await call("memory_delete", path="db"))["deleted"]
        assert [entry["path"] for entry in (await call("memory_tree"))["entries"]] == ["auth/rotation"]
        assert (await call("memory_restore", path="db"))["version"] == 2
        assert len((await call("memory_history", path="db"))["versions"]) == 2
        assert (await call("project_list"))["projects"][0]["memory_count"] == 2
        assert (await call("memory_edit", path="db", append="It is PostgreSQL."))["version"] == 3
        assert (await call("memory_move", path="db", to="storage/"))["path"] == "storage/db"
        assert called == {tool.name for tool in (await client.list_tools()).tools}

        if mode == "legacy":
            with pytest.raises(MCPError, match="not_found") as caught:
                await client.call_tool("memory_read", {"path": "nowhere"})
            assert caught.value.error.data == {"code": "not_found"}
        else:
            failed = await client.call_tool("memory_read", {"path": "nowhere"})
            assert (failed.is_error, failed.meta["code"]) == (True, "not_found")
            assert "no memory at nowhere" in failed.content[0].text
        with pytest.raises(MCPError, match="no tool") as caught:
            await client.call_tool("memory_forget", {})
        assert caught.value.error.code == -32602


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "nginx"])
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_every_tool(server, tmp_path, mode, revision, proxied):
    with nginx(tmp_path, server.port) if proxied else nullcontext(server.port) as port:
        asyncio.run(drive_every_tool(server.agent().at(port=port), mode, revision))
