"""The digest: what an agent is told of a project at the start of a session."""
