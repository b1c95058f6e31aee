"""The OAuth authorization server, for MCP clients and for `mimir login`. Authlib speaks the protocol."""
