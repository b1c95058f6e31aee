"""Mimir as users run it: keys, audit, masking and durable commits stay on. Only the rate limit is lifted.

With MIMIR_DATABASE_URL set, each store is a database of its own on that PostgreSQL server, named
`mimir_benchmark_…`. The role must be allowed to create databases. The one in the URL is left alone.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import psycopg

from benchmarks.system import TOP, Document, McpSystem
from benchmarks.wire import BenchmarkError, Connection

COMMAND = [sys.executable, "-m", "mimir"]
INGEST_BATCH = 100
FOLDERS = 20
DEGRADED_SECONDS = 120


def imported_path(number: int) -> str:
    return f"n{number % FOLDERS}/{number}"


def as_file(document: Document) -> dict[str, str]:
    body = f"# {document.titled_text}" if document.title else document.text
    return {"path": imported_path(document.number), "body": body}


class Mimir(McpSystem):
    name = "mimir"
    settings: ClassVar[dict[str, str]] = {"MIMIR_RATE_LIMIT": "0"}

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._project = 0
        self._degraded_since: float | None = None
        self._postgres = os.environ.get("MIMIR_DATABASE_URL")
        if self._postgres and not self._postgres.startswith(("postgres://", "postgresql://")):
            raise BenchmarkError("MIMIR_DATABASE_URL must begin postgresql://, or be unset for SQLite")
        self._database = f"mimir_benchmark_{_short_hash(str(folder))}"

    @property
    def store_name(self) -> str:
        return f"{self.name}-postgresql-{_short_hash(self._postgres)}" if self._postgres else self.name

    @property
    def repo(self) -> str:
        return f"example.com/benchmarks/p{self._project}"

    def call(self, tool: str, **arguments: Any) -> Any:
        return self.connection.call(tool, repo=self.repo, **arguments)

    def prepare(self) -> None:
        if self._postgres and not self._on_postgres(f"select from pg_database where datname = '{self._database}'"):
            self._on_postgres(f"create database {self._database}")
        made = subprocess.run([*COMMAND, "key", "create"], env=self._environment(), capture_output=True, text=True)
        if made.returncode:
            raise BenchmarkError(f"mimir key create failed:\n{made.stderr[-2000:]}")
        self.key = made.stdout.strip()

    def launch(self) -> None:
        self.spawn([*COMMAND, "serve", "--port", str(self.port)], self._environment())

    def write(self, document: Document) -> None:
        title = {"title": document.title} if document.title else {}
        self.call("memory_write", path=f"n/{document.number}", body=document.text, **title)

    def write_all(self, documents: Iterable[Document]) -> None:
        files = map(as_file, documents)
        while batch := list(islice(files, INGEST_BATCH)):
            if skipped := self.call("memory_ingest", files=batch)["skipped"]:
                raise BenchmarkError(f"memory_ingest skipped {skipped}")

    def search_on(self, connection: Connection, query: str) -> list[int]:
        return _numbers(connection.call("memory_search", repo=self.repo, query=query, limit=TOP))

    def claims_a_match(self, query: str) -> bool:
        return not all(match.get("weak") for match in self.call("memory_search", query=query, limit=TOP)["results"])

    def search_in_full(self, query: str) -> list[int]:
        """An answer that lacks the model or some vectors says so in a second text block."""
        answer = self.call("memory_search", query=query, limit=TOP)
        return _numbers(answer) if len(answer["content"]) == 1 else super().search_in_full(query)

    def is_settled(self) -> bool:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", "/health")
            health = json.load(connection.getresponse())
        if health["status"] == "ok":
            self._degraded_since = None
            return not health["pending_embeddings"]
        # Without its model Mimir still answers, by keyword, and that must not pass for a result.
        self._degraded_since = self._degraded_since or time.monotonic()
        if time.monotonic() - self._degraded_since > DEGRADED_SECONDS:
            raise self.failure(f"reports {health}")
        return False

    def open_empty_project(self) -> None:
        self._project += 1

    def copy_from(self, source: Self) -> None:
        super().copy_from(source)
        if self._postgres:
            self._on_postgres(f"create database {self._database} template {source._database}")

    def erase(self) -> None:
        super().erase()
        if self._postgres:
            self._on_postgres(f"drop database if exists {self._database} with (force)")

    def _on_postgres(self, statement: str) -> bool:
        """Run a statement, and say whether it gave rows."""
        assert self._postgres
        with psycopg.connect(self._postgres, autocommit=True) as connection:
            return connection.execute(statement).rowcount > 0

    def _environment(self) -> dict[str, str]:
        environment = os.environ | self.settings | {"MIMIR_DATA_DIR": str(self.folder / "data")}
        if self._postgres:
            url = urlsplit(self._postgres)
            query = f"?{url.query}" if url.query else ""
            environment["MIMIR_DATABASE_URL"] = f"{url.scheme}://{url.netloc}/{self._database}{query}"
        return environment


class MimirWithoutModel(Mimir):
    name = "mimir-no-model"
    settings: ClassVar[dict[str, str]] = Mimir.settings | {"MIMIR_EMBEDDING_MODEL": "none"}

    def is_settled(self) -> bool:
        return True


def _numbers(answer: Any) -> list[int]:
    return [int(match["path"].rpartition("/")[2]) for match in answer["results"]]


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
