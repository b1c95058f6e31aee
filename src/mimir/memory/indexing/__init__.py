"""Keeps search in step with the database: the index cache, the embedding backlog and their workers."""
