"""Every released format opens whole. `scripts/format-fixture` records one; a released one is never recorded again."""

import gzip
import json

import msgspec
import psycopg
import pytest
from sqlalchemy import insert

from mimir.access.logins import Logins
from mimir.storage import backup, backup_file, schema
from tests.storage.dumps import database_of, dump
from tests.storage.record_format import BODIES, FORMATS, KEY, PASSWORD, REPO
from tests.support.harness import Agent, Server

RELEASED = sorted(FORMATS.glob("[0-9]*"))
RENAMED_TABLES = {"api_keys": "credentials", "key_projects": "credential_projects", "key_budgets": "budgets"}
RENAMED_COLUMNS = {
    "audit": {"key_id": "credential_id", "key_name": "credential_name"},
    "memories": {"key_id": "credential_id", "retired_key_id": "retired_credential_id"},
    "memory_versions": {"key_id": "credential_id", "retired_key_id": "retired_credential_id"},
    "key_projects": {"key_id": "credential_id"},
}


def recorded_rows(file):
    """Read without Mimir's own reader."""
    header, *lines = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    rows = iter(lines)
    return {
        name: [dict(zip(table["columns"], next(rows), strict=True)) for _ in range(table["rows"])]
        for name, table in header["tables"].items()
    }


def assert_holds(server, file):
    """A migration that renames or rewrites a column must say so here."""
    found = json.loads(msgspec.json.encode({str(name): rows for name, rows in dump(server).items()}))
    for name, rows in recorded_rows(file).items():
        columns = RENAMED_COLUMNS.get(name, {})
        name = RENAMED_TABLES.get(name, name)
        assert len(found[name]) == len(rows), name
        for row in rows:
            row = {columns.get(column, column): value for column, value in row.items()}
            row.pop("epoch", None)
            assert any(row.items() <= other.items() for other in found[name]), (name, row)


def test_the_current_format_has_its_fixture():
    assert RELEASED[-1].name == schema.FORMATS[-1], "run scripts/format-fixture"


@pytest.mark.parametrize("source", ["database", "backup"])
@pytest.mark.parametrize("fixture", RELEASED, ids=lambda folder: folder.name)
def test_a_released_format_opens_whole(tmp_path, database_url, fixture, source):
    server = Server(tmp_path, database_url=database_url, embedding_model="none")
    if source == "backup":
        with database_of(server) as database:
            backup.restore(database, fixture / "backup.gz")
    elif database_url:
        with psycopg.connect(database_url) as connection:
            connection.execute(gzip.decompress((fixture / "postgresql.sql.gz").read_bytes()))
    else:
        (tmp_path / "data").mkdir()
        (tmp_path / "data" / "mimir.db").write_bytes(gzip.decompress((fixture / "sqlite.db.gz").read_bytes()))
    with database_of(server) as database:
        schema.migrate(database)
    assert_holds(server, fixture / "backup.gz")  # before a server applies retention
    with server:
        agent = Agent(server.port, KEY, REPO)
        assert agent.paths() == ["auth/expiry", "docs/builds", "docs/new"]
        assert [agent.read(path="auth/expiry", version=version)["body"] for version in (1, 2)] == BODIES
        assert (agent.found("credentials"), agent.found("indent")) == (["auth/expiry"], ["style"])
        assert agent.write(path="later", body="Written by a later version.")["created"]
        assert Logins(server.services.audit).sign_in("dev", PASSWORD, None)


def test_an_older_database_is_backed_up_as_it_is_and_restores_into_this_version(tmp_path, database_url):
    old, file, oldest = Server(tmp_path / "old"), tmp_path / "old.gz", schema.FORMATS[0]
    tables = backup_file.tables_of(oldest).tables
    with database_of(old) as database:
        with database.write() as connection, backup_file.reading(RELEASED[0] / "backup.gz") as (_, batches):
            schema.upgrade(connection, oldest)
            for table, rows in batches:
                if table.name in tables:
                    connection.execute(insert(tables[table.name]), rows)
        assert backup.back_up(database, file).format == schema.readable_format(database) == oldest != schema.FORMATS[-1]
    new = Server(tmp_path / "new", database_url=database_url)
    with database_of(new) as database:
        backup.restore(database, file)
        assert schema.readable_format(database) == schema.FORMATS[-1]
    assert recorded_rows(file)["memories"]
    assert_holds(new, file)
    assert new.agent()  # new ids follow the restored ones
    new.stop()
