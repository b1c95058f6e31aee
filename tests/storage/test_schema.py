import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from mimir.contract.errors import Unavailable
from mimir.storage import schema
from mimir.storage.database import Sqlite
from mimir.storage.tables import metadata
from tests.storage.dumps import database_of, dump
from tests.support.harness import MIMIR, Server


@pytest.fixture
def idle(tmp_path, database_url):
    server = Server(tmp_path, database_url=database_url, embedding_model="none")
    yield server
    server.stop()


def test_migrations_make_the_tables(idle):
    with idle.services.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []
        assert schema.stored_format(connection) == schema.FORMATS[-1]
        # Alembic does not compare the condition of a partial index.
        option = f"{connection.dialect.name}_where"
        for table in metadata.tables.values():
            made = inspect(connection).get_indexes(table.name)
            assert {index["name"] for index in made if option in index.get("dialect_options", {})} == {
                index.name for index in table.indexes if index.dialect_kwargs.get(option) is not None
            }


def test_replicas_start_and_migrate_at_once(tmp_path, database_url):
    servers = [Server(tmp_path, database_url=database_url, embedding_model="none") for _ in range(3)]
    try:
        for server in servers:
            server.start(wait=False)
        for server in servers:
            server.wait_until_up()
        assert [row["name"] for row in dump(servers[0])["users"]] == ["admin"]
        assert not any('"level":"error"' in server.log.read_text() for server in servers)
    finally:
        for server in servers:
            server.stop()


@pytest.mark.parametrize("start", [None, schema.FORMATS[0]])
def test_a_migration_waits_for_the_one_under_way(idle, start):
    """Processes rarely meet in so short a step, so here the other one is held open."""
    with database_of(idle) as first, database_of(idle) as second, ThreadPoolExecutor(1) as pool:
        if isinstance(first, Sqlite):
            with first.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if start:
            with first.write() as connection:
                schema.upgrade(connection, start)
        with first.write() as connection:
            first.serialize(connection, "migrate")
            schema.upgrade(connection, "head")
            waiting = pool.submit(schema.migrate, second)
            with pytest.raises(TimeoutError):
                waiting.result(0.3)
        waiting.result()
        assert schema.readable_format(second) == schema.FORMATS[-1]


def test_a_newer_database_is_refused_untouched(idle):
    idle.agent()
    idle.cli("backup", backup := idle.folder / "backup")
    with idle.services.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    idle.stop()

    def state():
        return dump(idle), {file.name: file.read_bytes() for file in idle.folder.glob("data/*")}

    before = state()
    for command in (["serve", "--port", str(idle.port)], ["restore", "--replace", backup], ["backup", backup]):
        done = subprocess.run([*MIMIR, *command], env=idle.env, capture_output=True, text=True, timeout=120)
        assert (done.returncode, "format 9999, from a newer Mimir" in done.stderr) == (1, True), done.stderr
    assert state() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    server = Server(tmp_path)
    (tmp_path / "data").mkdir()
    (file := tmp_path / "data" / "mimir.db").write_bytes(notes := b"Somebody's notes.\n" * 500)
    with database_of(server) as database, pytest.raises(Unavailable, match="cannot be read"):
        schema.migrate(database)
    assert file.read_bytes() == notes
